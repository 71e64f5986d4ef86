"""The networks that describe a region of a depth map: the three rows of the paper's Table 2."""

from collections.abc import Iterable

from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.networks.paper.regions import POOLED, pool
from vrd_depth_ros.networks.paper.vgg import vgg_convolutions, vgg_dense

EXTRACTORS = ("alexnet", "alexnet-rgb", "vgg16")
"""AlexNet-BN from nothing, AlexNet-BN that first learnt classes from colour, and ImageNet's VGG."""


def xavier(inputs: int, outputs: int) -> nn.Linear:
    """Return a layer with Glorot and Bengio's initial weights."""
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Extractor(nn.Module):
    """Convolutions over the whole map, then two dense layers on each pooled region."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        kind = manifest.options["extractor"]
        if kind not in EXTRACTORS:
            raise ModelError(f"Unknown extractor {kind!r}. Choose one of: {', '.join(EXTRACTORS)}.")
        self.size = manifest.input_size[::-1]
        if kind == "vgg16":
            self.convolutions = vgg_convolutions(manifest.pretrained["appearance"])
            self.dense, self.width = vgg_dense(manifest.pretrained["appearance"])
        else:
            self.width = manifest.options["width"]
            self.convolutions, self.dense = _alexnet(self.width)

    def maps(self, depth: Tensor) -> Tensor:
        """Convolve [B, h, w] depth in any unit, standardised and shown as a grey picture."""
        depth = functional.interpolate(depth[:, None], self.size, mode="bilinear")
        depth = depth / depth.mean((2, 3), keepdim=True).clamp_min(1e-6)
        depth = depth - depth.mean((2, 3), keepdim=True)
        depth = depth / (depth.square().mean((2, 3), keepdim=True) + 1e-4).sqrt()
        maps: Tensor = self.convolutions(depth.expand(-1, 3, -1, -1))
        return maps

    def forward(self, maps: Tensor, boxes: Iterable[Tensor]) -> Tensor:
        """Return one row of `width` values for each box of each scene."""
        rows: Tensor = self.dense(pool(maps, boxes))
        return rows


def _alexnet(width: int) -> tuple[nn.Sequential, nn.Sequential]:
    """Krizhevsky's single-tower AlexNet with batch normalisation; boxes replace the last pool."""

    def block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, min(2, kernel // 2), bias=False)
        nn.init.xavier_uniform_(convolution.weight)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

    convolutions = nn.Sequential(
        *(block(3, 64, 11, 4), nn.MaxPool2d(3, 2), block(64, 192, 5), nn.MaxPool2d(3, 2)),
        *(block(192, 384, 3), block(384, 256, 3), block(256, 256, 3)),
    )
    dense = nn.Sequential(
        *(nn.Dropout(0.5), xavier(256 * POOLED**2, width), nn.ReLU()),
        *(nn.Dropout(0.5), xavier(width, width), nn.ReLU()),
    )
    return convolutions, dense
