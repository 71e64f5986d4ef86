"""RGB to depth by Laina et al. (2016): a ResNet, up-projections and the reverse Huber loss."""

import json

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.networks.fast.decoder import TYPICAL_DEPTH
from vrd_depth_ros.networks.pretrained import WEIGHTS, folder_of

STRIDE = 32
UP_PROJECTIONS = 4
NEAREST = 0.05


class UpProjection(nn.Module):
    """Doubles a map's size and halves its channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        # Unpooling and then both branches' 5x5 convolutions, without multiplying the zeros.
        self.unpool = nn.Sequential(
            nn.ConvTranspose2d(channels, 2 * half, 5, 2, padding=2, output_padding=1, bias=False),
            nn.BatchNorm2d(2 * half),
        )
        self.refine = nn.Sequential(
            nn.ReLU(), nn.Conv2d(half, half, 3, padding=1, bias=False), nn.BatchNorm2d(half)
        )

    def forward(self, maps: Tensor) -> Tensor:
        main, projection = self.unpool(maps).chunk(2, 1)
        return torch.relu(self.refine(main) + projection)


class DepthNetwork(nn.Module):
    """Normalised pixels to metres, at about half the input's size."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        folder = folder_of(pretrained)
        architecture = json.loads((folder / "config.json").read_bytes()).get("architecture", "")
        if not architecture.startswith("resnet"):
            raise ModelError(
                f"{pretrained.name} is not a ResNet in timm's format. Name one, such as "
                "timm/resnet50.tv_in1k."
            )
        self.encoder = timm.create_model(architecture, num_classes=0, global_pool="")
        weights = load_file(folder / WEIGHTS)
        self.encoder.load_state_dict({k: v for k, v in weights.items() if not k.startswith("fc.")})
        self.new_decoder()

    def new_decoder(self, narrowing: int = 1) -> None:
        """Put an untrained decoder in place, with the published channels divided by `narrowing`."""
        features = self.encoder.num_features
        width = features // 2 // narrowing
        self.decoder = nn.Sequential(
            nn.Conv2d(features, width, 1, bias=False),
            nn.BatchNorm2d(width),
            *(UpProjection(width >> step) for step in range(UP_PROJECTIONS)),
        )
        last = nn.Conv2d(width >> UP_PROJECTIONS, 1, 3, padding=1)
        last.load_state_dict({"weight": last.weight / 10, "bias": torch.tensor([TYPICAL_DEPTH])})
        # As noisy as dropping half of the published number of channels.
        self.metres = nn.Sequential(nn.Dropout(1 / (1 + narrowing)), last)

    def train(self, mode: bool = True) -> "DepthNetwork":
        """Keep ImageNet's statistics in the encoder, as small batches would spoil them."""
        super().train(mode)
        self.encoder.eval()
        return self

    def decode(self, encoded: Tensor) -> Tensor:
        """Turn the encoder's last feature map into [B, h, w] metres."""
        maps = self.decoder(encoded.contiguous())
        # BF16 would round metres to steps of a centimetre or two.
        with torch.autocast(maps.device.type, enabled=False):
            metres: Tensor = self.metres(maps.to(next(self.metres.parameters()).dtype))
        return metres[:, 0].clamp_min(NEAREST)


def reverse_huber(predicted: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    """Absolute error up to a fifth of the batch's largest, and squared error beyond."""
    error = (predicted - truth).abs() * valid
    knee = (0.2 * error.detach().max()).clamp_min(1e-6)
    losses = torch.where(error <= knee, error, (error.square() + knee.square()) / (2 * knee))
    return losses.sum() / valid.sum().clamp_min(1)
