"""The node's output topics."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions

from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.definitions import make_to_send, serialise
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.markers import markers_message
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.nodes.worker import IDLE_SECONDS
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.outputs import DEPTH_TOPICS, TOPICS, output_messages
from vrd_depth_ros.stream.results import DepthResult, GraphResult

_LARGE = ("depth/image", "points", "overlay")
_OF_MANY_PARTS = ("scene_graph", "detections_3d", "markers")
"""rosbags writes these in half the time that rclpy takes, but would copy pixels more often."""
LANES = {
    "publish": ("depth/image", "depth/camera_info", "detections_3d", "view"),
    "draw": ("points", "markers", "overlay"),
}
"""The topics that each output thread builds. Drawing holds up nothing that a robot acts on."""
_BACKLOG = {"publish": 4, "draw": 1}

Result = DepthResult | GraphResult


class Publishers:
    """Publishes results reliably, which suits every subscriber, on topics that have one.

    The inference thread calls `publish`, which sends the graph and leaves the rest to the `LANES`.
    Each lane's thread calls `serve`. A lane that falls behind skips to the newest results.
    """

    def __init__(self, node: Node, settings: Callable[[], Settings], health: Health) -> None:
        self._node, self._settings, self._health = node, settings, health
        self._queues: dict[tuple[str, type], deque[Result]] = {
            (lane, kind): deque(maxlen=_BACKLOG[lane])
            for lane in LANES
            for kind in (DepthResult, GraphResult)
        }
        self._arrived = {lane: threading.Event() for lane in LANES}
        self._header: Any = None
        self._publishers = {
            topic: node.create_publisher(
                message_class(type_name),
                f"~/{topic}",
                2 if topic in _LARGE else 10,
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )
            for topic, type_name in TOPICS.items()
        }

    def wanted(self, topics: Sequence[str]) -> list[str]:
        """Return those of the topics that have a subscriber."""
        return [topic for topic in topics if self._publishers[topic].get_subscription_count()]

    def publish(self, result: Result) -> None:
        """Send a graph at once, and queue a result for the lanes that someone listens to."""
        self._header, is_depth = result.header, isinstance(result, DepthResult)
        self._send(result, ("scene_graph",))
        for lane, topics in LANES.items():
            if any((topic in DEPTH_TOPICS) == is_depth for topic in self.wanted(topics)):
                queue = self._queues[lane, type(result)]
                self._health.drop(f"{lane}_skipped", count=len(queue) == queue.maxlen)
                queue.append(result)
                self._arrived[lane].set()

    def serve(self, lane: str) -> None:
        """Build and send the messages of a lane's next results, waiting a little for one."""
        queues = [self._queues[lane, kind] for kind in (DepthResult, GraphResult)]
        if not any(queues):
            self._arrived[lane].wait(IDLE_SECONDS)
            self._arrived[lane].clear()
        for queue in filter(None, queues):
            start = time.monotonic_ns()
            self._send(queue.popleft(), LANES[lane])
            self._health.time(lane, time.monotonic_ns() - start)

    def clear(self) -> None:
        """Drop what is queued, and delete the markers that a viewer still shows."""
        for queue in self._queues.values():
            queue.clear()
        if self._header is not None:
            header = header_message(make_message, stamp_ns(self._header), self._header.frame_id)
            empty = markers_message(make_message, header, SceneGraph(0, ""))
            self._publishers["markers"].publish(empty)

    def destroy(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _send(self, result: Result, topics: Sequence[str]) -> None:
        for topic in self.wanted(topics):
            as_bytes = topic in _OF_MANY_PARTS
            make = make_to_send if as_bytes else make_message
            for _, message in output_messages(make, result, (topic,), self._settings()):
                self._publishers[topic].publish(serialise(message) if as_bytes else message)
