"""Pictures labelled with the SGDET-Annotate tool, such as the robot dataset of Wang et al."""

from pathlib import Path

from msgspec import Struct, field

from vrd_depth_ros.datasets import spelling
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import (
    files_in,
    fingerprint,
    look_up,
    picture_size,
    pictures_in,
    read_json,
)
from vrd_depth_ros.datasets.scene import Dataset, Scene, corners
from vrd_depth_ros.detections.labels import normalise_label

VOCABULARIES = ("labels.json", "relationships.json", "attributes.json")
ROBOT_CLASSES = {"book", "bottle", "box", "cube", "human", "remote"}
ROBOT_GROUPS = {"train": (0, 1, 2, 4, 8), "test": (5, 6)}


class _Record(Struct):
    labels: list[int]
    boxes_1024: list[list[float]]
    relationships: list[tuple[int, int]]
    predicates: list[int]
    opened: str = field(default="", name="image-name")


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    return list(_groups(folder))


def read(folder: Path, split: str) -> Dataset:
    """Read the folders of a split, each with its own vocabularies."""
    scenes: list[Scene] = []
    vocabulary: list[str] = []
    groups = _groups(folder)[split]
    for group in groups:
        classes = {n: normalise_label(name) for n, name in _names(group / "labels.json").items()}
        turned = group.name == "group_8" and _is_robot_dataset(group)
        words = spelling.ROBOT_GROUP_8 if turned else spelling.ROBOT
        predicates = {
            number: words.get(name, name)
            for number, name in _names(group / "relationships.json").items()
        }
        vocabulary += predicates.values()
        pictures = pictures_in(group.parent, group.parent / "images", group)
        scenes += [
            _scene(path, pictures, classes, predicates)
            for path in files_in(group, ".json")
            if path.name not in VOCABULARIES
        ]
    kind = "robot" if _is_robot_dataset(groups[0]) else "sgdet"
    return Dataset(kind, split, tuple(scenes), tuple(dict.fromkeys(vocabulary)))


def _groups(folder: Path) -> dict[str, list[Path]]:
    if (folder / "labels.json").is_file():
        return {"all": [folder]}
    found = sorted(path.parent for path in folder.glob("*/labels.json"))
    groups = {"all": found} | {group.name: [group] for group in found}
    if found and _is_robot_dataset(found[0]):
        for split, numbers in ROBOT_GROUPS.items():
            names = [f"group_{number}" for number in numbers]
            groups.setdefault(split, [group for group in found if group.name in names])
    return {split: members for split, members in groups.items() if members}


def _is_robot_dataset(group: Path) -> bool:
    return set(_names(group / "labels.json").values()) == ROBOT_CLASSES


def _names(path: Path) -> dict[int, str]:
    with reading(path):
        numbers = read_json(path, dict[str, int])
        names = {number: name.strip() for name, number in numbers.items()}
        if len(names) < len(numbers):
            raise ValueError("two names have the same id")
        return names


def _scene(
    path: Path, pictures: dict[str, Path], classes: dict[int, str], predicates: dict[int, str]
) -> Scene:
    record = read_json(path, _Record)
    with reading(path):
        picture = pictures.get(path.stem) or Path(record.opened)
        if not picture.is_file():
            raise DatasetError(f"{path}: its picture is missing. Put {path.stem}.jpg beside it.")
        size = picture_size(picture)
        pairs, numbers = record.relationships, record.predicates
        if len(pairs) != len(numbers):
            raise ValueError(f"there are {len(numbers)} predicates for {len(pairs)} relationships")
        return Scene(
            name=f"{path.parent.name}/{path.stem}",
            key=fingerprint(picture),
            group=path.parent.name,
            size=size,
            labels=tuple(look_up(classes, number, "label") for number in record.labels),
            boxes=corners(record.boxes_1024) * (max(size) / 1024),
            relations=tuple(
                (subject, look_up(predicates, number, "predicate"), target)
                for (subject, target), number in zip(pairs, numbers, strict=True)
            ),
            picture=picture,
        )
