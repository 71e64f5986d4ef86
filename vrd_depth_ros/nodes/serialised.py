"""Inputs that rosbags reads: small parts several times as fast as rclpy, pixels with no copy."""

import struct
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.detections import Undecoded
from vrd_depth_ros.messages.transforms import TF_MESSAGE
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.subscriptions import is_installed
from vrd_depth_ros.stream.health import Health

_FAST_RATE = 12
"""Messages a second."""
_HEADER = "std_msgs/msg/Header"
_FRAME_ID_START = 16
"""After four bytes each of encapsulation, seconds, nanoseconds and the text's length."""
_TF_QOS = {
    "tf": QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT),
    "tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


def decode(health: Health, name: str, type_name: str, serialised: bytes) -> Any:
    """Return the message of the input `name`, or count it as bad and return None."""
    try:
        return typestore().deserialize_cdr(memoryview(serialised), type_name)
    except SerdeError as error:
        health.drop(
            f"bad_{name}",
            f"A message on {name} cannot be read ({error}). Build its publisher with the "
            f"{type_name.partition('/')[0]} of Humble or later, and give it names in UTF-8.",
        )
        return None


class DetectionDecoder:
    """Reads detection messages; of those that come fast, and are mostly skipped, the header.

    Slower ones are read whole, so that a fault is named even while no image comes.
    """

    def __init__(self, health: Health, type_name: str) -> None:
        self._decode = partial(decode, health, "detections", type_name)
        self._arrivals: deque[float] = deque(maxlen=_FAST_RATE)

    def __call__(self, serialised: bytes) -> Any:
        """Return a message, an `Undecoded` one, or None for a bad one."""
        self._arrivals.append(now := time.monotonic())
        if len(self._arrivals) < _FAST_RATE or now - self._arrivals[0] > 1:
            return self._decode(serialised)
        order = "<" if serialised[1:2] == b"\x01" else ">"
        try:
            (length,) = struct.unpack_from(f"{order}I", serialised, _FRAME_ID_START - 4)
            header = typestore().deserialize_cdr(serialised[: _FRAME_ID_START + length], _HEADER)
        except (struct.error, SerdeError):
            return self._decode(serialised)
        return Undecoded(header, serialised, self._decode)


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
