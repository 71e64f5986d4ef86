"""The image network of the `paper` preset."""

from torch import Tensor, nn

from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.networks.base import Depth, ImageNetwork
from vrd_depth_ros.networks.paper.laina import DepthNetwork
from vrd_depth_ros.networks.paper.vgg import vgg_convolutions


class PaperImageNetwork(ImageNetwork):
    """One network for depth and another for appearance. No frame is called outdoor."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        self.depth = DepthNetwork(manifest.pretrained["image"])
        self.appearance = vgg_convolutions(manifest.pretrained["appearance"])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        pixels = self.normalise(image)
        depth, deviation = self.decode(self.encode(pixels), pixels)
        return depth, self.appearance(pixels), depth[:, 0, 0] * 0, deviation

    def encode(self, pixels: Tensor) -> Tensor:
        maps: Tensor = self.depth.encoder(pixels)
        return maps

    def decode(self, encoded: Tensor, pixels: Tensor) -> Depth:
        return Depth.unstated(self.depth.decode(encoded))

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.depth.encoder.parameters())
