"""A replay as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from vrd_depth_ros.replay.gallery import Gallery
from vrd_depth_ros.replay.samples import Series
from vrd_depth_ros.replay.scorecard import METRIC_GROUPS
from vrd_depth_ros.replay.summary import Summary, show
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


def render_report(summary: Summary, series: Mapping[str, Series], gallery: Gallery) -> str:
    """Return the page."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"show": show, "base64": lambda data: base64.b64encode(data).decode()}
    template = files("vrd_depth_ros.replay").joinpath("report.html").read_text("utf-8")
    metrics, defaults = summary.metrics, asdict(Settings())
    rankings = {
        ("Best frames by recall", "Worst frames by recall"): gallery.by_recall,
        ("Best frames by depth error", "Worst frames by depth error"): gallery.by_depth,
        ("Steadiest frames", "Least steady frames"): gallery.by_changes,
    }
    return environment.from_string(template).render(
        summary=summary,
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


def _plot(title: str, lines: Mapping[str, Series]) -> bytes:
    figure = Figure(figsize=(5.6, 2.6), layout="constrained")
    axes = figure.subplots()
    for legend, series in lines.items():
        seconds, values = zip(*series.points(), strict=True)
        axes.plot(seconds, values, label=legend, linewidth=1, marker=".", markersize=3)
    axes.set_title(title, loc="left")
    axes.set_xlabel("seconds from the first image")
    axes.set_ylim(0, 105 if "%" in title else None)
    axes.grid(alpha=0.3)
    if len(lines) > 1:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncol=3, frameon=False, fontsize=8)
    stored = io.BytesIO()
    figure.savefig(stored, format="svg", metadata={"Date": None})
    return stored.getvalue()
