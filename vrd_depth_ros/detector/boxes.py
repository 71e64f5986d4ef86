"""A detection network's boxes to detections."""

from collections.abc import Sequence

import numpy as np

from vrd_depth_ros.camera.rotation import rotate_boxes
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.detections.detection import Detection, box_iou

UNUSED_CLASS = "n/a"
_SAME_OBJECT_IOU = 0.7


def to_detections(
    labels: Sequence[str], scores: Floats, shares: Floats, rgb: Pixels, rotation: int
) -> list[Detection]:
    """Return one detection for each object, best first, in the pixels of `rgb`.

    `shares` are boxes on the upright picture, as shares of its sides.
    """
    boxes = (rotate_boxes(shares.clip(0, 1), -rotation) * (rgb.shape[1::-1] * 2)).tolist()
    same = box_iou(shares, shares) > _SAME_OBJECT_IOU
    kept: list[int] = []
    for at in np.argsort(-scores, kind="stable").tolist():
        repeated = any(same[at, other] and labels[at] == labels[other] for other in kept)
        if labels[at] != UNUSED_CLASS and not repeated:
            kept.append(at)
    return [Detection(labels[at], float(scores[at]), tuple(boxes[at])) for at in kept]
