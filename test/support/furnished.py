"""A room of blocks, seen with exact depth. Its picture is noise, so only geometry can answer."""

import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import OPTICAL_AXES
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.training.furnishing import Thing
from vrd_depth_ros.training.rendering import cast

CAMERA = Camera.pinhole(320, 240, 260)
TURN = Rotation.from_euler("ZYX", (90, 24, 4), degrees=True).as_matrix() @ OPTICAL_AXES
EYE = np.array([2.0, -3.3, 1.45])
LEGS = [((x, y, 0), (x + 0.05, y + 0.05, 0.7)) for x in (1.4, 2.55) for y in (-1.9, -1.25)]
BLOCKS = {
    "table": [((1.4, -1.9, 0.7), (2.6, -1.2, 0.75)), *LEGS],
    "cup": [((1.7, -1.75, 0.75), (1.8, -1.65, 0.87))],
    "bottle": [((1.88, -1.74, 0.75), (1.96, -1.66, 1.0))],
    "bag": [((1.85, -1.85, 0), (2.2, -1.6, 0.35))],
    "cabinet": [((2.2, -0.45, 0), (3.4, 0, 1.0))],
    "vase": [((2.45, -0.35, 1.0), (2.62, -0.18, 1.3))],
}


def furnished(*left_out):
    """Return a picture, its depth, and detections of all but some things."""
    things = [Thing(label, np.array(blocks, float)) for label, blocks in BLOCKS.items()]
    depth, shown = cast(things, CAMERA, TURN, EYE)
    detections = [
        Detection(label, 0.9, (columns.start, rows.start, columns.stop, rows.stop))
        for label, (rows, columns) in zip(
            BLOCKS, find_objects(np.maximum(shown + 1, 0)), strict=True
        )
        if label not in left_out
    ]
    return (
        np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8),
        depth,
        detections,
    )


def in_room(point):
    return TURN @ point + EYE
