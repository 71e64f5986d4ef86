"""A detector's second box around one thing, such as a couch that is also called a chair."""

from collections.abc import Sequence

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import Detection, box_array, box_iou, given_ids

_SAME_LABEL_IOU, _OTHER_LABEL_IOU = 0.75, 0.85
_KINDRED = 0.4
"""The cosine of two labels' vectors from which a detector may take one for the other."""


def find_duplicates(detections: Sequence[Detection], labels: Floats) -> dict[int, int]:
    """Map the place of each detection that repeats a better one to the place of that one.

    Boxes with equal scores, as labelled data has, or with track ids of their own are left alone.
    """
    boxes, scores = box_array(detections), np.array([each.score for each in detections])
    overlap = box_iou(boxes, boxes)
    worse, better = np.nonzero((overlap > _SAME_LABEL_IOU) & (scores[:, None] < scores))
    if not len(worse):
        return {}
    alike = (labels[worse] * labels[better]).sum(axis=1)
    same = (alike > 0.99) | ((alike > _KINDRED) & (overlap[worse, better] > _OTHER_LABEL_IOU))
    tracked, repeats = given_ids(detections), dict[int, int]()
    pairs = zip(worse[same].tolist(), better[same].tolist(), strict=True)
    for one, other in sorted(pairs, key=lambda pair: -scores[pair[1]]):
        if other not in repeats and not tracked[one]:
            repeats.setdefault(one, other)
    return repeats
