"""A frame after the image network. Whatever is large is made only when it is asked for."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.sensor_depth import fit_prediction, is_distance, resize_measured
from vrd_depth_ros.core.arrays import Floats, Mask, Pixels
from vrd_depth_ros.graph.scene_graph import DepthSource
from vrd_depth_ros.perception.trust import Trust

NETWORK = "network"
SENSOR_ERROR = 0.015
_AGREEMENT = 0.2
_SPARSE = 0.2
"""Sensor depth on less of the image than this gives the scale, and the network the rest."""


class Scale(NamedTuple):
    """Which cues gave a frame's metres, joined by `+`, and their relative standard deviation."""

    source: str = NETWORK
    stddev: float = Trust().scale


@dataclass(frozen=True, eq=False)
class EncodedFrame:
    """A frame's depth, and the slot that holds its features. It outlives the slot."""

    frame: Frame
    slot: int
    rotation: int
    prediction: Floats
    """The network's small depth map, lying as the camera's image does."""
    is_metric: bool
    """Whether the prediction may be taken for metres."""
    thumbnail: Pixels
    """The image, grey and very small."""
    outdoor: bool = False
    """Whether the frame is plainly outside the depth model's domain."""
    fill_holes: bool = False
    notices: dict[str, str] = field(default_factory=dict)
    """What the user should know about this depth, with the remedy, by a stable key."""
    fault: str = ""
    """What is wrong with the picture, as `picture_fault` names it."""
    scale: Scale = field(default_factory=Scale)
    """Of the prediction, whether or not that is published."""
    shape_error: float = Trust().shape
    """The prediction's relative standard deviation at one place, apart from its scale's."""
    rayless: Mask | None = None
    """The prediction's pixels in which a fisheye looks sideways or back, if there are any."""
    is_relative: bool = False
    """Whether the model's depth has no unit."""
    floor_and_top: Floats | None = None
    """[rows, columns, 2] chances that a place looks like a floor, and like another level surface.

    Only a frame whose ground is known has them.
    """

    @cached_property
    def is_dense(self) -> bool:
        """Whether a sensor gave the image's depth, rather than a few points of it."""
        depth = self.frame.sensor_depth
        return depth is not None and bool(is_distance(depth[::5, ::5]).mean() >= _SPARSE)

    @property
    def is_measured(self) -> bool:
        """Whether the sensor's depth stands alone: it is dense, or no cue has scaled the rest."""
        unscaled = self.scale.source == NETWORK
        return self.is_dense or (self.frame.sensor_depth is not None and unscaled)

    @property
    def error(self) -> float:
        """The relative standard deviation of predicted metres at one place."""
        return math.hypot(self.shape_error, self.scale.stddev)

    @property
    def published_scale(self) -> Scale:
        """That of `depth`."""
        if self.is_measured:
            return Scale("sensor_depth", SENSOR_ERROR)
        return Scale("", math.nan) if self.predicted_metres is None else self.scale

    @property
    def depth_source(self) -> DepthSource:
        """Where `depth` comes from."""
        if self.is_measured:
            return DepthSource.MEASURED
        return DepthSource.NONE if self.predicted_metres is None else DepthSource.PREDICTED

    @property
    def depth(self) -> Floats:
        """Metres at the image's size, NaN where unknown. Not kept, as many frames wait at once."""
        return self.write_depth(np.empty(self.frame.size[::-1], np.float32))

    def write_depth(self, out: Floats) -> Floats:
        """Write `depth` into a contiguous array, which stands for the whole image at any size."""
        size = (out.shape[1], out.shape[0])
        if self.predicted_metres is None:
            out.fill(math.nan)
        else:
            cv2.resize(self.predicted_metres, size, dst=out)
        if self.frame.sensor_depth is not None:
            measured = resize_measured(self.frame.sensor_depth, size)
            cv2.copyTo(measured, is_distance(measured).view(np.uint8), out)
        return out

    @property
    def predicted_metres(self) -> Floats | None:
        """The small map that serves wherever nothing is measured; None if none does."""
        metres: Floats | None = self.prediction
        if self._carried_over is not None or not self.is_metric:
            metres = self._carried_over
        elif self.is_measured:
            metres = self._fitted if self.fill_holes else None
        if metres is None or self.rayless is None:
            return metres
        return np.where(self.rayless, np.float32(math.nan), metres)

    @property
    def measured_cue(self) -> Floats | None:
        """Sensor depth as the relation network takes it: small, and without holes."""
        if self._measured is None or self._fitted is None:
            return self._carried_over
        return np.where(is_distance(self._measured), self._measured, self._fitted)

    @cached_property
    def _measured(self) -> Floats | None:
        if self.frame.sensor_depth is None or not self.is_measured:
            return None
        height, width = self.prediction.shape
        return resize_measured(self.frame.sensor_depth, (width, height))

    @cached_property
    def _carried_over(self) -> Floats | None:
        """Nearby depth where the prediction, scaled to it, agrees; elsewhere something moved."""
        if self.frame.nearby_depth is None:
            return None
        height, width = self.prediction.shape
        nearby = resize_measured(self.frame.nearby_depth, (width, height))
        if (fitted := fit_prediction(self.prediction, nearby)) is None:
            return None
        return np.where(np.abs(nearby - fitted) <= _AGREEMENT * fitted, nearby, fitted)

    @cached_property
    def _fitted(self) -> Floats | None:
        return None if self._measured is None else fit_prediction(self.prediction, self._measured)
