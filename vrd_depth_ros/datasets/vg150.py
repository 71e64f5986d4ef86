"""Visual Genome as the VG150 HDF5 files of Xu et al."""

from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from vrd_depth_ros.core.documents import read_large_json
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import MAX_BYTES, look_up, pictures_in, read_json
from vrd_depth_ros.datasets.scene import Dataset, Scene, corners

CORRUPT_IMAGES = (1592, 1722, 4616, 4617)
"""image_data.json lists these, and the HDF5 file does not."""
VALIDATION_IMAGES = 5000
"""By convention, the first training images that have a relation; a tenth of a smaller copy."""
PER_IMAGE = ("img_to_first_box", "img_to_last_box", "img_to_first_rel", "img_to_last_rel")
ARRAYS = (*PER_IMAGE, "split", "labels", "boxes_1024", "relationships", "predicates")


class _Dictionary(Struct):
    idx_to_label: dict[int, str]
    idx_to_predicate: dict[int, str]


class _Image(Struct):
    image_id: int
    width: int
    height: int


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    return ["train", "val", "test"] if any(folder.glob("VG-SGG*")) else []


def read(folder: Path, split: str) -> Dataset:
    """Read the images of a split that have a relation, in VG150's own spelling."""
    path = _find(folder, "VG-SGG*.h5")
    arrays = _arrays(path)
    words = read_json(_find(folder, "VG-SGG-dicts*.json"), _Dictionary)
    classes, predicates = words.idx_to_label, dict(sorted(words.idx_to_predicate.items()))
    images = _images(folder / "image_data.json", len(arrays["split"]))
    pictures = pictures_in(folder / "VG_100K", folder / "VG_100K_2")
    wanted = arrays["split"] == (2 if split == "test" else 0)
    rows = np.flatnonzero(wanted & (arrays["img_to_first_rel"] >= 0))
    held_out = min(VALIDATION_IMAGES, len(rows) // 10)
    rows = {"val": rows[:held_out], "train": rows[held_out:], "test": rows}[split]

    scenes = []
    for row in rows:
        name, size = images[row]
        first, last, first_relation, last_relation = (int(arrays[key][row]) for key in PER_IMAGE)
        objects, relations = slice(first, last + 1), slice(first_relation, last_relation + 1)
        with reading(path, f"image {name}"):
            pairs = (arrays["relationships"][relations] - first).tolist()
            numbers = arrays["predicates"][relations].ravel().tolist()
            labels = arrays["labels"][objects].ravel().tolist()
            scenes.append(
                Scene(
                    name=name,
                    key=f"vg/{name}",
                    group=name,
                    size=size,
                    labels=tuple(look_up(classes, number, "class") for number in labels),
                    boxes=corners(arrays["boxes_1024"][objects]) * (max(size) / 1024),
                    relations=tuple(
                        (subject, look_up(predicates, number, "predicate"), target)
                        for (subject, target), number in zip(pairs, numbers, strict=True)
                    ),
                    picture=pictures.get(name),
                    follow_exif=False,
                )
            )
    return Dataset("vg150", split, tuple(scenes), tuple(predicates.values()))


def _find(folder: Path, pattern: str) -> Path:
    if not (paths := sorted(folder.glob(pattern))):
        raise DatasetError(
            f"{folder} lacks {pattern}. VG150 needs VG-SGG.h5, VG-SGG-dicts.json and "
            "image_data.json in one folder."
        )
    return paths[0]


def _arrays(path: Path) -> dict[str, Any]:
    import h5py  # Only this format needs it.

    with reading(path), h5py.File(path) as file:
        if missing := [name for name in ARRAYS if name not in file]:
            raise KeyError(missing[0])
        if sum(file[name].size * file[name].dtype.itemsize for name in ARRAYS) > 4 * MAX_BYTES:
            raise ValueError("its arrays are far larger than Visual Genome's")
        return {name: file[name][:] for name in ARRAYS}


def _images(path: Path, count: int) -> list[tuple[str, tuple[int, int]]]:
    with reading(path):
        entries = read_large_json(path, list[_Image], MAX_BYTES)
    images = [
        (str(entry.image_id), (entry.width, entry.height))
        for entry in entries
        if entry.image_id not in CORRUPT_IMAGES
    ]
    if len(images) != count:
        raise DatasetError(
            f"{path} lists {len(images)} usable images, and the HDF5 file {count}. "
            "Use the two files of the same release."
        )
    return images
