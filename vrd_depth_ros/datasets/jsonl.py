"""This package's own JSON lines, each with the picture that its `image` key names."""

from pathlib import Path

import numpy as np

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import files_in, fingerprint, picture_size
from vrd_depth_ros.datasets.scene import (
    GROUP_LENGTH,
    Dataset,
    Scene,
    as_boxes,
    both_directions,
    order_from_depths,
)
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.graph.json_lines import GraphLine, read_graph_lines
from vrd_depth_ros.graph.scene_graph import DepthSource


def splits(folder: Path) -> list[str]:
    """Name the splits on disk: each file is one."""
    return list(_files(folder))


def read(folder: Path, split: str) -> Dataset:
    """Read a file, or the files of a folder."""
    scenes = []
    for path in _files(folder)[split]:
        try:
            lines = list(read_graph_lines(path))
        except InputError as error:
            raise DatasetError(str(error)) from error
        for number, line in enumerate(lines):
            with reading(path, f"line {line.number}"):
                scenes.append(_scene(line, f"{path.stem}/{number // GROUP_LENGTH}"))
    return Dataset("jsonl", split, tuple(scenes))


def _files(folder: Path) -> dict[str, list[Path]]:
    if folder.suffix.lower() == ".jsonl" and folder.is_file():
        return {"all": [folder]}
    paths = files_in(folder, ".jsonl")
    return ({"all": paths} if paths else {}) | {path.stem: [path] for path in paths}


def _scene(line: GraphLine, group: str) -> Scene:
    if line.image is None:
        raise ValueError('it has no "image" key with the path of its picture')
    if not line.image.is_file():
        raise ValueError(f"its picture {line.image} does not exist")
    graph = line.graph
    # The model's own metres are no truth.
    depths = np.array(
        [np.nan if o.depth_source is DepthSource.PREDICTED else o.depth for o in graph.objects],
        np.float32,
    )
    listed = [(row.subject_index, row.object_index, int(row.order)) for row in graph.depth_order]
    return Scene(
        name=line.image.stem,
        key=fingerprint(line.image),
        group=group,
        size=picture_size(line.image),
        labels=tuple(normalise_label(item.label) for item in graph.objects),
        boxes=as_boxes([item.box for item in graph.objects]),
        relations=tuple(
            (row.subject_index, row.predicate, row.object_index) for row in graph.relations
        ),
        order=both_directions(listed) if listed else order_from_depths(depths),
        object_depths=None if listed else depths,
        picture=line.image,
    )
