"""VGG's two halves, with ImageNet weights in timm's layout."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.networks.pretrained import WEIGHTS, folder_of


def vgg_convolutions(pretrained: Pretrained) -> nn.Sequential:
    """Return the convolutions without the last pooling, so with a stride of 16, as Faster R-CNN."""
    weights = _weights(pretrained)
    places = sorted({int(key.split(".")[1]) for key in weights if key.startswith("features.")})
    layers = nn.Sequential()
    for place in places:
        if place > len(layers):
            layers.append(nn.MaxPool2d(2))
        weight = weights[f"features.{place}.weight"]
        layer = nn.Conv2d(weight.shape[1], len(weight), 3, padding=1, device="meta")
        layers.extend([_filled(layer, weight, weights[f"features.{place}.bias"]), nn.ReLU()])
    return layers


def vgg_dense(pretrained: Pretrained) -> tuple[nn.Sequential, int]:
    """Return the two hidden layers that follow a pooled box, and their width."""
    weights, layers = _weights(pretrained), nn.Sequential()
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        weight = weights[f"{name}.weight"].flatten(1)
        layer = nn.Linear(weight.shape[1], len(weight), device="meta")
        layers.extend([_filled(layer, weight, weights[f"{name}.bias"]), nn.ReLU(), nn.Dropout(0.5)])
    return layers[:-1], len(weight)


def _weights(pretrained: Pretrained) -> dict[str, Tensor]:
    weights = load_file(folder_of(pretrained) / WEIGHTS)
    if "pre_logits.fc1.weight" not in weights or "features.1.weight" in weights:
        raise ModelError(
            f"{pretrained.name} is not a VGG without batch normalisation in timm's format. "
            "Name one, such as timm/vgg16.tv_in1k."
        )
    return weights


def _filled(layer: nn.Module, weight: Tensor, bias: Tensor) -> nn.Module:
    layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return layer.to(torch.float32)
