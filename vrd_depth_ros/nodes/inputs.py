"""The node's subscriptions."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rosbags.serde import SerdeError

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.nodes.subscriptions import MatchedSubscription, Source, image_sources
from vrd_depth_ros.nodes.topic_check import TROUBLES, topic_trouble
from vrd_depth_ros.stream.stream import Stream

DETECTION_TYPES = ("vision_msgs/msg/Detection2DArray", "yolo_msgs/msg/DetectionArray")
_OPTIONAL = ("label_info", "sensor_depth")
# Discovery and a slow publisher get this long before silence counts as a problem.
_PATIENCE_SECONDS = 2.5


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
        detections = Source("detections", DETECTION_TYPES, self._decode_detections)
        sensor_depth = image_sources(node, "sensor_depth", "compressedDepth")
        # The executor serves them in this order, so an image finds what arrived along with it.
        self._subscriptions = {
            name: MatchedSubscription(node, sources, callback, depth)
            for name, sources, callback, depth in (
                ("camera_info", [camera_info], stream.offer_camera_info, 10),
                ("label_info", [label_info], stream.offer_label_info, 1),
                ("sensor_depth", sensor_depth, stream.offer_sensor_depth, 10),
                ("image", image_sources(node, "image"), self._on_image, 10),
                (
                    "detections",
                    [detections],
                    stream.offer_detections,
                    30,
                ),
            )
        }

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

    def destroy(self) -> None:
        """Stop listening."""
        for subscription in self._subscriptions.values():
            subscription.destroy()

    def _decode_detections(self, serialised: bytes) -> Any:
        """Read them with rosbags, which builds the many small parts four times as fast as rclpy."""
        try:
            return self._store.deserialize_cdr(serialised, DETECTION_TYPES[0])
        except SerdeError as error:
            self._stream.health.drop(
                "bad_detections",
                f"A detections message cannot be read ({error}). Build the detector with "
                "vision_msgs 4, as in Humble and later, and give it labels in UTF-8.",
            )
            return None

    def _on_image(self, message: Any) -> None:
        if self._subscriptions["sensor_depth"].offers:
            self._stream.expect_sensor_depth()
        self._stream.depth_wanted = self._depth_wanted()
        self._stream.offer_image(message)
