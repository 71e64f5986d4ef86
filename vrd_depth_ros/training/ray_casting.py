"""A small ray caster: textured boxes, cylinders and ellipsoids, with exact depth."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import cv2
import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Pixels

_CORNERS = np.array(list(product((-1, 1), repeat=3)), float)
_ROUND_AXES = {"box": 0, "cylinder": 2, "ellipsoid": 3}


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape in a z-up world. A cylinder's axis is its own z."""

    shape: Literal["box", "cylinder", "ellipsoid"]
    centre: np.ndarray
    half_size: np.ndarray
    rotation: np.ndarray
    texture: Floats
    """[h, w, 3], repeated in mirror images."""
    texels: float
    """Per metre."""
    hollow: bool = False
    """It has no top, and is seen from within, as a cup, a bin or a room is."""


def render(
    solids: list[Solid], camera: Camera, pose: Pose, light: np.ndarray
) -> tuple[Pixels, Floats]:
    """Return the picture and its metres; 0 where nothing is. `light` points at a distant lamp."""
    across = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    down = (np.arange(camera.height, dtype=np.float32)[:, None] - camera.cy) / camera.fy
    depth = np.full(camera.size[::-1], np.inf, np.float32)
    colour = np.zeros((*depth.shape, 3), np.float32)
    for solid in solids:
        if (window := _window(solid, camera, pose)) is None:
            continue
        # In the solid's own units it fills the cube from -1 to 1. Arrays are [3, rows, columns].
        own = solid.rotation.T / solid.half_size[:, None]
        origin = (own @ (pose[:3, 3] - solid.centre)).astype(np.float32)[:, None, None]
        x, y, z = (own @ pose[:3, :3]).T.astype(np.float32)[:, :, None, None]
        rays = x * across[window[1]] + y * down[window[0]] + z
        reach = _reach(solid, origin, rays)
        if (nearest := reach < depth[window]).any():
            points = origin + rays * np.where(nearest, reach, 0)
            np.copyto(colour[window], _shaded(solid, points, rays, light), where=nearest[..., None])
            np.copyto(depth[window], reach, where=nearest)
    depth[np.isinf(depth)] = 0
    return np.clip(colour * _in_the_open(depth)[..., None], 0, 255).astype(np.uint8), depth


def _window(solid: Solid, camera: Camera, pose: Pose) -> tuple[slice, slice] | None:
    """Return the rows and columns that may show a solid."""
    corners = (_CORNERS * solid.half_size) @ solid.rotation.T + solid.centre
    seen = (corners - pose[:3, 3]) @ pose[:3, :3]
    if seen[:, 2].min() < 0.01:
        return (slice(None), slice(None)) if seen[:, 2].max() > 0 else None
    pixels = camera.pixels(seen)
    left, top = np.clip(pixels.min(0), 0, camera.size).astype(int)
    right, bottom = np.clip(pixels.max(0) + 2, 0, camera.size).astype(int)
    return (slice(top, bottom), slice(left, right)) if right > left and bottom > top else None


def _reach(solid: Solid, origin: Floats, rays: Floats) -> Floats:
    """Return where each ray meets the solid; infinity if it does not."""
    n = _ROUND_AXES[solid.shape]
    with np.errstate(all="ignore"):
        slowness = 1 / (rays[n:] + np.float32(1e-20))
        middle, half = -origin[n:] * slowness, np.abs(slowness)
        enter, leave = (middle - half).max(0, initial=-1e9), (middle + half).min(0, initial=1e9)
        if n:
            a, b = np.square(rays[:n]).sum(0) + 1e-20, (origin[:n] * rays[:n]).sum(0)
            root = np.sqrt(b * b - a * (np.square(origin[:n]).sum() - 1))
            enter, leave = np.maximum(enter, (-b - root) / a), np.minimum(leave, (root - b) / a)
        reach = enter
        if solid.hollow:
            reach = np.where((enter < 0) | (origin[2] + enter * rays[2] > 0.999), leave, enter)
        return np.where((enter < leave) & (reach > 0.02), reach, np.float32(np.inf))


def _shaded(solid: Solid, points: Floats, rays: Floats, light: np.ndarray) -> Floats:
    n = _ROUND_AXES[solid.shape]
    normals = points * (np.abs(points) > 0.999)
    if n:
        normals[:n] = points[:n] * (n == 3 or np.abs(points[2]) <= 0.999)
    normals *= -np.sign((normals * rays).sum(0))
    half = solid.half_size.astype(np.float32)[:, None, None]
    normals /= half
    normals /= np.sqrt(np.square(normals).sum(0)) + 1e-9
    lit = np.tensordot((light @ solid.rotation).astype(np.float32), normals, 1)
    x, y, z = points * half * np.float32(solid.texels)
    level = np.abs(normals[2]) > 0.7
    u, v = np.where(level, x, x + y), np.where(level, y, -z)
    texture = cv2.remap(solid.texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(texture * (0.72 + 0.38 * lit)[..., None])


def _in_the_open(depth: Floats) -> Floats:
    """Darken what lies deeper than its surroundings, which stands for soft shadows."""
    nearness = 1 / np.where(depth > 0, depth, np.float32(100))
    deeper = cv2.blur(cv2.blur(nearness, (15, 15)), (15, 15)) / nearness - 1
    return np.asarray(1 - np.clip(5 * deeper, 0, 0.2))
