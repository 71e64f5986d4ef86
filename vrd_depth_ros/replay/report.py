"""A replay as one HTML page that needs no other file."""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files

import jinja2

from vrd_depth_ros.replay.gallery import Gallery
from vrd_depth_ros.replay.samples import Series
from vrd_depth_ros.replay.scorecard import METRIC_GROUPS
from vrd_depth_ros.replay.summary import Summary, show
from vrd_depth_ros.replay.world import WorldReplay
from vrd_depth_ros.replay.world_report import world_section
from vrd_depth_ros.settings import Settings

_PLOTS = {
    "Recall at 50, %": {"R@50": "R@50"},
    "Relative depth error": {"abs_rel": "abs_rel"},
    "Size of the graph": {"objects": "objects", "relations": "relations", "changes": "changed"},
    "Latency, ms": {"depth_ms": "depth", "graph_ms": "graph"},
}
"""By title, the series to draw and their legends. No text from a bag reaches the plots."""
_HEADLINES = {
    "R@50": "of true triples are in the top 50",
    "mR@50": "the same, each predicate counting alike",
    "delta1": "share of pixels within a factor of 1.25 of the measured depth",
    "abs_rel": "mean relative depth error",
    "changes_per_second": "relations appear or vanish each second",
    "frames_per_second": "replayed on this machine",
}


def render_report(
    summary: Summary,
    series: Mapping[str, Series],
    gallery: Gallery,
    world: WorldReplay | None = None,
) -> str:
    """Return the page."""
    metrics, defaults = summary.metrics, asdict(Settings())
    rankings = {
        ("Best frames by recall", "Worst frames by recall"): gallery.by_recall,
        ("Best frames by depth error", "Worst frames by depth error"): gallery.by_depth,
        ("Steadiest frames", "Least steady frames"): gallery.by_changes,
    }
    return _template("report.html").render(
        summary=summary,
        world=world_section(world) if world and world.views else None,
        headlines={name: text for name, text in _HEADLINES.items() if name in metrics},
        groups={
            title: {name: metrics[name] for name in names if name in metrics}
            for title, names in METRIC_GROUPS.items()
        },
        plots={
            title: _plot(title, lines)
            for title, legends in _PLOTS.items()
            if (lines := {text: series[key] for key, text in legends.items() if key in series})
        },
        galleries={
            title: cards
            for titles, ranking in rankings.items()
            for title, cards in zip(titles, ranking.best_and_worst(), strict=True)
            if cards
        },
        changed={
            name: value
            for name, value in asdict(summary.settings).items()
            if value != defaults[name]
        },
    )


class _Axis:
    """Round ticks that enclose some values, and where a value lies between two pixels."""

    def __init__(self, values: Sequence[float], start: int, end: int) -> None:
        self.start, self.end = start, end
        low, high = min(values), max(values)
        rough = (high - low or 1) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        first = math.floor(low / step)
        self.ticks: list[float] = [
            n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)
        ]

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def _plot(title: str, lines: Mapping[str, Series]) -> bytes:
    points = {
        legend: [point for point in series.points() if math.isfinite(point[1])]
        for legend, series in lines.items()
    }
    every = [point for line in points.values() for point in line]
    x = _Axis([seconds for seconds, _ in every] or [0], 52, 540)
    y = _Axis([0, 100 * ("%" in title), *(value for _, value in every)], 215, 32)
    return _template("plot.svg.j2").render(title=title, lines=points, x=x, y=y).encode()


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"show": show, "base64": lambda data: base64.b64encode(data).decode()}
    return environment.from_string(files(__package__).joinpath(name).read_text("utf-8"))
