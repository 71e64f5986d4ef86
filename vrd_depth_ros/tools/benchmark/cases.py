"""The frames that are timed, and what timing one of them gives."""

from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.backends.reference import made_up_objects
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detections.labels import VOCABULARIES
from vrd_depth_ros.messages.sensor_outputs import (
    Make,
    camera_info_message,
    detections_message,
    header_message,
    image_message,
)

SIZES = {"vga": (640, 480), "1080p": (1920, 1080), "4k": (3840, 2160)}
LIVE_RATES = {"vga": 60, "1080p": 30, "4k": 15}
"""The frames a second that the live node is sent, whether or not it keeps up."""
OBJECTS = (0, 5, 20, 100, 256)
FRAME_NS = 33_333_333
CONSUMED = ("depth/image", "scene_graph")


@dataclass(frozen=True)
class Case:
    """A picture size and a number of objects."""

    size: str
    objects: int

    def rgb(self, photograph: Pixels) -> Pixels:
        """Return the photograph at this size."""
        return np.asarray(cv2.resize(photograph, SIZES[self.size]))

    def camera(self) -> Camera:
        """Return a camera, so that objects get their 3D positions."""
        return _camera(*SIZES[self.size])

    def detections(self) -> list[Detection]:
        """Return seeded boxes with COCO's names."""
        boxes = made_up_objects(self.objects)["boxes"] * (SIZES[self.size] * 2)
        named = zip(boxes.tolist(), cycle(VOCABULARIES["coco80"].values()))
        return [Detection(name, 0.9, tuple(box), index=i) for i, (box, name) in enumerate(named)]

    def messages(self, make: Make, rgb: Pixels, stamp_ns: int) -> dict[str, Any]:
        """Return one frame's input messages, by topic, in the order of their arrival."""
        return input_messages(make, rgb, self.detections(), stamp_ns)


def input_messages(
    make: Make, rgb: Pixels, detections: list[Detection], stamp_ns: int
) -> dict[str, Any]:
    """Return the messages of a picture and its detections, which share one header."""
    header, (height, width) = header_message(make, stamp_ns, "camera"), rgb.shape[:2]
    return {
        "camera_info": camera_info_message(make, header, _camera(width, height)),
        "image": image_message(make, header, rgb),
        "detections": detections_message(make, header, detections),
    }


def _camera(width: int, height: int) -> Camera:
    return Camera.pinhole(width, height, fx=0.8 * width)


HEADLINE = Case("vga", 20)
LARGER = Case("1080p", 20)
CROWDS = (100, 256)
"""The other counts of objects whose time from detections to graph is a figure."""


@dataclass(frozen=True)
class Timing:
    """One case through one interface."""

    frames_ms: list[float]
    peak_mb: float
    """The serving process's peak so far; cases run from small to large."""
    stages_ms: dict[str, list[float]] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    """Reported for the headline case."""
