"""The world as a JSON file. Readers ignore unknown keys, so later releases can add some."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from vrd_depth_ros.camera.transforms import frame_name
from vrd_depth_ros.core.documents import MEGABYTE, located, parse_json, read_bytes, typed
from vrd_depth_ros.core.errors import InputError, OutputError
from vrd_depth_ros.core.files import remove_partials, write_atomically
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.detections.files import Name, text
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.graph.predicate_words import meaning_of
from vrd_depth_ros.graph.scene_graph import Relation
from vrd_depth_ros.world.graph import WorldGraph, WorldObject
from vrd_depth_ros.world.landmarks import MAX_ROWS
from vrd_depth_ros.world.links import PREDICATES

FORMAT_VERSION = 1
MAX_BYTES = 48 * MEGABYTE
_UNSTATED_VARIANCE = 0.1**2

_Metres = Annotated[float, Meta(ge=-1e12, le=1e12)]
_Length = Annotated[float, Meta(ge=0, le=1e12)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Stamp = Annotated[int, Meta(ge=-(2**31) * SECOND, lt=2**31 * SECOND)]


class _Object(Struct):
    label: Name
    position: tuple[_Metres, _Metres, _Metres]
    size: tuple[_Length, _Length, _Length]
    id: Name = None
    yaw: Annotated[float, Meta(ge=-7, le=7)] = 0.0
    covariance: Annotated[list[_Metres], Meta(min_length=9, max_length=9)] | None = None
    first_seen_ns: _Stamp | None = None
    last_seen_ns: _Stamp = 0
    seen_from: tuple[_Metres, _Metres, _Metres] | None = None
    confidence: _Share = 1.0
    surface: Name = None


class _Relation(Struct):
    subject_index: Annotated[int, Meta(ge=0)]
    predicate: str
    object_index: Annotated[int, Meta(ge=0)]
    confidence: _Share = 1.0


class _Version(Struct):
    format_version: int


class _World(Struct):
    frame_id: Name
    objects: Annotated[list[_Object], Meta(max_length=2 * MAX_ROWS)]
    relations: tuple[_Relation, ...] = ()
    next_id: Annotated[int, Meta(le=10**18)] = 1


def world_to_json(graph: WorldGraph, next_id: int) -> str:
    """Return a file's text, with a line for each object and relation."""
    objects = (
        each._asdict()
        | {name: _rounded(getattr(each, name)) for name in ("position", "size", "seen_from")}
        | {"yaw": round(each.yaw, 4), "confidence": round(each.confidence, 3)}
        | {"covariance": [float(f"{value:.9g}") for value in each.covariance]}
        for each in graph.objects
    )
    relations = (
        {
            "subject_index": each.subject_index,
            "predicate": each.predicate,
            "object_index": each.object_index,
            "confidence": round(each.confidence, 3),
        }
        for each in graph.relations
    )
    head = {"format_version": FORMAT_VERSION, "frame_id": graph.frame_id, "next_id": next_id}
    lists = (
        f' "{name}": [' + ",".join(f"\n  {json.dumps(row, allow_nan=False)}" for row in rows) + "]"
        for name, rows in (("objects", objects), ("relations", relations))
    )
    return ",\n".join([json.dumps(head)[:-1], *lists]) + "}\n"


def _rounded(metres: tuple[float, ...]) -> list[float]:
    return [round(value, 4) for value in metres]


def read_world(path: Path) -> tuple[WorldGraph, int]:
    """Return a file's graph and its `next_id`. Objects need a label, position and size."""
    with located(
        f"Cannot read the world in {path}", "Mend it, move it away, or name another file."
    ):
        document = parse_json(read_bytes(path, MAX_BYTES), MAX_BYTES, lower_keys=True)
        if (version := typed(document, _Version).format_version) != FORMAT_VERSION:
            raise ValueError(
                f"its format_version is {version}, and this release reads {FORMAT_VERSION}"
            )
        world = typed(document, _World)
        new_ids = count(unused_id((text(each.id) for each in world.objects), world.next_id))
        objects = tuple(_object(each, new_ids) for each in world.objects)
        for name, times in Counter(each.id for each in objects).most_common(1):
            if times > 1:
                raise ValueError(f"{times} objects have the id {name!r}")
        matrices = np.reshape([each.covariance for each in objects], (-1, 3, 3))
        skew = np.abs(matrices - matrices.swapaxes(1, 2)).max(axis=(1, 2))
        least = np.linalg.eigvalsh(matrices)[:, 0]
        for index in ((least < 1e-12) | (skew > least)).nonzero()[0][:1]:
            raise ValueError(f"object {index}'s covariance is not symmetric and positive")
        relations = tuple(_relation(each, len(objects)) for each in world.relations)
    return WorldGraph(frame_name(text(world.frame_id)), objects, relations), world.next_id


def unused_id(ids: Iterable[str], at_least: int) -> int:
    """Return the first number from which new ids cannot repeat one of these."""
    numbers = (int(each) + 1 for each in ids if each.isdecimal() and len(each) < 19)
    return max(1, at_least, *numbers)


def _object(record: _Object, new_ids: Iterator[int]) -> WorldObject:
    unstated = (_UNSTATED_VARIANCE * np.eye(3)).ravel().tolist()
    return WorldObject(
        text(record.id) or str(next(new_ids)),
        normalise_label(text(record.label)),
        record.position,
        record.size,
        math.remainder(record.yaw, math.tau),
        tuple(record.covariance or unstated),
        record.last_seen_ns if record.first_seen_ns is None else record.first_seen_ns,
        record.last_seen_ns,
        record.seen_from or record.position,
        record.confidence,
        text(record.surface).lower(),
    )


def _relation(record: _Relation, objects: int) -> Relation:
    ends = record.subject_index, record.object_index
    if max(ends) >= objects or ends[0] == ends[1]:
        raise ValueError(f"a relation joins objects {ends[0]} and {ends[1]}, of {objects} from 0")
    if (name := meaning_of(record.predicate.strip(), PREDICATES).name) not in PREDICATES:
        raise ValueError(f"the predicate {name!r:.60} is not one of: {', '.join(PREDICATES)}")
    return Relation(ends[0], name, ends[1], record.confidence, record.confidence)


class WorldFile:
    """The file that a world is kept in.

    It is replaced only while it is as this object last read or wrote it. So a damaged file is never
    overwritten, and neither is one that somebody has edited, or that another node is writing.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path.expanduser()))
        self._known: tuple[int, ...] | None = None

    def read(self) -> tuple[WorldGraph, int] | None:
        """Return what `read_world` does, or None if there is no file or it is empty."""
        state = self._state()
        if state and not self.path.is_file():
            raise InputError(f"{self.path} is not a file. Name a file for the world.")
        found = read_world(self.path) if state else None
        self._known = state
        remove_partials(self.path)
        return found

    def write(self, content: str) -> None:
        """Replace the file, so that a kill at any moment leaves it whole."""
        if self._state() not in (None, self._known):
            raise OutputError(
                f"{self.path} is damaged, or has been changed by another program, so it is never "
                "replaced. Move it away, and the world is saved there again."
            )
        try:
            write_atomically(self.path, content.encode())
        except OSError as error:
            raise OutputError(
                f"Cannot save the world in {self.path}: {error}. Free some space, or name another "
                "file."
            ) from error
        self._known = self._state()

    def _state(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        empty = self.path.is_file() and not status.st_size
        return None if empty else (status.st_ino, status.st_size, status.st_mtime_ns)
