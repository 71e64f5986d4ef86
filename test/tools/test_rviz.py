"""`vrd_rviz`, with a stand-in for rviz2 that prints its arguments."""

import subprocess
import sys

import numpy as np
import pytest

from support.live import header
from vrd_depth_ros.messages.sensor_outputs import image_message
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.tools.probe import Probe, wait_for

pytestmark = pytest.mark.ros


def test_rviz_opens_in_the_frame_of_the_nodes_depth(ros_env, tmp_path):
    (tmp_path / "rviz2").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "rviz2").chmod(0o755)
    arguments = "-d view.rviz --ros-args -r __ns:=/front"
    command = [sys.executable, "-m", "vrd_depth_ros.tools.rviz", *arguments.split()]
    env = ros_env | {"PATH": str(tmp_path)}
    depth = image_message(make_message, header(1, "/d435/colour"), np.ones((2, 2), np.float32))
    with Probe() as probe, subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            publisher = probe.publisher("/front/vrd_depth/depth/image", "sensor_msgs/msg/Image", 1)
            wait_for(lambda: publisher.publish(depth) or process.poll() is not None, "rviz2")
        finally:
            process.kill()
        assert process.stdout.read().decode() == f"-f d435/colour {arguments}\n"
