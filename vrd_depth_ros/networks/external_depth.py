"""A depth model from the transformers library, in the place of a bundle's own decoder."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.manifest import DepthSpec, Manifest
from vrd_depth_ros.networks.base import Depth
from vrd_depth_ros.networks.model import load_networks

OPTION = "external_depth"
METRIC_ARCHITECTURES = ("glpn", "zoedepth")
NEAREST = 0.01
"""Outputs are kept above this: zero would read as a scene with no picture."""
SHORT_SIDE = 364


class ExternalImageNetwork(nn.Module):
    """Depth from the outside model, features from the bundle's encoder at its own input size."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, own: nn.Module, model: nn.Module, manifest: Manifest) -> None:
        super().__init__()
        option = manifest.options[OPTION]
        self.own = own
        self.model = model
        self.own_size = tuple(reversed(option["own_input_size"]))
        self.size = tuple(reversed(manifest.depth.size))
        self.inverse = manifest.depth.kind == "relative"
        self.register_buffer("mean", torch.tensor(option["mean"]).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(option["deviation"]).view(1, 3, 1, 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        pixels = image.float().permute(0, 3, 1, 2)
        # The two steps of `network_input`, which the features were trained on.
        small = functional.avg_pool2d(_resize(pixels, tuple(2 * n for n in self.own_size)), 2)
        _, features, outdoor, _ = self.own(small.permute(0, 2, 3, 1))
        depth = self.model((pixels - self.mean) / self.deviation).predicted_depth.float()
        depth = _resize(depth[:, None], self.size)[:, 0]
        if self.inverse:
            # Relative models give nearness in no unit, and zero for the sky.
            depth = 1 / (depth.relu() / depth.amax().clamp_min(1e-12) + 0.05)
        depth, deviation = Depth.unstated(depth.clamp_min(NEAREST))
        return depth, features, torch.zeros_like(outdoor), deviation


class ExternalRelationNetwork(nn.Module):
    """The bundle's relation network, given depth at the size that it was trained on."""

    def __init__(self, own: nn.Module, size: tuple[int, int]) -> None:
        super().__init__()
        self.own = own
        self.size = tuple(reversed(size))

    def forward(self, features: Tensor, depth: Tensor, *objects: Tensor) -> Any:
        return self.own(features, _resize(depth[:, None], self.size)[:, 0], *objects)


def _resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    resized: Tensor = functional.interpolate(maps, size, mode="bilinear")
    return resized


def own_manifest(manifest: Manifest) -> Manifest:
    """Return the manifest as it was before an outside depth model was added."""
    if OPTION not in manifest.options:
        return manifest
    options = dict(manifest.options)
    option = options.pop(OPTION)
    depth = {k: tuple(v) if isinstance(v, list) else v for k, v in option["own_depth"].items()}
    return replace(
        manifest,
        input_size=tuple(option["own_input_size"]),
        depth=DepthSpec(**depth),  # type: ignore[arg-type]
        options=options,
    )


def load_served_networks(bundle: Bundle, depth_model: Path) -> tuple[nn.Module, nn.Module]:
    """Return the image and relation networks as a backend runs them, with any outside depth."""
    own = own_manifest(bundle.manifest)
    networks = load_networks(Bundle(bundle.folder, own))
    if OPTION not in bundle.manifest.options:
        return networks.image, networks.relations
    return (
        ExternalImageNetwork(networks.image, _load(str(depth_model)), bundle.manifest).eval(),
        ExternalRelationNetwork(networks.relations, own.depth.size).eval(),
    )


def adopt_depth_model(
    manifest: Manifest, name: str, folder: Path, kind: str | None, size: tuple[int, int] | None
) -> Manifest:
    """Save a depth model into a folder, and return the manifest of a bundle that uses it.

    `kind` and `size` default to what the model's configuration and image processor say. The
    size is rounded to whole patches: a model drops the pixels left over, which shifts its depth.
    """
    model = _load(name)
    processor = _preprocessing(name)
    config = model.config
    metric = config.model_type in METRIC_ARCHITECTURES
    kind = kind or getattr(config, "depth_estimation_type", "metric" if metric else "relative")
    width, height = _whole_patches(size or _default_size(processor), config, processor)
    try:
        with torch.no_grad():
            model(torch.zeros(1, 3, height, width))
    except (RuntimeError, ValueError) as error:
        raise ModelError(
            f"{name} does not run at {width}x{height}: {error}. Give a size that it takes with "
            "--depth-size."
        ) from error
    model.save_pretrained(folder)
    own = own_manifest(manifest)
    scale = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1
    normalises = processor.get("do_normalize", "image_mean" in processor)
    option = {
        "name": name,
        "mean": [v / scale for v in (processor["image_mean"] if normalises else [0.0] * 3)],
        "deviation": [v / scale for v in (processor["image_std"] if normalises else [1.0] * 3)],
        "own_input_size": list(own.input_size),
        "own_depth": asdict(own.depth),
    }
    # Depth Anything's `max_depth` is 1 unless the model is metric; 80 m is KITTI's limit.
    farthest = getattr(config, "max_depth", None) or 1
    reach = (NEAREST, float(farthest if farthest > 1 else 80))
    return replace(
        own,
        input_size=(width, height),
        depth=DepthSpec(str(kind), (width, height), reach, focal=None),
        options={**own.options, OPTION: option},
        scores={},
    )


def _default_size(processor: dict[str, Any]) -> tuple[float, float]:
    """Return 4:3, or the one size of a model that keeps no aspect ratio."""
    size = processor.get("size")
    if not isinstance(size, dict) or "height" not in size:
        return SHORT_SIDE * 4 / 3, SHORT_SIDE
    height = size["height"]
    return height * 4 / 3 if processor.get("keep_aspect_ratio") else size["width"], height


def _whole_patches(size: tuple[float, float], config: Any, processor: dict[str, Any]) -> list[int]:
    encoder = getattr(config, "backbone_config", None) or config
    steps = (
        getattr(encoder, "patch_size", None),
        processor.get("ensure_multiple_of"),
        processor.get("size_divisor"),
    )
    step = math.lcm(*[each for each in steps if isinstance(each, int) and each > 1] or [32])
    return [max(round(side / step), 1) * step for side in size]


def _load(name: str) -> Any:
    from transformers import AutoModelForDepthEstimation

    try:
        model = AutoModelForDepthEstimation.from_pretrained(name, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the depth model {name}: {str(error).splitlines()[0]} Name a transformers "
            "depth estimation model with safetensors weights, on the hub or in a folder."
        ) from error
    return model.float().eval()


def _preprocessing(name: str) -> dict[str, Any]:
    from transformers import AutoImageProcessor

    try:
        return dict(AutoImageProcessor.from_pretrained(name).to_dict())
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{name} has no usable preprocessor_config.json, which says how its input is "
            "normalised. Save the model's image processor beside it."
        ) from error
