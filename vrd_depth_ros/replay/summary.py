"""What a replay found, for the terminal and for a user's CI."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from vrd_depth_ros.evaluation.depth_metrics import NAMES
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.replay.scorecard import METRICS
from vrd_depth_ros.settings import Settings

FORMAT_VERSION = 1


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

    @property
    def passed(self) -> bool:
        """Whether the whole bag ran, something came out, and every threshold holds."""
        return not self.failures and not self.interrupted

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
