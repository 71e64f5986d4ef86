"""A frame's geometry as objects and relations read it: upright, dense, and with or without metres.

Places are columns and rows from 0 to 1 in the upright image. Points stay in the optical frame.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import UP, rotate
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.heads import Head, softmax
from vrd_depth_ros.model.manifest import CANONICAL_LENS
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR, EncodedFrame
from vrd_depth_ros.perception.trust import UNTRUSTED

GRID = (64, 48)
"""The columns and rows on which surfaces and gravity are found."""
KINDS = ("floor", "level", "upright", "other")
"""What the features say that a patch shows."""
MIN_SHAPE_ERROR, _MAX_SHAPE_ERROR = 0.05, 0.25
"""The range of a predicted depth's `shape_error` that the confidence head was trained on."""
_RAY_NODES = 65
"""Rays are undistorted once, on a grid of this side, and interpolated from it."""


@dataclass(frozen=True, eq=False)
class FrameGeometry:
    """Depth everywhere, in metres or in the network's guess at them, and what follows from it."""

    depth: Floats
    """Small, and without holes."""
    camera: Camera
    rotation: int = 0
    sensor: Floats | None = None
    """Measured metres at any size, with holes."""
    shape_error: float = SENSOR_ERROR
    """The relative standard deviation of one place in `depth` against another."""
    scale_error: float = 0.0
    """The relative standard deviation that all of `depth` shares."""
    known_up: Floats | None = None
    """The unit vector against gravity, if tf gives it."""
    looks: Floats | None = None
    """[rows, columns, L]: the features that tell one object from another."""
    kinds: Floats | None = None
    """[rows, columns, len(KINDS)] chances on the grid."""

    @property
    def is_measured(self) -> bool:
        """Whether `depth` is a sensor's."""
        return self.shape_error <= SENSOR_ERROR

    def rays(self, columns: Floats, rows: Floats) -> Floats:
        """Return [A, B, 3] rays for [A, B] places."""
        return _rays(self.camera, self.rotation, columns, rows)

    @cached_property
    def points(self) -> Floats:
        """[rows, columns, 3] on the grid. Averaging inverse depth keeps planes flat."""
        nearness = cv2.resize(1 / self.depth, GRID, interpolation=cv2.INTER_AREA)
        nearness = cv2.merge([cv2.GaussianBlur(nearness, (3, 3), 0.6)] * 3)
        return np.asarray(_grid_rays(self.camera, self.rotation) / nearness, np.float32)

    @cached_property
    def normals(self) -> Floats:
        """[rows, columns, 3] unit vectors on the grid, facing the camera."""
        (ax, ay, az), (bx, by, bz) = (
            cv2.split(cv2.Sobel(self.points, -1, *order, borderType=cv2.BORDER_REPLICATE))
            for order in ((0, 1), (1, 0))
        )
        normals = np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
        normals /= np.sqrt(np.square(normals).sum(axis=0)) + 1e-20
        return np.asarray(cv2.merge(list(normals)), np.float32)

    @property
    def image_up(self) -> Floats:
        """Up, if the camera were level."""
        return np.array(UP[self.rotation], np.float32)


def geometry_of(
    encoded: EncodedFrame, features: Floats | None, shapes: Head | None
) -> FrameGeometry:
    """Return a frame's geometry, given the image network's [C, rows, columns] features or not."""
    frame, rotation, measured = encoded.frame, encoded.rotation, encoded.measured_cue
    assumed_focal = CANONICAL_LENS * math.sqrt(math.prod(frame.size))
    camera = frame.camera or Camera.pinhole(*frame.size, assumed_focal)
    shape_error, scale_error = SENSOR_ERROR, 0.0
    if measured is None:
        shape_error = min(max(encoded.shape_error, MIN_SHAPE_ERROR), _MAX_SHAPE_ERROR)
        misled = encoded.fault and not encoded.is_metric
        scale_error = UNTRUSTED.scale if misled else encoded.scale.stddev
    elif not encoded.is_measured:
        shape_error = MIN_SHAPE_ERROR  # Carried over from another moment.
    up = frame.ground.up if frame.ground else None
    if up is None and frame.pose is not None:
        up = frame.pose[2, :3]
    looks = kinds = None
    if shapes is not None and features is not None and len(features) == len(shapes["looks"]):
        patches = features.reshape(len(features), -1).T
        looks = (patches @ shapes["looks"]).reshape(*features.shape[1:], -1)
        chances = softmax(patch_kinds(shapes, patches).T.copy(), axis=0)
        kinds = np.asarray(cv2.resize(chances.T.reshape(*features.shape[1:], -1), GRID), np.float32)
    # Another model's relative depth may reach zero or infinity.
    depth = np.fmin(np.fmax(encoded.prediction if measured is None else measured, 1e-3), 1e4)
    return FrameGeometry(
        rotate(np.asarray(depth, np.float32), rotation),
        camera,
        rotation,
        None if frame.sensor_depth is None else rotate(frame.sensor_depth, rotation),
        shape_error,
        scale_error,
        None if up is None else np.asarray(up / np.linalg.norm(up), np.float32),
        looks,
        kinds,
    )


def patch_kinds(shapes: Head, patches: Any) -> Any:
    """Return [..., len(KINDS)] logits for [..., C] features."""
    return patches @ shapes["kinds.weight"] + shapes["kinds.bias"]


def sample(image: np.ndarray, columns: Floats, rows: Floats) -> np.ndarray:
    """Return an image's nearest values at some places; beyond it, those of its edge."""
    height, width = image.shape[:2]
    across = np.minimum(np.maximum(columns * width, 0), width - 1).astype(np.intp)
    down = np.minimum(np.maximum(rows * height, 0), height - 1).astype(np.intp)
    return np.asarray(
        image.reshape(height * width, *image.shape[2:]).take(down * width + across, 0)
    )


@lru_cache(maxsize=1)
def grid_places() -> tuple[Floats, Floats]:
    """Return the [rows, columns] places of the grid's cells."""
    columns, rows = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / n for n in GRID))
    return columns, rows


def _rays(camera: Camera, rotation: int, columns: Floats, rows: Floats) -> Floats:
    nodes = _ray_nodes(camera, rotation)
    across = np.asarray(columns * (_RAY_NODES - 1), np.float32)
    down = np.asarray(rows * (_RAY_NODES - 1), np.float32)
    rays = cv2.remap(nodes, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(rays, np.float32)


@lru_cache(maxsize=4)
def _grid_rays(camera: Camera, rotation: int) -> Floats:
    return _rays(camera, rotation, *grid_places())


@lru_cache(maxsize=4)
def _ray_nodes(camera: Camera, rotation: int) -> Floats:
    steps = np.linspace(0, 1, _RAY_NODES)
    pixels = np.stack(np.meshgrid(steps, steps), axis=-1) * camera.size - 0.5
    plain = Camera.pinhole(*camera.size, camera.fx, camera.fy).rays(pixels)
    rays = camera.rays(pixels)
    np.copyto(rays, plain, where=np.isnan(rays))
    return rotate(rays, rotation)
