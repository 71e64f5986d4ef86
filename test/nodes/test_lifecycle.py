"""Starting, stopping, lifecycle transitions, and two cameras."""

import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition

from support.live import Robot, camera_of, running_node
from vrd_depth_ros.tools.probe import NodeProcess, wait_for

pytestmark = [pytest.mark.ros, pytest.mark.usefixtures("ros_env")]


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("model:=/no/such/bundle", ["/no/such/bundle"]),
        ("min_relation_score:=7", ["min_relation_score", "from 0 to 1"]),
        ("backend:=quantum", ["backend", "openvino"]),
        ("predicates:=[on, near]", ["quote", "'on'"]),
    ],
)
def test_a_bad_start_gives_a_clear_message_and_status_1(parameter, words):
    with NodeProcess([parameter]) as node:
        assert node.process.wait(120) == 1
        assert all(word in node.log for word in words)
        assert "Traceback" not in node.log


def test_a_managed_node_reports_a_failed_configure_and_recovers(tmp_path):
    file = tmp_path / "saved on Windows.yaml"
    lines = "vrd_depth:\n  ros__parameters:\n\n    Autostart: False\n    max_rate: 10\n"
    file.write_text(lines, "utf-8-sig", newline="\r\n")
    parameters = ["model:=/no/such/bundle", "max_rat:=5", "predicates:=on"]
    with NodeProcess(parameters, ["--params-file", str(file)]) as node, Robot(()) as robot:
        assert robot.state() == "unconfigured"
        assert (
            robot.status_with("lifecycle set /vrd_depth configure").level == DiagnosticStatus.WARN
        )
        assert not robot.transition("configure")
        assert robot.status_with("/no/such/bundle").level == DiagnosticStatus.ERROR
        assert robot.set(model="").successful
        assert robot.transition("configure")
        impossible = Transition(id=Transition.TRANSITION_DEACTIVATE)
        reply = robot.call("change_state", "lifecycle_msgs/srv/ChangeState", transition=impossible)
        assert (reply.success, robot.state()) == (False, "inactive")
        assert robot.node.count_subscribers("/image") == 0
        assert robot.transition("activate")
        assert robot.transition("shutdown")
        wait_for(
            lambda: not robot.node.count_publishers("/vrd_depth/scene_graph"), "the outputs to go"
        )
        assert node.stop(signal.SIGTERM) == 0
        assert "Did you mean max_rate?" in node.log
        assert "Traceback" not in node.log


def test_transitions_repeat_without_a_leak(motorcycle):
    small = cv2.resize(motorcycle.rgb, (148, 100))
    with running_node() as node, Robot(("scene_graph", "markers")) as robot:
        process = Path(f"/proc/{node.process.pid}")
        robot.send_camera(camera_of(motorcycle))
        usage = []
        for _ in range(6):
            robot.serve_once_matched(small, [])
            handles = [len(list((process / name).iterdir())) for name in ("task", "fd")]
            usage.append([node.memory_mb(), *handles])
            assert robot.transition("deactivate")
            reply = robot.query()
            assert reply.answer == reply.NO_RECENT_GRAPH
            assert all(map(robot.transition, ("cleanup", "configure", "activate")))
        memory, threads, files = np.subtract(usage[-1], usage[2])
        # One forgotten copy of the networks is larger than this.
        assert memory < 40
        assert threads <= 0
        assert files <= 0


def test_two_nodes_in_two_namespaces_serve_two_cameras(motorcycle):
    with (
        running_node(ros_args=["-r", "__ns:=/left"]),
        running_node(ros_args=["-r", "__ns:=/right"]),
        Robot(namespace="left") as left,
        Robot(namespace="right") as right,
    ):
        first = left.serve(motorcycle.rgb, motorcycle.detections)
        second = right.serve(motorcycle.rgb[:300], motorcycle.detections[:2])
        assert left.output("depth/image", first).height == 500
        assert right.output("depth/image", second).height == 300
        assert (list(left.received["scene_graph"]), list(right.received["scene_graph"])) == (
            [first],
            [second],
        )
        wait_for(lambda: left.total("graph") == right.total("graph") == 1, "a status for each")
