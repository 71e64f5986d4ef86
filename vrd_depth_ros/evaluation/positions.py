"""The error of objects' 3D positions, on scenes whose objects have a measured distance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.box_depths import box_depths
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import detections_of, frame_of, progress, require
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline


def measure_positions(pipeline: Pipeline, scenes: Sequence[Scene]) -> Report:
    """Score positions from predicted and from sensor depth, beside the mean depth of each box.

    The true position is the median measured depth of the object's own pixels, on the ray through
    its box's centre.
    """
    usable = [
        scene
        for scene in scenes
        if scene.camera and scene.has_depth and scene.labels
        if scene.object_depths is not None and not scene.perceived_depths
    ]
    rows: dict[tuple[str, str], list[Floats]] = defaultdict(list)
    for scene in progress(require(usable, "a camera, a depth map and objects' depths in metres")):
        predicted = pipeline.encode(frame_of(scene))
        measured = replace(predicted, frame=replace(predicted.frame, sensor_depth=scene.depth()))
        for source, encoded in (("predicted", predicted), ("sensor", measured)):
            for method, errors in _errors(pipeline, scene, encoded).items():
                rows[source, method].append(errors)
    table = [_summarise(*key, np.concatenate(errors)) for key, errors in rows.items()]
    objects = sum(len(scene.labels) for scene in usable)
    return Report({"scenes": len(usable), "objects": objects}, {"position_error": table})


def _errors(pipeline: Pipeline, scene: Scene, encoded: EncodedFrame) -> dict[str, Floats]:
    """Return, by method, [N, 3] errors: in metres, as a share of the truth, and in deviations."""
    objects = pipeline.observe(encoded, detections_of(scene, encoded.frame.size)).graph.objects
    kept = [each.detection_index for each in objects]
    truth = np.asarray(scene.object_depths)[kept]
    positions = np.array([each.position for each in objects]).reshape(-1, 3)
    stddev = np.array([each.position_stddev[2] for each in objects])
    along_ray = np.linalg.norm(positions, axis=1) / positions[:, 2]
    own = np.abs(positions[:, 2] - truth)
    mean = np.abs(box_depths(scene, encoded.depth)[kept] - truth)
    return {
        "own pixels": np.stack([own * along_ray, own / truth, own / stddev], axis=1),
        "box mean": np.stack([mean * along_ray, mean / truth, mean * np.nan], axis=1),
    }


def _summarise(source: str, method: str, errors: Floats) -> Row:
    metres, shares, deviations = errors[np.isfinite(errors[:, 0])].T
    figures = dict.fromkeys(("median_cm", "mean_cm", "mean_percent"), np.nan)
    if len(metres):
        values = (np.median(metres), metres.mean(), shares.mean())
        figures = {name: 100 * float(value) for name, value in zip(figures, values, strict=True)}
    stated = np.isfinite(deviations).any()
    for count in (1, 2):
        within = float(100 * np.mean(deviations <= count)) if stated else np.nan
        figures[f"within_{count}_stddev"] = within
    return {"depth": source, "method": method, "objects": len(metres), **figures}
