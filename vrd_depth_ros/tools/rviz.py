"""The executable `vrd_rviz`: rviz2, with its fixed frame set to that of the node's outputs."""

import os
import sys
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.task import Future
from sensor_msgs.msg import Image

from vrd_depth_ros.settings.files import NODE_NAME


def main() -> None:
    """Wait for a depth image, then become rviz2, which gets all of this program's arguments."""
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.init()
        node, first = rclpy.create_node("vrd_rviz"), Future()
        depth = node.create_subscription(Image, f"{NODE_NAME}/depth/image", first.set_result, 1)
        node.get_logger().info(
            f"rviz2 opens at the first image on {depth.topic_name}, which names its fixed frame."
        )
        rclpy.spin_until_future_complete(node, first)
        if first.done():
            node.destroy_node()
            rclpy.shutdown()
            frame = first.result().header.frame_id.lstrip("/")
            try:
                os.execvp("rviz2", ["rviz2", "-f", frame, *sys.argv[1:]])
            except FileNotFoundError:
                sys.exit("rviz2 is not on PATH. Install it: apt install ros-$ROS_DISTRO-rviz2.")


if __name__ == "__main__":
    main()
