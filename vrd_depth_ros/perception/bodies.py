"""Objects and surfaces as a few of their own points, and the upright boxes around those."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.heads import Head
from vrd_depth_ros.perception.frame_geometry import FrameGeometry
from vrd_depth_ros.perception.gravity import level_axes, seen_up
from vrd_depth_ros.perception.own_pixels import OwnPixels, draw, own_pixels
from vrd_depth_ros.perception.surfaces import find_surfaces

POINTS = 29
"""How many points stand for a body. It is prime, so that they do not line up in a box's columns."""
_SHARES = (np.arange(POINTS) + 0.5) / POINTS
_YAWS = np.radians(np.arange(-40, 50, 10), dtype=np.float32)[:, None]
"""The turns that are tried for a box, from the one that faces the camera."""
_FACING = 4
_UNSAMPLED = 1.12
"""The points stop short of an object's edges."""
THINNEST, _MOST_HIDDEN = 0.01, 0.6
"""Metres: the least side of a box, and the most depth that it is given for its hidden side."""


@dataclass(frozen=True, eq=False)
class Bodies:
    """A frame's T things with a shape in 3D: its detected objects, and after them its surfaces."""

    geometry: FrameGeometry
    up: Floats
    """The unit vector against gravity, as the depth shows it."""
    boxes: Floats
    """[T, 4] as shares of the upright image."""
    pixels: OwnPixels
    surfaces: list[str]
    """The labels of the last bodies."""

    @property
    def count(self) -> int:
        """How many of the bodies are detected objects."""
        return len(self.boxes) - len(self.surfaces)

    @cached_property
    def places(self) -> tuple[Floats, Floats, Floats]:
        """The [T, POINTS] columns, rows and depths of each body's points, from top to bottom."""
        pixels = self.pixels
        # What lies far beyond the bulk of an object is something else, seen past its edge.
        size = (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1) / self.geometry.camera.lens
        reach = 2 * pixels.spread + (0.02 + 0.3 * size) * pixels.depth
        near = np.abs(pixels.depths - pixels.depth[:, None]) <= reach[:, None]
        drawn = draw(np.square(pixels.own) * near, _SHARES)
        return pixels.columns.take(drawn), pixels.rows.take(drawn), pixels.depths.take(drawn)

    def points_along(self, axes: Floats) -> Floats:
        """Return [3, POINTS, T] coordinates along the rows of `axes`, in the optical frame."""
        return np.asarray(axes @ self._points).reshape(3, POINTS, -1)

    @cached_property
    def _points(self) -> Floats:
        columns, rows, depths = (np.ascontiguousarray(each.T) for each in self.places)
        return np.asarray(self.geometry.rays(columns, rows).reshape(-1, 3).T * depths.ravel())


def find_bodies(
    geometry: FrameGeometry, boxes: Floats, labels: Floats, shapes: Head | None
) -> Bodies:
    """Find the objects of one or more boxes, and the surfaces that are none of them."""
    up, pixels = seen_up(geometry), own_pixels(geometry, boxes, labels, shapes)
    if (surfaces := find_surfaces(geometry, up, boxes, pixels)) is None:
        return Bodies(geometry, up, boxes, pixels, [])
    parts = zip(vars(pixels).values(), vars(surfaces.pixels).values(), strict=True)
    joined = OwnPixels(*map(np.concatenate, parts))
    return Bodies(geometry, up, np.concatenate([boxes, surfaces.boxes]), joined, surfaces.labels)


def upright_boxes(bodies: Bodies) -> tuple[Floats, Floats, Floats]:
    """Return [T, 3] centres and sizes, and [T, 4] quaternions, in the optical frame.

    A box is turned to the smallest footprint. Its far side is hidden, so it is taken to be at
    least three quarters as deep as the smaller of its width and height.
    """
    known_up = bodies.geometry.known_up
    axes = level_axes(bodies.up if known_up is None else known_up)
    x, y, z = bodies.points_along(axes)
    yaws = np.arctan2(y.sum(axis=0), x.sum(axis=0)) + _YAWS
    cos, sin = np.cos(yaws), np.sin(yaws)
    x, y = x[:, None], y[:, None]
    turned = np.array([x * cos + y * sin, y * cos - x * sin])  # [2, POINTS, yaws, T]
    low, high = turned.min(axis=1), turned.max(axis=1)
    areas = (high - low + THINNEST).prod(axis=0)
    areas[_FACING] *= 0.8  # A round thing faces the camera, rather than turning with the noise.
    best, each = areas.argmin(axis=0), np.arange(len(bodies.boxes))
    low = np.array([*low[:, best, each], z.min(axis=0)])
    high = np.array([*high[:, best, each], z.max(axis=0)])
    centre, size = (low + high) / 2, np.maximum((high - low) * _UNSAMPLED, THINNEST)
    hidden = np.maximum(np.minimum(0.75 * size[1:].min(axis=0), _MOST_HIDDEN) - size[0], 0)
    hidden[bodies.count :] = 0
    centre[0] += hidden / 2
    size[0] += hidden
    cos, sin, halves = cos[best, each], sin[best, each], yaws[best, each, None] / 2
    level = np.array(
        [centre[0] * cos - centre[1] * sin, centre[0] * sin + centre[1] * cos, centre[2]]
    )
    # The level frame's quaternion, times that of each yaw.
    a, b, c, w = _quaternion(axes.T)
    turns = np.cos(halves) * (a, b, c, w) + np.sin(halves) * (b, -a, w, -c)
    return level.T @ axes, size.T, turns


def _quaternion(matrix: Floats) -> tuple[float, ...]:
    """Return a rotation's x, y, z and w. SciPy would take as long over it as all the boxes do."""
    vector = cv2.Rodrigues(matrix.astype(np.float64))[0].ravel().tolist()
    angle = math.hypot(*vector)
    return *(each * math.sin(angle / 2) / (angle or 1) for each in vector), math.cos(angle / 2)
