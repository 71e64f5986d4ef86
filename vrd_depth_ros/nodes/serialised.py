"""Messages of many small parts, which rosbags reads and writes several times as fast as rclpy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.transforms import TF_MESSAGE
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.subscriptions import is_installed
from vrd_depth_ros.stream.health import Health

_TF_QOS = {
    "tf": QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT),
    "tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


def decode(health: Health, name: str, type_name: str, serialised: bytes) -> Any:
    """Return the message of the input `name`, or count it as bad and return None."""
    try:
        return typestore().deserialize_cdr(serialised, type_name)
    except SerdeError as error:
        health.drop(
            f"bad_{name}",
            f"A {name} message cannot be read ({error}). Build its publisher with the "
            f"{type_name.partition('/')[0]} of Humble or later, and give it names in UTF-8.",
        )
        return None


def subscribe_to_tf(node: Node, health: Health, offer: Callable[[str, Any], None]) -> list[Any]:
    """Pass each message to `offer`, with `tf` or `tf_static`, and return the subscriptions."""

    def on_message(name: str, serialised: bytes) -> None:
        if message := decode(health, name, TF_MESSAGE, serialised):
            offer(name, message)

    return [
        node.create_subscription(
            message_class(TF_MESSAGE), f"/{name}", partial(on_message, name), qos, raw=True
        )
        for name, qos in _TF_QOS.items()
        if is_installed(TF_MESSAGE)
    ]
