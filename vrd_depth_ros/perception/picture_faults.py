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
_MIN_CONTRAST, _FAINTEST_EDGE = 1.5, 10  # Grey levels.
_RAMP = 12
_MIN_SHARPNESS = 0.26
"""On NYU's training frames, blur beyond this makes metres some 30% too short, or more."""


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
    return BLURRED if min(map(_sharpness, (smooth[::4], smooth.T[::4]))) < _MIN_SHARPNESS else ""


def _sharpness(lines: np.ndarray) -> float:
    levels = lines.astype(np.float32)
    rises = np.abs(levels[:, _RAMP:] - levels[:, :-_RAMP])
    steps = cv2.dilate(np.abs(levels[:, 2:] - levels[:, :-2]), np.ones((1, _RAMP - 1), np.uint8))
    steepest = steps[:, _RAMP // 2 - 1 : 1 - _RAMP // 2]
    edges = rises > max(rises.max() / 2, _FAINTEST_EDGE)
    return float(np.median(steepest[edges] / rises[edges])) if edges.any() else 1.0
