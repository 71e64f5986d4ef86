"""Folders of pictures with depth maps, such as NYU Depth v2 and 7-Scenes."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.calibration_files import read_camera
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose, is_rigid
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.documents import MEGABYTE, read_text, typed
from vrd_depth_ros.datasets.errors import DatasetError, reading
from vrd_depth_ros.datasets.files import (
    files_in,
    fingerprint,
    picture_size,
    pictures_in,
    read_json,
)
from vrd_depth_ros.datasets.scene import GROUP_LENGTH, Dataset, Scene, as_boxes, order_from_depths
from vrd_depth_ros.detections.labels import normalise_label

DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".npy")
NYU_CAMERA = Camera(width=640, height=480, fx=518.858, fy=519.470, cx=325.582, cy=253.736)
NYU_SCORED_REGION = (41, 45, 601, 471)


class _Object(Struct):
    label: str
    box: list[float]
    depth: float | None = None


def splits(folder: Path) -> list[str]:
    """Name the splits on disk."""
    if _has_pairs(folder):
        return ["all"]
    return [child.name for child in sorted(folder.glob("*")) if _has_pairs(child)]


def read(folder: Path, split: str) -> Dataset:
    """Read a split's frames in the order of their numbers, with their objects if it lists any."""
    part = folder if _has_pairs(folder) else folder / split
    pictures, depths = _pairs(part)
    listing = part / "objects.json"
    objects = read_json(listing, dict) if listing.is_file() else {}
    scenes = []
    for number, name in enumerate(sorted(pictures, key=_natural)):
        picture = pictures[name]
        if name not in depths:
            raise DatasetError(
                f"{picture}: no depth map has the name {name}. Add one, or remove the picture."
            )
        scene = Scene(
            name=name,
            key=fingerprint(picture),
            group=f"{part.name}/{number // GROUP_LENGTH}",
            size=picture_size(picture),
            picture=picture,
            depth_file=depths[name],
            pose=_pose(part / f"{name}.pose.txt"),
        )
        with reading(listing, f"frame {name}"):
            scenes.append(_with_objects(scene, typed(objects.get(name, []), list[_Object])))
    if scenes and _is_nyu(scenes[0]):
        scenes = [
            replace(
                scene, key=f"nyu/{scene.name}", camera=NYU_CAMERA, scored_region=NYU_SCORED_REGION
            )
            for scene in scenes
        ]
        return Dataset("nyu", split, tuple(scenes))
    cameras = {size: camera_in([part, folder], size) for size in {scene.size for scene in scenes}}
    for camera in cameras.values():
        if camera and camera.doubt:
            warnings.warn(f"{part}: {camera.doubt}", stacklevel=1)
    return Dataset("rgbd", split, tuple(replace(s, camera=cameras[s.size]) for s in scenes))


def _has_pairs(folder: Path) -> bool:
    return ((folder / "rgb").is_dir() and (folder / "depth").is_dir()) or any(
        folder.glob("*.depth.*")
    )


def _pairs(folder: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    if (folder / "rgb").is_dir():
        depths = {path.stem: path for path in files_in(folder / "depth", *DEPTH_SUFFIXES)}
        return pictures_in(folder / "rgb"), depths
    pictures = pictures_in(folder).values()
    depth_files = files_in(folder, *DEPTH_SUFFIXES)
    return (
        {Path(path.stem).stem: path for path in pictures if path.stem.endswith(".color")},
        {Path(path.stem).stem: path for path in depth_files if path.stem.endswith(".depth")},
    )


def _pose(path: Path) -> Pose | None:
    """Read a frame's pose. Datasets mark a frame where tracking was lost with infinities."""
    if not path.is_file():
        return None
    with reading(path):
        pose = np.loadtxt(read_text(path).splitlines()).reshape(4, 4)
    return pose if is_rigid(pose) else None


def _natural(name: str) -> str:
    return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), name)


def _with_objects(scene: Scene, objects: list[_Object]) -> Scene:
    depths = np.array([item.depth for item in objects], np.float32)
    depths[depths <= 0] = np.nan
    return replace(
        scene,
        labels=tuple(normalise_label(item.label) for item in objects),
        boxes=as_boxes([item.box for item in objects]),
        object_depths=depths,
        order=order_from_depths(depths),
    )


def _is_nyu(scene: Scene) -> bool:
    """NYU comes without a calibration file, but its numbered pictures have a white frame."""
    if scene.size != (640, 480) or not re.fullmatch(r"[01]\d{3}", scene.name):
        return False
    rgb = scene.rgb()
    return all(edge.mean() > 245 for edge in (rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]))


def camera_in(folders: list[Path], size: tuple[int, int]) -> Camera | None:
    """Return the camera of the first folder that has a calibration file."""
    for folder in folders:
        if (path := folder / "camera_info.yaml").is_file():
            return read_camera(path, *size)
        if (path := folder / "camera-intrinsics.txt").is_file():
            with reading(path):
                k = np.loadtxt(read_text(path).splitlines()).reshape(9)
                return Calibration(*size, tuple(k.tolist())).camera()
    return None


def read_gravity(path: Path) -> dict[str, tuple[Floats, float]]:
    """Read lines of a frame's name, its up, and its camera's height, which is nan with no floor."""
    with reading(path):
        rows = [
            line.partition("#")[0].split() for line in read_text(path, 16 * MEGABYTE).splitlines()
        ]
        return {
            name: (np.array([x, y, z], np.float32), float(height))
            for name, x, y, z, height in filter(None, rows)
        }
