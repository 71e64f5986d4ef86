"""Which pixels of each box are its object's, and so how far away the object is.

In shapes, N counts the boxes, and M the samples of one box together with its ring.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats, Indices, Mask
from vrd_depth_ros.model.heads import Head, perceptron, sigmoid
from vrd_depth_ros.perception.frame_geometry import FrameGeometry, sample

# Every box is sampled on one grid, with a ring just outside it that shows the background.
SIDE = 12
_RING = 0.1
_STEPS = np.array([-_RING, *(np.arange(SIDE) + 0.5) / SIDE, 1 + _RING], np.float32)
_ALONG = np.tile(_STEPS, len(_STEPS)), _STEPS.repeat(len(_STEPS))
"""Each sample's column and row, as shares of its box."""
_BELL = np.exp(-0.5 * ((_STEPS - 0.5) / 0.35) ** 2) * (np.abs(_STEPS - 0.5) < 0.5)
_CENTRAL = (np.outer(_BELL, _BELL) / _BELL.sum() ** 2).ravel()
_AROUND = (_CENTRAL == 0) / np.float32(np.count_nonzero(_CENTRAL == 0))
INSIDE = np.flatnonzero(_CENTRAL)
"""The samples that are not of the ring."""
_ACROSS, _DOWN = (2 * each - 1 for each in _ALONG)
_PLACE = np.stack([np.abs(_ACROSS), _DOWN, np.abs(_DOWN), np.abs(_ACROSS * _DOWN)])[:, INSIDE]
CUES = 11
"""The numbers that the head reads for each sample, besides three from its looks."""

_BIN, _BINS, _NEAREST = 0.04, 224, 0.05  # The histograms' steps in log metres, from 5 cm to 390 m.
_BLUR = cv2.getGaussianKernel(9, 1.5, cv2.CV_32F).T
# What a pixel's weight loses, in logs, for each smaller or other box that covers it, and at most.
_SMALLER_CLAIM, _OTHER_CLAIM, _MAX_CLAIM = np.float32(1.6), np.float32(1.0), 2.0
_BACKGROUND = 1.5  # How strongly a depth that is also found around the box counts against a pixel.
_MIN_MEASURED = 0.2  # The share of a box, weighted toward its centre, that must not be holes.
_QUANTILES = np.linspace(0.05, 0.95, 19)
_LOW, _MIDDLE, _HIGH = 4, 9, 14  # The quartiles among them.
_BATCH = 32  # Boxes at a time, which keeps a crowd's largest arrays in the processor's cache.


@dataclass(frozen=True, eq=False)
class Samples:
    """[N, M] samples of each box and its ring, row by row."""

    columns: Floats
    rows: Floats
    depth: Floats
    valid: Mask
    """It is inside the image, and not in a hole of a sensor's depth that is in use."""
    measured: Mask
    """[N]: a sensor saw enough of the box, and its depth is the sensor's alone."""
    claims: Floats
    """How much other boxes cover the sample."""
    in_box: Floats
    """How common its depth is in the box."""
    in_ring: Floats
    """How common its depth is in the ring."""

    @property
    def weights(self) -> Floats:
        """A first guess at which samples are the object's, which needs no head.

        It is higher near the centre, and lower in other boxes or at a depth common in the ring.
        """
        unlike = self.in_box / (self.in_box + _BACKGROUND * self.in_ring + 1e-12)
        return np.asarray(self.valid * _CENTRAL * np.exp(-self.claims) * unlike, np.float32)


@dataclass(frozen=True, eq=False)
class OwnPixels:
    """Each box's [N, SIDE * SIDE] samples, with the chance that they show its object."""

    columns: Floats
    rows: Floats
    depths: Floats
    own: Floats
    measured: Mask
    quantiles: Floats
    """[N, 19] of the object's depth."""

    @property
    def depth(self) -> Floats:
        """The median of each object's depth."""
        return self.quantiles[:, _MIDDLE]

    @property
    def spread(self) -> Floats:
        """The interquartile range."""
        return self.quantiles[:, _HIGH] - self.quantiles[:, _LOW]

    @property
    def extent(self) -> Floats:
        """The range of depth: the steps between quantiles, but for leaps to another surface."""
        steps = np.sort(self.quantiles[:, 1:] - self.quantiles[:, :-1], axis=1)
        longest = np.maximum(2 * steps[:, _MIDDLE], 0.01 * self.depth)
        return np.asarray(np.minimum(steps, longest[:, None]).sum(axis=1))


def own_pixels(
    geometry: FrameGeometry, boxes: Floats, labels: Floats, shapes: Head | None
) -> OwnPixels:
    """Find the objects in one or more boxes, which are shares of the upright image."""
    samples = sample_boxes(geometry, boxes)
    if shapes is None or geometry.looks is None:
        weights = _inside(samples.weights)
        own = weights / _CENTRAL[INSIDE]
        own /= own.max(axis=1, keepdims=True) + 1e-12
    else:
        cues, fine, logits = own_cues(samples, boxes), enlarged(geometry.looks), []
        for some in _batches(len(boxes)):
            looks = sample(fine, samples.columns[some], samples.rows[some])
            logits.append(own_logits(shapes, cues[some], looks, labels[some]))
        own = sigmoid(np.concatenate(logits)) * _inside(samples.valid)
        weights = np.square(own)
    columns, rows, depths = map(_inside, (samples.columns, samples.rows, samples.depth))
    return OwnPixels(columns, rows, depths, own, samples.measured, quantiles_of(depths, weights))


def sample_places(boxes: Floats) -> tuple[Floats, Floats]:
    """Return the [N, M] columns and rows of the samples of boxes and their rings."""
    x0, y0, x1, y1 = boxes.T[:, :, None]
    return x0 + (x1 - x0) * _ALONG[0], y0 + (y1 - y0) * _ALONG[1]


def sample_boxes(geometry: FrameGeometry, boxes: Floats) -> Samples:
    """Read the depth in and around boxes."""
    columns, rows = sample_places(boxes)
    depth, measured = sample(geometry.depth, columns, rows), np.zeros(len(boxes), bool)
    valid = (np.abs(columns - 0.5) <= 0.5) & (np.abs(rows - 0.5) <= 0.5)
    if geometry.sensor is not None:
        sensed = sample(geometry.sensor, columns, rows)
        known = valid & is_distance(sensed)
        measured = known @ _CENTRAL >= _MIN_MEASURED
        depth = np.where(known & measured[:, None], sensed, depth)
        valid = np.where(measured[:, None], known, valid)
    claims = _claims(boxes, columns[:, : len(_STEPS)], rows[:, :: len(_STEPS)])
    weights = valid * _CENTRAL * np.exp(-claims)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    bins = (np.log(depth / _NEAREST) / _BIN).clip(0, _BINS - 1).astype(np.intp)
    bins += np.arange(len(boxes))[:, None] * _BINS
    in_box, in_ring = (_density(bins, each) for each in (weights, valid * _AROUND))
    return Samples(columns, rows, depth, valid, measured, claims, in_box, in_ring)


def own_cues(samples: Samples, boxes: Floats) -> Floats:
    """Return [N, SIDE * SIDE, CUES]: each sample's place, rivals, and depth against its box's."""
    weights, logs = samples.weights, np.log(samples.depth)
    middle = (weights * logs).sum(axis=1) / (weights.sum(axis=1) + 1e-12)
    offsets = _inside(logs) - middle[:, None]
    size = np.sqrt((boxes[:, 2:3] - boxes[:, :1]) * (boxes[:, 3:] - boxes[:, 1:2]))
    cues = np.empty((CUES, *offsets.shape), np.float32)
    cues[:4] = _PLACE[:, None]
    cues[4], cues[5] = _inside(samples.claims), 5 * _inside(samples.in_box)
    cues[6] = np.sqrt(5 * np.abs(_inside(samples.in_ring)))
    cues[7], cues[8] = np.tanh(12 * offsets), np.tanh(offsets / (size + 0.01))
    cues[9], cues[10] = np.abs(cues[8]), np.log(size + 0.01) / 2 + 1
    return cues.transpose(1, 2, 0)


def enlarged(looks: Floats) -> Floats:
    """Return the looks on a finer grid, where the nearest cell is near enough."""
    return np.asarray(cv2.resize(looks, None, fx=3, fy=3), np.float32)


def own_logits(shapes: Head, cues: Any, looks: Any, labels: Any) -> Any:
    """Return [N, SIDE * SIDE] logits, from cues, [N, M, L] looks and the labels' vectors.

    A sample's looks are compared with those of the box's middle, of its ring and of its label.
    """
    count, pooled = len(labels), shapes["pooling"] @ looks
    expected = pooled + (labels @ shapes["expected"]).reshape(count, 3, -1)
    likeness = expected @ looks.swapaxes(1, 2) - expected @ pooled[:, 0, :, None]
    likeness = likeness[..., INSIDE].swapaxes(0, 1).reshape(3, -1)
    shift = (shapes["likeness"].T @ likeness).reshape(-1, count, SIDE * SIDE)
    shift = (shift + (labels @ shapes["label"]).T[:, :, None]).reshape(len(shift), -1)
    return perceptron(shapes, "shapes", cues.reshape(-1, CUES).T, shift).reshape(count, -1)


def first_pooling() -> Floats:
    """Return the [3, M] weights from which training starts the three comparisons."""
    core = _CENTRAL**3 / (_CENTRAL**3).sum()
    return np.array([_CENTRAL, core - _AROUND, core - _CENTRAL], np.float32)


def quantiles_of(depths: Floats, weights: Floats, shares: np.ndarray = _QUANTILES) -> Floats:
    """Return [N, len(shares)] weighted quantiles of each row."""
    order = np.argsort(depths, axis=1) + np.arange(len(depths))[:, None] * depths.shape[1]
    return np.asarray(depths.take(order.take(draw(weights.take(order), shares))))


def draw(weights: Floats | Mask, shares: np.ndarray) -> Indices:
    """Return the flat indices at which each row's running weight reaches these shares of it."""
    running = np.add(weights, 1e-9, dtype=np.float64).cumsum()
    bounds = np.zeros((len(weights) + 1, 1))
    bounds[1:, 0] = running[weights.shape[1] - 1 :: weights.shape[1]]
    return np.asarray(running.searchsorted(bounds[:-1] + (bounds[1:] - bounds[:-1]) * shares))


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]


def _inside(samples: np.ndarray) -> np.ndarray:
    """Return [N, M] samples without the ring. Unlike indexing, `take` keeps rows contiguous."""
    return samples.take(INSIDE, axis=1)


def _claims(boxes: Floats, xs: Floats, ys: Floats) -> Floats:
    """Return [N, M] numbers that rise with every other box that covers the sample."""
    x0, y0, x1, y1 = boxes.T.copy()
    area = (x1 - x0) * (y1 - y0)
    total = np.empty((len(boxes), len(_STEPS), len(_STEPS)), np.float32)
    for some in _batches(len(boxes)):
        # [a box, a column or a row of its samples, another box]
        x, y = xs[some, :, None], ys[some, :, None]
        across, down = (
            each.astype(np.float32) for each in ((x > x0) & (x < x1), (y > y0) & (y < y1))
        )
        across *= np.where(area < 0.7 * area[some, None, None], _SMALLER_CLAIM, _OTHER_CLAIM)
        np.matmul(down, across.transpose(0, 2, 1), out=total[some])
    claims = total.reshape(len(boxes), -1)
    # What covers all of a box, such as the box itself, says nothing about any one sample.
    least = _inside(claims).min(axis=1, keepdims=True)
    return np.asarray((claims - least).clip(0, _MAX_CLAIM))


def _density(bins: np.ndarray, weights: Floats) -> Floats:
    """Return, for each sample, the weight of its box's samples that have about its depth."""
    histogram = np.bincount(bins.ravel(), weights.ravel(), len(bins) * _BINS)
    smooth = cv2.filter2D(histogram.astype(np.float32).reshape(-1, _BINS), -1, _BLUR)
    return np.asarray(smooth.take(bins))
