"""The outputs of frozen networks, kept on disk between runs."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from vrd_depth_ros.core.files import cache_dir, write_atomically
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.evaluation.scenes import frame_of
from vrd_depth_ros.model.manifest import Manifest, Pretrained
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.base import ImageNetwork
from vrd_depth_ros.networks.model import Weights
from vrd_depth_ros.training import processes


def digest(identity: object) -> str:
    """Return a short name for anything, by its `repr`."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def cached(identity: object, compute: Callable[[], Weights]) -> Weights:
    """Compute tensors once for each `identity`, which is compared by its `repr`."""
    path = cache_dir() / "features" / digest(identity)
    if path.is_file():
        return load_file(path)
    tensors = {name: value.cpu().contiguous() for name, value in compute().items()}
    write_atomically(path, save(tensors))
    return tensors


def file_identity(path: Path | None) -> object:
    """Return what changes when a file does."""
    return path and (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)


def tensors_identity(tensors: Iterable[Tensor]) -> str:
    """Return what changes when some weights do."""
    contents = hashlib.sha256()
    for value in tensors:
        contents.update(value.detach().cpu().numpy().tobytes())
    return contents.hexdigest()


def weights_identity(network: torch.nn.Module) -> str:
    """Return what changes when the weights behind a network's features do."""
    weights = network.state_dict().items()
    return tensors_identity(value for name, value in weights if not name.startswith("outdoor."))


def network_identity(network: torch.nn.Module, manifest: Manifest) -> object:
    """Return what changes when an image network's outputs would."""
    return weights_identity(network), manifest.pretrained, manifest.input_size


def label_vectors(labels: Sequence[str], encoder: Pretrained) -> Tensor:
    """Return one embedding per label."""

    def compute() -> Weights:
        from vrd_depth_ros.networks.text import load_text_encoder

        return {"vectors": torch.from_numpy(load_text_encoder(encoder).embed(labels))}

    return cached((encoder.sha256, tuple(labels)), compute)["vectors"]


def picture_outputs(
    network: ImageNetwork, manifest: Manifest, scenes: Sequence[Scene], grey: bool = False
) -> Weights:
    """Return the `depth` and `features` of each scene's picture, in half precision."""

    @torch.no_grad()
    def compute() -> Weights:
        depths, features = [], []
        for start in tqdm(range(0, len(scenes), 8), "encoding", disable=processes.rank() != 0):
            pictures = [
                network_input(frame_of(s, grey).rgb, manifest.input_size)
                for s in scenes[start:][:8]
            ]
            images = torch.from_numpy(np.stack(pictures)).to(processes.device())
            with processes.mixed_precision():
                depth, feature, *_ = network(images)
            depths.append(depth.half().cpu())
            features.append(feature.half().cpu())
        return {"depth": torch.cat(depths), "features": torch.cat(features)}

    pictures = [file_identity(scene.picture) for scene in scenes]
    return cached((network_identity(network, manifest), pictures, grey), compute)
