"""Checks that a bag ten times longer takes ten times the time and the same memory.

Run it as `python -m vrd_depth_ros.benchmark.long_bag`.
"""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from vrd_depth_ros.cli.options import Params, settings_from
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.graph.scene_graph import Relation, SceneGraph, SceneObject
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.messages.sensor_outputs import image_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.dataset_bag import TRUTH_DEPTH_TOPIC
from vrd_depth_ros.replay.graph_truth import TRUTH_TOPIC
from vrd_depth_ros.replay.request import Request
from vrd_depth_ros.replay.run import replay
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.cases import FRAME_NS, HEADLINE
from vrd_depth_ros.tools.benchmark.measuring import WARM_UP, isolated, memory_mb

FACTOR = 10
MAX_TIME_RATIO = 1.1 * FACTOR
MAX_MEMORY_RATIO = 1.05


def main(
    frames: Annotated[int, typer.Option(min=1, help="Frames in the short bag.")] = 200,
    params: Params = None,
) -> None:
    """Replay two VGA bags with truth and every kind of output. A frame needs 2.5 MB in TMPDIR."""
    # The picture is made up, and should get metres whatever it looks like.
    settings = settings_from(params, base=Settings(outdoor_check=False))
    # The first run fills the caches, which takes time and memory of its own.
    _, short, long = (_measure(count, settings) for count in (WARM_UP, frames, FACTOR * frames))
    time_ratio, memory_ratio = (
        float(long[key]) / float(short[key]) for key in ("seconds", "peak_mb")
    )
    report = Report(
        {"time_ratio": time_ratio, "memory_ratio": memory_ratio}, {"runs": [short, long]}
    )
    typer.echo(report.to_text())
    if time_ratio > MAX_TIME_RATIO or memory_ratio > MAX_MEMORY_RATIO:
        typer.echo(f"The limits are {MAX_TIME_RATIO:g} and {MAX_MEMORY_RATIO:g}.", err=True)
        raise typer.Exit(1)


def _measure(frames: int, settings: Settings) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        _record(Path(folder, "in"), frames)
        return isolated(_replay, Path(folder), settings)


def _record(path: Path, frames: int) -> None:
    rgb = HEADLINE.rgb(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8))
    millimetres = cv2.resize(rgb[..., 0], (320, 240)).astype(np.uint16) * 16 + 700
    boxes = HEADLINE.detections()
    objects = tuple(SceneObject(str(d.index), d.label, d.score, d.index, d.box) for d in boxes)
    relations = tuple(Relation(index - 1, "next to", index, 1.0) for index in range(1, len(boxes)))
    truth = SceneGraph(0, "camera", objects, relations)
    with closing(BagWriter(path)) as writer:
        for number in range(frames):
            stamp = (number + 1) * FRAME_NS
            messages = HEADLINE.messages(make_message, rgb, stamp)
            # Each object in turn is away for long enough to come back as a new track.
            del messages["detections"].detections[number // 60 % len(boxes)]
            topics = {f"/{name}": message for name, message in messages.items()} | {
                TRUTH_DEPTH_TOPIC: image_message(
                    make_message, messages["image"].header, millimetres
                ),
                TRUTH_TOPIC: graph_message(make_message, replace(truth, stamp_ns=stamp)),
            }
            for offset, (topic, message) in enumerate(topics.items()):
                writer.write(topic, stamp + offset, message)


def _replay(folder: Path, settings: Settings) -> Row:
    request = Request(
        folder / "in", settings, out=folder / "out", jsonl=folder / "lines", report=folder / "page"
    )
    metrics = replay(request).metrics
    return {
        "frames": metrics["frames"],
        "graphs": metrics["graphs"],
        "seconds": metrics["frames"] / metrics["frames_per_second"],
        "peak_mb": memory_mb(peak=True),
    }


if __name__ == "__main__":
    typer.run(main)
