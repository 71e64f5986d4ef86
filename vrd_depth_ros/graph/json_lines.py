"""Scene graphs as JSON lines. Readers ignore unknown keys, so later releases can add some."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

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
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    Vector,
)

MAX_BLANK_LINES = 10_000
MAX_RECORDS = 135_000
"""More than the largest graph that the parameters allow."""
_VECTORS = ("position", "size", "position_stddev")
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
        "relations": [
            {
                "subject_index": each.subject_index,
                "predicate": each.predicate,
                "object_index": each.object_index,
                "score": _plain(each.score),
            }
            for each in graph.relations
        ],
        "depth_order": [
            {
                "subject_index": each.subject_index,
                "object_index": each.object_index,
                "order": each.order.name.lower(),
                "score": _plain(each.score),
            }
            for each in graph.depth_order
        ],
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
    for name in _VECTORS:
        vector = [_plain(value) for value in getattr(item, name)]
        record[name] = None if None in vector else vector
    return record


def _plain(value: float) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None


class _Object(DetectionRecord):
    detection_index: int | None = None
    depth: Number = None
    depth_source: str = "none"
    position: tuple[Number, Number, Number] | None = None
    size: tuple[Number, Number, Number] | None = None
    position_stddev: tuple[Number, Number, Number] | None = None


class _Pair(Struct, kw_only=True):
    subject_index: int
    object_index: int
    score: Number = 1.0


class _Relation(_Pair):
    predicate: Name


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
    for kind, pairs in (("relation", line.relations), ("depth order", line.depth_order)):
        for index, pair in enumerate(pairs):
            for name in ("subject_index", "object_index"):
                if not 0 <= (end := getattr(pair, name)) < count:
                    raise ValueError(
                        f"{kind} {index}: {name} is {end}, but there are {count} objects, from 0"
                    )
    relations = [
        Relation(each.subject_index, text(each.predicate), each.object_index, number(each.score))
        for each in line.relations
    ]
    if not all(each.predicate for each in relations):
        raise ValueError("a relation's predicate is empty; name it, or remove the relation")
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
        tuple(relations),
        tuple(orders),
        text(line.scale_source),
        number(line.scale_stddev),
    )


def _object(record: _Object, index: int) -> SceneObject:
    detection = record.detection()
    return SceneObject(
        str(index) if record.id is None else detection.track_id,
        detection.label,
        detection.score,
        index if record.detection_index is None else record.detection_index,
        detection.box,
        number(record.depth),
        _choice(DepthSource, record.depth_source),
        *(_vector(getattr(record, name)) for name in _VECTORS),
    )


def _vector(values: tuple[Number, Number, Number] | None) -> Vector:
    x, y, z = map(number, values or UNKNOWN)
    return x, y, z


def _choice(choices: type[Choice], value: str) -> Choice:
    key = value.strip().upper().replace(" ", "_")
    if key not in choices.__members__:
        raise ValueError(f"{value!r:.60} must be one of {', '.join(choices.__members__).lower()}")
    return choices[key]
