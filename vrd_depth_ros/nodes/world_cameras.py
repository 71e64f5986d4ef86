"""The world node's subscriptions to the camera nodes."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from vrd_depth_ros.messages.transforms import TF_MESSAGE
from vrd_depth_ros.messages.view import VIEW
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.settings.files import NODE_NAME

_QUEUE = 60


class CameraSubscriptions:
    """Listens to the `~/view` of the named camera nodes, or with no names, of all of this robot's.

    Those are the ones in this node's namespace, and any other that reads the same tf topic.
    """

    def __init__(self, node: Node, names: tuple[str, ...], on_view: Callable[[Any], None]) -> None:
        self.topics: set[str] = set()
        self._node, self._on_view, self._searching = node, on_view, not names
        for name in names or (NODE_NAME,):
            self._subscribe(node.resolve_topic_name(f"{name.removesuffix('/view')}/view"))

    def search(self) -> None:
        """Subscribe to the cameras that have appeared."""
        if not self._searching:
            return
        own = self._node.get_namespace().rstrip("/") + "/"
        for topic, types in self._node.get_topic_names_and_types():
            new = VIEW in types and topic not in self.topics
            if new and (topic.startswith(own) or self._shares_tf(topic)):
                self._subscribe(topic)

    def _shares_tf(self, topic: str) -> bool:
        node = self._node
        readers = node.get_subscriptions_info_by_topic(node.resolve_topic_name("/tf"))
        ours = {(e.node_namespace, e.node_name) for e in readers if e.topic_type == TF_MESSAGE}
        cameras = node.get_publishers_info_by_topic(topic)
        known = (each for each in cameras if "UNKNOWN" not in each.node_name)
        return any((each.node_namespace, each.node_name) in ours for each in known)

    def _subscribe(self, topic: str) -> None:
        if topic not in self.topics:
            self.topics.add(topic)
            self._node.create_subscription(message_class(VIEW), topic, self._on_view, _QUEUE)
