"""A picture with depth to learn from, and how much of that depth can be believed."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.model.manifest import DepthSpec
from vrd_depth_ros.training.cache import file_identity

ROOM_DOUBT, OTHER_DOUBT = 0.17, 0.5
"""What a new camera and place add to the error of the log scale: in rooms, and anywhere else."""
CLOSE_UP = 0.95
"""A scene whose median depth is under this many metres is no room."""


class Worth(NamedTuple):
    """The weight of each part of a label in the loss."""

    scale: float
    shape: float
    edges: float
    doubt: float = math.nan
    """The least deviation that the network should state for such a scene; NaN if unknown.

    Its errors on the pictures that it learns from are too small to go by.
    """


class Sample(NamedTuple):
    """A picture and its label, which cover the same view at any two sizes."""

    rgb: Pixels
    depth: Floats
    """Metres for the canonical lens; 0 where unknown."""
    worth: Worth
    whole: bool = False
    """Its camera was chosen at random already, so it is not to be cropped."""


class Source(NamedTuple):
    """Somewhere to draw samples from."""

    draw: Callable[[np.random.Generator], Sample]
    weight: float
    """How often it is drawn from, against the others."""
    identity: object
    """What changes when its samples would."""


def measured(scenes: Sequence[Scene], spec: DepthSpec, general: bool) -> Source:
    """Return RGB-D frames as a source.

    A `general` model is for any camera, and a few measured tables do not tell it how far others
    are. Any other is for the places that it was trained in.
    """

    def draw(random: np.random.Generator) -> Sample:
        scene = scenes[int(random.integers(len(scenes)))]
        rgb, metres = scene.rgb(), np.nan_to_num(scene.depth())
        known = metres[::4, ::4][metres[::4, ::4] > 0]
        close_up = general and known.size > 0 and np.median(known) < CLOSE_UP
        # A sensor's edges are ragged, and a little beside the picture's.
        worth = Worth(1.0, 1.0, 0.3, OTHER_DOUBT if close_up else ROOM_DOUBT)
        return Sample(rgb, metres / np.float32(spec.scale(scene.lens)), worth)

    files = [(file_identity(s.picture), file_identity(s.depth_file), s.lens) for s in scenes]
    return Source(draw, len(scenes), (files, general))
