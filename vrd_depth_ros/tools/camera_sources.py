"""What the camera node plays: photographs, a video or a webcam."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Ground
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.pictures import read_picture
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.scale.ground import measured_ground

PICTURE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")
# The calibration that scikit-image documents for its stereo photograph.
MOTORCYCLE_CAMERA = Camera.pinhole(741, 500, 994.978, cx=311.193, cy=254.877)
BASELINE, DISPARITY_OFFSET = 0.193001, 31.086
_USUAL_VIDEO_RATE = 30.0
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Picture:
    """One picture of a source."""

    name: str
    rgb: Pixels
    camera: Camera | None = None
    ground: Ground | None = None


@dataclass(frozen=True)
class Source:
    """At least one picture."""

    pictures: Iterator[Picture]
    rate: float | None = None
    """Frames a second; None for photographs, which are unrelated to each other."""


def open_source(source: str) -> Source:
    """Open a picture, a folder of them, a video, or a webcam's number or device; "" is a sample."""
    path = Path(source).expanduser()
    if not source:
        opened = Source(_samples())
    elif path.is_dir():
        opened = Source(_pictures(sorted(filter(_is_picture, path.iterdir()))))
    elif path.exists():
        opened = Source(_pictures([path])) if _is_picture(path) else _video(path)
    elif source.isdecimal():
        opened = _video(Path(f"/dev/video{source}"))
    else:
        raise InputError(
            f"The source {path.absolute()} does not exist. Give a video, a picture, a folder of "
            "pictures, or a webcam's number."
        )
    first = next(opened.pictures, None)
    if first is None:
        raise InputError(
            f"The source {source} gives no picture. Give a video that OpenCV reads, a connected "
            f"webcam that is not in use, or a folder with {', '.join(PICTURE_SUFFIXES)} files."
        )
    return Source(chain([first], opened.pictures), opened.rate)


def _samples() -> Iterator[Picture]:
    if find_spec("skimage") is None:
        raise InputError("The sample photographs need scikit-image. Install it, or give a source.")
    from skimage import data

    yield Picture("coffee", data.coffee())
    yield Picture("astronaut", data.astronaut())
    # Last, because subscribers would apply its calibration to whatever followed it.
    ground = measured_ground(motorcycle_depth(), MOTORCYCLE_CAMERA)
    yield Picture("motorcycle", data.stereo_motorcycle()[0], MOTORCYCLE_CAMERA, ground)


def motorcycle_depth() -> Floats:
    """Return the measured metres of the stereo photograph's left view, with NaN in the holes."""
    from skimage import data

    disparity = data.stereo_motorcycle()[2]
    metres = MOTORCYCLE_CAMERA.fx * BASELINE / (disparity + DISPARITY_OFFSET)
    return np.where(np.isfinite(disparity), metres, np.nan)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def _pictures(paths: Sequence[Path]) -> Iterator[Picture]:
    for path in paths:
        try:
            yield Picture(path.stem, read_picture(path))
        except InputError as error:
            _LOG.warning("Skipped a picture: %s", error)


def _video(path: Path) -> Source:
    capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2 if path.is_char_device() else cv2.CAP_ANY)

    def frames() -> Iterator[Picture]:
        try:
            while (frame := capture.read())[0]:
                yield Picture(path.stem, np.asarray(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)))
        finally:
            capture.release()

    rate = capture.get(cv2.CAP_PROP_FPS)
    return Source(frames(), rate if 0 < rate < math.inf else _USUAL_VIDEO_RATE)
