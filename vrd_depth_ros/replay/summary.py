"""What a replay found, for the terminal and for a user's CI."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass

from vrd_depth_ros.evaluation.depth_metrics import NAMES
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.replay.errors import ReplayError
from vrd_depth_ros.replay.scorecard import METRICS
from vrd_depth_ros.settings import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Threshold:
    """A floor (`--min`) or a ceiling (`--max`) on one metric."""

    option: str
    metric: str
    limit: float

    @classmethod
    def parse(cls, option: str, text: str, metrics: Collection[str]) -> "Threshold":
        """Read `NAME=VALUE`, where the name is one of `metrics` in any letter case."""
        name, _, value = text.replace(":=", "=").partition("=")
        metric = {each.lower(): each for each in metrics}.get(name.strip().lower())
        if metric is None:
            raise ReplayError(f"{option} {text} names no metric. Choose from {', '.join(metrics)}.")
        try:
            limit = float(value)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise ReplayError(f"{option} {text} has no number. Write it as {option} {metric}=0.5.")
        return cls(option, metric, limit)

    def failure(self, metrics: Mapping[str, float]) -> str | None:
        """Return why the metrics fail it, if they do. One that was not measured fails."""
        value = metrics.get(self.metric, math.nan)
        if math.isnan(value):
            return (
                f"{self.metric} was not measured, so {self.option} {self.metric}={self.limit:g} "
                "cannot hold. Replay a bag with the topics or the truth that it needs."
            )
        if value < self.limit if self.option == "--min" else value > self.limit:
            side = "below" if value < self.limit else "above"
            return f"{self.metric} is {value:.6g}, {side} the limit of {self.limit:g}."
        return None


@dataclass(frozen=True)
class Summary:
    """The outcome of a replay."""

    about: Mapping[str, str]
    """The bag, model, backend and release."""
    topics: Mapping[str, str]
    settings: Settings
    metrics: Mapping[str, float]
    """Those of METRICS that were measured."""
    predicates: Sequence[Row]
    drops: Mapping[str, int]
    warnings: Sequence[str]
    failures: Sequence[str]
    interrupted: bool
    thresholds: Sequence[Threshold]

    @property
    def passed(self) -> bool | None:
        """Whether the whole bag ran and every threshold holds; None with nothing to judge."""
        if self.failures or self.interrupted:
            return False
        return True if self.thresholds or self.metrics["graphs"] else None

    def to_json(self) -> str:
        """Return one object that has every metric's key; one that was not measured is null."""
        document = {
            "format_version": FORMAT_VERSION,
            "passed": self.passed,
            "interrupted": self.interrupted,
            "failures": self.failures,
            **self.about,
            **{name: self.metrics.get(name) for name in METRICS},
            "predicates": self.predicates,
            "drops": self.drops,
            "warnings": self.warnings,
            "topics": self.topics,
            "settings": asdict(self.settings),
        }
        return json.dumps(document, indent=1, allow_nan=False) + "\n"

    def to_text(self) -> str:
        """Return the tables and the figures, laid out as `vrd-depth evaluate` does."""
        drops: list[Row] = [{"cause": key, "count": count} for key, count in self.drops.items()]
        figures: dict[str, str | float] = {name: self.about[name] for name in ("model", "runtime")}
        figures |= {name: show(name, value) for name, value in self.metrics.items()}
        return Report(figures, {"predicates": self.predicates, "dropped": drops}).to_text()


def show(metric: str, value: float) -> str:
    """Return a figure with the digits that `vrd-depth evaluate` prints."""
    return str(value) if isinstance(value, int) else f"{value:.{4 if metric in NAMES else 2}f}"
