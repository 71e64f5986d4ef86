"""What the networks of every preset offer to training and export."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

MEAN = (123.675, 116.28, 103.53)
DEVIATION = (58.395, 57.12, 57.375)


class Depth(NamedTuple):
    """A depth network's answer for B pictures."""

    metres: Tensor
    """[B, h, w], for the canonical lens."""
    deviation: Tensor
    """[B, 2]: of the log of the whole picture's scale, and of its shape at one place."""

    @classmethod
    def unstated(cls, metres: Tensor) -> "Depth":
        """Return the answer of a network that does not know its errors: deviations of zero."""
        return cls(metres, metres[:, 0, :2] * 0)


class ImageNetwork(nn.Module):
    """Pixels to depth and a feature map. `forward` is the exported image graph."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(DEVIATION).view(1, 3, 1, 1), persistent=False)

    def normalise(self, image: Tensor) -> Tensor:
        """Turn [B, H, W, 3] values of 0 to 255 into ImageNet's [B, 3, H, W]."""
        return (image.to(self.mean.dtype).permute(0, 3, 1, 2) - self.mean) * self.gain

    def encode(self, pixels: Tensor) -> Tensor:
        """Run the pretrained half of the depth network on normalised pixels."""
        raise NotImplementedError

    def decode(self, encoded: Tensor, pixels: Tensor) -> Depth:
        """Run the trained half."""
        raise NotImplementedError

    def encoder_parameters(self) -> list[nn.Parameter]:
        """Return the weights behind `encode` that training may adapt."""
        raise NotImplementedError


class Scenes(NamedTuple):
    """A batch of B scenes, each padded to N objects."""

    features: Tensor
    """[B, C, gh, gw]."""
    depth: Tensor
    """[B, h, w]; all zeros for a scene with no picture."""
    boxes: Tensor
    """[B, N, 4], as shares of the image."""
    labels: Tensor
    """[B, N, LABEL_WIDTH]."""
    aspect: Tensor
    """[B]."""
    present: Tensor
    """[B, N]: 1 for an object, 0 for padding."""

    def pictured(self) -> Tensor:
        """Return [B]: 1 where the scene has a picture."""
        return (self.depth[:, 0, 0] > 0).to(self.boxes.dtype)


class PairLogits(NamedTuple):
    """The relation graph's outputs before the sigmoid and softmax, with a batch axis."""

    related: Tensor
    predicates: Tensor
    order: Tensor


class Calibration(nn.Module):
    """Makes a triple's score its chance of being annotated; fitted on held-back scenes."""

    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("values", torch.empty(3))
        self.reset()

    def reset(self) -> None:
        """Leave the logits as they are."""
        self.values.copy_(torch.tensor([1.0, 0.0, 1.0]))

    def forward(self, related: Tensor, predicates: Tensor) -> tuple[Tensor, Tensor]:
        return related * self.values[0] + self.values[1], predicates * self.values[2]


class RelationNetwork(nn.Module):
    """Objects to scores for all ordered pairs. `forward` is the exported relation graph."""

    def logits(self, scenes: Scenes) -> PairLogits:
        """Score a batch of scenes."""
        raise NotImplementedError

    def forward(
        self,
        features: Tensor,
        depth: Tensor,
        boxes: Tensor,
        labels: Tensor,
        aspect: Tensor,
        present: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        present = (torch.ones_like(boxes[:, 0]) if present is None else present)[None]
        pairs = self.logits(Scenes(features, depth, boxes[None], labels[None], aspect, present))
        return (
            pairs.related[0].sigmoid(),
            pairs.predicates[0].softmax(-1),
            pairs.order[0].softmax(-1),
        )


class Networks(NamedTuple):
    """A preset's two networks."""

    image: ImageNetwork
    relations: RelationNetwork
    parts: dict[str, nn.Module]
    """The modules that are trained and stored separately, by the stem of their weight file."""
