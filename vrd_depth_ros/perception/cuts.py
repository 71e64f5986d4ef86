"""Tells a cut to another scene from a camera that has moved."""

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Pixels

_PLAIN = 2.0
"""Grey levels of detail below which a picture shows nothing to compare."""
_ALIKE = 0.6
"""A correlation. On NYU training frames it catches 99% of cuts, and 1% of brisk camera moves."""


def is_cut(before: Pixels | None, after: Pixels) -> bool:
    """Tell whether two grey thumbnails show different scenes.

    They show the same one if a quarter of one, or its middle, is found anywhere in the other.
    """
    if before is None or before.shape != after.shape:
        return False
    old, new = _detail(before), _detail(after)
    if min(_contrast(old), _contrast(new)) < _PLAIN:
        return False
    rows, columns = (side // 4 for side in new.shape)
    for top, left in ((1, 1), (0, 0), (0, 2), (2, 0), (2, 2)):
        tile = new[top * rows : (top + 2) * rows, left * columns : (left + 2) * columns]
        # A flat tile, such as a blown-out window, would match anything.
        if (
            _contrast(tile) >= _PLAIN
            and cv2.matchTemplate(old, tile, cv2.TM_CCOEFF_NORMED).max() >= _ALIKE
        ):
            return False
    return True


def _contrast(detail: np.ndarray) -> float:
    return float(cv2.meanStdDev(detail)[1].item())


def _detail(thumbnail: Pixels) -> np.ndarray:
    """Take out the broad shading, which most rooms have in common."""
    levels = thumbnail.astype(np.float32)
    return np.asarray(cv2.GaussianBlur(levels, (0, 0), 0.8) - cv2.blur(levels, (9, 9)))
