"""A run's depth against a recorded depth topic."""

from dataclasses import dataclass

from vrd_depth_ros.camera.sensor_depth import vetted_depth
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import nanoseconds
from vrd_depth_ros.evaluation.depth_metrics import NAMES, DepthMetrics
from vrd_depth_ros.messages.depth_image import require_aligned, require_same_view, stored_depth
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.results import DepthResult

DEPTH_METRICS = (*NAMES, "depth_scored", "depth_withheld", "depth_unmatched")


@dataclass(frozen=True)
class ScoredDepth:
    """One frame with its measured depth and its errors."""

    result: DepthResult
    seconds: float
    truth: Floats
    figures: dict[str, float]


class DepthScore:
    """Scores each frame against the measurement that the stream found nearest to its stamp."""

    def __init__(self, topic: str, settings: Settings) -> None:
        self._topic, self._settings = topic, settings
        self.errors = DepthMetrics()
        self._unmatched = 0
        self._cause = ""
        self._doubts: dict[str, str] = {}

    def add(self, result: DepthResult, seconds: float) -> ScoredDepth | None:
        """Score a frame's depth; None if it has no usable measurement."""
        try:
            truth = self._truth(result)
        except InputError as error:
            self._unmatched, self._cause = self._unmatched + 1, str(error)
            return None
        figures = self.errors.add(result.encoded.depth, truth)
        return ScoredDepth(result, seconds, truth, figures) if figures else None

    def metrics(self) -> dict[str, float]:
        """Return DEPTH_METRICS."""
        return self.errors.metrics() | {
            "depth_scored": self.errors.count,
            "depth_withheld": self.errors.withheld,
            "depth_unmatched": self._unmatched,
        }

    def failure(self) -> str | None:
        """Return why nothing could be scored, if so."""
        if self.errors.count:
            return None
        withheld = "The model gave no metres." if self.errors.withheld else ""
        return f"No frame was scored against the depth on {self._topic}. {withheld or self._cause}"

    def advice(self) -> list[str]:
        """Return what a reader of the figures should know."""
        notes = [f"{self._topic}: {doubt}" for doubt in self._doubts.values()]
        if self.errors.count and self._unmatched:
            notes.append(
                f"{self._unmatched} frames have no usable depth on {self._topic}. {self._cause}"
            )
        return notes

    def _truth(self, result: DepthResult) -> Floats:
        match, tolerance = result.truth_depth, self._settings.sensor_depth_tolerance
        if match is None or abs(match.offset_ns) > nanoseconds(tolerance):
            raise InputError(
                f"None is within sensor_depth_tolerance ({tolerance:g} s) of the image's stamp"
                + (f"; the nearest is {match.offset_ns / 1e9:+.3f} s." if match else ".")
            )
        if match.message.header.frame_id != result.encoded.frame.frame_id:
            require_aligned(match.message.header, result.header)
        truth, doubts = vetted_depth(stored_depth(match.message), self._settings.sensor_depth_unit)
        if truth is None:
            raise InputError("It holds no distances for these frames.")
        require_same_view(truth, result.encoded.frame.size)
        self._doubts |= doubts
        return truth
