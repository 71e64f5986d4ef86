"""What geometry says about pairs of bodies: gaps, contact, containment and overlap.

Everything is measured in a level frame at the camera: x right, y forward and z up. The confidence
head has learnt the cues' order and scaling, so changing either needs `vrd-depth train confidence`.

In shapes, T counts the bodies. Bodies or pairs are the last axis, along which NumPy is quick, and
are picked with `take`, since indexing would leave that axis strided. `s` and `o` are the indices of
the pairs' subjects and objects.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.model.heads import relu
from vrd_depth_ros.perception.bodies import POINTS, Bodies
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR
from vrd_depth_ros.perception.frame_geometry import MIN_SHAPE_ERROR, sample
from vrd_depth_ros.perception.gravity import level_axes
from vrd_depth_ros.perception.surfaces import ownership

# Probes lie around a box: a place on its outline, and a step out from there, in margins. Five are
# below it, four beside its foot, two beside its middle and one above it.
_PROBES = np.array(
    [
        *((x, 1, 0, step) for x, step in ((0.2, 1), (0.5, 0.5), (0.8, 1), (0.35, 2), (0.65, 2))),
        *((x, y, 2 * x - 1, 0) for y in (0.97, 0.8, 0.45) for x in (0, 1)),
        (0.5, 0, 0, -1),
    ],
    np.float32,
).T[:, :, None]
_GROUPS = np.eye(4, dtype=np.float32)[:, [0] * 5 + [1] * 4 + [2] * 2 + [3]]
_GROUPS /= _GROUPS.sum(axis=1, keepdims=True)
"""[4, probes]: takes the mean of each of those groups."""
_FOOT = 5
"""The lowest points of a body in the image, which show where it stands."""
_CUT = 0.025
"""A box that comes this near the image's edge may go on beyond it."""
_MAY_BE_OWN = 0.4
"""A sample may show its body if it is this likely to, against the likeliest."""
_PAIRS, _PAIRS_PER_BODY = 200, 2
"""The most close pairs of a frame: a fixed number, and some more for each body."""
_OUT_OF_REACH = 1.0
"""Level metres beyond which two bodies are not close."""


class LeastGaps(NamedTuple):
    """[T, T] gaps between the bounds of all that may belong to two bodies."""

    level: Floats
    """Metres, leaving height aside."""
    in_space: Floats
    in_image: Floats
    """Between their boxes, as a share of the image."""


class _Probes(NamedTuple):
    """[probes, T]: what lies right around each body."""

    columns: Floats
    rows: Floats
    step: Floats
    """In depth, from the body's foot."""
    rise: Floats
    """In height, from its bottom."""
    facing: Floats
    """How level it is."""


class PairGeometry:
    """The measures of a frame's bodies, from which those of any pairs follow.

    `scale` turns the depth's unit into metres.

        pairs = PairGeometry(bodies)
        cues = pairs.cues(*pairs.close_pairs())
    """

    def __init__(self, bodies: Bodies, scale: float = 1.0) -> None:
        geometry = bodies.geometry
        self.bodies = bodies
        self.depth = bodies.pixels.depth * np.float32(scale)
        predicted = max(geometry.shape_error, MIN_SHAPE_ERROR)
        self.error = np.where(bodies.pixels.measured, SENSOR_ERROR, predicted).astype(np.float32)
        """The relative standard deviation of each body's depth."""
        self._axes = level_axes(bodies.up) * np.float32(scale)
        self._points = bodies.points_along(self._axes)
        ordered = np.sort(self._points, axis=1)
        self.low, self._middle, self.high = ordered[:, 1], ordered[:, POINTS // 2], ordered[:, -2]
        """[3, T]: the bounds and the median of each body's bulk."""
        self._bottom = ordered[2, 0]
        self._facing = (sample(geometry.normals, *bodies.places[:2]) @ bodies.up).T
        level = np.maximum(self._facing - 0.6, 1e-3)
        self._top = (level * self._points[2]).sum(axis=0) / level.sum(axis=0)
        """The height of what is level in a body."""

    @cached_property
    def apart(self) -> LeastGaps:
        """How far apart two bodies are at the least."""
        pixels = self.bodies.pixels
        rays = self.bodies.geometry.rays(pixels.columns, pixels.rows)
        points = (self._axes @ rays.reshape(-1, 3).T).reshape(3, *rays.shape[:2]) * pixels.depths
        likely = pixels.own >= _MAY_BE_OWN * pixels.own.max(axis=1, keepdims=True)
        points = np.where(likely, points, self._middle[:, :, None])
        x, y, z = np.square(_gaps(points.min(axis=2), points.max(axis=2)))
        boxes, level = self.bodies.boxes.T, x + y
        return LeastGaps(
            np.sqrt(level), np.sqrt(level + z), _gaps(boxes[:2], boxes[2:]).max(axis=0)
        )

    @property
    def gaps(self) -> Floats:
        """[T, T] metres between the bulk of two bodies."""
        return np.asarray(np.sqrt(np.square(_gaps(self.low, self.high)).sum(axis=0)))

    def close_pairs(self) -> tuple[Indices, Indices]:
        """Return the pairs that may touch or lie over each other, each one way round.

        In a crowd, the closest are kept, and a small thing with a large one before two alike.
        """
        level, _, in_image = self.apart
        count, boxes = self.bodies.count, self.bodies.boxes
        each = np.arange(len(boxes))
        near = level[:count] < _OUT_OF_REACH + self.error * 1.5 * self.depth
        places = np.flatnonzero(near & (each[:count, None] < each))
        most = _PAIRS + _PAIRS_PER_BODY * len(boxes)
        if len(places) > most:
            sizes = np.log((boxes[:, 2:] - boxes[:, :2]).sum(axis=1) + 1e-6)
            cost = level / self.depth[:, None] + in_image
            cost -= 0.03 * np.abs(sizes[:, None] - sizes).clip(0, 1.5)
            places = places[np.argpartition(cost.take(places), most)[:most]]
        first, second = np.divmod(places, len(boxes))
        return first, second

    def cues(self, first: Indices, second: Indices) -> Floats:
        """Return a column of cues for each pair of `both_ways(first, second)`."""
        s, o = both_ways(first, second)
        own = self._own_cues
        parts = self._in_image(s, o), self._in_space(s, o), *self._contact(s, o)
        camera = np.full((1, len(s)), 2 * self.bodies.up[2], np.float32)
        return np.concatenate([*parts, own.take(s, axis=1), own.take(o, axis=1), camera])

    def _in_image(self, s: Indices, o: Indices) -> Floats:
        boxes = self.bodies.boxes.T
        (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = boxes.take(s, axis=1), boxes.take(o, axis=1)
        aw, ah, bw, bh = (each + 1e-4 for each in (ax1 - ax0, ay1 - ay0, bx1 - bx0, by1 - by0))
        across = np.minimum(ax1, bx1) - np.maximum(ax0, bx0)
        down = np.minimum(ay1, by1) - np.maximum(ay0, by0)
        shared = np.maximum(across, 0) * np.maximum(down, 0)
        ratios = [
            *(across / aw, across / bw, down / ah, shared / (aw * ah), shared / (bw * bh)),
            *((ay1 - by0) / ah, (ay1 - by0) / bh, (ay1 - by1) / bh, (ay0 - by0) / bh),
            *((ay0 - by1) / ah, np.abs(ax0 + ax1 - bx0 - bx1) / bw),
            *(np.log(aw / bw) / 2, np.log(ah / bh) / 2),
        ]
        return _arcsinh(2 * np.array(ratios))

    def _in_space(self, s: Indices, o: Indices) -> Floats:
        others, half = self._points.take(o, axis=2), len(s) // 2
        nearest = _nearest(others[..., half:].copy(), others[..., :half].copy())
        (least_level, least), (mean_level, mean) = nearest.min(axis=1), nearest.sum(axis=1) / POINTS
        foot = self._foot.take(s, axis=1)
        to_foot = np.square(others[:2] - foot[:2, None]).sum(axis=0)
        closest = to_foot.argmin(axis=0) * len(s) + np.arange(len(s))
        bounds = np.array([self.low, self._middle, self.high])
        low, middle, high = bounds.take(s, axis=2)
        other_low, other_middle, other_high = bounds.take(o, axis=2)
        bottom, other_bottom = self._bottom[s], self._bottom[o]
        depth, other_depth = self.depth[s], self.depth[o]
        metres = np.array(
            [
                *(least, mean, least_level, mean_level),
                *(np.sqrt(to_foot.take(closest)), self.apart.in_space[s, o]),
                *(bottom - other_high[2], foot[2] - others[2].take(closest), bottom - other_bottom),
                *(high[2] - other_high[2], high[2] - other_bottom),
                *(middle[1] - other_low[1], middle[1] - other_high[1], foot[1] - other_low[1]),
                *(other_middle[1] - low[1], other_middle[1] - high[1]),
                np.minimum(high[0], other_high[0]) - np.maximum(low[0], other_low[0]),
                *(depth - other_depth, bottom - self._top[o], self.apart.level[s, o]),
            ]
        )
        # Against the distance, these hold at any scale; in metres, they tell near from far.
        relative = metres * (40 / np.minimum(depth, other_depth))
        return np.asarray(_arcsinh(np.concatenate([relative, 5 * metres[:6]])) / 2)

    def _contact(self, s: Indices, o: Indices) -> tuple[Floats, Floats]:
        """Return how much of what is right around the subject is the object, and at what depth."""
        bodies, probes = self.bodies, self._probes
        columns, rows = probes.columns.take(s, axis=1), probes.rows.take(s, axis=1)
        own = ownership(bodies.boxes, bodies.pixels.own, o, columns, rows)
        x0, y0, x1, y1 = bodies.boxes.T.take(o, axis=1)
        boxed = ((columns > x0) & (columns < x1) & (rows > y0) & (rows < y1)).astype(np.float32)
        offsets = np.array([probes.step, probes.rise])
        # Whether a probe touches the subject, and whether it could bear it.
        fits = np.exp(-np.square(offsets))
        fits[1] *= probes.facing
        fits = fits.take(s, axis=2)
        shares = 2 * _GROUPS @ np.concatenate([own[None], own * fits, boxed * fits])
        means = (own * _arcsinh(offsets).take(s, axis=2)).sum(axis=1) / (own.sum(axis=0) + 0.05)
        return shares.reshape(-1, len(s)), means

    @cached_property
    def _foot(self) -> Floats:
        return np.asarray(np.sort(self._points[:, -_FOOT:], axis=1)[:, _FOOT // 2])

    @cached_property
    def _probes(self) -> _Probes:
        bodies, geometry = self.bodies, self.bodies.geometry
        x0, y0, x1, y1 = bodies.boxes.T
        margin = np.minimum(0.008 + 0.08 * np.minimum(x1 - x0, y1 - y0), 0.025)
        columns = x0 + (x1 - x0) * _PROBES[0] + margin * _PROBES[2]
        rows = y0 + (y1 - y0) * _PROBES[1] + margin * _PROBES[3]
        depth = sample(geometry.depth, columns, rows)
        foot = np.sort(bodies.places[2][:, -_FOOT:], axis=1)[:, _FOOT // 2]
        heights = (geometry.rays(columns, rows) @ self._axes[2]) * depth
        rise = (heights - self._bottom) / (0.03 * self.depth)
        facing = np.maximum(sample(geometry.normals, columns, rows) @ bodies.up, 0)
        return _Probes(columns, rows, np.log(depth / foot) / 0.07, rise, facing)

    @cached_property
    def _own_cues(self) -> Floats:
        """[cues, T]: what is below and beside each body, its size, and where the image cuts it."""
        probes, (x0, y0, x1, y1) = self._probes, self.bodies.boxes.T
        width, length, height = self.high - self.low
        around = np.array([np.tanh(probes.step / 2), np.tanh(probes.rise / 2), probes.facing])
        sizes = np.array([np.hypot(width, length), height, self.depth / 8])
        return np.array(
            [
                *(_GROUPS[:2] @ around).reshape(6, -1),
                *(np.log(sizes + 0.02) / 2 + 0.5),
                *(y1 > 1 - _CUT, y0 < _CUT, (x0 < _CUT) | (x1 > 1 - _CUT)),
                self._facing.sum(axis=0) * (2 / POINTS),
                self._middle[2] / self.depth * 2,
                np.log(self.error) / 2 + 1.5,
            ],
            np.float32,
        )


def both_ways(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Return the subjects and objects of each (first, second), and then of each (second, first)."""
    return np.concatenate([first, second]), np.concatenate([second, first])


def _nearest(first: Floats, second: Floats) -> Floats:
    """Return how far each of a subject's points is from its object's nearest: level, and in space.

    Two [3, POINTS, pairs] clouds give [2, POINTS, 2 * pairs], in the order of `both_ways`.
    """
    forward, backward = np.full((2, 2, *first.shape[1:]), np.inf, np.float32)
    squares = np.empty_like(second)
    # A point at a time stays in the processor's cache, and takes a third as long as all at once.
    for point in range(POINTS):
        np.square(np.subtract(second, first[:, point, None], out=squares), out=squares)
        squares[1] += squares[0]
        squares[2] += squares[1]
        squares[1:].min(axis=1, out=forward[:, point])
        np.minimum(backward, squares[1:], out=backward)
    return np.asarray(np.sqrt(np.concatenate([forward, backward], axis=2)))


def _gaps(low: Floats, high: Floats) -> Floats:
    """Return the [axes, T, T] gaps between [axes, T] intervals."""
    low, high = np.ascontiguousarray(low), np.ascontiguousarray(high)
    gaps = np.maximum(low[:, :, None] - high[:, None], low[:, None] - high[:, :, None])
    return np.asarray(relu(gaps))


def _arcsinh(values: Floats) -> Floats:
    """NumPy's own takes seven times as long, as it is vectorised only for AVX-512."""
    return np.asarray(np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values))
