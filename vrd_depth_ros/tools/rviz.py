"""The executable `vrd_rviz`: rviz2, with its fixed frame set to that of the node's outputs."""

import os
import signal
import sys

import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image

from vrd_depth_ros.nodes.running import run_node
from vrd_depth_ros.settings.files import NODE_NAME


def main() -> None:
    """Wait for a depth image, then become rviz2, which gets all of this program's arguments."""
    frames: list[str] = []

    def on_depth(message: Image) -> None:
        frames.append(message.header.frame_id.lstrip("/"))
        rclpy.shutdown()

    def create() -> Node:
        node = Node("vrd_rviz")
        topic = node.create_subscription(Image, f"{NODE_NAME}/depth/image", on_depth, 1).topic_name
        node.get_logger().info(f"rviz2 opens at the first image on {topic}, in that image's frame.")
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
