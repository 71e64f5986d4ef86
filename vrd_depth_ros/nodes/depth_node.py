"""The executable `vrd_depth_node`."""

import sys
from typing import TYPE_CHECKING

from vrd_depth_ros.stream.allocator import reuse_large_blocks

if TYPE_CHECKING:
    from rclpy.node import Node


def _start() -> "Node":
    # Imported here, so that Ctrl-C during the slow imports is a clean exit too.
    from vrd_depth_ros.nodes.lifecycle import DepthNode

    # A thread that draws would keep the interpreter from the inference thread for 5 ms at a time.
    sys.setswitchinterval(0.0005)
    node = DepthNode()
    node.autostart()
    return node


def main() -> None:
    """Run the node until Ctrl-C."""
    reuse_large_blocks()
    # Only now: importing rclpy starts threads, each with a heap of its own.
    from vrd_depth_ros.nodes.running import run_node

    run_node(_start)


if __name__ == "__main__":
    main()
