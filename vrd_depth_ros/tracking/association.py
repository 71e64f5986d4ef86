"""Ids that stay with objects from frame to frame."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import MAX_OBJECTS, Detection, box_iou, given_ids
from vrd_depth_ros.detections.labels import canonical_label

_MAX_TRACKS = 2 * MAX_OBJECTS
_REACH = 1.5  # How far an object may be from where it was expected, in its own diagonals.
_RELABEL_IOU = 0.7  # A box that stays put this well is one object, whatever its label becomes.
_MAX_COAST = 0.5  # Seconds for which a track's velocity is trusted.
_VELOCITY_TIME = 0.15  # Seconds over which velocity is averaged.
_SAME_ID = 100.0  # The affinity of a detection to the track whose id it has, which beats any other.
_SAME_PLACE = 0.3  # The IoU below which a known id with a new label is taken for another object.
_OURS = re.compile(r"d*v\d+")


class Association:
    """Matches each frame's detections to recent ones, by the detector's id, place and label.

    An object has the detector's id if it has one, and otherwise ours: `v1`, `v2` and so on. The
    two never collide, because a detector's id of that form gets a `d` in front.
    """

    def __init__(self) -> None:
        self._numbers = count(1)
        self.reset()

    def reset(self) -> None:
        """Forget every object. Their ids are not used again."""
        self.ids: list[str] = []
        """Of the tracks: the last frame's detections, and then those that it missed."""
        self.reassigned = False
        """Whether the last frame gave a known id to another object, as after a restart."""
        self._labels = np.zeros(0, np.int64)
        self._boxes = np.zeros((0, 4), np.float32)
        self._velocities = np.zeros((0, 4), np.float32)
        self._ages = np.zeros(0, np.float32)

    def update(
        self, detections: Sequence[Detection], boxes: Floats, elapsed: float, memory: float
    ) -> list[str]:
        """Return an id for each detection, `elapsed` seconds after the last frame.

        `boxes` are normalised. A track that goes undetected lasts for `memory` seconds.
        """
        ids = [f"d{name}" if _OURS.fullmatch(name) else name for name in given_ids(detections)]
        self.reassigned = False
        labels = np.array([hash(canonical_label(each.label)) for each in detections], np.int64)
        ages = self._ages + np.float32(elapsed)
        # However slow the detector is, what it saw last has not been missed yet.
        alive = (ages <= memory) | (self._ages == 0)
        velocities = np.zeros_like(boxes)
        if len(boxes) and alive.any():
            affinity = self._affinity(ids, labels, boxes, ages) * alive
            rows, columns = linear_sum_assignment(affinity, maximize=True)
            matched = affinity[rows, columns] > 0
            rows, columns = rows[matched], columns[matched]
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
                ids[row] = ids[row] or self.ids[column]
            moved = boxes[rows] - self._boxes[columns]
            shift = (moved + moved[:, [2, 3, 0, 1]]) / 2
            velocities[rows] = (self._velocities[columns] * _VELOCITY_TIME + shift) / (
                ages[columns, None] + _VELOCITY_TIME
            )
            alive[columns] = False
        ids = [name or f"v{next(self._numbers)}" for name in ids]
        missed = np.flatnonzero(alive)[: _MAX_TRACKS - len(ids)]
        self.ids = ids + [self.ids[place] for place in missed.tolist()]
        self._labels = np.concatenate([labels, self._labels[missed]])
        self._boxes = np.concatenate([boxes, self._boxes[missed]])
        self._velocities = np.concatenate([velocities, self._velocities[missed]])
        self._ages = np.concatenate([np.zeros(len(ids), np.float32), ages[missed]])
        return ids

    def _affinity(self, ids: list[str], labels: np.ndarray, boxes: Floats, ages: Floats) -> Floats:
        """Return [detections, tracks]: how well they fit, and 0 where they cannot be the same."""
        expected = self._boxes + self._velocities * np.minimum(ages, _MAX_COAST)[:, None]
        overlap = box_iou(boxes, expected)
        x, y, diagonal = (column[:, None] for column in _centre_and_diagonal(boxes))
        track_x, track_y, track_diagonal = _centre_and_diagonal(expected)
        smaller = np.minimum(diagonal, track_diagonal)
        alike = smaller / np.maximum(diagonal, track_diagonal)
        distance = np.sqrt((x - track_x) ** 2 + (y - track_y) ** 2)
        closeness = np.maximum(1 - distance / (_REACH * smaller), 0) * (alike > 0.5)
        affinity = np.where(
            labels[:, None] == self._labels,
            overlap * (overlap > 0.2) + 0.3 * closeness,
            0.3 * overlap * (overlap >= _RELABEL_IOU),
        ) / (1 + ages)
        places = {name: place for place, name in enumerate(self.ids)}
        for row, name in enumerate(ids):
            if name in places:
                relabelled = labels[row] != self._labels[places[name]]
                self.reassigned |= bool(relabelled and overlap[row, places[name]] < _SAME_PLACE)
                affinity[row, places[name]] = _SAME_ID
        return np.asarray(affinity)


def _centre_and_diagonal(boxes: Floats) -> tuple[Floats, Floats, Floats]:
    x0, y0, x1, y1 = boxes.T
    return (x0 + x1) / 2, (y0 + y1) / 2, np.hypot(x1 - x0, y1 - y0) + 1e-9
