"""DINOv2 at one input size, with low-rank adapters."""

import json

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.networks.int8 import QuantisableLinear
from vrd_depth_ros.networks.pretrained import WEIGHTS, folder_of

PATCH = 14
TAPS = 4
HEAD_WIDTH = 64
EPSILON = 1e-6


def _norm(weights: dict[str, Tensor], name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(weights[f"{name}.bias"]), EPSILON)
    norm.load_state_dict({key: weights[f"{name}.{key}"] for key in ("weight", "bias")})
    return norm


class Block(nn.Module):
    """One transformer layer, with its layer scales folded into the weights."""

    def __init__(self, weights: dict[str, Tensor], layer: str, rank: int) -> None:
        super().__init__()

        def linear(*names: str) -> QuantisableLinear:
            weight, bias = (
                torch.cat([weights[f"{layer}.{name}.{key}"] for name in names])
                for key in ("weight", "bias")
            )
            return QuantisableLinear(weight, bias, rank)

        def scaled(name: str, scale: str) -> QuantisableLinear:
            gain = weights[f"{layer}.{scale}.lambda1"]
            weight, bias = weights[f"{layer}.{name}.weight"], weights[f"{layer}.{name}.bias"]
            return QuantisableLinear(
                weight * gain[:, None], bias * gain, rank, float(gain.abs().mean())
            )

        self.attention_norm = _norm(weights, f"{layer}.norm1")
        self.project = linear(*(f"attention.attention.{key}" for key in ("query", "key", "value")))
        self.mix = scaled("attention.output.dense", "layer_scale1")
        self.mlp_norm = _norm(weights, f"{layer}.norm2")
        self.expand = linear("mlp.fc1")
        self.contract = scaled("mlp.fc2", "layer_scale2")

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
            for part in self.project(self.attention_norm(tokens)).chunk(3, -1)
        )
        if tokens.is_cpu and torch.is_autocast_enabled("cpu"):
            # The fused CPU kernel is several times slower than this in BF16.
            attended = (query * HEAD_WIDTH**-0.5 @ key.transpose(2, 3)).softmax(-1) @ value
        else:
            attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return torch.add(tokens, self.contract(functional.gelu(self.expand(self.mlp_norm(tokens)))))


class Encoder(nn.Module):
    """Normalised pixels to the tokens of four evenly spaced layers, side by side."""

    patch_weight: Tensor
    positions: Tensor
    summary: Tensor

    def __init__(self, pretrained: Pretrained, grid: tuple[int, int], rank: int) -> None:
        super().__init__()
        folder = folder_of(pretrained)
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            raise ModelError(f"{pretrained.name} is not DINOv2 small, base or large. Name one.")
        weights = {key: value.float() for key, value in load_file(folder / WEIGHTS).items()}
        self.width: int = config["hidden_size"]
        table = weights["embeddings.position_embeddings"]
        side = config["image_size"] // PATCH
        square = table[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        positions = functional.interpolate(square, grid, mode="bicubic").flatten(2).transpose(1, 2)
        patches = "embeddings.patch_embeddings.projection"
        self.register_buffer("patch_weight", weights[f"{patches}.weight"], persistent=False)
        self.register_buffer("positions", positions + weights[f"{patches}.bias"], persistent=False)
        summary = weights["embeddings.cls_token"] + table[:, :1]
        self.register_buffer("summary", summary, persistent=False)
        layers = range(config["num_hidden_layers"])
        self.blocks = nn.ModuleList(Block(weights, f"encoder.layer.{n}", rank) for n in layers)
        self.norm = _norm(weights, "layernorm")

    def forward(self, pixels: Tensor) -> Tensor:
        """Return [B, 1 + gh * gw, TAPS * width]; the first token sums up the picture."""
        patches = functional.conv2d(pixels, self.patch_weight, stride=PATCH)
        tokens = patches.flatten(2).transpose(1, 2) + self.positions
        tokens = torch.cat([self.summary.expand(tokens.shape[0], -1, -1), tokens], 1)
        taps = []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number % (len(self.blocks) // TAPS) == 0:
                taps.append(self.norm(tokens))
        return torch.cat(taps, -1)
