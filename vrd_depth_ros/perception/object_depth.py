"""Each object's distance, from the pixels in its box that are its own."""

from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats

# Every box is sampled on one grid, with a ring just outside it that shows the background.
_GRID = 12
_RING = 0.1
_STEPS = np.array([-_RING, *(np.arange(_GRID) + 0.5) / _GRID, 1 + _RING], np.float32)
_INSIDE = np.exp(-0.5 * ((_STEPS - 0.5) / 0.35) ** 2) * (np.abs(_STEPS - 0.5) < 0.5)
_CENTRAL = np.outer(_INSIDE, _INSIDE) / _INSIDE.sum() ** 2
_AROUND = (_CENTRAL == 0) / np.float32(np.count_nonzero(_CENTRAL == 0))

_BIN, _BINS, _NEAREST = 0.04, 224, 0.05  # The histograms' steps in log metres, from 5 cm to 390 m.
_BLUR = cv2.getGaussianKernel(9, 1.5, cv2.CV_32F).T
# What a pixel's weight loses, in logs, for each smaller or other box that covers it, and at most.
_SMALLER_CLAIM, _OTHER_CLAIM, _MAX_CLAIM = np.float32(1.6), np.float32(1.0), 2.0
_BACKGROUND = 1.5  # How strongly a depth that is also found around the box counts against a pixel.
_MIN_MEASURED = 0.2  # The share of a box, weighted toward its centre, that must not be holes.
_QUANTILES = np.linspace(0.05, 0.95, 19)
_LOW, _MIDDLE, _HIGH = 4, 9, 14  # The quartiles among them.


@dataclass(frozen=True)
class ObjectDepths:
    """Metres for each box, NaN where it is mostly holes."""

    depth: Floats
    extent: Floats
    """From its nearest to its farthest visible part."""
    spread: Floats
    """The interquartile range of its pixels."""


def object_depths(depth: Floats, boxes: Floats) -> ObjectDepths:
    """Measure boxes, given as shares of the image, in a depth map of any size.

    The result is a weighted median. A pixel counts more near the box's centre, and less if it is
    in other boxes too, or if its depth is more common around the box than in it.
    """
    count, (height, width) = len(boxes), depth.shape
    x0, y0, x1, y1 = boxes.T[:, :, None]
    xs, ys = x0 + (x1 - x0) * _STEPS, y0 + (y1 - y0) * _STEPS
    columns = np.minimum(np.maximum(xs * width, 0), width - 1).astype(np.intp)
    rows = np.minimum(np.maximum(ys * height, 0), height - 1).astype(np.intp)
    samples = depth[rows[:, :, None], columns[:, None, :]]
    valid = is_distance(samples)
    valid &= (np.abs(ys - 0.5) <= 0.5)[:, :, None] & (np.abs(xs - 0.5) <= 0.5)[:, None, :]
    samples = np.where(valid, samples, np.float32(_NEAREST)).reshape(count, -1)
    central = valid * _CENTRAL
    enough = central.sum(axis=(1, 2)) >= _MIN_MEASURED

    weights = (central * _unclaimed(boxes, xs, ys)).reshape(count, -1)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    bins = np.minimum(np.maximum(np.log(samples / _NEAREST) / _BIN, 0), _BINS - 1).astype(np.intp)
    bins += np.arange(count)[:, None] * _BINS
    inside, around = (_density(bins, each) for each in (weights, valid * _AROUND))
    weights *= inside / (inside + _BACKGROUND * around + 1e-12)

    order = np.argsort(samples, axis=1) + np.arange(count)[:, None] * samples.shape[1]
    running = weights.ravel()[order].ravel().cumsum(dtype=np.float64)
    ends = running[samples.shape[1] - 1 :: samples.shape[1], None]
    starts = np.concatenate([[[0.0]], ends[:-1]])
    places = np.searchsorted(running, starts + (ends - starts) * _QUANTILES)
    quantiles = samples.ravel()[order.ravel()[places]]
    quantiles[~enough] = np.nan
    spread = quantiles[:, _HIGH] - quantiles[:, _LOW]
    return ObjectDepths(quantiles[:, _MIDDLE], _extent(quantiles), spread)


def _extent(quantiles: Floats) -> Floats:
    """Add up the steps between quantiles, but not the leaps to a surface in front or behind."""
    steps = np.sort(quantiles[:, 1:] - quantiles[:, :-1], axis=1)
    longest = np.maximum(2 * steps[:, _MIDDLE], 0.01 * quantiles[:, _MIDDLE])
    return np.asarray(np.minimum(steps, longest[:, None]).sum(axis=1))


def _unclaimed(boxes: Floats, xs: Floats, ys: Floats) -> Floats:
    """Return [N, rows, columns] weights, lower for every other box that covers the sample."""
    x0, y0, x1, y1 = boxes.T
    area = (x1 - x0) * (y1 - y0)
    claims = np.where(area < 0.7 * area[:, None, None], _SMALLER_CLAIM, _OTHER_CLAIM)
    across = ((xs[:, :, None] > x0) & (xs[:, :, None] < x1)) * claims
    down = (ys[:, :, None] > y0) & (ys[:, :, None] < y1)
    total = down.astype(np.float32) @ across.transpose(0, 2, 1)
    least = total[:, 1:-1, 1:-1].min(axis=(1, 2), keepdims=True)
    return np.asarray(np.exp(-np.minimum(np.maximum(total - least, 0), _MAX_CLAIM)))


def _density(bins: np.ndarray, weights: Floats) -> Floats:
    """Return, for each sample, the weight of its box's samples that have about its depth."""
    histogram = np.bincount(bins.ravel(), weights.ravel(), len(bins) * _BINS)
    smooth = cv2.filter2D(histogram.astype(np.float32).reshape(-1, _BINS), -1, _BLUR)
    return np.asarray(smooth.ravel()[bins])
