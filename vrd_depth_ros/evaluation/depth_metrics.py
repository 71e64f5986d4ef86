"""The error of depth maps and of depth order."""

from dataclasses import dataclass, field
from math import nan

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.datasets.scene import Scene

NAMES = ("delta1", "delta2", "delta3", "abs_rel", "rmse", "log10")
ORDERS = ("in_front", "neutral", "behind")


def scored_depth(scene: Scene) -> Floats:
    """Read a scene's measured depth, with NaN outside the region that its dataset scores."""
    depth = scene.depth()
    if scene.scored_region is None:
        return depth
    scale = np.tile(np.array(depth.shape[::-1]) / scene.size, 2)
    left, top, right, bottom = np.rint(scale * scene.scored_region).astype(int)
    scored = np.full_like(depth, np.nan)
    scored[top:bottom, left:right] = depth[top:bottom, left:right]
    return scored


def edge_f1(predicted: Floats, truth: Floats) -> float:
    """Return how well depth's edges are where the measured ones are; NaN if there are none.

    At 320 pixels across, an edge is a change of 5% over two pixels along either axis. Edges match
    within two pixels, and predicted ones beside holes in the truth do not count.
    """
    size = (320, round(320 * truth.shape[0] / truth.shape[1]))
    true = cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)

    def edges(depth: np.ndarray) -> np.ndarray:
        logs = np.log(np.pad(depth, 1, "edge"))
        steps = logs[2:, 1:-1] - logs[:-2, 1:-1], logs[1:-1, 2:] - logs[1:-1, :-2]
        return np.asarray((np.abs(steps) > np.log(1.05)).any(axis=0))

    def around(mask: np.ndarray, reach: int = 2) -> np.ndarray:
        return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0

    real, found = edges(true), edges(cv2.resize(predicted, size)) & ~around(np.isnan(true), 1)
    if not real.any():
        return nan
    precision = (found & around(real)).sum() / max(found.sum(), 1)
    recall = (real & around(found)).sum() / real.sum()
    return float(2 * precision * recall / max(precision + recall, 1e-9))


@dataclass
class DepthMetrics:
    """Errors in metres with no scale alignment, averaged per image.

    A measured pixel with no prediction is wrong in every delta, and is off by its whole distance
    (in log10, by a factor of ten), so that withholding metres is never free.
    """

    count: int = 0
    """The images that had measured depth and a prediction."""
    withheld: int = 0
    """The images that had measured depth, but NaN for a prediction."""
    missing: int = 0
    """The images that were lost before any prediction."""
    _sums: dict[str, float] = field(default_factory=lambda: dict.fromkeys(NAMES, 0.0))
    _distances: float = 0.0
    """The sum of the images' root mean square distances."""

    def add(self, predicted: Floats, truth: Floats) -> dict[str, float] | None:
        """Count an image, and return its own figures; None if nothing was measured."""
        if predicted.shape != truth.shape:
            predicted = np.asarray(cv2.resize(predicted, (truth.shape[1], truth.shape[0])))
        measured = np.isfinite(truth) & (truth > 0)
        if not measured.any():
            return None
        guess, metres = predicted[measured], truth[measured]
        given = np.isfinite(guess) & (guess > 0)
        error = np.where(given, np.abs(guess - metres), metres)
        guess = np.where(given, guess, 10 * metres)
        ratio = np.maximum(guess / metres, metres / guess)
        figures = {f"delta{power}": float((ratio < 1.25**power).mean()) for power in (1, 2, 3)}
        figures["abs_rel"] = float((error / metres).mean())
        figures["rmse"] = float(np.sqrt(np.square(error).mean()))
        figures["log10"] = float(np.log10(ratio).mean())
        self.count += bool(given.any())
        self.withheld += not given.any()
        self._distances += float(np.sqrt(np.square(metres).mean()))
        for name, value in figures.items():
            self._sums[name] += value
        return figures

    def metrics(self) -> dict[str, float]:
        """Return the mean of each of NAMES. A missing image is as one withheld, at mean range."""
        if not (seen := self.count + self.withheld):
            return dict.fromkeys(NAMES, nan)
        worst = {"abs_rel": 1.0, "rmse": self._distances / seen, "log10": 1.0}
        return {
            name: (total + self.missing * worst.get(name, 0)) / (seen + self.missing)
            for name, total in self._sums.items()
        }


@dataclass
class OrderAccuracy:
    """Three-class accuracy in percent, pooled over pairs."""

    confusion: Indices = field(default_factory=lambda: np.zeros((3, 3), np.intp))
    """Counts, indexed [true, predicted]."""

    def add(self, predicted: Indices, truth: Indices) -> None:
        """Count pairs' classes."""
        np.add.at(self.confusion, (truth, predicted), 1)

    def metrics(self) -> dict[str, float]:
        """Return `accuracy`, and the recall of each class."""
        hits, totals = self.confusion.diagonal(), self.confusion.sum(1)
        names = ["accuracy", *(f"recall_{name}" for name in ORDERS)]
        rows = zip(names, [hits.sum(), *hits], [totals.sum(), *totals], strict=True)
        return {name: float(100 * hit / total) if total else nan for name, hit, total in rows}
