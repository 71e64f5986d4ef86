"""The world's scores on a recorded walk, through the node's own pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vrd_depth_ros.camera.frame import Ground
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detector import open_detector
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import frame_of, progress, require
from vrd_depth_ros.evaluation.world.measure import DEPTHS, compared
from vrd_depth_ros.evaluation.world.scores import match_by_place
from vrd_depth_ros.graph.json_lines import read_graph_lines
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator
from vrd_depth_ros.scale.ground import measured_ground
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.world.graph import WorldObject
from vrd_depth_ros.world.view import View, view_of
from vrd_depth_ros.world.world import World


def detections_for(
    scenes: Sequence[Scene], lines: Path | None, model: str, settings: Settings
) -> Callable[[Scene], list[Detection]]:
    """Return what gives a frame's detections: a file with a line for each, or else a detector."""
    if lines is None:
        detector = open_detector(model, settings=settings)
        return lambda scene: detector.detect(scene.rgb(), settings.image_rotation)
    frames = [
        [Detection(o.label, o.score, o.box) for o in line.graph.objects if o.detection_index >= 0]
        for line in read_graph_lines(lines)
    ]
    if len(frames) != len(scenes):
        raise EvaluationError(
            f"{lines} has {len(frames)} lines, and the walk {len(scenes)} frames. Give one line "
            "for each frame, in order, as `vrd-depth replay --jsonl` writes them."
        )
    by_name = {scene.name: found for scene, found in zip(scenes, frames, strict=True)}
    return lambda scene: by_name[scene.name]


def levelling(scenes: Sequence[Scene]) -> Pose:
    """Return the rotation that gives a walk's world a z that is up, by its level surfaces."""
    ups = [
        scene.pose[:3, :3] @ ground.up
        for scene in scenes[:: max(len(scenes) // 30, 1)]
        if scene.pose is not None and scene.camera and scene.has_depth
        if (ground := measured_ground(scene.depth(), scene.camera)) and ground.up is not None
    ]
    up = np.median(ups or [np.eye(3)[2]], axis=0)
    if up[2] > 0.99 * np.linalg.norm(up):
        return np.eye(4)
    turn = np.eye(4)
    turn[:3, :3] = Ground(0.0, up / np.linalg.norm(up)).camera_pose()[:3, :3]
    return turn


def observe_walk(
    pipeline: Pipeline,
    scenes: Sequence[Scene],
    detect: Callable[[Scene], list[Detection]],
    rate: float,
    level: Pose,
) -> dict[str, list[View]]:
    """Return each frame's view with its measured depth, and with one camera and odometry."""
    views: dict[str, list[View]] = {name: [] for name in DEPTHS}
    scales = {name: ScaleEstimator() for name in DEPTHS}
    for number, scene in enumerate(progress(scenes)):
        if scene.pose is None:
            continue
        stamp_ns, detections = SECOND + round(number * SECOND / rate), detect(scene)
        frame = replace(frame_of(scene), stamp_ns=stamp_ns, pose=level @ scene.pose)
        for name, measured in DEPTHS.items():
            given = replace(frame, sensor_depth=scene.depth() if measured else None)
            encoded = scales[name].update(pipeline.encode(given))
            views[name].append(view_of(pipeline.observe(encoded, detections)))
    return views


def measure_walk(
    pipeline: Pipeline,
    scenes: Sequence[Scene],
    truth: Sequence[WorldObject],
    detect: Callable[[Scene], list[Detection]],
    rate: float,
) -> Report:
    """Score the world of a posed RGB-D walk, whose true objects are in the frame of its poses."""
    usable = [each for each in scenes if each.pose is not None and each.camera and each.has_depth]
    level = levelling(require(usable, "a pose, intrinsics and measured depth"))
    return score_walk(observe_walk(pipeline, scenes, detect, rate, level), truth, level)


def score_walk(views: dict[str, list[View]], truth: Sequence[WorldObject], level: Pose) -> Report:
    """Fuse each list of views, and compare."""
    turned = [each._replace(position=tuple(level[:3, :3] @ each.position)) for each in truth]
    rows: list[Row] = []
    wrong: list[Row] = []
    for depth, frames in views.items():
        world = World()
        for view in frames:
            world.update(view)
        found = world.graph().objects
        placed = [(view, view.pose) for view in frames if view.pose is not None]
        rows.append({"depth": depth, "objects": len(found), **compared(found, placed, turned)})
        matches = match_by_place(found, turned)
        taken = {index for index, _ in matches.values()}
        missed = [each.label for index, each in enumerate(truth) if index not in matches]
        extra = [each.label for index, each in enumerate(found) if index not in taken]
        wrong.append({"depth": depth, "missed": ", ".join(missed), "extra": ", ".join(extra)})
    return Report({"true_objects": len(truth)}, {"mistakes": wrong, "walk": rows})
