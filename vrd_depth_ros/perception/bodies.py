"""Objects and surfaces as a few of their own points, and the upright boxes around those."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.heads import Head
from vrd_depth_ros.perception.frame_geometry import FrameGeometry
from vrd_depth_ros.perception.gravity import level_axes, seen_up
from vrd_depth_ros.perception.own_pixels import OwnPixels, draw, own_pixels
from vrd_depth_ros.perception.surfaces import find_surfaces

POINTS = 29
"""Prime, so that the points drawn do not line up in a box's columns."""
_SHARES = (np.arange(POINTS) + 0.5) / POINTS
_YAWS = np.radians(np.arange(0, 90, 10), dtype=np.float32)
_UNSAMPLED = 1.12
"""The points stop short of an object's edges."""
_THINNEST, _MOST_HIDDEN = 0.01, 0.6


@dataclass(frozen=True, eq=False)
class Bodies:
    """A frame's objects, and after them its surfaces."""

    geometry: FrameGeometry
    up: Floats
    """As the depth shows it."""
    boxes: Floats
    """[T, 4] as shares of the upright image."""
    pixels: OwnPixels
    surfaces: list[str]
    """The labels of the last bodies."""

    @property
    def count(self) -> int:
        """Of the detected objects."""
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

    @cached_property
    def points(self) -> Floats:
        """[T, POINTS, 3] in the optical frame."""
        columns, rows, depths = self.places
        return self.geometry.rays(columns, rows) * depths[..., None]

    @property
    def published_up(self) -> Floats:
        """From tf, or else from the picture."""
        return self.up if self.geometry.known_up is None else self.geometry.known_up


def find_bodies(
    geometry: FrameGeometry, boxes: Floats, labels: Floats, shapes: Head | None
) -> Bodies:
    """Find the objects of one or more boxes, and the surfaces that are none of them."""
    up, pixels = seen_up(geometry), own_pixels(geometry, boxes, labels, shapes)
    if (surfaces := find_surfaces(geometry, up, boxes, pixels)) is None:
        return Bodies(geometry, up, boxes, pixels, [])
    parts = ([getattr(p, f.name) for p in (pixels, surfaces.pixels)] for f in fields(OwnPixels))
    joined = OwnPixels(*map(np.concatenate, parts))
    return Bodies(geometry, up, np.vstack([boxes, surfaces.boxes]), joined, surfaces.labels)


def upright_boxes(bodies: Bodies) -> tuple[Floats, Floats, Floats]:
    """Return [T, 3] centres and sizes, and [T, 4] quaternions, in the optical frame.

    A box is turned to the smallest footprint. Its far side is hidden, so it is taken to be at
    least three quarters as deep as the smaller of its width and height.
    """
    axes = level_axes(bodies.published_up)
    x, y, z = (bodies.points @ axes.T).transpose(2, 1, 0)
    yaws = np.arctan2(y.mean(axis=0), x.mean(axis=0)) + (_YAWS - _YAWS[4])[:, None]
    cos, sin = np.cos(yaws), np.sin(yaws)
    turned = np.stack([x[:, None] * cos + y[:, None] * sin, y[:, None] * cos - x[:, None] * sin])
    low, high = turned.min(axis=1), turned.max(axis=1)
    areas = (high - low + _THINNEST).prod(axis=0)
    areas[4] *= 0.8  # A round thing faces the camera, rather than turning with the noise.
    best, each = areas.argmin(axis=0), np.arange(len(bodies.boxes))
    low = np.vstack([low[:, best, each], z.min(axis=0)])
    high = np.vstack([high[:, best, each], z.max(axis=0)])
    centre, size = (low + high) / 2, np.maximum((high - low) * _UNSAMPLED, _THINNEST)
    hidden = np.maximum(np.minimum(0.75 * size[1:].min(axis=0), _MOST_HIDDEN) - size[0], 0)
    hidden[bodies.count :] = 0
    centre[0] += hidden / 2
    size[0] += hidden
    cos, sin, halves = cos[best, each], sin[best, each], yaws[best, each, None] / 2
    level = np.array(
        [centre[0] * cos - centre[1] * sin, centre[0] * sin + centre[1] * cos, centre[2]]
    )
    # The level frame's quaternion, times that of each yaw.
    a, b, c, w = Rotation.from_matrix(axes.T).as_quat()
    turns = np.cos(halves) * (a, b, c, w) + np.sin(halves) * (b, -a, w, -c)
    return level.T @ axes, size.T, turns
