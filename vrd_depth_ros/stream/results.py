"""What a stream gives back."""

from dataclasses import dataclass
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Observation
from vrd_depth_ros.stream.buffer import Match


@dataclass(frozen=True)
class DepthResult:
    """An image that went through the image network."""

    header: Any
    """The image message's own header."""
    encoded: EncodedFrame
    calibration: Calibration | None
    """The CameraInfo to publish, fitted to the image's size; None without usable intrinsics."""
    latency_ns: int
    """From the image's arrival to this result; in replay, the work alone."""
    truth_depth: Match | None = None
    """The nearest message of the `truth_depth` companion, which only replay offers."""


@dataclass(frozen=True)
class GraphResult:
    """The scene graph of one detection message, from that message's own image."""

    header: Any
    """The image message's own header."""
    encoded: EncodedFrame
    graph: SceneGraph
    latency_ns: int
    """From the later of its two messages to this result; in replay, the work alone."""
    age_ns: int
    """The same from the image's arrival."""
    observation: Observation
    """What this frame alone shows, before tracking."""
