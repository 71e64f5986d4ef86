"""From detections and their bodies to the graph's objects and surfaces, in the optical frame."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import rotate_boxes
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.graph.scene_graph import DepthSource, SceneObject, UprightBox
from vrd_depth_ros.perception.bodies import THINNEST, Bodies, upright_boxes
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR, EncodedFrame
from vrd_depth_ros.perception.surfaces import FLOOR

# Standard deviations: of the choice of an object's pixels, relative to their spread; and of a
# box's centre, relative to its size.
_CHOICE_ERROR = 0.5
_CENTRE_ERROR = 0.05

# A box's centre, then the middles of its left, right, top and bottom sides, from its corners.
_X_OF_POINTS = np.array([[0.5, 1, 0, 0.5, 0.5], [0.5, 0, 1, 0.5, 0.5]], np.float32)
_Y_OF_POINTS = np.array([[0.5, 0.5, 0.5, 1, 0], [0.5, 0.5, 0.5, 0, 1]], np.float32)


def locate(
    encoded: EncodedFrame, detections: Sequence[Detection], ids: Sequence[str], bodies: Bodies
) -> list[SceneObject]:
    """Return the detections as objects, and after them the surfaces."""
    frame, pixels = encoded.frame, bodies.pixels
    boxes = rotate_boxes(bodies.boxes, -encoded.rotation)
    in_image = [
        (name, d.label, d.score, d.index, d.box) for name, d in zip(ids, detections, strict=True)
    ]
    corners = (boxes[bodies.count :] * (frame.size * 2)).tolist()
    for number, (label, box) in enumerate(zip(bodies.surfaces, corners, strict=True)):
        name = label if label == FLOOR and label not in ids else f"{label} {number}"
        in_image.append((name, label, 1.0, -1, tuple(box)))

    otherwise = DepthSource.NONE if encoded.predicted_metres is None else DepthSource.PREDICTED
    sources = [DepthSource.MEASURED if each else otherwise for each in pixels.measured.tolist()]
    in_space: list[tuple[Any, ...]] = [()] * len(boxes)
    if frame.camera is not None and any(sources):
        in_space = _in_space(frame.camera, boxes, bodies, encoded.error)
    # Each tuple holds a run of SceneObject's fields. Those that are left out stay unknown.
    return [
        SceneObject(*flat, depth, source, *solid) if source else SceneObject(*flat)
        for flat, depth, source, solid in zip(
            in_image, pixels.depth.tolist(), sources, in_space, strict=True
        )
    ]


def _in_space(camera: Camera, boxes: Floats, bodies: Bodies, error: float) -> list[tuple[Any, ...]]:
    """Return each body's fields from `position` to `box_3d`; none where the lens has no ray."""
    pixels = bodies.pixels
    errors = np.where(pixels.measured, SENSOR_ERROR, error) * pixels.depth
    stddev = np.hypot(errors, _CHOICE_ERROR * pixels.spread)
    parts = *_project(camera, boxes, pixels.depth, pixels.extent, stddev), *upright_boxes(bodies)
    return [
        () if math.isnan(sum(size)) else (position, size, stddevs, covariance, UprightBox(*box))
        for position, size, stddevs, covariance, *box in zip(
            *(map(tuple, part.tolist()) for part in parts), strict=True
        )
    ]


def _project(
    camera: Camera, boxes: Floats, depth: Floats, extent: Floats, stddev: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return [N, 3] positions, sizes and standard deviations, and [N, 9] covariances."""
    # A box's corners lie between pixels, and a camera's coordinates at pixels' centres.
    columns = boxes[:, 0::2] @ _X_OF_POINTS * camera.width - 0.5
    rows = boxes[:, 1::2] @ _Y_OF_POINTS * camera.height - 0.5
    rays = camera.rays(np.stack([columns, rows], axis=-1))
    width, height = np.abs(rays[:, 2, 0] - rays[:, 1, 0]), np.abs(rays[:, 4, 1] - rays[:, 3, 1])
    size = np.column_stack([width * depth, height * depth, np.maximum(extent, THINNEST)])
    size[np.isnan(rays[:, 0, 0])] = math.nan
    # An error in depth moves an object along its ray.
    along = rays[:, 0] * stddev[:, None]
    covariance = (along[:, :, None] * along[:, None]).reshape(-1, 9)
    covariance[:, 0:5:4] += np.square(_CENTRE_ERROR * size[:, :2])  # The variances of x and y.
    return rays[:, 0] * depth[:, None], size, np.sqrt(covariance[:, ::4]), covariance
