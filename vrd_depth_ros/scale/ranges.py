"""Scale from measured distances: a laser's points, and sensor depth however sparse."""

import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.scale.cue import Cue, Prediction, measured_cue

MAX_SAMPLES = 600


def points_cue(prediction: Prediction, camera: Camera, points: Floats) -> Cue | None:
    """Return what [N, 3] points in the optical frame say; those out of view are passed over."""
    ahead = points[np.isfinite(points).all(axis=1) & (points[:, 2] > 0.05)].astype(np.float64)
    ahead = ahead[:: len(ahead) // (4 * MAX_SAMPLES) + 1]
    places = (camera.pixels(ahead) + 0.5) / camera.size
    seen = (np.abs(places - 0.5) < 0.5).all(axis=1)
    return measured_cue(prediction, places[seen], ahead[seen, 2])


def depth_cue(prediction: Prediction, depth: Floats) -> Cue | None:
    """Return what a depth map of any size says."""
    coarse = depth[3::7, 3::7]
    if np.count_nonzero(is_distance(coarse)) > MAX_SAMPLES:
        depth = coarse
    known = np.flatnonzero(is_distance(depth))
    rows, columns = np.divmod(known[:: len(known) // MAX_SAMPLES + 1], depth.shape[1])
    places = (np.column_stack([columns, rows]) + 0.5) / depth.shape[::-1]
    return measured_cue(prediction, places, depth[rows, columns].astype(np.float64))
