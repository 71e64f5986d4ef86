"""What a replay writes frame by frame: a bag, JSON lines, and pictures to train on."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.camera.rotation import normalise_boxes, rotate, rotate_boxes, rotate_size
from vrd_depth_ros.graph.json_lines import graph_to_json
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.outputs import output_messages
from vrd_depth_ros.stream.results import DepthResult, GraphResult

NODE = "/vrd_depth"
GRAPHS = "graphs.jsonl"

Write = Callable[[DepthResult | GraphResult, int], None]
"""Adds a result, given when its image was recorded."""


class BagOutput:
    """The node's topics. Each message is filed at its image's time, so both bags play as one."""

    def __init__(self, writer: BagWriter, topics: Collection[str], settings: Settings) -> None:
        self._writer, self._topics, self._settings = writer, topics, settings
        self.close = writer.close

    def write(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        """Add a result's messages."""
        for topic, message in output_messages(make_message, result, self._topics, self._settings):
            self._writer.write(f"{NODE}/{topic}", time_ns, message)


def lines_output(append: Callable[[bytes], object]) -> Write:
    """Write one JSON line for each graph."""

    def write(result: DepthResult | GraphResult, time_ns: int) -> None:
        if isinstance(result, GraphResult):
            append(f"{graph_to_json(result.graph)}\n".encode())

    return write


def upright(result: GraphResult) -> tuple[SceneGraph, tuple[int, int]]:
    """Return a graph with its boxes on the upright picture, and that picture's size."""
    size, degrees, graph = result.encoded.frame.size, result.encoded.rotation, result.graph
    if degrees and graph.objects:
        normalised = normalise_boxes(np.array([each.box for each in graph.objects]), size)
        boxes = rotate_boxes(normalised, degrees) * (rotate_size(size, degrees) * 2)
        pairs = zip(graph.objects, boxes.tolist(), strict=True)
        graph = replace(graph, objects=tuple(replace(o, box=tuple(box)) for o, box in pairs))
    return graph, rotate_size(size, degrees)


@contextmanager
def pictures_output(folder: Path) -> Iterator[Write]:
    """Write a dataset: upright pictures, and their graphs with the boxes rotated alike."""
    numbers = count()

    def write(result: DepthResult | GraphResult, time_ns: int) -> None:
        if not isinstance(result, GraphResult):
            return
        frame, degrees, graph = result.encoded.frame, result.encoded.rotation, upright(result)[0]
        name = f"{next(numbers):06d}.jpg"
        write_picture(folder / name, rotate(frame.rgb, degrees))
        lines.write(graph_to_json(graph, image=name) + "\n")

    with (folder / GRAPHS).open("w", encoding="utf-8", buffering=1) as lines:
        yield write
