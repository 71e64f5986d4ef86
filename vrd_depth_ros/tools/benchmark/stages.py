"""A frame from messages in to messages out, as the node's worker does it, stage by stage."""

from collections.abc import Callable, Sequence
from contextlib import closing
from importlib.util import find_spec
from itertools import count
from typing import Any, cast

import numpy as np

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.stamps import nanoseconds
from vrd_depth_ros.messages.definitions import make_message, make_to_send, serialise
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.messages.sensor_outputs import Make
from vrd_depth_ros.model.runner import Runner
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.allocator import reuse_large_blocks
from vrd_depth_ros.stream.outputs import output_messages
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.stream.schedule import LiveSchedule
from vrd_depth_ros.stream.stream import Stream
from vrd_depth_ros.tools.benchmark.cases import CONSUMED, FRAME_NS, Case, Timing
from vrd_depth_ros.tools.benchmark.measuring import WARM_UP, BenchmarkError, Stopwatch, memory_mb

IMAGE_NETWORK, RELATION_NETWORK = "image network", "relation network"
DETECTIONS_TO_GRAPH = "detections in to graph out"


class TimedRunner:
    """A runner whose two networks are on the stopwatch."""

    def __init__(self, runner: Runner, watch: Stopwatch) -> None:
        self._runner = runner
        self.encode: Callable[..., Any] = watch.span(IMAGE_NETWORK)(runner.encode)
        self.relate: Callable[..., Any] = watch.span(RELATION_NETWORK)(runner.relate)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runner, name)


class Feed:
    """Sends a pipeline rclpy's messages, or those of rosbags where there is no ROS."""

    def __init__(self, pipeline: Pipeline, photograph: Pixels) -> None:
        self._pipeline, self._photograph = pipeline, photograph
        self._make, self._watch = message_constructor(), Stopwatch()
        self._stamps = count(FRAME_NS, FRAME_NS)
        pipeline.runner = cast(Runner, TimedRunner(pipeline.runner, self._watch))
        self._case: Case | None = None

    def time(self, case: Case, frames: int) -> Timing:
        """Time some frames; those of the same case as before go on with its video."""
        rgb, make, settings = case.rgb(self._photograph), self._make, self._pipeline.settings
        if case != self._case:
            self._case, self._stream = case, Stream(self._pipeline, LiveSchedule)
            self._stream.pictures_wanted = False
            # Until the pairing window is full, each frame also pays for new pages of memory.
            for _ in range(nanoseconds(settings.pairing_window) // FRAME_NS):
                messages = case.messages(make, rgb, next(self._stamps))
                self._stream.offer("camera_info", messages["camera_info"])
                self._stream.offer("image", messages["image"])
        self._watch.times.clear()
        for _ in range(WARM_UP + frames):
            _serve(
                self._stream,
                settings,
                make,
                case.messages(make, rgb, next(self._stamps)),
                self._watch,
            )
        return _timing(self._watch, frames)


def time_messages(
    settings: Settings, photograph: Pixels, cases: Sequence[Case], frames: int
) -> list[Timing]:
    """Time each case from messages in to messages out."""
    reuse_large_blocks()
    with closing(open_pipeline(settings)) as pipeline:
        feed = Feed(pipeline, photograph)
        return [feed.time(case, frames) for case in cases]


def ros_messages_available() -> bool:
    """Return whether the node could run here."""
    return all(map(find_spec, ("rclpy", "vision_msgs", "vrd_depth_ros.msg")))


def message_constructor() -> Make:
    """Return the maker of rclpy's messages, or else of rosbags'."""
    if ros_messages_available():
        from vrd_depth_ros.nodes import ros_types

        return ros_types.make_message
    return make_message


def _serve(
    stream: Stream, settings: Settings, make: Make, messages: dict[str, Any], watch: Stopwatch
) -> None:
    def step(name: str) -> None:
        result = stream.step(timeout=5)
        if result is None:
            raise BenchmarkError(f"A frame gave no {name}. Unset parameters that skip frames.")
        with watch.span(f"{name} message"):
            if isinstance(result, GraphResult):
                serialise(graph_message(make_to_send, result.graph))
            else:
                list(output_messages(make, result, CONSUMED, settings))

    with watch.span("image"):
        stream.offer("camera_info", messages["camera_info"])
        stream.offer("image", messages["image"])
        step("depth")
    with watch.span("detections"):
        stream.offer("detections", messages["detections"])
        step("graph")


def _timing(watch: Stopwatch, frames: int) -> Timing:
    def spans(name: str) -> Any:
        return np.array(watch.times[name][WARM_UP:] or [0.0] * frames)

    image, detections = spans("image"), spans("detections")
    encode, relate = spans(IMAGE_NETWORK), spans(RELATION_NETWORK)
    depth_message, graph_message = spans("depth message"), spans("graph message")
    stages = {
        "decode and resize": image - encode - depth_message,
        IMAGE_NETWORK: encode,
        "full-size depth message": depth_message,
        RELATION_NETWORK: relate,
        "reading boxes, 3D, ranking and tracking": detections - relate - graph_message,
        "graph message": graph_message,
        DETECTIONS_TO_GRAPH: detections,
    }
    series = {name: times.tolist() for name, times in stages.items()}
    return Timing((image + detections).tolist(), memory_mb(peak=True), series)
