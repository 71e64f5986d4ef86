"""From the network's depth for its canonical lens to the depth of the camera's own pixels."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt

from vrd_depth_ros.camera.intrinsics import FISHEYE_MODELS, Camera
from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.model.manifest import DepthSpec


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
    down, across = np.gradient(small.rays(pixels), axis=(0, 1))
    area = np.abs(np.cross(across, down)[..., 2]) * small.fx * small.fy
    rayless = ~(area > 0)
    if rayless.all():
        return factor, None
    nearest = distance_transform_edt(rayless, return_distances=False, return_indices=True)
    factors = (factor / np.sqrt(area[tuple(nearest)])).astype(np.float32)
    return factors, rayless if rayless.any() and camera.distortion_model in FISHEYE_MODELS else None
