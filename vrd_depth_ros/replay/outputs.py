"""What a replay writes frame by frame: a bag, JSON lines, and pictures to train on."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.camera.rotation import normalise_boxes, rotate, rotate_boxes, rotate_size
from vrd_depth_ros.graph.json_lines import graph_to_json
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.outputs import output_messages
from vrd_depth_ros.stream.results import DepthResult, GraphResult

NODE = "/vrd_depth"
GRAPHS = "graphs.jsonl"


class Output(Protocol):
    """A file or folder that grows with each result."""

    path: Path

    def write(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        """Add a result; `time_ns` is when its image was recorded."""

    def close(self) -> None:
        """Complete it."""


class BagOutput:
    """The node's topics. Each message is filed at its image's time, so both bags play as one."""

    def __init__(self, writer: BagWriter, topics: Collection[str], settings: Settings) -> None:
        self.path = writer.path
        self._writer, self._topics, self._settings = writer, topics, settings

    def write(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        for topic, message in output_messages(make_message, result, self._topics, self._settings):
            self._writer.write(f"{NODE}/{topic}", time_ns, message)

    def close(self) -> None:
        self._writer.close()


class LinesOutput:
    """One JSON line for each graph."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("w", encoding="utf-8", buffering=1)

    def write(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        if isinstance(result, GraphResult):
            self._file.write(graph_to_json(result.graph) + "\n")

    def close(self) -> None:
        self._file.close()


class PicturesOutput:
    """A dataset: upright pictures, and their graphs as JSON lines with the boxes turned alike."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.resolve().mkdir(parents=True)
        self._file = (path / GRAPHS).open("w", encoding="utf-8", buffering=1)
        self._count = 0

    def write(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        if not isinstance(result, GraphResult):
            return
        frame, degrees, graph = result.encoded.frame, result.encoded.rotation, result.graph
        if degrees and graph.objects:
            shares = normalise_boxes(np.array([each.box for each in graph.objects]), frame.size)
            boxes = rotate_boxes(shares, degrees) * (rotate_size(frame.size, degrees) * 2)
            pairs = zip(graph.objects, boxes.tolist(), strict=True)
            graph = replace(graph, objects=tuple(replace(o, box=tuple(box)) for o, box in pairs))
        name = f"{self._count:06d}.jpg"
        write_picture(self.path / name, rotate(frame.rgb, degrees))
        self._file.write(graph_to_json(graph, image=name) + "\n")
        self._count += 1

    def close(self) -> None:
        self._file.close()
