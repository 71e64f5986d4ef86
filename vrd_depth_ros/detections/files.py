"""Detections as JSON: a list of `{label, score, box}`."""

import json
from pathlib import Path

from vrd_depth_ros.detections import json_fields as fields
from vrd_depth_ros.detections.detection import Detection


def read_detections(path: Path) -> list[Detection]:
    """Return a file's detections; the objects of a `graph.json` serve too."""
    with fields.located(f"Cannot use the detections in {path}"):
        document = json.loads(path.read_bytes())
        if isinstance(document, dict):
            document = fields.record(document).get("objects", document)
        detections = []
        for index, entry in enumerate(fields.items(document, "the file")):
            with fields.located(f"detection {index}"):
                detections.append(_detection(fields.record(entry)))
        return detections


def _detection(entry: fields.Record) -> Detection:
    return Detection(
        label=fields.text(entry["label"], "label"),
        score=fields.number(entry.get("score", 1.0), "score"),
        box=fields.box(entry["box"]),
        track_id=fields.text(entry.get("id"), "id"),
    )
