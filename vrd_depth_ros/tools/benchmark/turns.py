"""The things that a ratio compares, timed in turns, so that a machine's slow minute hits all."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from statistics import median
from typing import cast

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.backends.yardsticks import yardstick_input
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.allocator import reuse_large_blocks
from vrd_depth_ros.tools.benchmark.cases import Case
from vrd_depth_ros.tools.benchmark.measuring import repeat
from vrd_depth_ros.tools.benchmark.moving import MovingFeed
from vrd_depth_ros.tools.benchmark.stages import Feed

PEER, MOVING = "peer", "moving_frame"
TURN = 10
"""Counted runs in a turn, which also has its own warm-up."""


def time_in_turns(
    entrants: Mapping[str, tuple[Settings, Case]], peer: str, photograph: Pixels, frames: int
) -> tuple[dict[str, float], str]:
    """Return the median milliseconds of each entrant's whole frame, and of the peer's pass.

    `peer` is its precision, or "" to leave it out; it shares the first entrant's runtime. With
    the peer, that entrant's moving frame is timed too, and the text says what it achieved.
    """
    reuse_large_blocks()
    with ExitStack() as stack:
        turns: dict[str, Callable[[int], list[float]]] = {}
        moving = None
        for name, (settings, case) in entrants.items():
            pipeline = stack.enter_context(closing(open_pipeline(settings)))
            if peer and PEER not in turns:
                runtime = cast(NetworkRunner, pipeline.runner).runtime
                network = stack.enter_context(closing(runtime.load("peer", peer)))
                turns[PEER] = partial(repeat, partial(network.run, yardstick_input("peer"), {}))
                moving = MovingFeed(
                    stack.enter_context(closing(open_pipeline(settings))), photograph
                )
                turns[MOVING] = moving.time
            turns[name] = partial(_frames_ms, Feed(pipeline, photograph), case)
        times: dict[str, list[float]] = {name: [] for name in turns}
        for done in range(0, frames, TURN):
            for name, turn in turns.items():
                times[name] += turn(min(TURN, frames - done))
    medians = {name: median(series) for name, series in times.items()}
    if moving is None:
        return medians, ""
    source, objects = moving.scale_source or "nothing", len(moving.feed.world)
    return medians, f"scale from {source}; {objects} objects in the world"


def _frames_ms(feed: Feed, case: Case, frames: int) -> list[float]:
    return feed.time(case, frames).frames_ms
