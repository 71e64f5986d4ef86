"""One depth for each box, as the baselines of Cassar et al. take it."""

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.scenes import boxes_of


def box_depths(scene: Scene, depth: Floats, radial: bool = False) -> Floats:
    """Average a depth map over each box, leaving out its holes; NaN for a box that is all holes.

    With `radial`, a pixel's weight falls linearly from the box's centre to its corners.
    """
    height, width = depth.shape
    means = []
    for x0, y0, x1, y1 in boxes_of(scene, (width, height)):
        patch = depth[_span(y0, y1, height), _span(x0, x1, width)]
        down, across = (np.arange(length) - (length - 1) / 2 for length in patch.shape)
        falling = 1 - np.hypot(down[:, None], across) / (np.hypot(*patch.shape) / 2)
        known = np.isfinite(patch)
        weights = falling[known] if radial else None
        means.append(np.average(patch[known], weights=weights) if known.any() else np.nan)
    return np.array(means, np.float32)


def _span(low: float, high: float, length: int) -> slice:
    start = int(np.clip(np.floor(low), 0, length - 1))
    return slice(start, max(int(np.ceil(high)), start + 1))
