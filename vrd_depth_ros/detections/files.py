"""Detections as JSON: a list of `{label, score, box}`."""

import math
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from vrd_depth_ros.core.documents import MEGABYTE, located, parse_json, read_bytes, typed
from vrd_depth_ros.detections.detection import MAX_LABEL_LENGTH, Detection

MAX_FRAME_BYTES = 16 * MEGABYTE
"""Enough for the largest graph that the parameters allow."""

Name = Annotated[str, Meta(max_length=MAX_LABEL_LENGTH)] | int | None
Number = float | None


class DetectionRecord(Struct, kw_only=True):
    """A detection as a file holds it, where null is an unknown name or number."""

    label: Name
    box: tuple[Number, Number, Number, Number]
    score: Number = 1.0
    id: Name = None

    def detection(self) -> Detection:
        """Return it with NaN for unknown numbers."""
        x0, y0, x1, y1 = map(number, self.box)
        return Detection(text(self.label), number(self.score), (x0, y0, x1, y1), text(self.id))


def number(value: Number) -> float:
    """Return NaN for null."""
    return math.nan if value is None else value


def text(value: Name) -> str:
    """Return "" for null."""
    return "" if value is None else str(value).strip()


def read_detections(path: Path) -> list[Detection]:
    """Return a file's detections; the objects of a `graph.json` serve too."""
    fix = 'Give a list such as [{"label": "cup", "score": 0.9, "box": [x0, y0, x1, y1]}].'
    with located(f"Cannot use the detections in {path}", fix):
        document = parse_json(read_bytes(path, MAX_FRAME_BYTES), MAX_FRAME_BYTES, lower_keys=True)
        if isinstance(document, dict):
            document = document.get("objects", document)
        return [record.detection() for record in typed(document, list[DetectionRecord])]
