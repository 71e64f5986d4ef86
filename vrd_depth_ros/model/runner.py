"""What the pipeline asks of a backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.graph.scene_graph import PairScores

LABEL_WIDTH = 384

SLOTS = 96
"""The feature maps that a runner keeps: the default pairing window of frames at 60 Hz."""


@dataclass(frozen=True)
class ImageOutputs:
    """The image network's results, apart from the feature map, which stays in its slot."""

    depth: Floats
    """[height, width] of the manifest's `depth.size`, for the lens of `depth.focal`."""
    outdoor: float
    """The chance that the frame is outside the decoder's domain; above 0.5 it plainly is."""
    deviation: tuple[float, float] = (0.0, 0.0)
    """Of the log of the depth's scale, and of its shape; zeros if the network does not say."""


class Runner(Protocol):
    """A bundle's networks on one runtime, with a fixed ring of slots for feature maps."""

    @property
    def name(self) -> str:
        """`tensorrt`, `openvino` or `torch`."""

    @property
    def description(self) -> str:
        """The runtime's version, device and precision, and why it was chosen."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why something faster is not in use, if the user can change that."""

    def encode(self, image: Pixels, slot: int) -> ImageOutputs:
        """Run the image network on the result of `network_input`."""

    def relate(
        self, slot: int | None, depth: Floats | None, boxes: Floats, labels: Floats, aspect: float
    ) -> PairScores:
        """Score all pairs of two or more objects.

        `slot` is None for a scene with no picture. `depth` replaces the slot's predicted depth:
        it is positive, without holes, of the same size and in any unit. `boxes` are
        [x0, y0, x1, y1] as shares of the image, `labels` come from `embed`, and `aspect` is the
        image's width over its height. A crowd's pairs may be scored only as they are read.
        """

    def features(self, slot: int) -> Floats:
        """Return a slot's [channels, rows, columns] features, to be read before the next call."""

    def embed(self, labels: Sequence[str]) -> Floats:
        """Return [N, LABEL_WIDTH] unit vectors; the unknown class, "", is all zeros."""

    def close(self) -> None:
        """Free the runtime's memory."""


def network_input(rgb: Pixels, size: tuple[int, int]) -> Pixels:
    """Stretch a picture to the network's (width, height), in training as at run time."""
    # Two bilinear steps touch a fixed number of pixels, whatever the camera's resolution.
    double = cv2.resize(rgb, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(double, size, interpolation=cv2.INTER_AREA))
