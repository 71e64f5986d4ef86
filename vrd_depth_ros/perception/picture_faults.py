"""Pictures in which the network cannot see how far things are."""

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Pixels

BLANK, BLURRED = "picture_blank", "picture_blurred"
CAUSES = {
    BLANK: "The picture is blank, so {effect}. Check the light, the exposure and the lens cap.",
    BLURRED: "The picture is so blurred that things would read too near, so {effect}; relations go "
    "on. Focus the lens, shorten the exposure, or supply a scan or sensor_depth.",
}
_MIN_CONTRAST = 1.5
_MIN_SHARPNESS = 0.245
"""On NYU's training frames, blur beyond this makes metres a third too short."""


def picture_fault(grey: Pixels) -> str:
    """Return a key of `CAUSES` for the network's input in grey, or "" if it is sound.

    Sharpness is how much of the strongest edges' rise over 12 pixels happens within 2, along the
    worse axis. A ramp gives 1/6, whatever the picture's contrast.
    """
    if min(grey.shape) < 48:
        return ""
    smooth = cv2.blur(grey[8:-8, 8:-8], (3, 3))
    if smooth[::4, ::4].std() < _MIN_CONTRAST:
        return BLANK
    for lines in (smooth[::4], smooth.T[::4]):
        levels = lines.astype(np.int16)
        fine, coarse = (_strongest(levels[:, gap:] - levels[:, :-gap]) for gap in (2, 12))
        # Along an axis with next to no edges, there is nothing to judge by.
        if coarse >= 10 and fine < _MIN_SHARPNESS * coarse:
            return BLURRED
    return ""


def _strongest(steps: np.ndarray) -> int:
    """Return the size that one step in a hundred exceeds."""
    counts = np.bincount(np.abs(steps).ravel()).cumsum()
    return int(np.searchsorted(counts, 0.99 * counts[-1]))
