"""Photographs with no depth, labelled by a teacher and by the usual sizes of what they show.

The network's depth is for one canonical lens, so it follows from how large things look. That is why
a cup gives a photograph its metres, although the lens is unknown.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.datasets.files import fingerprint, picture_size, pictures_in
from vrd_depth_ros.datasets.masks import Instance, read_instances
from vrd_depth_ros.training.cache import file_identity
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.samples import OTHER_DOUBT, ROOM_DOUBT, Sample, Source, Worth
from vrd_depth_ros.training.teacher import Teacher

LENGTHS = {
    **{"cup": (0.11, 0.25), "bottle": (0.21, 0.3), "wine glass": (0.18, 0.2), "bowl": (0.17, 0.35)},
    **{"fork": (0.16, 0.3), "knife": (0.18, 0.35), "spoon": (0.15, 0.35), "scissors": (0.18, 0.3)},
    **{"apple": (0.08, 0.2), "orange": (0.075, 0.2), "banana": (0.18, 0.3), "donut": (0.095, 0.2)},
    **{"pizza": (0.29, 0.35), "sandwich": (0.15, 0.3), "hot dog": (0.17, 0.3), "cake": (0.2, 0.5)},
    **{"cell phone": (0.11, 0.3), "mouse": (0.1, 0.2), "remote": (0.16, 0.3), "book": (0.22, 0.5)},
    **{"keyboard": (0.4, 0.25), "laptop": (0.42, 0.2), "toothbrush": (0.16, 0.3)},
    **{"microwave": (0.53, 0.2), "toilet": (0.7, 0.25), "tv": (0.65, 0.45), "cat": (0.48, 0.3)},
    **{"refrigerator": (1.65, 0.25), "chair": (0.75, 0.4), "vase": (0.22, 0.5)},
}
"""By class, the usual longest side of what is seen in metres, and the deviation of its log."""
HEIGHTS = {"car": (1.4, 0.25), "bus": (3.1, 0.2), "person": (1.62, 0.2), "fire hydrant": (0.8, 0.2)}
_NEAR, _FAR = 1.2, 9.0
"""The metres between which a photograph may be of a room."""
_MIDDLE = 0.6
"""The part of a wide lens's picture, along each side, that an ordinary lens would see."""
_SIZE = (160, 120)

Guess = Callable[[Pixels], Floats | None]
"""Returns a trained network's canonical depth of a picture, or None if that is not of a room."""


@dataclass(frozen=True)
class Photo:
    """A picture, and its objects if they are known."""

    scene: Scene
    instances: Sequence[Instance] = ()
    boxed: bool = False
    """The objects' outlines are only their boxes."""

    @cached_property
    def is_of_small_things(self) -> bool:
        """Whether it shows something that a hand could hold, and no traffic."""
        labels = {each.label for each in self.instances}
        return "car" not in labels and any(LENGTHS.get(name, (1,))[0] < 0.45 for name in labels)


def read_photos(folder: Path) -> list[Photo]:
    """List a folder's pictures, with the objects of its `instances.json` if it has one."""
    instances = read_instances(folder) or {}
    if not (pictures := pictures_in(folder)):
        raise TrainingError(f"{folder} holds no picture. Name a folder of photographs.")
    return [
        Photo(
            Scene(stem, fingerprint(path), stem, picture_size(path), picture=path),
            instances.get(stem, ()),
        )
        for stem, path in pictures.items()
    ]


def boxed_photo(scene: Scene) -> Photo:
    """Return a labelled picture as a photograph."""
    corners = scene.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].tolist()
    boxes = zip(scene.labels, corners, strict=True)
    return Photo(scene, [Instance(label, [outline]) for label, outline in boxes], boxed=True)


def in_teaching_order(photos: Sequence[Photo]) -> list[Photo]:
    """Put pictures in the order in which a teacher's time is best spent on them.

    Close-ups come most often, then traffic and unlabelled pictures, since RGB-D sets lack those.
    """

    def shuffled(some: list[Photo]) -> list[Photo]:
        return [some[n] for n in np.random.default_rng(0).permutation(len(some))]

    boxed = shuffled([photo for photo in photos if photo.boxed])
    photos = [photo for photo in photos if not photo.boxed]
    near = [photo for photo in photos if photo.is_of_small_things]
    others = [photo for photo in photos if photo.instances and not photo.is_of_small_things]
    others.sort(key=lambda photo: -sum(each.label == "car" for each in photo.instances))
    plain = shuffled([photo for photo in photos if not photo.instances])
    kinds = ((near, 2.0), (others, 1.0), (plain, 1.5), (boxed, 1.0))
    turns = [(n / pace, photo) for kind, pace in kinds for n, photo in enumerate(kind)]
    return [photo for _, photo in sorted(turns, key=lambda turn: turn[0])]


def photographed(photos: Sequence[Photo], teach: bool, focal: float, guess: Guess) -> Source:
    """Return photographs as a source; those that the teacher does not see give only a scale."""
    teacher, labels = Teacher(), dict[int, tuple[Floats, Worth] | None]()

    def draw(random: np.random.Generator) -> Sample:
        for number in random.permutation(len(photos)).tolist():
            rgb = photos[number].scene.rgb()
            if number not in labels:
                shape = teacher.depth(rgb) if teach else None
                labels[number] = label_of(photos[number], rgb, shape, focal, guess)
            if label := labels[number]:
                return Sample(rgb, *label)
        raise TrainingError("No picture that the teacher skips has a known size. Raise --teach.")

    identity = [(file_identity(photo.scene.picture), photo.instances) for photo in photos]
    return Source(draw, len(photos), (identity, teach))


def label_of(
    photo: Photo, rgb: Pixels, shape: Floats | None, focal: float, guess: Guess
) -> tuple[Floats, Worth] | None:
    """Scale the teacher's `shape` by whatever tells the size; None if there is neither."""
    metres, weights = _by_sizes(photo, focal)
    if by_sizes := bool(weights.any()):
        belief = 0.6 if photo.is_of_small_things else 0.3
    else:
        metres = _by_middle(rgb, guess) if not photo.instances else metres
        weights, belief = (metres > 0).astype(np.float32), 0.4
    if not (known := weights > 0).any():
        return None if shape is None else (shape, Worth(0.0, 1.0, 1.0))
    depth = metres
    if shape is not None:
        ratios = np.log(metres[known] / cv2.resize(shape, _SIZE)[known])
        depth = shape * np.float32(math.exp(np.average(ratios, weights=weights[known])))
    is_room = not by_sizes or _NEAR < np.median(depth[depth > 0]) < _FAR
    taught = float(shape is not None)
    return depth, Worth(belief, taught, taught, ROOM_DOUBT if is_room else OTHER_DOUBT)


def _by_sizes(photo: Photo, focal: float) -> tuple[Floats, Floats]:
    """Return the depth of each whole object of a usual size, and the weight of its pixels."""
    metres, weights = np.zeros((2, *_SIZE[::-1]), np.float32)
    size = np.array(photo.scene.size)
    for instance in photo.instances:
        if len(instance.outlines) != 1 or len(outline := instance.outlines[0]) < 3:
            continue
        low, high = outline.min(0), outline.max(0)
        (width, height), cut_off = high - low, min(*low, *(size - high)) < 3
        if instance.label in LENGTHS:
            (usual, spread), seen = LENGTHS[instance.label], max(cv2.minAreaRect(outline)[1])
        elif instance.label in HEIGHTS and (instance.label != "person" or height > 2.4 * width):
            (usual, spread), seen = HEIGHTS[instance.label], height
        else:
            continue
        if seen < 12:
            continue
        if photo.boxed:
            outline = (outline + (low + high) / 2) / 2  # A box's corners show something else.
        mask = np.zeros(_SIZE[::-1], np.uint8)
        own = cv2.fillPoly(mask, [(outline * _SIZE / size).astype(np.int32)], (1,)) > 0
        # What the frame cuts off is larger than it looks.
        metres[own] = usual * focal * math.sqrt(size.prod()) / (seen * (1.25 if cut_off else 1))
        weights[own] = seen / (spread + 0.4 * cut_off) ** 2 / max(own.sum(), 1)
    return metres, weights


def _by_middle(rgb: Pixels, guess: Guess) -> Floats:
    """Return a room's depth in the picture's middle, where a wide lens is an ordinary one."""

    def middle(image: np.ndarray) -> np.ndarray:
        top, left = (round(side * (1 - _MIDDLE) / 2) for side in image.shape[:2])
        return image[top : len(image) - top, left : image.shape[1] - left]

    metres = np.zeros(_SIZE[::-1], np.float32)
    if (depth := guess(np.ascontiguousarray(middle(rgb)))) is not None:
        middle(metres)[:] = cv2.resize(depth, middle(metres).shape[::-1]) / _MIDDLE
    return metres
