"""Visual Genome annotations as one JSON list, without pictures or their sizes."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from vrd_depth_ros.core.documents import read_large_json
from vrd_depth_ros.datasets import spelling
from vrd_depth_ros.datasets.errors import reading
from vrd_depth_ros.datasets.files import MAX_BYTES, look_up, read_names
from vrd_depth_ros.datasets.scene import Dataset, Scene, as_boxes

PATTERN = "data_annos_img_*.json"


class _Object(Struct):
    cls: int
    bbox: list[float]


class _Relation(Struct):
    sub: int
    obj: int
    pred: list[int]


class _Record(Struct):
    objs: tuple[_Object, ...] = ()
    rels: tuple[_Relation, ...] = ()


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    return ["all"] if any(folder.glob(PATTERN)) else []


def read(folder: Path, split: str) -> Dataset:
    """Read every annotated image; the extent of its boxes stands in for its size."""
    classes = read_names(folder / "objects.json")
    names = read_names(folder / "predicates.json")
    predicates = {n: spelling.VISUAL_GENOME_SAMPLE.get(name, name) for n, name in names.items()}
    scenes = []
    for path in sorted(folder.glob(PATTERN)):
        with reading(path):
            entries = read_large_json(path, list[tuple[str | None, _Record | None]], MAX_BYTES)
        for number, (file_name, record) in enumerate(entries):
            with reading(path, f"entry {number}"):
                if not (file_name and record and record.objs):
                    continue
                name = Path(file_name).stem
                boxes = as_boxes([item.bbox for item in record.objs])
                width, height = np.ceil(boxes[:, 2:].max(0)).astype(int).tolist()
                labels = [look_up(classes, item.cls, "class") for item in record.objs]
                relations = [
                    (row.sub, look_up(predicates, predicate, "predicate"), row.obj)
                    for row in record.rels
                    for predicate in row.pred
                ]
                size = (width + 1, height + 1)
                scenes.append(
                    Scene(name, f"vg/{name}", name, size, tuple(labels), boxes, tuple(relations))
                )
    return Dataset("vg_sample", split, tuple(scenes), tuple(dict.fromkeys(predicates.values())))
