"""One labelled picture, whichever format it came from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from vrd_depth_ros.camera.calibration import same_shape
from vrd_depth_ros.camera.frame import check_size
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.pictures import read_picture, read_samples
from vrd_depth_ros.camera.sensor_depth import MILLIMETRE, to_metres, vetted_depth
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Pixels
from vrd_depth_ros.datasets.errors import DatasetError, reading

IN_FRONT, NEUTRAL, BEHIND = range(3)
NEUTRAL_FACTOR = 1.1
"""Objects whose metres differ by no more than this factor are neither in front nor behind."""
GROUP_LENGTH = 25
"""Consecutive frames often show the same room, so this many of them make a group."""

Triple = tuple[int, str, int]
"""The subject's index, the predicate and the object's index."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture's objects, relations and depth; what its dataset lacks is empty or None."""

    name: str
    key: str
    """The same wherever the dataset lies; bundles record it, so that evaluation can refuse it."""
    group: str
    """Scenes of a group look alike, and belong in the same fold."""
    size: tuple[int, int]
    """The width and height that `boxes` and `camera` refer to; the files may be smaller."""
    labels: tuple[str, ...] = ()
    boxes: Floats = field(default_factory=lambda: as_boxes([]))
    """[N, 4] as x0, y0, x1, y1."""
    relations: tuple[Triple, ...] = ()
    """As annotated: a row may be repeated, or relate an object to itself."""
    order: Indices = field(default_factory=lambda: both_directions([]))
    """[M, 3] as subject, object and IN_FRONT, NEUTRAL or BEHIND, each pair in both directions."""
    object_depths: Floats | None = None
    """[N], NaN where unknown."""
    perceived_depths: bool = False
    """Whether `object_depths` are ranks from 0 to 100 instead of metres."""
    flags: tuple[tuple[str, ...], ...] = ()
    """For each object, Pascal VOC's pose and whether it is occluded, truncated or difficult."""
    camera: Camera | None = None
    pose: Pose | None = None
    """The optical frame in a world that stands still, which need not be level."""
    picture: Path | None = None
    follow_exif: bool = True
    depth_file: Path | None = None
    scored_region: tuple[float, float, float, float] | None = None
    """The box within which depth is scored, if not everywhere."""

    def __post_init__(self) -> None:
        count = len(self.labels)
        if min(self.size) <= 0:
            raise ValueError(f"the picture's size is {self.size[0]}x{self.size[1]}")
        if len(self.boxes) != count:
            raise ValueError(f"there are {count} labels for {len(self.boxes)} boxes")
        sound = np.isfinite(self.boxes).all(1) & (self.boxes[:, 2:] >= self.boxes[:, :2]).all(1)
        if not sound.all():
            index = int(sound.argmin())
            raise ValueError(
                f"object {index}'s box {self.boxes[index].tolist()} is not [x0, y0, x1, y1]"
            )
        named = [index for subject, _, target in self.relations for index in (subject, target)]
        for index in {*named, *self.order[:, :2].ravel().tolist()}:
            if not isinstance(index, int | np.integer) or not 0 <= index < count:
                raise ValueError(f"a pair names object {index!r}, but there are {count} objects")

    @property
    def has_depth(self) -> bool:
        """Whether a depth map was measured."""
        return self.depth_file is not None

    @property
    def lens(self) -> float | None:
        """The camera's focal length in image sizes, if it is known."""
        return None if self.camera is None else self.camera.lens

    def rgb(self) -> Pixels:
        """Read the picture, at the file's own size."""
        if self.picture is None:
            raise DatasetError(f"Scene {self.name} has no picture. Use a split with pictures.")
        return read_picture(self.picture, self.follow_exif)

    def depth(self) -> Floats:
        """Read the depth map as metres with NaN holes, at the file's own size."""
        if self.depth_file is None:
            raise DatasetError(f"Scene {self.name} has no depth map. Use an RGB-D dataset.")
        with reading(self.depth_file):
            if self.depth_file.suffix.lower() == ".npy":
                stored = np.asarray(np.load(self.depth_file, mmap_mode="r", allow_pickle=False))
                check_size(stored.size, 1)
            else:
                stored = read_samples(self.depth_file)
            metres, problems = vetted_depth(stored, MILLIMETRE)
            height, width = stored.shape
            if not same_shape((width, height), self.size):
                raise ValueError(
                    f"it has {width}x{height} pixels, so it is not aligned with its picture of "
                    f"{self.size[0]}x{self.size[1]}"
                )
        if "sensor_depth_implausible" in problems:
            warnings.warn(
                f"The distances in {self.depth_file.parent} suggest another unit. Depth maps must "
                "hold 16-bit millimetres or floating-point metres.",
                stacklevel=1,
            )
        return to_metres(stored) if metres is None else metres


@dataclass(frozen=True)
class Dataset:
    """One split of a dataset."""

    kind: str
    split: str
    scenes: tuple[Scene, ...]
    predicates: tuple[str, ...] = ()
    """The format's vocabulary, or else the predicates that occur."""


def as_boxes(rows: ArrayLike) -> Floats:
    """Make an [N, 4] array, also of no rows."""
    boxes = np.asarray(rows, np.float32)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise ValueError("a box must have four numbers")
    return boxes.reshape(-1, 4)


def corners(centred: ArrayLike) -> Floats:
    """Turn [cx, cy, w, h] rows into [x0, y0, x1, y1]."""
    boxes = as_boxes(centred)
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def both_directions(rows: Sequence[tuple[int, int, int]]) -> Indices:
    """Complete depth order rows with their mirror images."""
    known = {(first, second): order for first, second, order in rows}
    mirrored = {(second, first): BEHIND - order for (first, second), order in known.items()}
    complete = sorted((*pair, order) for pair, order in (mirrored | known).items())
    return np.array(complete, np.intp).reshape(-1, 3)


def order_from_depths(
    depths: Floats, neutral: float = NEUTRAL_FACTOR, perceived: bool = False
) -> Indices:
    """Order all pairs of known depth; `neutral` is a factor for metres, a difference for ranks."""
    known = np.isfinite(depths)
    first, second = np.nonzero(known[:, None] & known & ~np.eye(len(depths), dtype=bool))
    order = compare_depths(depths[first], depths[second], neutral, perceived)
    return np.stack([first, second, order], axis=1)


def compare_depths(
    first: Floats, second: Floats, neutral: float = NEUTRAL_FACTOR, perceived: bool = False
) -> Indices:
    """Return IN_FRONT, NEUTRAL or BEHIND for each of `first` against `second`."""
    if perceived:
        closer, farther = first + neutral < second, second + neutral < first
    else:
        closer, farther = first * neutral < second, second * neutral < first
    return np.select([closer, farther], [IN_FRONT, BEHIND], NEUTRAL).astype(np.intp)
