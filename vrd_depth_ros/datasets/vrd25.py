"""Google's 2.5VRD: which of two boxes is closer, without the pictures."""

import csv
from collections import defaultdict
from pathlib import Path

from vrd_depth_ros.core.documents import read_text
from vrd_depth_ros.datasets.errors import reading
from vrd_depth_ros.datasets.files import look_up, read_table
from vrd_depth_ros.datasets.scene import (
    BEHIND,
    IN_FRONT,
    NEUTRAL,
    Dataset,
    Scene,
    as_boxes,
    both_directions,
)

SIZE = (1024, 768)
"""The files give boxes as shares of a picture of unknown size, so the commonest size stands in."""
DISTANCES = {1: IN_FRONT, 2: BEHIND, 3: NEUTRAL, 0: None, -1: None}
EDGES = ("xmin", "ymin", "xmax", "ymax")
PAIR_COLUMNS = ("image_id_1", "object_id_1", "object_id_2", "distance")


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    return list(_parts(folder))


def read(folder: Path, split: str) -> Dataset:
    """Read the pairs that a majority of raters could order."""
    part = _parts(folder)[split]
    objects_path = folder / f"within_image_objects_{part}.csv"
    objects = _objects(objects_path, _classes(folder / "class-descriptions-boxable.csv"))
    orders = defaultdict(list)
    occluded = set()
    path = folder / f"within_image_vrd_{part}.csv"
    for line, row in read_table(path, PAIR_COLUMNS):
        with reading(path, line):
            name = row["image_id_1"]
            indices = {key: index for index, key in enumerate(look_up(objects, name, "image"))}
            first, second = (look_up(indices, row[f"object_id_{n}"], "object") for n in (1, 2))
            order = look_up(DISTANCES, int(row["distance"]), "distance")
            hidden = {"1": [second], "2": [first], "3": [first, second]}
            occluded |= {(name, index) for index in hidden.get(row.get("occlusion", ""), [])}
            if order is not None:
                orders[name].append((first, second, order))
    scenes = []
    for name, rows in orders.items():
        with reading(objects_path, f"image {name}"):
            scenes.append(
                Scene(
                    name=name,
                    key=f"2.5vrd/{name}",
                    group=name,
                    size=SIZE,
                    labels=tuple(label for label, _ in objects[name].values()),
                    boxes=as_boxes([box for _, box in objects[name].values()]),
                    order=both_directions(rows),
                    flags=tuple(
                        ("occluded",) if (name, index) in occluded else ()
                        for index in range(len(objects[name]))
                    ),
                )
            )
    return Dataset("2.5vrd", part, tuple(scenes))


def _parts(folder: Path) -> dict[str, str]:
    paths = sorted(folder.glob("within_image_vrd_*.csv"))
    parts = {part: part for part in (path.stem.rpartition("_")[2] for path in paths)}
    if "validation" in parts:
        parts.setdefault("train", "validation")
    return parts


def _classes(path: Path) -> dict[str, str]:
    with reading(path):
        rows = csv.reader(read_text(path).splitlines())
        return {row[0]: row[1].lower() for row in rows if len(row) > 1}


def _objects(path: Path, classes: dict[str, str]) -> dict[str, dict[str, tuple[str, list[float]]]]:
    objects: dict[str, dict[str, tuple[str, list[float]]]] = defaultdict(dict)
    for line, row in read_table(path, ("image_id", "object_id", "entity", *EDGES)):
        with reading(path, line):
            box = [float(row[edge]) * side for edge, side in zip(EDGES, SIZE * 2, strict=True)]
            label = look_up(classes, row["entity"], "class")
            objects[row["image_id"]][row["object_id"]] = (label, box)
    return objects
