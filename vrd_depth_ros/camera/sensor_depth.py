"""Measured depth: its holes, and a prediction bent to fit it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.core.errors import InputError

MILLIMETRE = 0.001
_SATURATED = 65535  # Some sensors mark a hole so.
_MIN_MEASURED = 20  # Pixels of the small map.
_CELL = 8  # Pixels of the small map over which the prediction is corrected as one.
_PRIOR = 0.02  # The weight of the whole frame's scale against that of measured neighbours.


def is_distance(depth: Floats) -> Mask:
    """Return where values are distances: 0, NaN and infinities are not (REP 117, REP 118)."""
    return (depth > 0) & (depth < np.inf)


def to_metres(stored: NDArray[Any], unit: float = MILLIMETRE) -> Floats:
    """Return a new map in metres with NaN holes, from 16-bit steps of `unit` or floating metres."""
    whole = stored.dtype.kind == "u" and stored.itemsize == 2
    if stored.ndim != 2 or not stored.size or not (whole or stored.dtype.kind == "f"):
        raise InputError(
            "A depth map must be one channel of 16-bit millimetres or of floating-point metres, "
            f"not {stored.dtype} of shape {stored.shape}."
        )
    metres = stored.astype(np.float32, order="C")
    if whole:
        metres[(stored == 0) | (stored == _SATURATED)] = np.nan
        metres /= 1 / unit
    else:
        metres[~is_distance(metres)] = np.nan
    return metres


def vetted_depth(stored: NDArray[Any], unit: float) -> tuple[Floats | None, dict[str, str]]:
    """Return a sensor's map in metres, None if it is all holes, and its problems by their keys.

    A map whose distances suggest another unit is still returned, because they may be true.
    """
    metres = to_metres(stored, unit)
    for sample in (metres[::8, ::8], metres):
        if len(known := np.sort(sample[~np.isnan(sample)])):
            break
    else:
        return None, {
            "sensor_depth_empty": "The sensor depth holds no distance at all, so depth is "
            "predicted. Check the sensor, and that the scene is within its range."
        }
    near, middle, whole = known[len(known) // 20], known[len(known) // 2], stored.dtype.kind == "u"
    # Depth cameras that send millimetres see little beyond ten metres, and mostly something near.
    # Projected lidar sees further, and is sparse.
    dense = len(known) > sample.size / 3
    too_far = (dense and near > 5 and middle > 8) if whole and unit == MILLIMETRE else middle > 200
    if not (too_far or middle < 0.04):
        return metres, {}
    fix = (
        f"If one step is not {unit:g} m, set sensor_depth_unit: 0.0001 for tenths of a millimetre."
        if whole
        else "Floating-point depth must be in metres (REP 118); convert it at its source."
    )
    message = f"The sensor depth's median is {middle:.3g} m, which suggests another unit. {fix}"
    return metres, {"sensor_depth_implausible": message}


def to_millimetres(metres: Floats) -> NDArray[np.uint16]:
    """Return 16-bit millimetres, with 0 where the distance is unknown or does not fit."""
    fits = (metres > 0) & (metres < (_SATURATED - 1) / 1000)
    return np.asarray(np.rint(np.where(fits, metres, 0) * 1000), np.uint16)


def resize_measured(depth: Floats, size: tuple[int, int]) -> Floats:
    """Resize without inventing distances between a near surface and a far one."""
    if depth.shape == size[::-1]:
        return depth
    return np.asarray(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT))


def fit_prediction(predicted: Floats, measured: Floats) -> Floats | None:
    """Scale a prediction to the measurements of the same size; None if those are too few.

    The scale follows the measurements around each pixel, so that a filled hole meets its rim, and
    falls back to the whole frame's median far from any.
    """
    valid = is_distance(measured)
    if np.count_nonzero(valid) < _MIN_MEASURED:
        return None
    ratio = np.log(np.where(valid, measured, predicted) / predicted)
    known = ratio[valid]
    overall = np.median(known[:: len(known) // 1000 + 1])
    weight = valid.astype(np.float32)
    height, width = predicted.shape
    cells = (max(width // _CELL, 1), max(height // _CELL, 1))
    residual, support = (
        cv2.GaussianBlur(cv2.resize(values, cells, interpolation=cv2.INTER_AREA), (0, 0), 1.0)
        for values in ((ratio - overall) * weight, weight)
    )
    scale = np.exp(overall + residual / (support + _PRIOR))
    return np.asarray(predicted * cv2.resize(scale, (width, height)), np.float32)
