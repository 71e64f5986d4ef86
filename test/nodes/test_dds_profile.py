"""When the profile for large images is used, and that it works."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from support import inputs
from support.live import Robot, next_stamp, running_node
from vrd_depth_ros.nodes.dds_profile import PROFILE_VARIABLES, prefer_large_messages
from vrd_depth_ros.tools.probe import wait_for

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(
        shutil.disk_usage("/dev/shm").free < 2**29 or os.environ.get("ROS_DISTRO") == "humble",
        reason="the profile is not used with a small /dev/shm, nor on Humble's loopback",
    ),
]


@pytest.fixture(autouse=True)
def no_profile(ros_env, monkeypatch):
    for name in PROFILE_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    "setting",
    ["ROS_LOCALHOST_ONLY=1", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4", f"{PROFILE_VARIABLES[0]}=own.xml"],
)
def test_the_users_own_set_up_is_left_alone(monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    before = dict(os.environ)
    prefer_large_messages()
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("release", "prefix"),
    [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS"), ("rolling", "FASTDDS")],
)
def test_each_release_gets_its_own_variable_alone(monkeypatch, release, prefix):
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": release})
    prefer_large_messages()
    assert set(os.environ) == {"ROS_DISTRO", f"{prefix}_DEFAULT_PROFILES_FILE"}


def test_a_best_effort_subscriber_gets_1080p_depth_with_no_setting():
    black, depths = np.zeros((1080, 1920, 3), np.uint8), []
    with running_node() as node, Robot(("depth/camera_info",)) as robot:
        assert b"PROFILES_FILE" not in Path(f"/proc/{node.process.pid}/environ").read_bytes()
        topic = "vrd_depth/depth/image"
        robot.node.create_subscription(Image, topic, depths.append, qos_profile_sensor_data)
        robot.send_counted("camera_info", inputs.camera_info((1920, 1080), 1500))
        for count in range(1, 6):
            robot.send("image", inputs.compressed(black, next_stamp(), "png"))
            wait_for(lambda count=count: len(depths) == count, "each depth image")
        assert {(each.width, each.height) for each in depths} == {(1920, 1080)}
