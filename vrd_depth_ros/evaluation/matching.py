"""Matching predicted objects with true ones."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.datasets.scene import Triple
from vrd_depth_ros.detections.detection import box_iou
from vrd_depth_ros.detections.labels import normalise_label

MIN_IOU = 0.5
UNMATCHED = -1


def inclusive_iou(first: Floats, second: Floats) -> Floats:
    """Return [N, M] overlaps of boxes whose last row and column belong to them."""
    grown = np.array([0, 0, 1, 1], np.float32)
    return box_iou(first.reshape(-1, 4) + grown, second.reshape(-1, 4) + grown)


def same_labels(first: Sequence[str], second: Sequence[str]) -> Mask:
    """Return [N, M]: whether two labels are equal, spelling aside."""
    others = [normalise_label(label) for label in second]
    equal = [[one == other for other in others] for one in map(normalise_label, first)]
    return np.array(equal, bool).reshape(len(first), len(second))


def match_objects(
    labels: Sequence[str], boxes: Floats, true_labels: Sequence[str], true_boxes: Floats
) -> list[int]:
    """Give each predicted object its own true one of equal label and IoU 0.5, or UNMATCHED."""
    overlap = inclusive_iou(boxes, true_boxes)
    allowed = (overlap >= MIN_IOU) & same_labels(labels, true_labels)
    matches = [UNMATCHED] * len(labels)
    for row, column in zip(*linear_sum_assignment(overlap * allowed, maximize=True), strict=True):
        if allowed[row, column]:
            matches[row] = int(column)
    return matches


def renumber(triples: Iterable[Triple], matches: Sequence[int]) -> list[Triple]:
    """Put predicted triples in the truth's indices; unmatched ones keep their rank, as misses."""
    return [(matches[first], predicate, matches[second]) for first, predicate, second in triples]
