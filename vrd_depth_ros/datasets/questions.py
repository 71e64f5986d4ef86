"""Yes/no questions about the relations between given boxes, as JSON lines of one picture each."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from vrd_depth_ros.core.documents import MEGABYTE, parse_json, read_text, typed
from vrd_depth_ros.datasets import rgbd
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import fingerprint, picture_size
from vrd_depth_ros.datasets.scene import Scene, as_boxes
from vrd_depth_ros.detections.detection import MAX_OBJECTS
from vrd_depth_ros.detections.files import DetectionRecord, text
from vrd_depth_ros.detections.labels import normalise_label

_MAX_BYTES = 16 * MEGABYTE
_ANSWERS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Question:
    """Whether a triple is true; the indices are into the scene's objects."""

    subject: int
    predicate: str
    target: int
    answer: bool


@dataclass(frozen=True)
class Quiz:
    """A picture with its objects, its camera and depth if those are known, and its questions."""

    scene: Scene
    questions: tuple[Question, ...]


class _Question(Struct):
    subject: int
    predicate: Annotated[str, Meta(max_length=256)]
    object: int
    answer: bool | int | str


class _Line(Struct):
    picture: str
    objects: Annotated[list[DetectionRecord], Meta(max_length=MAX_OBJECTS)]
    questions: list[_Question]


def read_questions(paths: Sequence[Path], data: Path | None = None) -> list[Quiz]:
    """Read files whose pictures lie under `data`, or else beside each file."""
    frames = cache(_frames_in)
    quizzes: list[Quiz] = []
    for path in paths:
        with reading(path):
            lines = list(io.StringIO(read_text(path, _MAX_BYTES), newline=None))
        before = len(quizzes)
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            with reading(path, f"line {number}"):
                record = typed(parse_json(line, lower_keys=True), _Line)
                picture = (data or path.parent) / record.picture.strip().replace("\\", "/")
                if not picture.is_file():
                    raise DatasetError(
                        f"{path}, line {number}: there is no picture {picture!s:.300}. Give the "
                        "folder that its path starts from as --data."
                    )
                folder = picture.parents[1] if picture.parent.name == "rgb" else picture.parent
                quizzes.append(_quiz(record, frames(folder).get(picture) or _lone(picture)))
        if not any(each.questions for each in quizzes[before:]):
            raise DatasetError(f"{path} holds no question. Give a file with one picture a line.")
    return quizzes


def _frames_in(folder: Path) -> dict[Path | None, Scene]:
    """Return a folder's RGB-D frames by picture, which bring their camera and depth."""
    scenes = rgbd.read(folder, "all").scenes if rgbd.splits(folder) == ["all"] else ()
    # The folder may be a split, whose calibration is in the folder above.
    above = cache(lambda size: rgbd.camera_in([folder.absolute().parent], size))
    return {each.picture: replace(each, camera=each.camera or above(each.size)) for each in scenes}


def _lone(picture: Path) -> Scene:
    size = picture_size(picture)
    camera = rgbd.camera_in([picture.parent], size)
    return Scene(
        picture.stem, fingerprint(picture), picture.stem, size, camera=camera, picture=picture
    )


def _quiz(record: _Line, frame: Scene) -> Quiz:
    scene = replace(
        frame,
        labels=tuple(normalise_label(text(each.label)) for each in record.objects),
        boxes=as_boxes([each.detection().box for each in record.objects]),
        order=frame.order[:0],
        object_depths=None,
    )
    for index, (x0, y0, x1, y1) in enumerate(scene.boxes.tolist()):
        if min(x1, scene.size[0]) <= max(x0, 0) or min(y1, scene.size[1]) <= max(y0, 0):
            raise ValueError(f"object {index}'s box covers no pixel of the picture")
    questions = []
    for number, each in enumerate(record.questions):
        answer, count = _ANSWERS.get(str(each.answer).strip().lower()), len(scene.labels)
        if answer is None:
            raise ValueError(f"question {number}: the answer must be true or false")
        if each.subject == each.object or not (
            0 <= each.subject < count and 0 <= each.object < count
        ):
            raise ValueError(f"question {number}: name two of the {count} objects, counted from 0")
        if not (predicate := normalise_label(each.predicate)).strip("*"):
            raise ValueError(f"question {number}: the predicate is missing")
        questions.append(Question(each.subject, predicate, each.object, answer))
    return Quiz(scene, tuple(questions))
