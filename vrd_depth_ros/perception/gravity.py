"""Which way is up: level surfaces face it, and walls and furniture stand along it."""

import math
from functools import lru_cache

import cv2
import numpy as np

from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.heads import relu
from vrd_depth_ros.perception.frame_geometry import FrameGeometry

_LEAN = 0.25
"""Radians by which a surface may lean and still count as level or upright."""
_USUAL_PITCH, _PITCH_SPREAD, _ROLL_SPREAD = np.radians((15, 45, 12))
_PRIOR, _HOLD, _HOLD_TF = 0.012, 0.01, 0.1
"""In shares of the picture: what an unusual pose costs, and how firmly the start is held."""


def seen_up(geometry: FrameGeometry) -> Floats:
    """Return up in the optical frame as the depth shows it, near tf's if that is known.

    Predicted surfaces all lean a little the same way, so contact is judged along this direction.
    Without tf, the normals first vote among some usual poses of a camera.
    """
    normals = geometry.normals[1::2, 1::2].transpose(2, 0, 1).reshape(3, -1)
    count = normals.shape[1]
    # How much each cell counts if it is level, and if it is upright.
    if geometry.kinds is None:
        level, upright = np.full((2, count), [[1], [0.5]], np.float32)
    else:
        floor, top, wall, _ = geometry.kinds[1::2, 1::2].reshape(count, -1).T
        level, upright = np.array([0.1 + 2 * (floor + top), 0.05 + wall], np.float32)
    level, upright = level / (count * _LEAN**2), upright / (count * 2 * _LEAN**2)

    start, hold = geometry.known_up, _HOLD_TF
    if start is None:
        options, costs = _options(geometry.rotation)
        facing, along = _fits(options @ normals)
        start, hold = options[(facing @ level + along @ upright - costs).argmax()], _HOLD
    up, held = start, hold * start * start[:, None]
    for _ in range(2):
        facing, along = _fits(up @ normals)
        scatter = (normals * (facing * level - along * upright)) @ normals.T + held
        up = cv2.eigen(scatter.astype(np.float64))[2][0].astype(np.float32)
        up = -up if up @ start < 0 else up
    return up


def _fits(cosines: Floats) -> tuple[Floats, Floats]:
    """Return how far normals are within `_LEAN` of facing up, and of lying across it."""
    return relu(cosines - (1 - _LEAN**2)), relu(2 * _LEAN**2 - np.square(cosines))


def level_axes(up: Floats) -> Floats:
    """Return the rows right, forward and up of a level frame at the camera."""
    x, y, z = up.tolist()
    # Looking straight down, any forward will do.
    right = (-y, x, 0.0) if abs(z) < 0.99 else (1 - x * x, -x * y, -x * z)
    a, b, c = (each / math.hypot(*right) for each in right)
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
