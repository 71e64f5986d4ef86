"""What a camera saw and what it should have seen, in the same terms.

Both are three numbers for each object: x / z and y / z of its centre in the optical frame, and the
logarithm of z. The first two are as exact as the pose, however poor the depth is.
"""

import math
from functools import lru_cache

import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Indices, Reals
from vrd_depth_ros.world.cameras import Moment
from vrd_depth_ros.world.kinds import WALKERS, kind_of
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.vectors import larger_of, smaller_of, total
from vrd_depth_ros.world.view import View

POSE_ERROR = math.radians(1.2)
"""Of the camera's rotation, as tf gives it for the moment of an image."""
NO_DEPTH = 1.5
"""The deviation of the log depth of a sighting that has only a direction."""
BULGE = 0.25
"""How far an object's centre is behind its visible surface, in the lesser side of its outline."""
_GUESSED_DEPTH, _GUESSED_SCORE = 2.5, 0.9
_EDGE = 0.012
"""A box that ends within this share of the picture's edge is taken to be cut by it."""
_TWINS, _UNLIKE_TWINS = 0.65, 0.85
"""The overlap of two boxes of one family, and of two, beyond which they are one thing."""
_DRIFT, _MOST_DRIFT = 0.012, 0.3
"""The deviation of odometry for each metre of travel, and in metres at most."""
_PACE, _LONGEST_WALK = 0.8, 1.5
"""The deviation of a walker's place after a second, and the seconds for which it grows."""
_NEAREST, _FARTHEST = 0.08, 200.0
_BEYOND, _PLAIN_SIZES, _PLAIN_METRES = 1.3, 30.0, 6.0
"""An object is expected up to so many times its `reach`, or its width, but that only so far."""
# The middles of a box's left, right, top and bottom sides, from its corners.
_MIDDLES = np.array(
    [
        [1, 0, 0, 0, 0.5, 0, 0.5, 0],
        [0, 0.5, 0, 0.5, 0, 1, 0, 0],
        [0, 0, 1, 0, 0.5, 0, 0.5, 0],
        [0, 0.5, 0, 0.5, 0, 0, 0, 1],
    ]
)


def _spans(camera: Camera, boxes: Reals) -> tuple[Reals, Reals]:
    """Return where boxes in pixels begin and end, as [N, 2] x / z and y / z."""
    rays = camera.rays((boxes @ _MIDDLES).reshape(-1, 4, 2) - 0.5).reshape(-1, 12)
    return rays[:, 0:8:7].astype(np.float64), rays[:, 3:11:7].astype(np.float64)


@lru_cache(maxsize=16)
def _bounds(camera: Camera) -> tuple[Reals, Reals]:
    low, high = _spans(camera, np.array([[0.0, 0.0, *camera.size]]))
    # A fisheye's edge may have no ray.
    return np.nan_to_num(low[0], nan=-6), np.nan_to_num(high[0], nan=6)


def _overlaps(boxes: Reals) -> Reals:
    """Return the [N, N] areas that boxes share, with their own on the diagonal."""
    starts, ends = boxes.T[:2].copy(), boxes.T[2:].copy()
    sides = np.minimum(ends[:, None], ends[..., None])
    sides = np.maximum(sides - np.maximum(starts[:, None], starts[..., None]), 0)
    return np.asarray(sides[0] * sides[1])


class Sightings:
    """A view's N detections as measurements. Of two boxes on one thing, the weaker is left out."""

    def __init__(self, view: View, camera: Camera) -> None:
        corner = np.array([*camera.size, *camera.size], np.float64)
        sound = np.isfinite(view.boxes).all(axis=1, keepdims=True)
        boxes = np.minimum(np.maximum(np.where(sound, view.boxes, 0), 0), corner)
        scores = view.scores.astype(np.float64)
        scores[np.isnan(scores)] = _GUESSED_SCORE
        codes, families = np.array(list(map(kind_of, view.labels)), np.int64).reshape(-1, 2).T
        low, high = _spans(camera, boxes)
        halves, shared = (high - low) / 2, _overlaps(boxes)
        area, walks = shared.diagonal() + 1e-9, families == WALKERS
        limit = np.where(families[:, None] == families, _TWINS, _UNLIKE_TWINS)
        twins = (shared > limit * (area[:, None] + area - shared)) & (walks[:, None] == walks)
        rank = scores.argsort(kind="stable").argsort()
        usable = (smaller_of(halves) > 5e-5) & ~(twins & (rank[:, None] < rank)).any(axis=1)
        at = self.indices = usable.nonzero()[0]
        """Their places in the view."""
        self.codes, self.families = codes[at], families[at]
        nested = shared > 0.75 * np.minimum(area[:, None], area)
        self.nested = nested.take(at, axis=0).take(at, axis=1)
        """[N, N]: one box lies mostly inside the other."""
        scores = np.minimum(np.maximum(scores[at], 0.01), 0.99)
        boxes = boxes.take(at, axis=0) / corner
        self.gains = np.maximum(0.5 + 0.2 * np.log(scores / (1 - scores)), 0.3)
        """How much each says that its object is real."""
        self.cut_low, self.cut_high = boxes[:, :2] < _EDGE, boxes[:, 2:] > 1 - _EDGE
        self.cut = self.cut_low | self.cut_high
        """[N, 2]: the picture's edge cuts the box, across and down."""
        self.is_cut = self.cut[:, 0] | self.cut[:, 1]
        self.halves = halves.take(at, axis=0)
        """[N, 2]: half of each box's sides."""
        depths, errors = (each[at].astype(np.float64) for each in (view.depths, view.depth_stddevs))
        self.has_depth = (depths > _NEAREST) & (depths < _FARTHEST) & (np.abs(errors) < NO_DEPTH)
        if view.depth_map is not None:
            # It is beyond the sensor's range, where the rays of unrelated things cross by chance.
            self.gains *= 0.5 + 0.5 * self.has_depth
        self.places = np.empty((len(at), 3))
        """[N, 3]: x / z, y / z and log z."""
        self.places[:, :2] = low.take(at, axis=0) + self.halves
        behind = 1 + 2 * BULGE * np.minimum(smaller_of(self.halves), 0.5)
        self.places[:, 2] = np.log(np.where(self.has_depth, depths * behind, _GUESSED_DEPTH))
        self.scale_variance = view.scale_stddev**2
        own = np.maximum(errors**2 - self.scale_variance, 0.015**2)
        self.depth_variances = np.where(self.has_depth, own, NO_DEPTH**2)
        """Of each log depth, apart from the error of scale that they share."""
        beyond = 2.5 * np.sqrt(self.depth_variances + self.scale_variance) + larger_of(self.halves)
        self.farthest = math.exp((self.places[:, 2] + np.minimum(beyond, 1.6)).max(initial=-9))
        """The greatest depth at which one of their objects may be."""

    def __len__(self) -> int:
        return len(self.indices)


def unproject(places: Reals, pose: Pose) -> Reals:
    """Return the points in the world that lie at [N, 3] places in a camera."""
    rays = places.copy()
    rays[:, 2] = 1
    return np.asarray(rays * np.exp(places[:, 2:]) @ pose[:3, :3].T + pose[:3, 3])


def project(positions: Reals, pose: Pose) -> tuple[Reals, Reals]:
    """Return the [N, 3] places of points in a camera, and their [N, 3, 3] derivatives."""
    local = (positions - pose[:3, 3]) @ pose[:3, :3]
    depths = np.maximum(local[:, 2:], _NEAREST)
    places = local / depths
    places[:, 2] = 0
    slopes = (pose[:3, :3].T - places[:, :, None] * pose[:3, 2]) / depths[:, None]
    places[:, 2:] = np.log(depths)
    return places, slopes


def stretch(places: Reals, rotation: int) -> tuple[Reals, slice]:
    """Return half of a metre's span in the picture at each place, and the upright axes' order."""
    half = np.sqrt(1 + places[:, :2] ** 2) * (np.exp(-places[:, 2:]) / 2)
    return half, slice(None, None, -1 if rotation % 180 else 1)


class Expected:
    """The remembered objects that may be in a camera's view, and how they would appear."""

    def __init__(
        self, store: Landmarks, seen: Sightings, view: View, camera: Camera, pose: Pose, now: Moment
    ) -> None:
        table, (low, high) = store.table, _bounds(camera)
        x, y, z = pose[:3, :3].T @ table["position"].T - (pose[:3, 3] @ pose[:3, :3])[:, None]
        # As far as it has been detected from, as depth would show it gone, or as these detections.
        plain = np.minimum(_PLAIN_SIZES * table["outline"][:, 0], _PLAIN_METRES)
        limit = np.maximum(np.maximum(_BEYOND * table["reach"], plain), seen.farthest)
        near = ((z > _NEAREST) & (z < limit)).nonzero()[0]
        x, y, z = x[near], y[near], z[near]
        outside = np.maximum(np.maximum(low[0] * z - x, x - high[0] * z), low[1] * z - y)
        outside = np.maximum(outside, y - high[1] * z) - 0.1 * z - 0.3
        outlines = table["outline"][near]
        inside = (outside < larger_of(outlines)) & (outlines[:, 0] > 0)
        self.rows: Indices = near[inside]
        """[K]: their rows in the table, of which `part` is a copy."""
        part = self.part = store.take(self.rows)
        self.places, slopes = project(part["position"], pose)
        span, order = stretch(self.places, view.rotation)
        self.halves = part["outline"][:, order] * span
        self.whole = part["whole"][:, order]
        centres = self.places[:, :2]
        visible = np.minimum(centres + self.halves, high) - np.maximum(centres - self.halves, low)
        self.visible_halves = np.maximum(visible / 2, 1e-3)
        shares = self.visible_halves / self.halves
        self.in_picture = (shares[:, 0] * shares[:, 1] > 0.5) | (larger_of(self.halves) > 0.4)
        """Enough of it may be in the picture to tell whether it is there."""
        self.variances = total(slopes @ part["covariance"] * slopes)
        """[K, 3]: of the places."""
        nearness = np.exp(-self.places[:, 2])
        drift = np.minimum(_DRIFT * (now.travel - part["travel"]), _MOST_DRIFT)
        self.drift = ((drift * nearness) ** 2)[:, None]
        """[K, 1]: what the odometry has added to that since each was last seen."""
        walks = part["family"] == WALKERS
        walk = walks * (_PACE * np.minimum(now.clock - part["clock"], _LONGEST_WALK))
        self.wander = ((walk * nearness) ** 2)[:, None]
        """[K, 1]: the variance of how far a walker may have gone."""

    def __len__(self) -> int:
        return len(self.rows)
