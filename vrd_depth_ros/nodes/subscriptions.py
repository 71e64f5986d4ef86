"""A subscription that follows its publishers' topic, type and QoS."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.running import steady_timer

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_MATCH_SECONDS = 0.25
_REPEAT_SECONDS = 2.0


@dataclass(frozen=True)
class Source:
    """A topic, and the types that are accepted on it; the first is the usual one."""

    topic: str
    types: tuple[str, ...]
    decode: Callable[[bytes], Any] | None = None
    """Reads the usual type in place of rclpy; it returns None for a message that it refuses."""


@dataclass(frozen=True)
class Offer:
    """How a topic is published."""

    topic: str
    type_name: str
    reliable: bool
    latched: bool = False


def is_remapped(node: Node, topic: str) -> bool:
    """Tell whether the user gave a topic another name."""
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))


def image_sources(
    node: Node,
    topic: str,
    transport: str = "compressed",
    decode: Callable[[bytes], Any] | None = None,
) -> list[Source]:
    """Return an image topic and its compressed twin, which follows a remapping of the first."""
    twin = f"{topic}/{transport}"
    if not is_remapped(node, twin):
        twin = f"{node.resolve_topic_name(topic)}/{transport}"
    return [Source(topic, IMAGE_TYPES, decode), Source(twin, IMAGE_TYPES[1:])]


def is_installed(type_name: str) -> bool:
    """Tell whether a message type's package can be imported."""
    return find_spec(type_name.partition("/")[0]) is not None


class MatchedSubscription:
    """Delivers, once each, the messages of the first source that has a publisher.

    No single QoS serves all cameras: a reliable subscription hears nothing from a best-effort
    one, and a best-effort subscription loses most large images. Until a publisher is known it
    therefore listens both ways, so that not even the first message is lost.
    """

    def __init__(
        self, node: Node, sources: Sequence[Source], callback: Callable[[Any], None], depth: int = 5
    ) -> None:
        self.sources = tuple(sources)
        self.offers: frozenset[Offer] = frozenset()
        """The publishers in use; empty while there is none."""
        self.matched_at = time.monotonic()
        """When `offers` last changed."""
        self.received = 0
        """Messages delivered since the topic last lost its publishers."""
        self._node = node
        self._callback = callback
        self._depth = depth
        self._subscriptions: dict[Offer, Any] = {}
        self._recent: deque[tuple[Any, float, set[Offer]]] = deque(maxlen=64)
        self._timer = steady_timer(node, _MATCH_SECONDS, self._match)
        self._match()

    def destroy(self) -> None:
        """Stop listening."""
        self._node.destroy_timer(self._timer)
        self._subscribe(frozenset())

    def _match(self) -> None:
        offers = self._find_offers()
        if offers != self.offers:
            self.offers, self.matched_at = offers, time.monotonic()
            if not offers:
                self.received = 0
        self._subscribe(
            offers
            or frozenset(
                Offer(source.topic, source.types[0], reliable)
                for source in self.sources
                for reliable in (True, False)
            )
        )

    def _find_offers(self) -> frozenset[Offer]:
        for source in self.sources:
            topic = self._node.resolve_topic_name(source.topic)
            publishers = self._node.get_publishers_info_by_topic(topic)
            for type_name in source.types:
                profiles = [each.qos_profile for each in publishers if each.topic_type == type_name]
                if profiles and is_installed(type_name):
                    return frozenset(
                        Offer(
                            source.topic,
                            type_name,
                            qos.reliability == ReliabilityPolicy.RELIABLE,
                            qos.durability == DurabilityPolicy.TRANSIENT_LOCAL,
                        )
                        for qos in profiles
                    )
        return frozenset()

    def _subscribe(self, offers: frozenset[Offer]) -> None:
        # Old ones go first: DDS allows a process one type per topic.
        for offer in self._subscriptions.keys() - offers:
            self._node.destroy_subscription(self._subscriptions.pop(offer))
        for offer in offers - self._subscriptions.keys():
            try:
                self._subscriptions[offer] = self._create(offer)
            except RuntimeError as error:
                self._node.get_logger().warning(
                    f"Cannot subscribe to {offer.topic} as {offer.type_name} yet. {error}",
                    throttle_duration_sec=60.0,
                )

    def _create(self, offer: Offer) -> Any:
        qos = QoSProfile(depth=self._depth)
        if not offer.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if offer.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        source = next(each for each in self.sources if each.topic == offer.topic)
        decode = source.decode if offer.type_name == source.types[0] else None
        return self._node.create_subscription(
            message_class(offer.type_name),
            offer.topic,
            partial(self._on_message, offer, decode),
            qos,
            raw=decode is not None,
            # The default callback warns of a mismatch, which is expected here.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )

    def _on_message(
        self, offer: Offer, decode: Callable[[bytes], Any] | None, message: Any
    ) -> None:
        if decode and (message := decode(message)) is None:
            return
        stamp, now = (message.header.stamp.sec, message.header.stamp.nanosec), time.monotonic()
        for earlier, when, heard_by in self._recent:
            if earlier == stamp and offer not in heard_by and now - when < _REPEAT_SECONDS:
                heard_by.add(offer)
                return
        self._recent.append((stamp, now, {offer}))
        self.received += 1
        self._callback(message)
