"""A frame's depth as coloured points in the optical frame."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats

POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4")])
"""PointCloud2's usual layout: the bytes of `rgb` are blue, green, red and 255."""


def point_cloud(frame: Frame, depth: Floats, stride: int = 1) -> NDArray[np.void] | None:
    """Return a point for every `stride`th pixel and row that has depth; None without intrinsics."""
    if frame.camera is None:
        return None
    depth = np.ascontiguousarray(depth[::stride, ::stride]).ravel()
    across, down = _rays(frame.camera, frame.size, stride)
    colours = cv2.cvtColor(frame.full_rgb()[::stride], cv2.COLOR_RGB2BGRA).view("<u4")[:, ::stride]
    points = np.empty(len(depth), POINT)
    points["x"], points["y"], points["z"] = across * depth, down * depth, depth
    points["rgb"].view("<u4")[:] = colours.ravel()
    known = is_distance(depth) & np.isfinite(across)
    return points if known.all() else np.compress(known, points)


@lru_cache(maxsize=2)
def _rays(camera: Camera, size: tuple[int, int], stride: int) -> tuple[Floats, Floats]:
    grid = np.stack(np.meshgrid(*(np.arange(0, length, stride) for length in size)), axis=-1)
    pixels = (grid.reshape(-1, 2) + 0.5) * (camera.width / size[0], camera.height / size[1]) - 0.5
    rays = camera.rays(pixels.astype(np.float32))
    return rays[:, 0].astype(np.float32), rays[:, 1].astype(np.float32)
