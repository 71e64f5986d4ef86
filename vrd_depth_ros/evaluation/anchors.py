"""What a robot would know of a scene, taken from its measured depth and its pose."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum

import numpy as np

from vrd_depth_ros.camera.frame import Frame, Ground
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.scenes import require
from vrd_depth_ros.scale.ground import measured_ground

_SPARSE_POINTS = 200


class Anchor(str, Enum):
    """A source of scale."""

    GROUND = "ground"
    HEIGHT = "height"
    MOTION = "motion"
    SCAN = "scan"
    SPARSE = "sparse"


def read_anchors(names: Iterable[str], scenes: Sequence[Scene]) -> list[Anchor]:
    """Return the anchors of these names, if the scenes can give them."""
    try:
        anchors = [Anchor(name.lower()) for name in names]
    except ValueError as error:
        raise EvaluationError(f"{error}. Choose from {', '.join(Anchor)}.") from error
    if set(anchors) - {Anchor.SPARSE}:
        require([scene for scene in scenes if scene.camera], "camera intrinsics")
    if Anchor.MOTION in anchors:
        require([scene for scene in scenes if scene.pose is not None], "a pose")
    return anchors


def anchored(frame: Frame, scene: Scene, anchor: Anchor) -> Frame:
    """Give a scene's frame one anchor, where the scene has what that takes."""
    if anchor == Anchor.MOTION:
        return replace(frame, pose=scene.pose)
    depth = scene.depth()
    if anchor in (Anchor.GROUND, Anchor.HEIGHT):
        ground = measured_ground(depth, scene.camera) if scene.camera else None
        if ground and anchor == Anchor.HEIGHT:
            ground = Ground(ground.height)
        return replace(frame, ground=ground)
    if anchor == Anchor.SPARSE:
        known = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(depth)))
        depth = depth.copy()
        depth.ravel()[known[_SPARSE_POINTS:]] = np.nan
        return replace(frame, sensor_depth=depth)
    if scene.camera is None:
        return frame
    height, width = depth.shape
    row = height * 3 // 5
    rays = scene.camera.resized(width, height).rays([(column, row) for column in range(width)])
    return replace(frame, points=rays * depth[row, :, None])
