"""Topics that are misspelt, of the wrong type, silent or compressed."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data

from support import inputs
from support.live import Robot, metres_of, next_stamp, running_node
from vrd_depth_ros.tools.probe import wait_for

pytestmark = pytest.mark.ros

REMAPS = ("image:=/cam/imge_raw", "sensor_depth:=/cam/depth", "camera_info:=/cam/info")


@pytest.fixture(scope="module")
def robot(ros_env):
    with Robot(()) as robot:
        for topic, type_name in [
            ("/cam/image_raw", "sensor_msgs/msg/Image"),
            ("/thermal/frames", "sensor_msgs/msg/Image"),
            ("/detections", "vision_msgs/msg/Detection3DArray"),
            ("/yolo/boxes", "vision_msgs/msg/Detection2DArray"),
            ("/cam/info", "sensor_msgs/msg/CameraInfo"),
        ]:
            robot.publisher(topic, type_name, qos_profile_sensor_data, wait=False)
        ros_args = [word for remap in REMAPS for word in ("-r", remap)]
        with running_node(ros_args=ros_args) as robot.process:
            robot.keep("depth/image")
            yield robot


def problem(robot, key):
    return wait_for(lambda: robot.values().get(f"problem: {key}"), key)


def test_a_misspelt_topic_is_named_with_the_likely_ones_first(robot):
    message = problem(robot, "image_published_elsewhere")
    assert (
        "Nothing publishes /cam/imge_raw. Likely topics: /cam/image_raw, /thermal/frames."
        in message
    )
    assert robot.statuses[-1].level == DiagnosticStatus.ERROR
    assert robot.statuses[-1].message.startswith(message)


def test_a_wrong_type_is_named_with_the_right_one(robot):
    message = problem(robot, "detections_wrong_type")
    for word in ("/detections", "Detection3DArray", "Detection2DArray", "detections:=/yolo/boxes"):
        assert word in message


def test_an_optional_topic_is_missed_only_if_it_was_remapped(robot):
    assert "/cam/depth" in problem(robot, "sensor_depth_published_elsewhere")
    assert not any("label_info" in key for key in robot.values())


def test_a_silent_publisher_is_reported_and_the_log_does_not_repeat(robot):
    assert "/cam/info has a publisher" in problem(robot, "camera_info_silent")
    assert robot.process.log.count("Nothing publishes /cam/imge_raw") == 1


def test_compressed_topics_follow_the_remapping_and_end_the_warning(robot, motorcycle):
    stamp, rgb = next_stamp(), motorcycle.rgb
    robot.send("/cam/imge_raw/compressed", inputs.packed(b"\xff\xd8 cut short", "jpeg", stamp - 1))
    measured = inputs.compressed_depth(np.full(rgb.shape[:2], 1250, np.uint16), stamp)
    robot.send_counted("/cam/depth/compressedDepth", measured, counter="sensor_depth")
    robot.send("/cam/imge_raw/compressed", inputs.compressed(rgb, stamp))
    depth = robot.output("depth/image", stamp)
    assert np.allclose(metres_of(depth), 1.25)
    assert wait_for(lambda: robot.dropped("bad_image"), "the count") == 1
    wait_for(lambda: "imge_raw" not in robot.statuses[-1].message, "the warning to end")
