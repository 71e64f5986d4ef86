"""The executable `vrd_rviz`: rviz2, with its fixed frame set to that of the node's outputs."""

import os
import signal
import sys
from typing import Any

import rclpy
from rclpy.node import Node

from vrd_depth_ros.camera.transforms import frame_name
from vrd_depth_ros.messages.world import WORLD_GRAPH
from vrd_depth_ros.nodes.fixed_parameter import fixed_parameter
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.running import run_node
from vrd_depth_ros.settings.files import NODE_NAME, WORLD_NODE_NAME
from vrd_depth_ros.settings.parameter import Parameter

_WORLD = Parameter("world", False, "Take the world's frame, rather than the camera's.")
_DEPTH_OUTPUT = "sensor_msgs/msg/Image", f"{NODE_NAME}/depth/image"
_WORLD_OUTPUT = WORLD_GRAPH, f"{WORLD_NODE_NAME}/graph"


def main() -> None:
    """Wait for an output, then become rviz2, which gets all of this program's arguments."""
    frames: list[str] = []

    def on_output(message: Any) -> None:
        frames.append(frame_name(message.header.frame_id))
        rclpy.shutdown()

    def create() -> Node:
        node = Node("vrd_rviz")
        output = _WORLD_OUTPUT if fixed_parameter(node, _WORLD) else _DEPTH_OUTPUT
        topic = node.create_subscription(
            message_class(output[0]), output[1], on_output, 1
        ).topic_name
        node.get_logger().info(f"rviz2 opens at the first message on {topic}, in its frame.")
        return node

    run_node(create)
    if frames:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)  # rviz2 would inherit that they are ignored.
        try:
            os.execvp("rviz2", ["rviz2", "-f", frames[0], *sys.argv[1:]])
        except FileNotFoundError:
            sys.exit("rviz2 is not on PATH. Install it: apt install ros-$ROS_DISTRO-rviz2.")


if __name__ == "__main__":
    main()
