"""Scene graphs as JSON lines. Readers ignore unknown keys, so later releases can add some."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from vrd_depth_ros.core.documents import located, parse_json, typed
from vrd_depth_ros.detections.files import (
    MAX_FRAME_BYTES,
    DetectionRecord,
    Name,
    Number,
    number,
    text,
)
from vrd_depth_ros.graph.scene_graph import (
    UNKNOWN,
    UNKNOWN_COVARIANCE,
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    UprightBox,
    Vector,
)

MAX_BLANK_LINES = 10_000
MAX_RECORDS = 135_000
"""More than the largest graph that the parameters allow."""
_VECTORS = ("position", "size", "position_stddev")
_BOX_PARTS = ("centre", "size", "orientation")
Choice = TypeVar("Choice", bound=Enum)
Record = dict[str, Any]


@dataclass(frozen=True)
class GraphLine:
    """One line of a file."""

    graph: SceneGraph
    image: Path | None
    """The line's picture, resolved against the file's folder."""
    number: int


def graph_to_json(graph: SceneGraph, image: str | None = None, indent: int | None = None) -> str:
    """Return one line, with no line end; `image` names its picture, relative to the file."""
    record = graph_to_dict(graph) | ({} if image is None else {"image": image})
    return json.dumps(record, indent=indent, allow_nan=False)


def graph_to_dict(graph: SceneGraph) -> Record:
    """Return the graph as plain lists and dictionaries, with None for an unknown number."""
    return {
        "stamp_ns": graph.stamp_ns,
        "frame_id": graph.frame_id,
        "scale_source": graph.scale_source,
        "scale_stddev": _plain(graph.scale_stddev),
        "objects": [_object_to_dict(each) for each in graph.objects],
        "relations": [_relation_to_dict(each) for each in graph.relations],
        "depth_order": [
            {
                "subject_index": each.subject_index,
                "object_index": each.object_index,
                "order": each.order.name.lower(),
                "score": _plain(each.score),
            }
            for each in graph.depth_order
        ],
        "up": _plain_list(graph.up),
        "surfaces": [_object_to_dict(each) for each in graph.surfaces],
        "surface_relations": [_relation_to_dict(each) for each in graph.surface_relations],
    }


def _relation_to_dict(relation: Relation) -> Record:
    return {
        "subject_index": relation.subject_index,
        "predicate": relation.predicate,
        "object_index": relation.object_index,
        "score": _plain(relation.score),
        "confidence": _plain(relation.confidence),
    }


def _object_to_dict(item: SceneObject) -> Record:
    record = {
        "id": item.id,
        "detection_index": item.detection_index,
        "label": item.label,
        "score": _plain(item.score),
        "box": [_plain(corner) for corner in item.box],
        "depth": _plain(item.depth),
        "depth_source": item.depth_source.name.lower(),
    }
    for name in (*_VECTORS, "position_covariance"):
        record[name] = _plain_list(getattr(item, name))
    box = item.box_3d and {name: _plain_list(getattr(item.box_3d, name)) for name in _BOX_PARTS}
    return record | {"box_3d": box}


def _plain_list(values: Iterable[float]) -> list[float | None] | None:
    numbers = [_plain(value) for value in values]
    return None if None in numbers else numbers


def _plain(value: float) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None


class _Box(Struct):
    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    orientation: tuple[float, float, float, float]


class _Object(DetectionRecord):
    detection_index: int | None = None
    depth: Number = None
    depth_source: str = "none"
    position: tuple[Number, Number, Number] | None = None
    size: tuple[Number, Number, Number] | None = None
    position_stddev: tuple[Number, Number, Number] | None = None
    position_covariance: Annotated[list[Number], Meta(min_length=9, max_length=9)] | None = None
    box_3d: _Box | None = None


class _Pair(Struct, kw_only=True):
    subject_index: int
    object_index: int
    score: Number = 1.0


class _Relation(_Pair):
    predicate: Name
    confidence: Number = None


class _DepthOrder(_Pair):
    order: str


class _Line(Struct):
    objects: list[_Object]
    relations: tuple[_Relation, ...] = ()
    depth_order: tuple[_DepthOrder, ...] = ()
    stamp_ns: int | float = 0
    frame_id: Name = None
    scale_source: Name = None
    scale_stddev: Number = None
    up: tuple[Number, Number, Number] | None = None
    surfaces: tuple[_Object, ...] = ()
    surface_relations: tuple[_Relation, ...] = ()
    image: str | None = None


def read_graph_lines(path: Path) -> Iterator[GraphLine]:
    """Yield the graphs of a JSON lines file, one at a time."""
    blanks = 0
    with located(str(path)), path.open(encoding="utf-8-sig") as file:
        for count, line in enumerate(iter(lambda: file.readline(MAX_FRAME_BYTES + 1), ""), 1):
            blanks = blanks + 1 if line.isspace() else 0
            if 0 < blanks <= MAX_BLANK_LINES and len(line) <= MAX_FRAME_BYTES:
                continue
            with located(f"line {count}"):
                if blanks > MAX_BLANK_LINES:
                    raise ValueError(
                        f"over {MAX_BLANK_LINES} lines in a row are blank; remove them"
                    )
                if line.count("{") > MAX_RECORDS:
                    raise ValueError(f"it has over {MAX_RECORDS} objects and relations; split it")
                record = typed(parse_json(line, MAX_FRAME_BYTES, lower_keys=True), _Line)
                graph = _graph(record)
            yield GraphLine(graph, path.parent / record.image if record.image else None, count)


def graph_from_dict(document: object) -> SceneGraph:
    """Return the graph of a parsed line. It needs only labels, boxes and relations' ends."""
    with located("not a scene graph"):
        return _graph(typed(document, _Line))


def _graph(line: _Line) -> SceneGraph:
    count = len(line.objects)
    for kind, pairs, targets in (
        ("relation", line.relations, "objects"),
        ("depth order", line.depth_order, "objects"),
        ("surface relation", line.surface_relations, "surfaces"),
    ):
        for index, pair in enumerate(pairs):
            for name, among in (("subject_index", "objects"), ("object_index", targets)):
                if not 0 <= (end := getattr(pair, name)) < (most := len(getattr(line, among))):
                    raise ValueError(
                        f"{kind} {index}: {name} is {end}, but there are {most} {among}, from 0"
                    )
    orders = [
        DepthOrder(
            row.subject_index, row.object_index, _choice(Order, row.order), number(row.score)
        )
        for row in line.depth_order
    ]
    objects = tuple(map(_object, line.objects, range(count)))
    return SceneGraph(
        int(line.stamp_ns),
        text(line.frame_id),
        objects,
        tuple(map(_relation, line.relations)),
        tuple(orders),
        text(line.scale_source),
        number(line.scale_stddev),
        _vector(line.up),
        tuple(_object(each, -1) for each in line.surfaces),
        tuple(map(_relation, line.surface_relations)),
    )


def _relation(record: _Relation) -> Relation:
    if not (predicate := text(record.predicate)):
        raise ValueError("a relation's predicate is empty; name it, or remove the relation")
    numbers = number(record.score), number(record.confidence)
    return Relation(record.subject_index, predicate, record.object_index, *numbers)


def _object(record: _Object, index: int) -> SceneObject:
    detection, box = record.detection(), record.box_3d
    return SceneObject(
        str(index) if record.id is None else detection.track_id,
        detection.label,
        detection.score,
        index if record.detection_index is None else record.detection_index,
        detection.box,
        number(record.depth),
        _choice(DepthSource, record.depth_source),
        _vector(record.position),
        _vector(record.size),
        _vector(record.position_stddev),
        tuple(map(number, record.position_covariance or UNKNOWN_COVARIANCE)),
        None if box is None else UprightBox(box.centre, box.size, box.orientation),
    )


def _vector(values: tuple[Number, Number, Number] | None) -> Vector:
    x, y, z = map(number, values or UNKNOWN)
    return x, y, z


def _choice(choices: type[Choice], value: str) -> Choice:
    key = value.strip().upper().replace(" ", "_")
    if key not in choices.__members__:
        raise ValueError(f"{value!r:.60} must be one of {', '.join(choices.__members__).lower()}")
    return choices[key]
