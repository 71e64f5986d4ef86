"""DETR as the bundled detector's graph: bytes of any size in, scores and boxes out."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import DetrForObjectDetection

from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.networks.base import ImageNetwork
from vrd_depth_ros.networks.pretrained import folder_of

_NORM_EPSILON = 1e-5


class FoldedConvolution(nn.Module):
    """A convolution with the frozen batch normalisation after it, in floats or as INT8."""

    weight: Tensor
    bias: Tensor
    steps: Tensor | None

    def __init__(self, convolution: Any, norm: Any) -> None:
        super().__init__()
        gain = norm.weight * (norm.running_var + _NORM_EPSILON).rsqrt()
        self.register_buffer("weight", convolution.weight.detach() * gain.view(-1, 1, 1, 1))
        self.register_buffer("bias", norm.bias - norm.running_mean * gain)
        self.register_buffer("steps", None)
        self.register_buffer("zeros", torch.zeros_like(gain, dtype=torch.int32))
        self.stride, self.padding = convolution.stride, convolution.padding

    def quantise(self) -> None:
        """Switch to INT8, for good."""
        self.steps = self.weight.abs().amax((1, 2, 3)) / 127 + 1e-12

    def forward(self, maps: Tensor) -> Tensor:
        weight, zeros = self.weight, self.get_buffer("zeros")
        if self.steps is not None:
            weight = torch.fake_quantize_per_channel_affine(weight, self.steps, zeros, 0, -128, 127)
        return functional.conv2d(maps, weight, self.bias, self.stride, self.padding)


class QuantisableRelu(nn.Module):
    """A ReLU whose output can be rounded to bytes, over the range that it has met."""

    def __init__(self) -> None:
        super().__init__()
        self.peaks: list[float] | None = None
        self.step = 0.0

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.relu()
        if self.peaks is not None:
            self.peaks.append(float(maps.max()))
        if self.step:
            return torch.fake_quantize_per_tensor_affine(maps, self.step, 0, 0, 255)
        return maps


class Detr(ImageNetwork):
    """The transformers model, without the masks that only a batch of padded pictures needs."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained(folder_of(pretrained))
        self.backbone = self.detr.model.backbone.model
        for block in list(self.backbone.modules()):
            for number in "123":
                if convolution := getattr(block, f"conv{number}", None):
                    norm = getattr(block, f"bn{number}")
                    setattr(block, f"conv{number}", FoldedConvolution(convolution, norm))
                    setattr(block, f"bn{number}", nn.Identity())
                    setattr(block, f"act{number}", QuantisableRelu())
            if shortcut := getattr(block, "downsample", None):
                block.downsample = FoldedConvolution(*shortcut)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return each query's [classes] chances, and its box as shares: x0, y0, x1, y1."""
        model = self.detr.model
        maps = model.input_projection(self.backbone(self.normalise(image))[-1])
        everywhere = torch.ones_like(maps[:, 0], dtype=torch.float32)
        places = model.position_embedding(maps.shape, maps.device, torch.float32, everywhere)
        tokens, places = (each.flatten(2).transpose(1, 2) for each in (maps, places))
        for layer in model.encoder.layers:
            tokens = layer(tokens, None, spatial_position_embeddings=places)
        queries = model.query_position_embeddings.weight[None]
        found = torch.zeros_like(queries)
        for layer in model.decoder.layers:
            found = layer(found, None, places, queries, tokens)
        found = model.decoder.layernorm(found)[0]
        centres, sizes = self.detr.bbox_predictor(found).sigmoid().split(2, -1)
        scores = self.detr.class_labels_classifier(found).softmax(-1)[:, :-1]
        return scores, torch.cat([centres - sizes / 2, centres + sizes / 2], -1)

    @torch.no_grad()
    def quantise(self, pictures: Sequence[Pixels]) -> None:
        """Switch the backbone, which is most of the work, to INT8 ranges that suit the pictures."""
        relus = [layer for layer in self.modules() if isinstance(layer, QuantisableRelu)]
        for relu in relus:
            relu.peaks = []
        for picture in pictures:
            self.backbone(self.normalise(torch.from_numpy(picture)[None]))
        for relu in relus:
            relu.step, relu.peaks = float(torch.tensor(relu.peaks).mean()) / 255, None
        for layer in self.backbone.modules():
            # The first layer's input is signed, which processors without VNNI overflow on.
            if isinstance(layer, FoldedConvolution) and layer is not self.backbone.conv1:
                layer.quantise()
