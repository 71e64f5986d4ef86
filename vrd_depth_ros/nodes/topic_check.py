"""Why nothing arrives on a topic, in words."""

import difflib
import time

from rclpy.node import Node

from vrd_depth_ros.nodes.subscriptions import MatchedSubscription, is_installed, is_remapped
from vrd_depth_ros.stream.outputs import TOPICS

TROUBLES = ("wrong_type", "no_publisher", "published_elsewhere", "silent")
_SILENT_SECONDS = 4.0
_MAX_CANDIDATES = 4


def topic_trouble(
    node: Node, subscription: MatchedSubscription, optional: bool
) -> tuple[str, str] | None:
    """Return one of `TROUBLES` and its message, or None if all is well."""
    if subscription.offers:
        return _silence(node, subscription)
    source = subscription.sources[0]
    topic = node.resolve_topic_name(source.topic)
    published = {each.topic_type for each in node.get_publishers_info_by_topic(topic)}
    if optional and not published and not is_remapped(node, source.topic):
        return None
    if accepted := published.intersection(source.types):
        if any(map(is_installed, accepted)):
            return None  # It has only just appeared, and the subscription is about to follow.
        type_name = min(accepted)
        return "wrong_type", (
            f"{topic} carries {type_name}, but the package {type_name.partition('/')[0]} is not "
            "installed here. Build it and source its workspace before starting this node."
        )
    candidates = _candidates(node, topic, source.types)
    fix = f"Start its publisher, or remap it with {source.topic}:=TOPIC."
    if candidates:
        fix = f"Likely topics: {', '.join(candidates)}. Remap with {source.topic}:={candidates[0]}"
    if published:
        return "wrong_type", (
            f"{topic} carries {', '.join(sorted(published))}, but this node needs "
            f"{' or '.join(source.types)}. {fix}"
        )
    kind = "published_elsewhere" if candidates else "no_publisher"
    return kind, f"Nothing publishes {topic}. {fix}"


def _silence(node: Node, subscription: MatchedSubscription) -> tuple[str, str] | None:
    if subscription.received or time.monotonic() - subscription.matched_at < _SILENT_SECONDS:
        return None
    offer = next(iter(subscription.offers))
    fix = "Check that it is running, with `ros2 topic hz`."
    if not offer.reliable and offer.type_name.endswith("Image"):
        fix += (
            " DDS may be losing these large best-effort messages: make the publisher reliable, or "
            "start it with the profile config/fastdds_large_images.xml."
        )
    topic = node.resolve_topic_name(offer.topic)
    return "silent", f"{topic} has a publisher, but no message has arrived. {fix}"


def _candidates(node: Node, wanted: str, types: tuple[str, ...]) -> list[str]:
    """Return published topics of a fitting type, the nearest name first."""
    outputs = tuple(f"/{node.get_name()}/{name}" for name in TOPICS)
    fitting = [
        topic
        for topic, published in node.get_topic_names_and_types()
        if set(published).intersection(types)
        and topic != wanted
        and not topic.endswith(outputs)
        and node.count_publishers(topic)
    ]
    return difflib.get_close_matches(wanted, fitting, n=_MAX_CANDIDATES, cutoff=0)
