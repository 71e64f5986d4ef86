"""What a model bundle says about itself."""

from dataclasses import dataclass, field
from typing import Any

FORMAT_VERSION = 1
CUES = ("class", "location", "appearance", "depth")
CANONICAL_LENS = 0.9367
"""A 63 degree horizontal field of view at 4:3, as `Camera.lens` gives it.

New depth networks predict for this lens, and a camera without intrinsics is taken to have it.
"""


@dataclass(frozen=True)
class DepthSpec:
    """The image network's depth output."""

    kind: str
    """`metric`, or `relative`, which is never published as metres."""
    size: tuple[int, int]
    """Width and height."""
    range: tuple[float, float]
    """The nearest and farthest metres that it was trained on."""
    focal: float | None
    """The lens that it predicts for, as `Camera.lens` gives it; None if metres ignore the lens."""
    follows_distortion: bool = False
    """Whether the lens counts pixel by pixel, by how much it magnifies there."""

    def scale(self, lens: float | None) -> float:
        """Return the factor from the network's output to metres; 1 for an unknown lens."""
        return 1.0 if lens is None or self.focal is None else lens / self.focal


@dataclass(frozen=True)
class Pretrained:
    """A pretrained encoder that the bundle's weights build on."""

    name: str
    """A hub name or a folder."""
    sha256: str
    """The hash of its weights file."""


@dataclass(frozen=True)
class TrainingData:
    """One dataset split that a stage was trained on."""

    stage: str
    dataset: str
    split: str
    scenes: int


@dataclass(frozen=True)
class Manifest:
    """The contents of a bundle's `manifest.json`."""

    preset: str
    predicates: tuple[str, ...]
    input_size: tuple[int, int]
    """Width and height."""
    depth: DepthSpec
    cues: tuple[str, ...] = CUES
    pretrained: dict[str, Pretrained] = field(default_factory=dict)
    """By role: `text`, `image`, and whatever else the preset uses."""
    options: dict[str, Any] = field(default_factory=dict)
    """Settings that only the preset's networks read."""
    training_data: tuple[TrainingData, ...] = ()
    scores: dict[str, float] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
