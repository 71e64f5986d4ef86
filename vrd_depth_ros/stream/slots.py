"""An image message, and a detection message, on their way through a stream."""

from dataclasses import dataclass
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.perception.encoded_frame import EncodedFrame


@dataclass(eq=False, slots=True)
class Shot:
    """An image message, which stays undecoded until it is served."""

    message: Any
    stamp_ns: int
    size_bytes: int
    arrived_ns: int

    serial: int = 0
    """Its place among all images."""
    epoch: int = 0
    """How often time had jumped back before it."""
    tick_ns: int = 0
    """Its time on a clock that follows the stamps, but never stands still or goes back."""
    turn: int | None = None
    """Its place among the images that `max_rate` lets through; None if it does not."""

    ready: bool = False
    """Whether the wait for its CameraInfo and sensor depth is over."""
    calibration: Calibration | None = None
    sensor_depth: Any = None

    encoded: EncodedFrame | None = None
    """Set while it holds a slot of the ring."""
    visited: bool = False
    """Whether it has ever been encoded."""
    expired: bool = False
    """Whether it is too old to get more detections."""
    broken: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Pair:
    """A detection message and its own image."""

    shot: Shot
    message: Any
    arrived_ns: int
    """When the later of the two came."""
