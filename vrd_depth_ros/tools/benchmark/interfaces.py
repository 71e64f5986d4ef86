"""Whole frames through the Python interface, replay and the live node."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import count
from statistics import mean, median
from typing import TYPE_CHECKING

from vrd_depth_ros.api import Model
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.outputs import TOPICS
from vrd_depth_ros.tools.benchmark.cases import FRAME_NS, HEADLINE, LIVE_RATES, Case, Timing
from vrd_depth_ros.tools.benchmark.measuring import memory_mb, repeat

if TYPE_CHECKING:
    from vrd_depth_ros.tools.benchmark.live import LiveNode

_TURN = 15


def time_python(
    settings: Settings, photograph: Pixels, cases: Sequence[Case], frames: int
) -> list[Timing]:
    """Time `Model.process` on a video, with its depth read."""
    stamps, timings = count(FRAME_NS, FRAME_NS), []
    with Model(settings=settings) as model:
        for case in cases:
            model.reset()
            process = partial(
                model.process, case.rgb(photograph), case.detections(), camera=case.camera()
            )
            times = repeat(lambda: process(stamp_ns=next(stamps)).depth, frames)  # noqa: B023
            timings.append(Timing(times, memory_mb(peak=True)))
    return timings


def first_graph_at(settings: Settings, photograph: Pixels) -> float:
    """Load the model, and return the monotonic time at which its first graph is ready."""
    with Model(settings=settings) as model:
        model.process(HEADLINE.rgb(photograph), HEADLINE.detections())
        return time.monotonic()


def time_replay(
    settings: Settings, photograph: Pixels, cases: Sequence[Case], frames: int
) -> list[Timing]:
    """Time replay, whose libraries the other interfaces' memory should not hold."""
    from vrd_depth_ros.tools.benchmark.replaying import time_bags

    return time_bags(settings, photograph, cases, frames)


def time_live(
    settings: Settings, photograph: Pixels, cases: Sequence[Case], frames: int
) -> list[Timing]:
    """Time the gaps between the graphs of a node that another process floods over DDS."""
    from vrd_depth_ros.tools.benchmark.live import live_node

    timings = []
    with live_node(assignments(settings)) as node:
        for case in cases:
            rate = LIVE_RATES[case.size]
            run = node.sustain(case.rgb(photograph), case.detections(), rate, frames)
            figures = {
                "live_graphs_per_second": 1e3 / mean(run.gaps_ms),
                "live_graphs_per_depth_image": run.graphs_per_depth_image,
                "live_graph_age_ms": median(run.ages_ms),
            }
            timings.append(Timing(run.gaps_ms, node.process.memory_mb(peak=True), figures=figures))
        if HEADLINE in cases:  # Last, so that the peaks of memory are those without it.
            timings[cases.index(HEADLINE)].figures.update(_subscribers(node, photograph, frames))
    return timings


def assignments(settings: Settings) -> list[str]:
    """Return `NAME:=VALUE` for each setting that is not the default."""
    defaults = asdict(Settings())
    changed = {k: v for k, v in asdict(settings).items() if v != defaults[k]}
    return [f"{name}:={json.dumps(value)}" for name, value in changed.items()]


def _subscribers(node: "LiveNode", photograph: Pixels, frames: int) -> dict[str, float]:
    """Compare the graph's rate with every output subscribed and with no other, in turns."""
    scene = HEADLINE.rgb(photograph), HEADLINE.detections(), LIVE_RATES[HEADLINE.size]
    gaps: dict[tuple[str, ...], list[float]] = {("scene_graph",): [], tuple(TOPICS): []}
    for done in range(0, frames, _TURN):
        for outputs, series in gaps.items():
            node.listen_to(outputs)
            series += node.sustain(*scene, min(_TURN, frames - done)).gaps_ms
    alone, with_all = (1e3 / mean(series) for series in gaps.values())
    return {
        "live_graphs_per_second_alone": alone,
        "live_graphs_per_second_all_outputs": with_all,
        "all_outputs_percent": 100 * with_all / alone,
    }
