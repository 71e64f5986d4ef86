"""From a detector's centred, perhaps rotated boxes to upright boxes in the camera's pixels."""

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.settings import Settings

Boxes = NDArray[np.float64]


def map_boxes(centred: Boxes, size: tuple[int, int], settings: Settings) -> Boxes:
    """Turn [N, 5] (x, y, width, height, theta) into [N, 4] corners on an image of this size."""
    image = np.array(size, dtype=np.float64)
    mapping = settings.box_mapping
    canvas = image
    if mapping != "none":
        canvas = np.array((settings.detector_width, settings.detector_height), dtype=np.float64)
    scale = canvas / image
    if mapping.startswith("letterbox"):
        scale[:] = scale.min()
    elif mapping == "crop":
        scale[:] = scale.max()
    margin = 0.0 if mapping == "letterbox_top_left" else (canvas - image * scale) / 2
    unit = canvas if settings.normalized_boxes else 1.0
    # Boxes that are not finite stay so, and are counted when the detections are cleaned.
    with np.errstate(invalid="ignore", over="ignore"):
        centre, half = centred[:, :2] * unit, centred[:, 2:4] * unit / 2
        cos, sin = np.abs(np.cos(centred[:, 4:])), np.abs(np.sin(centred[:, 4:]))
        has_area = (half > 0).all(axis=1, keepdims=True)
        half = np.where(has_area, half * cos + half[:, ::-1] * sin, half)
        return np.hstack(((centre - half - margin) / scale, (centre + half - margin) / scale))


def misfit(boxes: Boxes, size: tuple[int, int], settings: Settings) -> str:
    """Return a warning if mapped boxes plainly do not fit the image, or else ""."""
    boxes = boxes[np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
    if not len(boxes):
        return ""
    if not settings.normalized_boxes and _look_normalized(boxes, size, settings):
        return (
            "Every box is about a pixel large or less, so the detector seems to give shares of "
            "the image. Set normalized_boxes:=true."
        )
    # A box may hang over an edge, and a few may be stray, but most have their centre inside.
    centres = boxes[:, :2] / 2 + boxes[:, 2:] / 2
    outside = int(((centres < 0) | (centres > size)).any(axis=1).sum())
    if 3 * outside < len(boxes):
        return ""
    fix = (
        "If they are in pixels, set normalized_boxes:=false."
        if settings.normalized_boxes
        else "If they are in the pixels of the detector's input or of another image, set "
        f"box_mapping (now {settings.box_mapping}), detector_width and detector_height."
    )
    return (
        f"{outside} of {len(boxes)} boxes do not fit the {size[0]}x{size[1]} image: they reach "
        f"x={boxes[:, 2].max():.6g}, y={boxes[:, 3].max():.6g}. {fix}"
    )


def _look_normalized(boxes: Boxes, size: tuple[int, int], settings: Settings) -> bool:
    pixel = 1.0
    if settings.box_mapping != "none":
        pixel = max(size[0] / settings.detector_width, size[1] / settings.detector_height)
    extent = boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)
    return bool(extent.max() <= 1.5 * pixel)
