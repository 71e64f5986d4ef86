"""Scenes as the pipeline's inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np
from tqdm import tqdm

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Dataset, Scene
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.model.bundle import Bundle

T = TypeVar("T")


def frame_of(scene: Scene, grey: bool = False) -> Frame:
    """Read a scene's picture at the file's size, with the camera scaled to it."""
    rgb = scene.rgb()
    if grey:
        rgb = np.asarray(cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
    frame = Frame(0, "camera", rgb)
    return replace(frame, camera=scene.camera.resized(*frame.size)) if scene.camera else frame


def boxes_of(scene: Scene, size: tuple[int, int]) -> Floats:
    """Return a scene's boxes on its picture at another width and height."""
    return np.asarray(scene.boxes * np.tile(np.divide(size, scene.size), 2), np.float32)


def detections_of(scene: Scene, size: tuple[int, int]) -> list[Detection]:
    """Return a scene's objects as a perfect detector would find them in a frame of this size."""
    rows = zip(scene.labels, boxes_of(scene, size).tolist(), strict=True)
    return [Detection(label, 1.0, tuple(box), index=n) for n, (label, box) in enumerate(rows)]


def count_seen(bundle: Bundle, scenes: Iterable[Scene]) -> int:
    """Count the scenes that a bundle was trained on."""
    return sum(scene.key in bundle.seen for scene in scenes)


def refuse_overlap(bundle: Bundle, dataset: Dataset) -> None:
    """Refuse to score a bundle on scenes that it was trained on."""
    if seen := count_seen(bundle, dataset.scenes):
        raise EvaluationError(
            f"The bundle {bundle.folder} was trained on {seen} of the {len(dataset.scenes)} scenes "
            f"of {dataset.kind}:{dataset.split}, so a score would flatter it. Name another split "
            "as DIR:SPLIT, or another bundle with -p model:=DIR."
        )


def require(scenes: Sequence[Scene], what: str) -> Sequence[Scene]:
    """Return the scenes that a measurement can use, or say what the dataset lacks."""
    if not scenes:
        raise EvaluationError(f"No scene of this split has {what}. Name a dataset that does.")
    return scenes


def progress(scenes: Sequence[T]) -> Iterable[T]:
    """Show a progress bar on a terminal."""
    bar: Iterable[T] = tqdm(scenes, unit="scene", disable=None, leave=False)
    return bar
