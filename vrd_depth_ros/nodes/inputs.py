"""The node's subscriptions."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rclpy.node import Node

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.scan import LASER_SCAN
from vrd_depth_ros.nodes.serialised import DetectionDecoder, decode, subscribe_to_tf
from vrd_depth_ros.nodes.subscriptions import (
    IMAGE_TYPES,
    MatchedSubscription,
    Source,
    image_sources,
)
from vrd_depth_ros.nodes.topic_check import TROUBLES, topic_trouble
from vrd_depth_ros.stream.intake import SEVERAL_DETECTORS, SEVERAL_DETECTORS_FIX
from vrd_depth_ros.stream.outputs import DEPTH_TOPICS, PICTURE_TOPICS
from vrd_depth_ros.stream.stream import Stream

DETECTION_TYPES = ("vision_msgs/msg/Detection2DArray", "yolo_msgs/msg/DetectionArray")
_OPTIONAL = ("label_info", "sensor_depth", "scan")
# Discovery and a slow publisher get this long before silence counts as a problem.
_PATIENCE_SECONDS = 2.5


class Inputs:
    """Feeds a stream from the input topics, and explains those that stay silent."""

    def __init__(
        self, node: Node, stream: Stream, wanted: Callable[[Sequence[str]], object]
    ) -> None:
        """`wanted` tells whether any of some output topics has a subscriber."""
        self._node = node
        self._stream = stream
        self._wanted = wanted
        self._started = time.monotonic()
        camera_info = Source("camera_info", ("sensor_msgs/msg/CameraInfo",))
        label_info = Source("label_info", ("vision_msgs/msg/LabelInfo",))
        read = DetectionDecoder(stream.health, DETECTION_TYPES[0])
        images, depths = (
            image_sources(
                node, name, transport, partial(decode, stream.health, name, IMAGE_TYPES[0])
            )
            for name, transport in (("image", "compressed"), ("sensor_depth", "compressedDepth"))
        )
        typestore()  # It takes several frames' time to make.
        # They are served in this order, so an image finds what arrived along with it.
        self._subscriptions = {
            name: MatchedSubscription(node, sources, partial(self._offer, name), depth)
            for name, sources, depth in (
                ("camera_info", [camera_info], 10),
                ("label_info", [label_info], 1),
                ("sensor_depth", depths, 10),
                ("scan", [Source("scan", (LASER_SCAN,))], 5),
                ("image", images, 10),
                ("detections", [Source("detections", DETECTION_TYPES, read)], 30),
            )
        }
        self._transforms = subscribe_to_tf(node, stream.health, stream.offer)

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

    def _offer(self, name: str, message: Any) -> None:
        if name == "image":
            if self._subscriptions["sensor_depth"].offers:
                self._stream.expect("sensor_depth")
            self._stream.schedule.depth_wanted = bool(self._wanted(DEPTH_TOPICS))
            self._stream.pictures_wanted = bool(self._wanted(PICTURE_TOPICS))
        self._stream.offer(name, message)
