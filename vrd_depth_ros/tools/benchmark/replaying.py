"""Whole frames from a bag on disk to a bag on disk."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Event

import numpy as np

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.replay.bag_reader import open_bag
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.outputs import BagOutput
from vrd_depth_ros.replay.player import Player
from vrd_depth_ros.replay.scorecard import Scorecard
from vrd_depth_ros.replay.topics import Topics
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.allocator import reuse_large_blocks
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.stream.schedule import ReplaySchedule
from vrd_depth_ros.stream.stream import Stream
from vrd_depth_ros.tools.benchmark.cases import CONSUMED, FRAME_NS, Case, Timing
from vrd_depth_ros.tools.benchmark.measuring import WARM_UP, memory_mb

MAX_BAG_BYTES = 400_000_000
"""Large pictures get fewer frames, to keep the input bag within this."""

_TOPICS = Topics(image="/image", camera_info="/camera_info", detections="/detections")


def time_bags(
    settings: Settings, photograph: Pixels, cases: Sequence[Case], frames: int
) -> list[Timing]:
    """Time the gaps between graphs, while depth and graphs are written to an MCAP bag."""
    reuse_large_blocks()
    timings = []
    with closing(open_pipeline(settings)) as pipeline:
        for case in cases:
            rgb = case.rgb(photograph)
            with tempfile.TemporaryDirectory() as folder:
                source = Path(folder, "in")
                _record(source, case, rgb, WARM_UP + min(frames, MAX_BAG_BYTES // rgb.nbytes))
                moments = _play(pipeline, source, Path(folder, "out"))
            gaps = np.diff(moments)[WARM_UP - 1 :] * 1e3
            timings.append(Timing(gaps.tolist(), memory_mb(peak=True)))
    return timings


def _record(path: Path, case: Case, rgb: Pixels, frames: int) -> None:
    with closing(BagWriter(path)) as writer:
        for stamp in range(FRAME_NS, (frames + 1) * FRAME_NS, FRAME_NS):
            for offset, (topic, message) in enumerate(
                case.messages(make_message, rgb, stamp).items()
            ):
                writer.write(f"/{topic}", stamp + offset, message)


def _play(pipeline: Pipeline, source: Path, target: Path) -> list[float]:
    moments = []
    stream = Stream(pipeline, ReplaySchedule)
    output = BagOutput(BagWriter(target), CONSUMED, pipeline.settings)
    with closing(output), open_bag(source) as bag:
        player = Player(bag, _TOPICS, stream, Scorecard(None, None, None))
        for result, time_ns in player.play(Event()):
            output.write(result, time_ns)
            if isinstance(result, GraphResult):
                moments.append(time.perf_counter())
    return moments
