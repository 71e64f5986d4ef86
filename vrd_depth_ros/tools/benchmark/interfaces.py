"""Whole frames through the Python interface, replay and the live node."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import count
from statistics import mean, median

from vrd_depth_ros.api import Model
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.cases import FRAME_NS, HEADLINE, LIVE_RATES, Case, Timing
from vrd_depth_ros.tools.benchmark.measuring import memory_mb, repeat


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

    defaults, timings = asdict(Settings()), []
    changed = {k: v for k, v in asdict(settings).items() if v != defaults[k]}
    with live_node(f"{name}:={json.dumps(value)}" for name, value in changed.items()) as node:
        for case in cases:
            rate = LIVE_RATES[case.size]
            run = node.sustain(case.rgb(photograph), case.detections(), rate, frames)
            figures = {
                "live_graphs_per_second": 1e3 / mean(run.gaps_ms),
                "live_graphs_per_depth_image": run.graphs_per_depth_image,
                "live_graph_age_ms": median(run.ages_ms),
            }
            timings.append(Timing(run.gaps_ms, node.process.memory_mb(peak=True), figures=figures))
    return timings
