"""Pascal VOC XML files, with a table of their objects' depths."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from vrd_depth_ros.core.documents import read_bytes, read_text
from vrd_depth_ros.datasets.errors import reading
from vrd_depth_ros.datasets.files import (
    MAX_BYTES,
    files_in,
    fingerprint,
    look_up,
    pictures_in,
    read_table,
)
from vrd_depth_ros.datasets.scene import (
    NEUTRAL_FACTOR,
    Dataset,
    Scene,
    as_boxes,
    order_from_depths,
)
from vrd_depth_ros.detections.labels import normalise_label

TABLE = "depths.csv"
FLAGS = ("occluded", "truncated", "difficult")


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    return ["all", *_image_sets(folder)] if _annotations(folder) else []


def read(folder: Path, split: str) -> Dataset:
    """Read the annotation files of a split, and depths.csv if there is one."""
    paths = _annotations(folder)
    names = list(paths)
    if split != "all":
        listing = _image_sets(folder)[split]
        with reading(listing):
            names = read_text(listing, MAX_BYTES).split()
            for name in names:
                look_up(paths, name, "annotation file")
    pictures = pictures_in(folder, folder / "JPEGImages")
    scenes = {name: _scene(paths[name], pictures.get(name)) for name in names}
    if (folder / TABLE).is_file():
        scenes |= _with_depths(folder / TABLE, scenes, paths)
    return Dataset("voc", split, tuple(scenes.values()))


def _annotations(folder: Path) -> dict[str, Path]:
    paths = files_in(folder / "Annotations", ".xml") or files_in(folder, ".xml")
    return {path.stem: path for path in paths}


def _image_sets(folder: Path) -> dict[str, Path]:
    paths = {name: folder / f"ImageSets/Main/{name}.txt" for name in ("train", "val", "test")}
    return {name: path for name, path in paths.items() if path.is_file()}


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := element.findtext(path)):
        raise KeyError(path)
    return text


def _scene(path: Path, picture: Path | None) -> Scene:
    with reading(path):
        root = ElementTree.fromstring(read_bytes(path))
    labels, boxes, flags = [], [], []
    for number, item in enumerate(root.findall("object")):
        with reading(path, f"object {number}"):
            labels.append(normalise_label(_text(item, "name")))
            left, top, right, bottom = (
                float(_text(item, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            boxes.append((max(left - 1, 0), max(top - 1, 0), right, bottom))  # VOC counts from 1.
            raised = [
                flag for flag in FLAGS if normalise_label(item.findtext(flag, "")) in ("1", "true")
            ]
            flags.append(
                (f"pose {normalise_label(item.findtext('pose') or 'unspecified')}", *raised)
            )
    with reading(path):
        return Scene(
            name=path.stem,
            key=fingerprint(picture or path),
            group=path.stem,
            size=(int(_text(root, "size/width")), int(_text(root, "size/height"))),
            labels=tuple(labels),
            boxes=as_boxes(boxes),
            flags=tuple(flags),
            picture=picture,
        )


def _with_depths(table: Path, scenes: dict[str, Scene], paths: dict[str, Path]) -> dict[str, Scene]:
    depths = {name: np.full(len(s.labels), np.nan, np.float32) for name, s in scenes.items()}
    perceived = True
    for line, row in read_table(table, ("image", "object")):
        with reading(table, line):
            name = row["image"] if row["image"] in paths else Path(row["image"]).stem
            look_up(paths, name, "annotation file")
            if name not in scenes:
                continue
            index, labels = int(row["object"].removesuffix(".0")), scenes[name].labels
            if not 0 <= index < len(labels):
                raise ValueError(f"{name} has {len(labels)} objects, counted from 0, not {index}")
            if normalise_label(row.get("label") or labels[index]) != labels[index]:
                raise ValueError(f"object {index}, counted from 0, is a {labels[index]}")
            perceived = "metres" not in row
            depth = _depth(row["depth" if perceived else "metres"], perceived)
            if depths[name][index] != np.float32(depth) and not np.isnan(depths[name][index]):
                raise ValueError(f"an earlier line gives object {index} of {name} another depth")
            depths[name][index] = depth
    neutral = 0 if perceived else NEUTRAL_FACTOR
    return {
        name: replace(
            scenes[name],
            object_depths=values,
            perceived_depths=perceived,
            order=order_from_depths(values, neutral, perceived),
        )
        for name, values in depths.items()
    }


def _depth(cell: str, perceived: bool) -> float:
    if cell.lower() in ("", "unspecified", "nan", "na", "n/a", "-"):
        return np.nan
    depth = float(cell.replace(",", "."))
    if not (0 <= depth <= 100 if perceived else 0 < depth < np.inf):
        raise ValueError(f"{cell} is not {'a rank from 0 to 100' if perceived else 'a distance'}")
    return depth
