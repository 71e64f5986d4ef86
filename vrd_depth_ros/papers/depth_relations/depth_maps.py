"""Predicted depth for every picture of a dataset, as the paper's VRD-Depth."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.camera.sensor_depth import to_millimetres
from vrd_depth_ros.core.outputs import EVERYTHING, Output
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.evaluation.scenes import frame_of, progress
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.training.errors import TrainingError


def destinations(scenes: Sequence[Scene], out: Path) -> dict[Scene, Path]:
    """Name each picture's map in an empty folder, keeping the folders that tell pictures apart."""
    pictures = {scene: Path(os.path.abspath(scene.picture)) for scene in scenes if scene.picture}
    if not pictures:
        raise TrainingError("No scene of this split has a picture. Name another as DIR:SPLIT.")
    if out.is_file() or any(out.glob("[!.]*")):
        raise TrainingError(f"{out} is not an empty folder. Give --out a new one.")
    root = os.path.commonpath([picture.parent for picture in pictures.values()])
    distinct = set(pictures.values())
    clash = len({picture.with_suffix("") for picture in distinct}) < len(distinct)
    names = {scene: picture.relative_to(root) for scene, picture in pictures.items()}
    return {s: out / f"{name if clash else name.with_suffix('')}.png" for s, name in names.items()}


def write_depth_maps(pipeline: Pipeline, paths: Mapping[Scene, Path], out: Path) -> None:
    """Write what the node would publish for each picture, at the picture's size."""
    if pipeline.manifest.depth.kind != "metric":
        raise TrainingError("This model's depth is not in metres. Name one whose depth is.")
    with Output(out, "train depth-maps", EVERYTHING).staged() as folder:
        for scene in progress(list(paths)):
            depth = to_millimetres(pipeline.encode(frame_of(scene)).depth)
            write_picture(folder / paths[scene].relative_to(out), depth)
