"""Which way is up: level surfaces face it, and walls and furniture stand along it."""

from functools import lru_cache

import numpy as np

from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.perception.frame_geometry import FrameGeometry

_WIDTH = 0.25
"""Radians by which a surface may lean and still count."""
_USUAL_PITCH, _PITCH_SPREAD, _ROLL_SPREAD = np.radians((15, 45, 12))
_PRIOR, _HOLD, _HOLD_TF = 0.012, 0.01, 0.1
"""In shares of the picture: what an unusual pose costs, and how firmly the start is held."""


def seen_up(geometry: FrameGeometry) -> Floats:
    """Return up in the optical frame as the depth shows it, near tf's if that is known.

    Predicted surfaces all lean a little the same way, so contact is judged along this direction.
    """
    normals = geometry.normals[1::2, 1::2].reshape(-1, 3)
    level, upright = np.array([[1], [0.5]], np.float32)
    if geometry.kinds is not None:
        kinds = geometry.kinds[1::2, 1::2].reshape(len(normals), -1)
        level, upright = 0.1 + 2 * (kinds[:, 0] + kinds[:, 1]), 0.05 + kinds[:, 2]

    def weights(cosines: Floats) -> tuple[Floats, Floats]:
        facing = np.maximum(1 - (1 - cosines) / _WIDTH**2, 0)
        return level * facing, upright * np.maximum(1 - np.square(cosines) / (2 * _WIDTH**2), 0)

    start, hold = geometry.known_up, _HOLD_TF
    if start is None:
        options, costs = _options(geometry.rotation)
        votes = np.add(*weights(options @ normals.T)).mean(axis=1)
        start, hold = options[(votes - costs).argmax()], _HOLD
    up = start
    for _ in range(2):
        facing, along = weights(normals @ up)
        scatter = (normals.T * (facing - along)) @ normals / len(normals)
        up = np.linalg.eigh(scatter + hold * np.outer(start, start))[1][:, 2]
        up = up * np.sign(up @ start or 1)
    return np.asarray(up, np.float32)


def level_axes(up: Floats) -> Floats:
    """Return the rows right, forward and up of a level frame at the camera."""
    x, y, z = up.tolist()
    # Looking straight down, any forward will do.
    right = np.array((-y, x, 0.0) if abs(z) < 0.99 else (1 - x * x, -x * y, -x * z))
    a, b, c = (right / np.linalg.norm(right)).tolist()
    return np.array([(a, b, c), (y * c - z * b, z * a - x * c, x * b - y * a), up], np.float32)


@lru_cache(maxsize=4)
def _options(rotation: int) -> tuple[Floats, Floats]:
    """Return the ups of an upright camera at many pitches and rolls, and how unusual each is."""
    grid = np.meshgrid(np.arange(-24, 91, 8), np.arange(-30, 31, 10))
    pitch, roll = np.radians(grid).reshape(2, -1, 1)
    up, ahead = np.array(UP[rotation]), np.array((0, 0, 1))
    ups = np.cos(pitch) * (np.cos(roll) * up + np.sin(roll) * np.cross(up, ahead))
    odd = np.square((pitch - _USUAL_PITCH) / _PITCH_SPREAD) + np.square(roll / _ROLL_SPREAD)
    return (ups - np.sin(pitch) * ahead).astype(np.float32), (_PRIOR * odd[:, 0]).astype(np.float32)
