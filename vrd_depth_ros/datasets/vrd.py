"""The Visual Relationship Detection dataset of Lu et al."""

from pathlib import Path

from msgspec import Struct

from vrd_depth_ros.core.documents import typed
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import look_up, picture_size, pictures_in, read_json, read_names
from vrd_depth_ros.datasets.scene import Dataset, Scene, as_boxes

PIXEL_SPLITS = "pixel_splits.json"


class _Object(Struct):
    category: int
    bbox: tuple[float, float, float, float]


class _Relation(Struct):
    subject: _Object
    predicate: int
    object: _Object


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    found = [part for part in ("train", "test") if (folder / f"annotations_{part}.json").is_file()]
    if "test" in found and (folder / PIXEL_SPLITS).is_file():
        found += read_json(folder / PIXEL_SPLITS, dict)
    return found


def read(folder: Path, split: str) -> Dataset:
    """Read `train`, `test`, or a part of `test` that pixel_splits.json names."""
    part = "train" if split == "train" else "test"
    path = folder / f"annotations_{part}.json"
    annotations = {Path(name).stem: rows for name, rows in read_json(path, dict).items()}
    names = list(annotations)
    if split != part:
        listed = read_json(folder / PIXEL_SPLITS, dict[str, list[str]])
        names = [Path(name).stem for name in listed[split]]
    classes = read_names(folder / "objects.json")
    predicates = read_names(folder / "predicates.json")
    pictures = pictures_in(folder / f"sg_{part}_images", folder / f"sg_dataset/sg_{part}_images")
    sizes = _listed_sizes(folder / "image_sizes.json")

    scenes = []
    for name in names:
        objects: dict[tuple[str, tuple[float, ...]], int] = {}
        relations = []
        with reading(path, f"image {name}"):
            rows = list(look_up(annotations, name, "image"))
        for number, row in enumerate(rows):
            with reading(path, f"image {name}, relation {number}"):
                relation = typed(row, _Relation)
                subject, target = (
                    objects.setdefault(_object(end, classes), len(objects))
                    for end in (relation.subject, relation.object)
                )
                predicate = look_up(predicates, relation.predicate, "predicate")
                relations.append((subject, predicate, target))
        with reading(path, f"image {name}"):
            scenes.append(
                Scene(
                    name=name,
                    key=f"vrd/{name}",
                    group=name,
                    size=sizes.get(name) or _stored_size(folder, name, pictures.get(name)),
                    labels=tuple(label for label, _ in objects),
                    boxes=as_boxes([box for _, box in objects]),
                    relations=tuple(relations),
                    picture=pictures.get(name),
                    follow_exif=False,
                )
            )
    return Dataset("vrd", split, tuple(scenes), tuple(predicates.values()))


def _object(entry: _Object, classes: dict[int, str]) -> tuple[str, tuple[float, ...]]:
    top, bottom, left, right = entry.bbox
    return look_up(classes, entry.category, "class"), (left, top, right, bottom)


def _listed_sizes(path: Path) -> dict[str, tuple[int, int]]:
    listed = read_json(path, dict[str, tuple[int, int]]) if path.is_file() else {}
    return {Path(name).stem: size for name, size in listed.items()}


def _stored_size(folder: Path, name: str, picture: Path | None) -> tuple[int, int]:
    if picture is None:
        raise DatasetError(
            f"{folder}: the size of image {name} is unknown. Add its picture to sg_train_images/ "
            "or sg_test_images/, or its [width, height] to image_sizes.json."
        )
    return picture_size(picture, follow_exif=False)
