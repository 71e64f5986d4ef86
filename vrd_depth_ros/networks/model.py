"""A bundle's weights in its preset's networks."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.networks.base import Networks
from vrd_depth_ros.networks.int8 import merge_adapters

PRESETS = ("fast", "paper")
OPTIONAL_PARTS = ("outdoor",)
Weights = dict[str, Tensor]


def preset_module(preset: str) -> ModuleType:
    """Return the module with a preset's `new_manifest` and `build`."""
    if preset not in PRESETS:
        raise ModelError(f"Unknown preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    return import_module(f"vrd_depth_ros.networks.{preset}.preset")


def build_networks(manifest: Manifest) -> Networks:
    """Build the networks that a manifest describes, with only their pretrained weights."""
    networks: Networks = preset_module(manifest.preset).build(manifest)
    networks.image.eval()
    networks.relations.eval()
    return networks


def load_networks(bundle: Bundle) -> Networks:
    """Build a bundle's networks with their trained weights, ready to run or export."""
    networks = build_networks(bundle.manifest)
    for name, part in networks.parts.items():
        path = bundle.folder / f"{name}.safetensors"
        if path.is_file():
            load_part(part, path)
        elif name not in OPTIONAL_PARTS:
            raise ModelError(
                f"{path} is missing. Copy the whole bundle again, or train that part with "
                f"`vrd-depth train {name} --from {bundle.folder} --out {bundle.folder}`."
            )
    merge_adapters(networks.image)
    return networks


def load_part(part: nn.Module, path: Path, adjust: Callable[[Weights], Weights] = dict) -> None:
    """Fill one part of the networks from its weight file."""
    try:
        part.load_state_dict(adjust(load_file(path)))
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged or does not fit the manifest beside it ({str(error)[:200]}). "
            "Copy the whole bundle again."
        ) from error
