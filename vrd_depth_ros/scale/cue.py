"""What one source of metres says about a frame's predicted depth.

True depth is modelled as the prediction times `exp(terms @ correction)`. The four terms are a
constant, the predicted log depth, and the pixel's column and row. So the first number of a
correction is the frame's log scale, and the others mend a range or a slope that the network
misjudged.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Reals
from vrd_depth_ros.perception.trust import Trust

SHAPE_ERROR = 0.08
"""The network's relative error at one place, once the frame is corrected."""
_CELLS = 6
"""Errors are alike within one cell of a grid with this many columns and rows."""
_MIN_SAMPLES = 8


class Prediction:
    """A frame's small depth map, with how far the network's shape can be trusted.

    Places in it are [N, 2] columns and rows, normalised from 0 to 1.
    """

    def __init__(
        self, depth: Floats, trust: Trust, in_domain: bool, floor_and_top: Floats | None = None
    ) -> None:
        self.depth, self.trust, self.floor_and_top = depth, trust, floor_and_top
        self.in_domain = in_domain
        """Whether the network's scale means anything."""
        deviations = (10, *(trust.shape * np.array([1.5, 1.0, 1.5])))
        self.prior = np.diag(1 / np.square(deviations))
        """The information on a correction before any cue; next to none on the scale."""

    @cached_property
    def typical(self) -> float:
        """The median depth."""
        return float(np.median(self.depth[::4, ::4]))

    def at(self, places: Reals) -> Reals:
        """Return the depth at some places."""
        height, width = self.depth.shape
        columns, rows = np.clip(places * (width, height), 0, (width - 1, height - 1)).T.astype(int)
        return self.depth[rows, columns].astype(np.float64)

    def terms(self, places: Reals) -> Reals:
        """Return the [N, 4] terms of some places."""
        logs = np.log(self.at(places) / self.typical)
        return np.column_stack([np.ones(len(places)), logs, places - 0.5])

    def corrected(self, correction: Reals) -> Floats:
        """Return the whole map in metres."""
        scale, power, across, down = correction.astype(np.float32)
        rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n - 0.5 for n in self.depth.shape)
        logs = scale + across * columns + down * rows[:, None]
        logs = logs + power * np.log(self.depth / np.float32(self.typical))
        return np.asarray(self.depth * np.exp(logs), np.float32)


@dataclass(frozen=True, eq=False)
class Cue:
    """A Gaussian belief about the correction, in the form in which beliefs add up."""

    information: Reals
    """[4, 4]: the inverse covariance, which is singular where the cue says nothing."""
    weighted: Reals
    """[4]: the information times the mean."""

    def __add__(self, other: "Cue") -> "Cue":
        return Cue(self.information + other.information, self.weighted + other.weighted)

    def blurred(self, scale: float, shape: float = 0.0) -> "Cue":
        """Return the belief with these deviations added: to the scale, and to each other term."""
        keep = np.linalg.inv(np.eye(4) + self.information * np.square((scale, shape, shape, shape)))
        return replace(self, information=keep @ self.information, weighted=keep @ self.weighted)

    def solve(self, prediction: Prediction) -> tuple[Reals, float]:
        """Return the likeliest correction, and the standard deviation of its log scale."""
        covariance = np.linalg.inv(self.information + prediction.prior)
        return covariance @ self.weighted, float(np.sqrt(covariance[0, 0]))


def measured_cue(prediction: Prediction, places: Reals, metres: Reals) -> Cue | None:
    """Return what measured depths at some places say; None if they are too few or too unlike.

    Up to about half of them may be wrong, such as where a laser sees what the camera cannot.
    """
    if len(places) < _MIN_SAMPLES:
        return None
    terms, ratios = prediction.terms(places), np.log(metres / prediction.at(places))
    cells = np.minimum(places * _CELLS, _CELLS - 1).astype(int) @ (1, _CELLS)
    shares = 1 / np.maximum(np.bincount(cells)[cells], 2)
    errors = ratios - np.median(ratios)
    for _ in range(4):
        spread = max(1.5 * float(np.median(np.abs(errors))), SHAPE_ERROR)
        weights = shares / (1 + np.square(errors / (1.5 * spread))) ** 2 / spread**2
        cue = Cue((terms.T * weights) @ terms, (terms.T * weights) @ ratios)
        errors = ratios - terms @ cue.solve(prediction)[0]
    return cue if spread < 0.5 else None
