"""A dataset's pairs of objects as rows of features and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.datasets.scene import NEUTRAL_FACTOR, Scene, compare_depths
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.papers.depth_order import features

FACTORS = (1.0, 1.05, NEUTRAL_FACTOR, 1.25)
RANK_DIFFERENCES = (0.0, 2.0, 5.0, 10.0)
BASES = ("geometric", "semantic", "perceptual", "scene")
GROUPS = (
    *((base,) for base in BASES),
    ("geometric", "semantic"),
    ("geometric", "semantic", "perceptual"),
    ("geometric", "semantic", "scene"),
    BASES,
)


@dataclass(frozen=True)
class Threshold:
    """How close in depth two objects must be to count as neutral."""

    value: float | None
    """A factor for metres, a difference for ranks, or None for the dataset's own classes."""
    perceived: bool = False

    def __str__(self) -> str:
        if self.value is None:
            return "as labelled"
        return f"{self.value:g}" if self.perceived else f"x{self.value:g}"

    def compare(self, depths: Floats) -> Indices:
        """Classify [M, 2] depths."""
        neutral = NEUTRAL_FACTOR if self.value is None else self.value
        return compare_depths(depths[:, 0], depths[:, 1], neutral, self.perceived)


def thresholds_for(scenes: Sequence[Scene], values: Sequence[float] = ()) -> list[Threshold]:
    """Return the sweep that suits the scenes' kind of depth."""
    for scene in scenes:
        if scene.object_depths is None or np.isnan(scene.object_depths[scene.order[:, :2]]).any():
            return [Threshold(None)]
    perceived = scenes[0].perceived_depths
    if not perceived and any(value < 1 for value in values):
        raise EvaluationError("For metres, a threshold is a factor of 1 or more, such as 1.1.")
    usual = RANK_DIFFERENCES if perceived else FACTORS
    return [Threshold(value, perceived) for value in values or usual]


@dataclass(frozen=True)
class Pairs:
    """The ordered pairs of some scenes, scene by scene."""

    scenes: Sequence[Scene]
    rows: Sequence[Indices]
    """For each scene, the chosen rows of its `order`."""
    blocks: dict[str, Floats]
    """By base group; the semantic block holds two class numbers."""
    descriptor: str

    @property
    def scene_numbers(self) -> Indices:
        """Each pair's place in `scenes`."""
        return np.repeat(np.arange(len(self.rows)), [len(rows) for rows in self.rows])

    def spread(self, per_object: Sequence[Floats]) -> Floats:
        """Turn each scene's values per object into [M, 2] values per pair."""
        chosen = zip(per_object, self.rows, strict=True)
        return np.concatenate([values[rows[:, :2]] for values, rows in chosen])

    def targets(self, threshold: Threshold) -> Indices:
        """Return each pair's class."""
        if threshold.value is None:
            return np.concatenate(self.rows)[:, 2]
        return threshold.compare(self.spread([np.asarray(s.object_depths) for s in self.scenes]))


def sample_rows(scenes: Sequence[Scene], limit: int, seed: int = 0) -> list[Indices]:
    """Choose about `limit` rows of the scenes' order (0 for all), each with its mirror image."""
    share = limit / sum(len(scene.order) for scene in scenes) if limit else 1.0
    random = np.random.default_rng(seed)
    chosen = []
    for scene in scenes:
        draws = random.random((len(scene.labels),) * 2)
        pairs = scene.order[:, :2]
        chosen.append(scene.order[draws[pairs.min(1), pairs.max(1)] < share])
    return chosen


def build_pairs(scenes: Sequence[Scene], rows: Sequence[Indices]) -> Pairs:
    """Compute every feature of the chosen rows."""
    descriptor, descriptors = features.scene_descriptors(scenes)
    classes = {name: n for n, name in enumerate(sorted({x for s in scenes for x in s.labels}))}
    blocks: dict[str, list[Floats]] = {base: [] for base in BASES}
    for scene, chosen, described in zip(scenes, rows, descriptors, strict=True):
        first, second = chosen[:, 0], chosen[:, 1]
        geometry = features.geometric(scene.boxes[first], scene.boxes[second], scene.size)
        numbers = np.array([classes[label] for label in scene.labels], np.float32)
        flags = features.perceptual(scene)
        blocks["geometric"].append(np.hstack(list(geometry.values())))
        blocks["semantic"].append(numbers[chosen[:, :2]])
        blocks["perceptual"].append(np.hstack([flags[first], flags[second]]))
        blocks["scene"].append(np.tile(described, (len(chosen), 1)))
    joined = {base: np.concatenate(parts) for base, parts in blocks.items()}
    return Pairs(scenes, rows, joined, descriptor)
