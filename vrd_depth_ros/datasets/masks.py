"""Pictures whose objects have masks."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from msgspec import Struct

from vrd_depth_ros.camera.pictures import read_samples
from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.core.documents import read_large_json
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import MAX_BYTES, fingerprint, picture_size, pictures_in
from vrd_depth_ros.datasets.formats import read_spec
from vrd_depth_ros.datasets.scene import Dataset, Scene


class Instance(Struct):
    """An object's outline, as in COCO: each polygon is x, y, x, y, ... in pixels."""

    label: str
    polygons: list[list[float]]

    @property
    def outlines(self) -> list[Floats]:
        """Each polygon as [N, 2]."""
        return [np.array(polygon, np.float32).reshape(-1, 2) for polygon in self.polygons]

    def __post_init__(self) -> None:
        if any(len(polygon) % 2 or not polygon for polygon in self.polygons):
            raise ValueError("a polygon must hold an x and a y for each of its corners")


@dataclass(frozen=True, eq=False)
class Masked:
    """A scene and where its masks come from: polygons, or else `NAME.instance.png` beside it."""

    scene: Scene
    instances: list[Instance] | None = None

    def masks(self) -> list[tuple[str, Mask]]:
        """Return each object's label, which may be empty, and its mask at any size."""
        assert self.scene.picture
        if self.instances is None:
            path = self.scene.picture.with_name(f"{self.scene.name}.instance.png")
            with reading(path):
                numbers = read_samples(path)
            return [("table" if n == 1 else "", numbers == n) for n in np.unique(numbers) if n]
        found = []
        for each in self.instances:
            mask = np.zeros(self.scene.size[::-1], np.uint8)
            for outline in each.outlines:
                cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], (1,))
            found.append((each.label, mask > 0))
        return [(label, mask) for label, mask in found if mask.any()]


def read_instances(folder: Path) -> dict[str, list[Instance]] | None:
    """Return the objects of a folder's pictures, by stem; None if it has no `instances.json`."""
    if not (path := folder / "instances.json").is_file():
        return None
    with reading(path):
        return read_large_json(path, dict[str, list[Instance]], MAX_BYTES)


def read_masked(folder: Path) -> tuple[Dataset, list[Masked]]:
    """Read a folder with an `instances.json`, or RGB-D frames with instance pictures."""
    if (listed := read_instances(folder)) is None:
        dataset = read_spec(str(folder), "train")
        return dataset, [Masked(scene) for scene in dataset.scenes if scene.picture]
    pictures, masked = pictures_in(folder), []
    for name, instances in listed.items():
        if name not in pictures:
            raise DatasetError(f"instances.json names {name!r:.80}. Put it in {folder}.")
        scene = Scene(name, fingerprint(pictures[name]), name, picture_size(pictures[name]))
        masked.append(Masked(replace(scene, picture=pictures[name]), instances))
    return Dataset("masks", "all", tuple(each.scene for each in masked)), masked
