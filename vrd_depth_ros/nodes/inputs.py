"""The node's subscriptions."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.scan import LASER_SCAN
from vrd_depth_ros.messages.transforms import TF_MESSAGE
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.subscriptions import (
    MatchedSubscription,
    Source,
    image_sources,
    is_installed,
)
from vrd_depth_ros.nodes.topic_check import TROUBLES, topic_trouble
from vrd_depth_ros.stream.intake import SEVERAL_DETECTORS, SEVERAL_DETECTORS_FIX
from vrd_depth_ros.stream.stream import Stream

DETECTION_TYPES = ("vision_msgs/msg/Detection2DArray", "yolo_msgs/msg/DetectionArray")
_OPTIONAL = ("label_info", "sensor_depth", "scan")
# Discovery and a slow publisher get this long before silence counts as a problem.
_PATIENCE_SECONDS = 2.5
_TF_QOS = {
    "tf": QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT),
    "tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


class Inputs:
    """Feeds a stream from the input topics, and explains those that stay silent."""

    def __init__(self, node: Node, stream: Stream, depth_wanted: Callable[[], bool]) -> None:
        self._node = node
        self._stream = stream
        self._depth_wanted = depth_wanted
        self._store = typestore()
        self._started = time.monotonic()
        camera_info = Source("camera_info", ("sensor_msgs/msg/CameraInfo",))
        label_info = Source("label_info", ("vision_msgs/msg/LabelInfo",))
        decode = partial(self._decode, "detections", DETECTION_TYPES[0])
        # The executor serves them in this order, so an image finds what arrived along with it.
        self._subscriptions = {
            name: MatchedSubscription(node, sources, partial(self._offer, name), depth)
            for name, sources, depth in (
                ("camera_info", [camera_info], 10),
                ("label_info", [label_info], 1),
                ("sensor_depth", image_sources(node, "sensor_depth", "compressedDepth"), 10),
                ("scan", [Source("scan", (LASER_SCAN,))], 5),
                ("image", image_sources(node, "image"), 10),
                ("detections", [Source("detections", DETECTION_TYPES, decode)], 30),
            )
        }
        self._transforms = [
            node.create_subscription(
                message_class(TF_MESSAGE), f"/{name}", partial(self._on_tf, name), qos, raw=True
            )
            for name, qos in _TF_QOS.items()
            if is_installed(TF_MESSAGE)
        ]

    def check(self) -> None:
        """Record in the stream's health what is wrong with each topic."""
        if time.monotonic() - self._started < _PATIENCE_SECONDS:
            return
        health = self._stream.health
        for name, subscription in self._subscriptions.items():
            trouble = topic_trouble(self._node, subscription, optional=name in _OPTIONAL)
            kind, message = trouble or ("", "")
            health.resolve(*(f"{name}_{other}" for other in TROUBLES if other != kind))
            if trouble:
                health.warn(f"{name}_{kind}", message)
        topic = self._node.resolve_topic_name("detections")
        if self._node.count_publishers(topic) > 1:
            health.warn(
                SEVERAL_DETECTORS, f"Several nodes publish {topic}. {SEVERAL_DETECTORS_FIX}"
            )

    def destroy(self) -> None:
        """Stop listening."""
        for subscription in self._subscriptions.values():
            subscription.destroy()
        for each in self._transforms:
            self._node.destroy_subscription(each)

    def _decode(self, name: str, type_name: str, serialised: bytes) -> Any:
        """Read with rosbags, which builds the many small parts four times as fast as rclpy."""
        try:
            return self._store.deserialize_cdr(serialised, type_name)
        except SerdeError as error:
            self._stream.health.drop(
                f"bad_{name}",
                f"A {name} message cannot be read ({error}). Build its publisher with the "
                f"{type_name.partition('/')[0]} of Humble or later, and give it names in UTF-8.",
            )
            return None

    def _on_tf(self, name: str, serialised: bytes) -> None:
        if message := self._decode(name, TF_MESSAGE, serialised):
            self._stream.offer(name, message)

    def _offer(self, name: str, message: Any) -> None:
        if name == "image":
            if self._subscriptions["sensor_depth"].offers:
                self._stream.expect("sensor_depth")
            self._stream.schedule.depth_wanted = self._depth_wanted()
        self._stream.offer(name, message)
