"""What it means that an object was not detected: nothing, a lapse, or that it has gone."""

import math

import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Reals
from vrd_depth_ros.world.cameras import Moment
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.sightings import BULGE, POSE_ERROR, Expected
from vrd_depth_ros.world.vectors import larger_of, lengths, smaller_of
from vrd_depth_ros.world.view import View

GONE = 3.0
"""The `absence` at which an object goes: three looks straight through its place."""
# Where the depth is read, in halves of the upright box: inside it, but clear of what it stands on,
# and at three places beside it.
_INSIDE = [(x, y) for x in (-0.6, -0.2, 0.2, 0.6) for y in (-0.7, -0.4, -0.1, 0.2)]
_SAMPLES = np.array([*_INSIDE, (-1.8, -0.3), (1.8, -0.3), (0, -1.8)])
_TURNED = {
    0: _SAMPLES,
    90: _SAMPLES[:, ::-1] * (1, -1),
    180: -_SAMPLES,
    270: _SAMPLES[:, ::-1] * (-1, 1),
}
_KNOWN, _HIDDEN, _THROUGH = 0.7, 0.3, 0.85
"""The shares of the samples at which a place has depth, is hidden, and is empty."""
_REACH = 1.15
"""The detector should find an object from up to so many times as far as it has before."""
_SILENCE, _STRANGE_SILENCE = 0.4, 0.12
"""The absence for each look without a detection, from a side that it is known from, or another."""


def count_misses(
    store: Landmarks,
    expected: Expected,
    missed: Indices,
    view: View,
    camera: Camera,
    pose: Pose,
    scale: float,
    now: Moment,
) -> list[int]:
    """Weigh the expected objects that a view did not detect, and hide those that have gone.

    A place that is out of view, behind something, or has no depth says nothing. Depth that passes
    through it says that it is empty. Depth cannot tell that of a small thing on a table, and then
    the detector's silence counts, if the object has been detected from as far away before.

    Return the labels' codes of those that are about to go.
    """
    if view.depth_map is None or not len(missed):
        return []
    rows, part = expected.rows[missed], expected.part.take(missed)
    places, halves = expected.places.take(missed, axis=0), expected.halves.take(missed, axis=0)
    spots = places.T[:2, :, None] + halves.T[:, :, None] * _TURNED[view.rotation].T[:, None]
    # A view that shows something known has little left of the errors that it shares with the rest.
    depths, unknown = np.exp(places[:, 2:]), 0.2 if scale else 1.0
    variances = expected.variances[missed] + unknown * expected.drift[missed]
    # Each sample's depth, as a share of the expected one by which it is farther.
    found = _read(view.depth_map, camera, spots) * (math.exp(-scale) / depths) - 1
    inside, beside = found[:, : len(_INSIDE)], found[:, len(_INSIDE) :]
    own = max(view.depth_map_stddev**2 - (1 - unknown) * view.scale_stddev**2, 0)
    sizes = part["outline"] / depths
    least, most = smaller_of(sizes)[:, None], larger_of(sizes)[:, None]
    # Much of a large object's variance is its own bulk, which is allowed for apart.
    margin = 1.5 * np.sqrt(own + np.maximum(variances[:, 2:] - (BULGE * most) ** 2, 0))
    known = np.isfinite(inside).sum(axis=1)
    # Mistaking a place for hidden costs only time, so the margin on this side is narrower.
    hidden = (inside < -0.5 * most - np.minimum(margin, 0.12)).sum(axis=1)
    clear = (known >= _KNOWN * len(_INSIDE)) & (hidden <= _HIDDEN * known)
    if not clear.any():
        return []
    body = BULGE * most + margin
    # The samples of a small object at an unsure place may all have passed beside it.
    aimed = np.minimum(smaller_of(halves / np.sqrt(variances[:, :2] + POSE_ERROR**2)), 1)
    empty = aimed * (clear & ((inside > body).sum(axis=1) >= _THROUGH * (known - hidden)))
    filled = (np.abs(inside + BULGE * least) < body).sum(axis=1) >= known / 2
    stands = filled & ((beside > 0.5 * least + margin).sum(axis=1) >= 2)

    rays = part["position"] - pose[:3, 3]
    in_reach = clear & (lengths(rays) < _REACH * part["reach"])
    in_reach &= not view.poor_picture
    silence = _STRANGE_SILENCE + (_SILENCE - _STRANGE_SILENCE) * store.familiarity(rows, rays)
    part["absence"] += now.weight * np.maximum(
        empty, silence * part["reliability"] ** 2 * (in_reach & ~stands)
    )
    # A camera that stands still repeats its detector's lapse, which then proves nothing new.
    fresh = np.where(part["named"], min(now.weight, now.novelty), now.weight)
    stays = part["absence"] < GONE
    part["misses"] += fresh * (in_reach & stays)
    part["shown"] &= stays
    store.put(rows, part)
    return list(part["codes"][part["shown"] & (empty > 0), 0].tolist())


def _read(depth_map: Floats, camera: Camera, directions: Reals) -> Reals:
    """Return the depth at [2, ...] x / z and y / z, or NaN outside the picture and in holes."""
    points = np.ones((3, directions[0].size))
    points[:2] = directions.reshape(2, -1)
    (height, width), (across, down) = depth_map.shape, camera.pixels(points.T).T + 0.5
    inside = (across > 0) & (across < camera.width) & (down > 0) & (down < camera.height)
    columns = np.where(inside, across * (width / camera.width), 0).astype(np.intp)
    rows = np.where(inside, down * (height / camera.height), 0).astype(np.intp)
    depths = depth_map.take(rows * width + columns, mode="clip").astype(np.float64)
    usable = inside & (depths > 0) & (depths < np.inf)
    return np.where(usable, depths, np.nan).reshape(directions.shape[1:])
