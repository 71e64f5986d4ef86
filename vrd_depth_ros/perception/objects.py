"""From detections and a frame's depth to objects in the optical frame."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.frame import Ground
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.graph.scene_graph import UNKNOWN, DepthSource, SceneObject, UprightBox, Vector
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR, EncodedFrame
from vrd_depth_ros.perception.object_depth import object_depths

_SOURCES = tuple(DepthSource)
# Standard deviations: of the choice of an object's pixels, relative to their spread; and of a
# box's centre, relative to its size.
_CHOICE_ERROR = 0.5
_CENTRE_ERROR = 0.05
_THINNEST = 0.01

# A box's centre, then the middles of its left, right, top and bottom sides, from its corners.
_X_OF_POINTS = np.array([[0.5, 1, 0, 0.5, 0.5], [0.5, 0, 1, 0.5, 0.5]], np.float32)
_Y_OF_POINTS = np.array([[0.5, 0.5, 0.5, 1, 0], [0.5, 0.5, 0.5, 0, 1]], np.float32)


def locate(
    encoded: EncodedFrame, detections: Sequence[Detection], ids: Sequence[str], boxes: Floats
) -> tuple[SceneObject, ...]:
    """Return the detections as objects; `boxes` are theirs as shares of the camera's image."""
    if not detections:
        return ()
    (depth, extent, spread), sources = _measure(encoded, boxes)
    vectors: list[list[Vector]] = [[UNKNOWN] * len(boxes)] * 3
    if encoded.frame.camera is not None:
        errors = np.array([math.nan, encoded.error, SENSOR_ERROR])
        stddev = np.hypot(errors[sources] * depth, _CHOICE_ERROR * spread)
        table = _project(encoded.frame.camera, boxes, depth, extent, stddev)
        vectors = [
            [(x, y, z) if z == z else UNKNOWN for x, y, z in part] for part in table.tolist()
        ]
    axes = Ground(0.0, np.array(up_of(encoded))).camera_pose()[:3, :3].T
    return tuple(
        _boxed(
            SceneObject(
                name, each.label, each.score, each.index, each.box, z, _SOURCES[source], *rest
            ),
            axes,
        )
        for name, each, z, source, *rest in zip(
            ids, detections, _plain(depth), sources.tolist(), *vectors, strict=True
        )
    )


def up_of(encoded: EncodedFrame) -> Vector:
    """Return the direction against gravity in the optical frame."""
    frame = encoded.frame
    known = (
        frame.ground.up if frame.ground and frame.ground.up is not None else UP[encoded.rotation]
    )
    x, y, z = map(float, known if frame.pose is None else frame.pose[2, :3])
    return x, y, z


def _boxed(item: SceneObject, axes: np.ndarray) -> SceneObject:
    """Add the covariance, and an upright box as deep as it is narrow."""
    if math.isnan(item.position[2]):
        return item
    ray = np.divide(item.position, item.position[2])
    along = ray * item.position_stddev[2]
    across = np.maximum(np.square(item.position_stddev) - np.square(along), 0)
    length, width, height = (np.abs(axes.T) @ item.size).tolist()
    length = max(length, min(width, height))
    centre = item.position + ray * max(length - item.size[2], 0) / 2
    turn = tuple(Rotation.from_matrix(axes).as_quat().tolist())
    return replace(
        item,
        position_covariance=tuple((np.outer(along, along) + np.diag(across)).ravel().tolist()),
        box_3d=UprightBox(tuple(centre.tolist()), (length, width, height), turn),
    )


def _plain(values: Floats) -> list[float]:
    # One NaN object keeps equal graphs equal.
    return [math.nan if math.isnan(value) else value for value in values.tolist()]


def _measure(encoded: EncodedFrame, boxes: Floats) -> tuple[Floats, np.ndarray]:
    """Return [3, N] depth, extent and spread, measured where they can be, and their sources."""
    table = np.full((3, len(boxes)), math.nan, np.float32)
    sources = np.zeros(len(boxes), np.intp)
    for source, depth_map in (
        (DepthSource.MEASURED, encoded.frame.sensor_depth),
        (DepthSource.PREDICTED, encoded.predicted_metres),
    ):
        if depth_map is not None and not sources.all():
            found = object_depths(depth_map, boxes)
            new = (sources == DepthSource.NONE) & np.isfinite(found.depth)
            np.copyto(table, (found.depth, found.extent, found.spread), where=new)
            sources[new] = source
    return table, sources


def _project(
    camera: Camera, boxes: Floats, depth: Floats, extent: Floats, stddev: Floats
) -> Floats:
    """Return [3, N, 3]: positions, sizes, and the positions' standard deviations."""
    # A box's corners lie between pixels, and a camera's coordinates at pixels' centres.
    columns = boxes[:, 0::2] @ _X_OF_POINTS * camera.width - 0.5
    rows = boxes[:, 1::2] @ _Y_OF_POINTS * camera.height - 0.5
    rays = camera.rays(np.stack([columns, rows], axis=-1).reshape(-1, 2))[:, :2].reshape(-1, 5, 2)
    table = np.empty((3, len(boxes), 3), np.float32)
    position, size, error = table
    position[:, :2], position[:, 2] = rays[:, 0] * depth[:, None], depth
    size[:, 0] = np.abs(rays[:, 2, 0] - rays[:, 1, 0]) * depth
    size[:, 1] = np.abs(rays[:, 4, 1] - rays[:, 3, 1]) * depth
    size[:, 2] = np.maximum(extent, _THINNEST)
    error[:, :2] = np.hypot(rays[:, 0] * stddev[:, None], _CENTRE_ERROR * size[:, :2])
    error[:, 2] = stddev
    table[np.isnan(table).any(axis=2)] = math.nan
    return table
