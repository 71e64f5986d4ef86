"""From the network's depth for its canonical lens to the depth of the camera's own pixels."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt

from vrd_depth_ros.camera.intrinsics import FISHEYE_MODELS, Camera
from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.model.manifest import DepthSpec

_PLAUSIBLE = (0.6, 1.3)
"""A magnification beyond this is of a polynomial that folds in the corners, not of the lens."""
_WIDEST_SEEN = np.cos(np.radians(35))


@lru_cache(maxsize=4)
def lens_factors(
    spec: DepthSpec, camera: Camera | None, size: tuple[int, int]
) -> tuple[Floats | np.float32, Mask | None]:
    """Return what to multiply a depth map of some size by, and its pixels that have no depth.

    The network goes by how large things look, and a distorted lens magnifies each part of the
    picture differently. Where a fisheye looks sideways or back, there is no depth along its axis.
    """
    factor = np.float32(spec.scale(None if camera is None else camera.lens))
    if camera is None or not (spec.follows_distortion and any(camera.distortion)):
        return factor, None
    pixels = np.dstack(np.meshgrid(*map(np.arange, size)))
    small = camera.resized(*size)
    rays = small.rays(pixels)
    down, across = np.gradient(rays, axis=(0, 1))
    area = np.abs(np.cross(across, down)[..., 2]) * small.fx * small.fy
    rayless = ~(area > 0)
    if rayless.all():
        return factor, None
    nearest = tuple(distance_transform_edt(rayless, return_distances=False, return_indices=True))
    magnified = 1 / np.sqrt(area[nearest])
    if camera.distortion_model not in FISHEYE_MODELS:
        return (factor * np.clip(magnified, *_PLAUSIBLE)).astype(np.float32), None
    # A pinhole stretches things off its axis, which the network has seen only up to some angle.
    magnified *= np.sqrt(np.maximum(np.linalg.norm(rays[nearest], axis=2) * _WIDEST_SEEN, 1))
    return (factor * magnified).astype(np.float32), rayless if rayless.any() else None
