"""The node's output topics."""

from typing import Any

from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions

from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.markers import markers_message
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.outputs import DEPTH_TOPICS, TOPICS, output_messages
from vrd_depth_ros.stream.results import DepthResult, GraphResult

_LARGE = ("depth/image", "points", "overlay")


def _serialise(graph: SceneGraph) -> bytes:
    """Write a graph with rosbags, in half the time that rclpy takes over its many small parts."""
    store = typestore()
    message = graph_message(lambda name, **fields: store.types[name](**fields), graph)
    return bytes(store.serialize_cdr(message, TOPICS["scene_graph"]))


class Publishers:
    """Publishes results reliably, which suits every subscriber, on topics that have one."""

    def __init__(self, node: Node) -> None:
        self._node = node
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

    def depth_wanted(self) -> bool:
        """Tell whether anyone listens to what an image alone gives."""
        return any(self._publishers[topic].get_subscription_count() for topic in DEPTH_TOPICS)

    def publish(self, result: DepthResult | GraphResult, settings: Settings) -> None:
        """Build and send the messages that someone listens to."""
        self._header = result.header
        wanted = [
            topic for topic, each in self._publishers.items() if each.get_subscription_count()
        ]
        if isinstance(result, GraphResult) and "scene_graph" in wanted:
            wanted.remove("scene_graph")
            self._publishers["scene_graph"].publish(_serialise(result.graph))
        for topic, message in output_messages(make_message, result, wanted, settings):
            self._publishers[topic].publish(message)

    def clear_markers(self) -> None:
        """Delete the markers that a viewer still shows."""
        if self._header is not None:
            empty = markers_message(make_message, self._header, SceneGraph(0, ""))
            self._publishers["markers"].publish(empty)

    def destroy(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
