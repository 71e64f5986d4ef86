"""yolo_ros's own message type, built for the occasion."""

import os
import subprocess
import sys
import time

import pytest

from support import inputs
from support.live import Robot, header, next_stamp, running_node
from vrd_depth_ros.messages.sensor_outputs import image_message
from vrd_depth_ros.nodes.inputs import DETECTION_TYPES
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.nodes.subscriptions import is_installed
from vrd_depth_ros.tools.probe import wait_for

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(is_installed(DETECTION_TYPES[1]), reason="it builds its own yolo_msgs"),
]

PACKAGE = """<package format="3"><name>yolo_msgs</name><version>0.0.0</version>
<description>Test</description><maintainer email="test@example.com">Test</maintainer>
<license>Apache-2.0</license><member_of_group>rosidl_interface_packages</member_of_group></package>
"""
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(yolo_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)
file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(yolo_msgs ${interfaces} DEPENDENCIES std_msgs)
ament_package()
"""
# Answers every image with one tracked cup.
DETECTOR = """
import rclpy
from sensor_msgs.msg import Image
from yolo_msgs.msg import Detection, DetectionArray

rclpy.init()
node = rclpy.create_node("yolo")
cup = Detection(class_id=41, class_name="cup", score=0.75, id="17")
cup.bbox.center.position.x = cup.bbox.center.position.y = 30.0
cup.bbox.size.x = cup.bbox.size.y = 20.0
out = node.create_publisher(DetectionArray, "detections", 10)
answer = lambda image: out.publish(DetectionArray(header=image.header, detections=[cup]))
node.create_subscription(Image, "image", answer, 10)
rclpy.spin(node)
"""


@pytest.fixture(scope="module")
def workspace(ros_env, tmp_path_factory):
    """The environment of a shell that has sourced yolo_msgs."""
    root = tmp_path_factory.mktemp("yolo_msgs")
    (root / "msg").mkdir()
    (root / "package.xml").write_text(PACKAGE)
    (root / "CMakeLists.txt").write_text(CMAKE)
    for name, text in inputs.YOLO_MSGS.items():
        (root / "msg" / f"{name}.msg").write_text(text)
    options = [f"-DCMAKE_INSTALL_PREFIX={root}/out", f"-DPython3_EXECUTABLE={sys.executable}"]
    for command in (
        ["cmake", "-S", root, "-B", root / "build", "-DBUILD_TESTING=OFF", *options],
        ["cmake", "--build", root / "build", "--parallel", "2", "--target", "install"],
    ):
        subprocess.run(command, check=True)
    folders = {
        "PYTHONPATH": next(root.glob("out/**/yolo_msgs/__init__.py")).parents[1],
        "LD_LIBRARY_PATH": root / "out" / "lib",
    }
    return {name: f"{path}:{os.environ.get(name, '')}" for name, path in folders.items()}


@pytest.fixture(scope="module", autouse=True)
def detector(workspace):
    with subprocess.Popen([sys.executable, "-c", DETECTOR], env=os.environ | workspace) as process:
        yield
        process.terminate()


def test_detections_are_accepted_with_their_track_ids(workspace, monkeypatch, motorcycle):
    for name, value in workspace.items():
        monkeypatch.setenv(name, value)
    with running_node(), Robot() as robot:
        camera = robot.publisher("image", "sensor_msgs/msg/Image")

        def send():
            camera.publish(image_message(make_message, header(next_stamp()), motorcycle.rgb[:64]))
            time.sleep(0.3)
            return list(robot.received["scene_graph"].values())

        (cup,) = wait_for(send, "a graph")[0].objects
    assert (cup.id, cup.label, cup.score, *cup.box) == ("17", "cup", 0.75, 20, 20, 40, 40)


def test_without_the_package_the_node_says_what_to_install():
    with running_node() as node:
        wait_for(lambda: "yolo_msgs is not installed" in node.log, "the advice")
        assert "/detections carries yolo_msgs/msg/DetectionArray" in node.log
