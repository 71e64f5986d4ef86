"""A small ray caster: textured boxes, cylinders and ellipsoids, with exact depth."""

from dataclasses import dataclass, field
from itertools import product
from typing import Literal

import cv2
import numpy as np
from scipy.ndimage import find_objects

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Pixels

_CORNERS = np.array(list(product((-1, 1), repeat=3)), float)
_ROUND_AXES = {"box": 0, "cylinder": 2, "ellipsoid": 3}


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape in a z-up world. A cylinder's axis is its own z."""

    shape: Literal["box", "cylinder", "ellipsoid"]
    centre: np.ndarray
    half_size: np.ndarray
    rotation: np.ndarray
    texture: Floats = field(default_factory=lambda: np.full((1, 1, 3), 128, np.float32))
    """[h, w, 3], repeated in mirror images."""
    texels: float = 1.0
    """Per metre."""
    hollow: bool = False
    """It has no top, and is seen from within, as a cup, a bin or a room is."""


def cast(solids: list[Solid], camera: Camera, pose: Pose) -> tuple[Floats, Indices]:
    """Return each pixel's metres and the index of its solid; infinity and -1 for none."""
    depth = np.full(camera.size[::-1], np.inf, np.float32)
    shown = np.full(depth.shape, -1)
    for index, solid in enumerate(solids):
        if (window := _window(solid, camera, pose)) is not None:
            reach = _reach(solid, *_own_rays(solid, camera, pose, window))
            shown[window][reach < depth[window]] = index
            np.minimum(depth[window], reach, out=depth[window])
    return depth, shown


def render(
    solids: list[Solid], camera: Camera, pose: Pose, light: np.ndarray
) -> tuple[Pixels, Floats]:
    """Return the picture and its metres; 0 where nothing is. `light` points at a distant lamp."""
    depth, shown = cast(solids, camera, pose)
    depth[shown < 0] = 0
    colour = np.zeros((*depth.shape, 3), np.float32)
    for index, window in enumerate(find_objects(shown + 1)):
        if window:
            origin, rays = _own_rays(solids[index], camera, pose, window)
            shaded = _shaded(solids[index], origin + rays * depth[window], rays, light)
            np.copyto(colour[window], shaded, where=shown[window][..., None] == index)
    return np.clip(colour * _in_the_open(depth)[..., None], 0, 255).astype(np.uint8), depth


def _own_rays(
    solid: Solid, camera: Camera, pose: Pose, window: tuple[slice, slice]
) -> tuple[Floats, Floats]:
    """Return the camera's place and its [3, rows, columns] rays, where the solid spans -1 to 1."""
    across = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    down = (np.arange(camera.height, dtype=np.float32)[:, None] - camera.cy) / camera.fy
    own = solid.rotation.T / solid.half_size[:, None]
    origin = (own @ (pose[:3, 3] - solid.centre)).astype(np.float32)[:, None, None]
    x, y, z = (own @ pose[:3, :3]).T.astype(np.float32)[:, :, None, None]
    return origin, x * across[window[1]] + y * down[window[0]] + z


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
