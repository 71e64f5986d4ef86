"""2D detections, and the rules that decide which of them become objects."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vrd_depth_ros.core.arrays import Floats

MAX_OBJECTS = 256
MAX_LABEL_LENGTH = 256

Box = tuple[float, float, float, float]

SKIP_REASONS = {
    "box_not_finite": "its box holds NaN or infinity; check the detector",
    "box_empty": "its box has no area; boxes are [x0, y0, x1, y1] with x0 < x1 and y0 < y1",
    "box_off_image": "its box lies outside the image; boxes are in the image's pixels",
    "box_duplicate": "another detection has the same label and box",
    "label_too_long": f"its label is longer than {MAX_LABEL_LENGTH} characters",
    "too_many_objects": f"only the best {MAX_OBJECTS} are kept; raise the detector's threshold",
}


@dataclass(frozen=True, slots=True)
class Detection:
    """One box from a detector."""

    label: str
    """The class name; empty if unknown."""
    score: float
    box: Box
    """[x0, y0, x1, y1] in the camera image's pixels."""
    track_id: str = ""
    """The detector's own id for this object across frames, if it has one."""
    index: int = -1
    """Its place in the detector's message; -1 for its place in the list that it comes in."""


def clean_detections(
    detections: Iterable[Detection], size: tuple[int, int], min_score: float = 0.0
) -> tuple[list[Detection], Counter[str]]:
    """Return the usable detections, clipped and in order, and a count by `SKIP_REASONS` key."""
    width, height = map(float, size)
    skipped: Counter[str] = Counter()
    kept: dict[tuple[str, Box], Detection] = {}
    for place, given in enumerate(detections):
        if min_score > 0 and given.score < min_score:
            continue
        x0, y0, x1, y1 = map(float, given.box)
        box = (max(x0, 0.0), max(y0, 0.0), min(x1, width), min(y1, height))
        if not math.isfinite(x0 + y0 + x1 + y1):
            skipped["box_not_finite"] += 1
        elif x1 <= x0 or y1 <= y0:
            skipped["box_empty"] += 1
        elif box[2] <= box[0] or box[3] <= box[1]:
            skipped["box_off_image"] += 1
        elif len(given.label) > MAX_LABEL_LENGTH:
            skipped["label_too_long"] += 1
        else:
            index = place if given.index < 0 else given.index
            detection = Detection(given.label, float(given.score), box, given.track_id, index)
            twin = kept.setdefault((given.label, box), detection)
            if twin is not detection:
                skipped["box_duplicate"] += 1
                kept[given.label, box] = max(twin, detection, key=_merit)
    usable = list(kept.values())
    if len(usable) > MAX_OBJECTS:
        skipped["too_many_objects"] = len(usable) - MAX_OBJECTS
        usable = sorted(usable, key=_merit, reverse=True)[:MAX_OBJECTS]
    return sorted(usable, key=lambda detection: detection.index), skipped


def _merit(detection: Detection) -> float:
    return -math.inf if math.isnan(detection.score) else detection.score


def given_ids(detections: Sequence[Detection]) -> list[str]:
    """Return the detector's track ids; empty where there is none, or several boxes share one."""
    uses = Counter(detection.track_id for detection in detections)
    return [each.track_id if uses[each.track_id] == 1 else "" for each in detections]


def untracked_ids(detections: Sequence[Detection]) -> list[str]:
    """Return ids for one frame alone: the detector's, or else each detection's index."""
    given = given_ids(detections)
    taken = set(given)
    return [
        name or (f"index {each.index}" if str(each.index) in taken else str(each.index))
        for name, each in zip(given, detections, strict=True)
    ]


def box_array(detections: Iterable[Detection]) -> Floats:
    """Return the boxes as [N, 4]."""
    return np.array([detection.box for detection in detections], np.float32).reshape(-1, 4)


def box_iou(first: Floats, second: Floats) -> Floats:
    """Return [len(first), len(second)] intersections over unions."""
    ax0, ay0, ax1, ay1 = first.T[:, :, None]
    bx0, by0, bx1, by1 = second.T
    across = np.maximum(np.minimum(ax1, bx1) - np.maximum(ax0, bx0), 0)
    down = np.maximum(np.minimum(ay1, by1) - np.maximum(ay0, by0), 0)
    shared = across * down
    union = (ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared
    return np.asarray(shared / np.maximum(union, 1e-12), np.float32)
