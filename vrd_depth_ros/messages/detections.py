"""vision_msgs/Detection2DArray and yolo_msgs/DetectionArray to detections."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vrd_depth_ros.detections.box_mapping import map_boxes, misfit
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detections.labels import (
    VOCABULARIES,
    Vocabulary,
    class_index,
    load_vocabulary,
    normalise_label,
)
from vrd_depth_ros.detections.track_ids import UNTRACKED, TrackIds
from vrd_depth_ros.settings import Settings

UNKNOWN_CLASS = "class_index_unknown"


@dataclass(frozen=True)
class Undecoded:
    """A detection message of which only the header has been read, as most are skipped."""

    header: Any
    data: bytes
    decode: Callable[[bytes], Any]
    """Returns the whole message, or None once it has reported that the bytes are none."""


def decoded(message: Any) -> Any:
    """Return a message that can be read, or None."""
    return message.decode(message.data) if isinstance(message, Undecoded) else message


def checksum(message: Any) -> int:
    """Return a number that tells a message from one with other boxes."""
    if isinstance(message, Undecoded):
        return hash(message.data)
    return hash(tuple(each.bbox.center.position.x for each in message.detections))


class _Row(NamedTuple):
    class_id: str
    score: float
    track: str
    box: tuple[float, float, float, float, float]


class DetectionReader:
    """Reads one detector's messages: names its classes, maps its boxes and vets its ids.

    What is doubtful in a message goes to `warn(key, text)`; reading never raises.
    """

    def __init__(self, labels: str, warn: Callable[[str, str], None]) -> None:
        self._labels = labels
        self._given = load_vocabulary(labels)
        self._published: Vocabulary = {}
        self._warn = warn
        self._track_ids = TrackIds()
        self._as_characters: bool | None = None

    def set_label_info(self, message: Any) -> None:
        """Take the detector's own vocabulary, which serves unless `labels` names one."""
        self._published = {
            int(entry.class_id): normalise_label(entry.class_name) for entry in message.class_map
        }

    def read(self, message: Any, size: tuple[int, int], settings: Settings) -> list[Detection]:
        """Return every detection of a message, in order, for an image of this size."""
        if not len(message.detections):
            return []
        names = self._given or self._published
        from_yolo = hasattr(message.detections[0], "class_name")
        rows = list(map(_yolo_row if from_yolo else _vision_row, message.detections))
        if self._are_characters([row.class_id for row in rows], names):
            rows = [row._replace(class_id=row.class_id and str(ord(row.class_id))) for row in rows]
        boxes = map_boxes(np.array([row.box for row in rows], np.float64), size, settings)
        if warning := misfit(boxes, size, settings):
            self._warn("boxes_do_not_fit", warning)
        tracks = ["" if row.track in UNTRACKED else row.track for row in rows]
        if not from_yolo:
            tracks = self._track_ids.real(tracks, [row.class_id for row in rows], names)
        labels = {each: self._label(each, names) for each in dict.fromkeys(row[0] for row in rows)}
        return [
            Detection(labels[row.class_id], row.score, tuple(box), tracks[index], index)
            for index, (row, box) in enumerate(zip(rows, boxes.tolist(), strict=True))
        ]

    def _are_characters(self, class_ids: list[str], names: Vocabulary) -> bool:
        """Tell whether the detector sends each index as the character with that code.

        ros_deep_learning does. One character that can be neither a name nor an index shows it.
        """
        if any(len(each) > 1 for each in class_ids):
            self._as_characters = False
        elif self._as_characters is None and any(
            not each.isalnum()
            or (each.isalpha() and ord(each) in names and each.lower() not in names.values())
            for each in filter(None, class_ids)
        ):
            self._as_characters = True
        return bool(self._as_characters)

    def _label(self, class_id: str, names: Vocabulary) -> str:
        index = class_index(class_id)
        if index is None:
            return normalise_label(class_id)
        if index >= 0 and index not in names:
            source = f"labels:={self._labels}" if self._given else "its LabelInfo"
            gap = f"{source} does not name" if names else "nothing names"
            self._warn(
                UNKNOWN_CLASS,
                f"The detector gives class index {index}, which {gap}, so the class counts as "
                f"unknown. Set labels to the detector's vocabulary ({', '.join(VOCABULARIES)} or "
                "a file), or publish vision_msgs/LabelInfo on label_info.",
            )
        return names.get(index, "")


def _vision_row(detection: Any) -> _Row:
    class_id, score = "", math.nan
    for result in detection.results:
        hypothesis = result.hypothesis
        if hypothesis.score > score or math.isnan(score):
            class_id, score = hypothesis.class_id, float(hypothesis.score)
    box = detection.bbox
    centre = box.center
    place = (centre.position.x, centre.position.y, box.size_x, box.size_y, centre.theta)
    return _Row(class_id, score, detection.id.strip(), place)


def _yolo_row(detection: Any) -> _Row:
    centre, size = detection.bbox.center, detection.bbox.size
    place = (centre.position.x, centre.position.y, size.x, size.y, centre.theta)
    class_id = detection.class_name or str(detection.class_id)
    return _Row(class_id, float(detection.score), detection.id.strip(), place)
