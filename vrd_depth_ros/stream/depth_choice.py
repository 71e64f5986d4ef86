"""What the nearest sensor depth is good for, by how far its stamp is from the image's."""

from typing import Any

from vrd_depth_ros.core.stamps import SECOND, nanoseconds
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import BufferedImage
from vrd_depth_ros.stream.companions import CompanionTopic
from vrd_depth_ros.stream.health import Health

ONE_FRAME = SECOND // 25
"""A sensor at half the rate of a 30 Hz camera serves the images between its own as well."""
NEARBY = SECOND


class DepthChoice:
    """Keeps the metres steady under a sensor that is slower than the camera, or drops frames."""

    def __init__(self, topic: CompanionTopic, health: Health) -> None:
        self._topic, self._health = topic, health
        self._measured_ns: int | None = None

    def choose(self, image: BufferedImage, settings: Settings) -> tuple[Any, bool]:
        """Return a depth message or None, and whether it measures this image or is only nearby."""
        match = image.companions.get("sensor_depth")
        message, offset = match or (None, 0)
        between = min(0.55 * self._topic.interval, ONE_FRAME)
        if match and abs(offset) <= max(nanoseconds(settings.sensor_depth_tolerance), between):
            self._measured_ns = image.tick_ns
            return message, True
        if abs(offset) > NEARBY:
            message = None
        lately = self._measured_ns is not None and image.tick_ns - self._measured_ns <= 2 * NEARBY
        if self._topic.expected and (message is None or not lately):
            advice = "No sensor depth arrives, so depth is predicted. Check the camera's driver."
            if match and (self._health.silence("sensor_depth") or 0) < 1:
                advice = (
                    f"An image has no sensor depth within {settings.sensor_depth_tolerance:g} s of "
                    f"its stamp (the nearest is {offset / SECOND:+.3f} s off), so its depth is "
                    "predicted. Synchronise the two in the driver, or raise sensor_depth_tolerance."
                )
            self._health.drop("sensor_depth_missing", advice)
        return message, False
