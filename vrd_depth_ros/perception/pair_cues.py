"""What geometry says about pairs of bodies: gaps, contact, containment and overlap.

Everything is measured in a level frame at the camera: x right, y forward and z up.
"""

from functools import cached_property

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.perception.bodies import POINTS, Bodies
from vrd_depth_ros.perception.frame_geometry import sample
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
).T
_GROUPS = np.eye(4, dtype=np.float32)[[0] * 5 + [1] * 4 + [2] * 2 + [3]]
_GROUPS /= _GROUPS.sum(axis=0)
_FOOT = 5
"""The lowest points of a body in the image, which show where it stands."""
_CUT = 0.025
"""A box that comes this near the image's edge may go on beyond it."""
_MAY_BE_OWN = 0.4
_PAIRS, _PAIRS_PER_BODY = 200, 2
_OUT_OF_REACH = 1.0


class PairGeometry:
    """The measures of a frame's bodies, from which those of any pairs follow.

    `scale` turns the depth's unit into metres.
    """

    def __init__(self, bodies: Bodies, scale: float = 1.0) -> None:
        self.bodies = bodies
        self._axes = level_axes(bodies.up).T * np.float32(scale)
        self.depth = bodies.pixels.depth * np.float32(scale)
        self._points = np.ascontiguousarray((bodies.points @ self._axes).transpose(2, 1, 0))
        ordered = np.sort(self._points, axis=1)
        self.low, self._middle, self.high = ordered[:, 1], ordered[:, POINTS // 2], ordered[:, -2]
        self._bottom = ordered[2, 0]
        self._facing = (sample(bodies.geometry.normals, *bodies.places[:2]) @ bodies.up).T
        level = np.maximum(self._facing - 0.6, 1e-3)
        self._top = (level * self._points[2]).sum(axis=0) / level.sum(axis=0)
        """The height of what is level in a body."""
        geometry = bodies.geometry
        self.error = np.where(
            bodies.pixels.measured, 0.015, max(geometry.shape_error, 0.05)
        ).astype(np.float32)

    @cached_property
    def apart(self) -> tuple[Floats, Floats, Floats]:
        """[T, T] gaps between all that may be two bodies: level, in all, and in the image."""
        pixels = self.bodies.pixels
        rays = self.bodies.geometry.rays(pixels.columns, pixels.rows)
        points = (rays @ self._axes).transpose(2, 0, 1) * pixels.depths
        likely = pixels.own >= _MAY_BE_OWN * pixels.own.max(axis=1, keepdims=True)
        points = np.where(likely, points, self._middle[:, :, None])
        x, y, z = map(_gaps, points.min(axis=2), points.max(axis=2))
        x0, y0, x1, y1 = self.bodies.boxes.T
        level = x * x + y * y
        return np.sqrt(level), np.sqrt(level + z * z), np.maximum(_gaps(x0, x1), _gaps(y0, y1))

    @property
    def gaps(self) -> Floats:
        """[T, T] metres between the bulk of two bodies."""
        return np.asarray(np.linalg.norm(list(map(_gaps, self.low, self.high)), axis=0))

    def close_pairs(self) -> tuple[Indices, Indices]:
        """Return the pairs that may touch or lie over each other, each one way round.

        In a crowd, the closest are kept, and a small thing with a large one before two alike.
        """
        level, _, in_image = self.apart
        count, boxes = self.bodies.count, self.bodies.boxes
        near = np.triu(level < _OUT_OF_REACH + self.error * 1.5 * self.depth, 1)
        first, second = np.nonzero(near[:count])
        most = _PAIRS + _PAIRS_PER_BODY * len(boxes)
        if len(first) > most:
            sizes = np.log((boxes[:, 2:] - boxes[:, :2]).sum(axis=1) + 1e-6)
            cost = level[first, second] / self.depth[first] + in_image[first, second]
            cost -= 0.03 * np.minimum(np.abs(sizes[first] - sizes[second]), 1.5)
            kept = np.argpartition(cost, most)[:most]
            first, second = first[kept], second[kept]
        return first, second

    def cues(self, first: Indices, second: Indices) -> Floats:
        """Return a row of cues for each (first, second), and then for each (second, first)."""
        s, o = np.concatenate([first, second]), np.concatenate([second, first])
        own = self._own_cues
        parts = self._in_image(s, o), self._in_space(first, second), self._contact(s, o)
        camera = np.full((1, len(s)), 2 * self.bodies.up[2], np.float32)
        return np.vstack([*parts, own[:, s], own[:, o], camera]).T

    def _in_image(self, s: Indices, o: Indices) -> Floats:
        boxes = self.bodies.boxes.T
        (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = boxes[:, s], boxes[:, o]
        aw, ah, bw, bh = (each + 1e-4 for each in (ax1 - ax0, ay1 - ay0, bx1 - bx0, by1 - by0))
        across = np.minimum(ax1, bx1) - np.maximum(ax0, bx0)
        down = np.minimum(ay1, by1) - np.maximum(ay0, by0)
        shared = np.maximum(across, 0) * np.maximum(down, 0)
        ratios = [
            *(across / aw, across / bw, down / ah, shared / (aw * ah), shared / (bw * bh)),
            *((ay1 - by0) / ah, (ay1 - by0) / bh, (ay1 - by1) / bh, (ay0 - by0) / bh),
            *(
                (ay0 - by1) / ah,
                np.abs(ax0 + ax1 - bx0 - bx1) / bw,
                np.log(aw / bw) / 2,
                np.log(ah / bh) / 2,
            ),
        ]
        return np.asarray(np.arcsinh(2 * np.array(ratios)))

    def _in_space(self, first: Indices, second: Indices) -> Floats:
        s, o = np.concatenate([first, second]), np.concatenate([second, first])
        (ax, ay, az), (bx, by, bz) = (
            self._points[:, :, None, first],
            self._points[:, None, :, second],
        )
        level = np.square(ax - bx) + np.square(ay - by)
        whole = level + np.square(az - bz)
        # [POINTS, pairs]: how far each of the subject's points is from the object's nearest.
        level, whole = (np.sqrt(np.hstack([a.min(axis=1), a.min(axis=0)])) for a in (level, whole))
        foot, others = self._foot[:, s], self._points[:, :, o]
        to_foot = np.square(others[:2] - foot[:2, None]).sum(axis=0)
        beneath = others[2, to_foot.argmin(axis=0), np.arange(len(s))]
        low, middle, high = self.low[:, s], self._middle[:, s], self.high[:, s]
        other_low, other_middle, other_high = self.low[:, o], self._middle[:, o], self.high[:, o]
        bottom = self._bottom[s]
        metres = np.array(
            [
                *(whole.min(axis=0), whole.mean(axis=0), level.min(axis=0), level.mean(axis=0)),
                *(np.sqrt(to_foot.min(axis=0)), self.apart[1][s, o]),
                *(bottom - other_high[2], foot[2] - beneath, bottom - self._bottom[o]),
                *(high[2] - other_high[2], high[2] - self._bottom[o]),
                *(middle[1] - other_low[1], middle[1] - other_high[1], foot[1] - other_low[1]),
                *(other_middle[1] - low[1], other_middle[1] - high[1]),
                np.minimum(high[0], other_high[0]) - np.maximum(low[0], other_low[0]),
                *(self.depth[s] - self.depth[o], bottom - self._top[o], self.apart[0][s, o]),
            ]
        )
        # Against the distance, these hold at any scale; in metres, they tell near from far.
        relative = 40 * metres / np.minimum(self.depth[s], self.depth[o])
        return np.asarray(np.arcsinh(np.vstack([relative, 5 * metres[:6]])) / 2)

    def _contact(self, s: Indices, o: Indices) -> Floats:
        """How much of what lies right around the subject is the object, and at what depth."""
        bodies, (columns, rows, step, rise, facing) = self.bodies, self._probes
        own = ownership(bodies.boxes, bodies.pixels.own, o[:, None], columns[s], rows[s])
        step, rise, facing = step[s], rise[s], facing[s]
        x0, y0, x1, y1 = bodies.boxes.T[:, o, None]
        boxed = (columns[s] > x0) & (columns[s] < x1) & (rows[s] > y0) & (rows[s] < y1)
        touching, bearing = np.exp(-np.square(step)), np.exp(-np.square(rise)) * facing
        total = own.sum(axis=1) + 0.05
        means = [(own * each).sum(axis=1) / total for each in (np.arcsinh(step), np.arcsinh(rise))]
        shares = np.array([own, own * touching, own * bearing, boxed * touching, boxed * bearing])
        return np.vstack([*(2 * shares @ _GROUPS).transpose(0, 2, 1), *means])

    @cached_property
    def _foot(self) -> Floats:
        return np.asarray(np.sort(self._points[:, -_FOOT:], axis=1)[:, _FOOT // 2])

    @cached_property
    def _probes(self) -> tuple[Floats, ...]:
        """[T, probes]: places, steps in depth and in height from the foot, and how level."""
        bodies, geometry = self.bodies, self.bodies.geometry
        x0, y0, x1, y1 = bodies.boxes.T[:, :, None]
        margin = np.minimum(0.008 + 0.08 * np.minimum(x1 - x0, y1 - y0), 0.025)
        columns = x0 + (x1 - x0) * _PROBES[0] + margin * _PROBES[2]
        rows = y0 + (y1 - y0) * _PROBES[1] + margin * _PROBES[3]
        depth = sample(geometry.depth, columns, rows)
        foot = np.sort(bodies.places[2][:, -_FOOT:], axis=1)[:, _FOOT // 2, None]
        heights = (geometry.rays(columns, rows) @ self._axes[:, 2]) * depth
        rise = (heights - self._bottom[:, None]) / (0.03 * self.depth[:, None])
        facing = np.maximum(sample(geometry.normals, columns, rows) @ bodies.up, 0)
        return columns, rows, np.log(depth / foot) / 0.07, rise, facing

    @cached_property
    def _own_cues(self) -> Floats:
        bodies, (_, _, step, rise, facing) = self.bodies, self._probes
        x0, y0, x1, y1 = bodies.boxes.T
        extent = self.high - self.low
        around = [
            (each @ _GROUPS[:, :2]).T for each in (np.tanh(step / 2), np.tanh(rise / 2), facing)
        ]
        sizes = (
            np.log(np.array([np.hypot(*extent[:2]), extent[2], self.depth / 8]) + 0.02) / 2 + 0.5
        )
        cut = [y1 > 1 - _CUT, y0 < _CUT, (x0 < _CUT) | (x1 > 1 - _CUT)]
        rest = [
            2 * self._facing.mean(axis=0),
            self._middle[2] / self.depth * 2,
            np.log(self.error) / 2 + 1.5,
        ]
        return np.vstack([*around, sizes, *cut, *rest]).astype(np.float32)


def _gaps(low: Floats, high: Floats) -> Floats:
    """Return the [T, T] gaps between intervals."""
    gaps = low[:, None] - high
    return np.asarray(np.maximum(np.maximum(gaps, gaps.T), 0))
