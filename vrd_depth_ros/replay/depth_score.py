"""A run's depth against a recorded depth topic."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import nanoseconds
from vrd_depth_ros.evaluation.depth_metrics import NAMES, DepthMetrics
from vrd_depth_ros.messages.depth_image import decode_depth, require_aligned, require_same_view
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.results import DepthResult

DEPTH_METRICS = (*NAMES, "depth_scored", "depth_withheld", "depth_unmatched")
_KEPT_AT_LEAST = 4
_KEPT_AT_MOST = 256


@dataclass(frozen=True)
class ScoredDepth:
    """One frame with its measured depth and its errors."""

    result: DepthResult
    seconds: float
    truth: Floats
    figures: dict[str, float]


class DepthScore:
    """Gives each frame the measurement of the nearest stamp, which may be recorded after it."""

    def __init__(self, topic: str, settings: Settings) -> None:
        self._topic = topic
        self._tolerance = nanoseconds(settings.sensor_depth_tolerance)
        self._window = nanoseconds(settings.pairing_window)
        self._measured: deque[tuple[int, Any]] = deque(maxlen=_KEPT_AT_MOST)
        self._waiting: deque[tuple[int, float, DepthResult]] = deque()
        self._errors = DepthMetrics()
        self._unmatched = 0
        self.errors = self._errors
        self._cause = ""

    def offer(self, message: Any, now_ns: int) -> None:
        """Take a message of the topic."""
        self._measured.append((now_ns, message))
        old = now_ns - 2 * self._window
        while len(self._measured) > _KEPT_AT_LEAST and self._measured[0][0] < old:
            self._measured.popleft()

    def add(self, result: DepthResult, seconds: float, now_ns: int) -> None:
        """Take a frame's depth."""
        self._waiting.append((now_ns, seconds, result))

    def settle(self, now_ns: int | None) -> Iterator[ScoredDepth]:
        """Score the frames that need wait no longer; with None, all."""
        while self._waiting:
            since, seconds, result = self._waiting[0]
            stamp = result.encoded.frame.stamp_ns
            offsets = [stamp_ns(message.header) - stamp for _, message in self._measured]
            place = min(range(len(offsets)), key=lambda at: abs(offsets[at]), default=None)
            near = place is not None and abs(offsets[place]) <= self._tolerance
            patient = now_ns is not None and now_ns - since <= self._window
            if patient and len(self._waiting) < _KEPT_AT_MOST and not (near and max(offsets) >= 0):
                return
            self._waiting.popleft()
            if place is None or not near:
                self._miss(
                    f"None is within sensor_depth_tolerance ({self._tolerance / 1e9:g} s) of the "
                    "image's stamp"
                    + ("." if place is None else f"; the nearest is {offsets[place] / 1e9:+.3f} s.")
                )
                continue
            for _ in range(place):
                self._measured.popleft()
            if scored := self._score(result, seconds, self._measured[0][1]):
                yield scored

    def metrics(self) -> dict[str, float]:
        """Return DEPTH_METRICS."""
        return self._errors.metrics() | {
            "depth_scored": self._errors.count,
            "depth_withheld": self._errors.withheld,
            "depth_unmatched": self._unmatched,
        }

    def failure(self) -> str | None:
        """Return why nothing could be scored, if so."""
        if self._errors.count:
            return None
        withheld = "The model gave no metres." if self._errors.withheld else ""
        cause = self._cause or withheld or "It holds no distances for these frames."
        return f"No frame was scored against the depth on {self._topic}. {cause}"

    def advice(self) -> list[str]:
        """Return what a reader of the figures should know."""
        if not (self._errors.count and self._unmatched):
            return []
        return [f"{self._unmatched} frames have no usable depth on {self._topic}. {self._cause}"]

    def _miss(self, cause: str) -> None:
        self._unmatched += 1
        self._cause = cause

    def _score(self, result: DepthResult, seconds: float, message: Any) -> ScoredDepth | None:
        try:
            require_aligned(message.header, result.header)
            truth = decode_depth(message)
            require_same_view(truth, result.encoded.frame.size)
        except InputError as error:
            self._miss(str(error))
            return None
        figures = self._errors.add(result.encoded.depth, truth)
        return ScoredDepth(result, seconds, truth, figures) if figures else None
