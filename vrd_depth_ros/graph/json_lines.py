"""Scene graphs as JSON lines. Readers ignore unknown keys, so later releases can add some."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TypeVar

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections import json_fields as fields
from vrd_depth_ros.detections.json_fields import Record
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

_VECTORS = ("position", "size", "position_stddev")
Choice = TypeVar("Choice", bound=Enum)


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


def read_graph_lines(path: Path) -> Iterator[GraphLine]:
    """Yield the graphs of a JSON lines file, one at a time."""
    with fields.located(str(path)), path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            with fields.located(f"line {number}"):
                record = fields.record(json.loads(line))
                image = path.parent / record["image"] if record.get("image") else None
                graph = graph_from_dict(record)
            yield GraphLine(graph, image, number)


def graph_from_dict(document: object) -> SceneGraph:
    """Return the graph of a parsed line. It needs only labels, boxes and relations' ends."""
    with fields.located("not a scene graph"):
        record = fields.record(document)
        objects, relations, depth_order = [], [], []
        for index, entry in enumerate(fields.items(record["objects"], "objects")):
            with fields.located(f"object {index}"):
                objects.append(_object(fields.record(entry), index))
        for index, entry in enumerate(fields.items(record.get("relations", []), "relations")):
            with fields.located(f"relation {index}"):
                relations.append(_relation(fields.record(entry), len(objects)))
        for index, entry in enumerate(fields.items(record.get("depth_order", []), "depth_order")):
            with fields.located(f"depth order {index}"):
                depth_order.append(_depth_order(fields.record(entry), len(objects)))
        return SceneGraph(
            int(record.get("stamp_ns", 0)),
            fields.text(record.get("frame_id"), "frame_id"),
            tuple(objects),
            tuple(relations),
            tuple(depth_order),
        )


def _object(entry: Record, index: int) -> SceneObject:
    return SceneObject(
        fields.text(entry.get("id", index), "id"),
        fields.text(entry["label"], "label"),
        _score(entry),
        int(entry.get("detection_index", index)),
        fields.box(entry["box"]),
        fields.number(entry.get("depth"), "depth"),
        _choice(DepthSource, entry.get("depth_source", "none"), "depth_source"),
        *(_vector(entry, name) for name in _VECTORS),
    )


def _relation(entry: Record, count: int) -> Relation:
    subject, target = _ends(entry, count)
    predicate = fields.text(entry["predicate"], "predicate")
    if not predicate:
        raise InputError("predicate is empty; name it, or remove the relation.")
    return Relation(subject, predicate, target, _score(entry))


def _depth_order(entry: Record, count: int) -> DepthOrder:
    subject, target = _ends(entry, count)
    return DepthOrder(subject, target, _choice(Order, entry["order"], "order"), _score(entry))


def _ends(entry: Record, count: int) -> tuple[int, int]:
    for name in ("subject_index", "object_index"):
        if entry[name] not in range(count):
            raise InputError(f"{name} is {entry[name]!r}, but there are {count} objects, from 0.")
    return int(entry["subject_index"]), int(entry["object_index"])


def _score(entry: Record) -> float:
    return fields.number(entry.get("score", 1.0), "score")


def _vector(entry: Record, name: str) -> Vector:
    x, y, z = UNKNOWN if entry.get(name) is None else fields.numbers(entry[name], name, 3)
    return x, y, z


def _choice(choices: type[Choice], value: object, name: str) -> Choice:
    key = fields.text(value, name).upper().replace(" ", "_")
    if key not in choices.__members__:
        allowed = ", ".join(choices.__members__).lower()
        raise InputError(f"{name} must be one of {allowed}, not {value!r}.")
    return choices[key]
