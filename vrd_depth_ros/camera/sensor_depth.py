"""Measured depth: its holes, and a prediction bent to fit it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.core.errors import InputError

_SATURATED = 65535  # Some sensors mark a hole so.
_MIN_MEASURED = 20  # Pixels of the small map.
_CELL = 8  # Pixels of the small map over which the prediction is corrected as one.
_PRIOR = 0.02  # The weight of the whole frame's scale against that of measured neighbours.


def is_distance(depth: Floats) -> Mask:
    """Return where values are distances: 0, NaN and infinities are not (REP 117, REP 118)."""
    return (depth > 0) & (depth < np.inf)


def to_metres(stored: NDArray[Any]) -> Floats:
    """Return a new map in metres with NaN holes, from 16-bit millimetres or floating metres."""
    millimetres = stored.dtype.kind == "u" and stored.itemsize == 2
    if stored.ndim != 2 or not stored.size or not (millimetres or stored.dtype.kind == "f"):
        raise InputError(
            "A depth map must be one channel of 16-bit millimetres or of floating-point metres, "
            f"not {stored.dtype} of shape {stored.shape}."
        )
    metres = stored.astype(np.float32, order="C")
    if millimetres:
        metres[(stored == 0) | (stored == _SATURATED)] = np.nan
        metres /= 1000
    else:
        metres[~is_distance(metres)] = np.nan
    return metres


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
