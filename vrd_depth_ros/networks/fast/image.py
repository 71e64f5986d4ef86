"""The image network of the `fast` preset."""

import torch
from torch import Tensor, nn

from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.networks.base import Depth, ImageNetwork
from vrd_depth_ros.networks.fast.decoder import Decoder, SharpDecoder
from vrd_depth_ros.networks.fast.encoder import PATCH, TAPS, Encoder

SHARP = "sharp_decoder"
"""The option that bundles of release 0.1.0 lack."""


class FastImageNetwork(ImageNetwork):
    """One encoder feeds the depth decoder, the appearance features and the outdoor check."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        options = manifest.options
        self.grid = (manifest.input_size[1] // PATCH, manifest.input_size[0] // PATCH)
        self.encoder = Encoder(manifest.pretrained["image"], self.grid, options["adapter_rank"])
        decoder = SharpDecoder if options.get(SHARP) else Decoder
        self.decoder = decoder(TAPS * self.encoder.width, self.grid, options["decoder_width"])
        self.outdoor = nn.Linear(self.encoder.width, 1)
        # Until it is trained, the check lets every frame through.
        nn.init.zeros_(self.outdoor.weight)
        nn.init.constant_(self.outdoor.bias, -2.0)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        pixels = self.normalise(image)
        tokens = self.encode(pixels)
        features = self.feature_map(tokens)
        outdoor = self.outdoor(features.mean((2, 3)))[:, 0].sigmoid()
        metres, deviation = self.decode(tokens, pixels)
        return metres, features, outdoor, deviation

    def feature_map(self, tokens: Tensor) -> Tensor:
        """Lay the last layer's patch tokens out as [B, width, gh, gw]."""
        return torch.unflatten(tokens[:, 1:, -self.encoder.width :].transpose(1, 2), 2, self.grid)

    def encode(self, pixels: Tensor) -> Tensor:
        tokens: Tensor = self.encoder(pixels)
        return tokens

    def decode(self, encoded: Tensor, pixels: Tensor) -> Depth:
        depth: Depth = self.decoder(encoded, pixels)
        return depth

    def encoder_parameters(self) -> list[nn.Parameter]:
        return list(self.encoder.parameters())
