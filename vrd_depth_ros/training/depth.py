"""Training the depth network on RGB-D frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.depth_metrics import DepthMetrics, scored_depth
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks import int8
from vrd_depth_ros.networks.base import ImageNetwork
from vrd_depth_ros.networks.model import Weights
from vrd_depth_ros.training import cache, processes
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.folds import divide
from vrd_depth_ros.training.loop import Loss, fit
from vrd_depth_ros.training.recipe import HoldOut, Schedule
from vrd_depth_ros.training.views import Frames, shrink

MOST_CACHED_VIEWS = 3200
VIEWS_PER_FRAME = 8
QUANTISE_FROM = 0.8
"""From this share of the run on, half of the steps run the encoder in INT8."""
ENCODER_RATE_SHARE = 0.5


def train_depth(
    draft: Draft,
    datasets: Sequence[Dataset],
    schedule: Schedule,
    adapt: bool = False,
    hold_out: HoldOut | None = None,
) -> dict[str, float]:
    """Train the decoder, and with `adapt` the encoder too; return the held-out scores."""
    datasets, held = divide([_measured(dataset) for dataset in datasets], hold_out)
    scenes = [scene for dataset in datasets for scene in dataset.scenes]
    networks = draft.networks(schedule.seed)
    network, model = networks.image, networks.parts["depth"]
    frames = Frames(scenes, draft.manifest.depth)
    encoder = network.encoder_parameters()
    decoder = [p for p in model.parameters() if all(p is not other for other in encoder)]
    model.train()
    if adapt:
        loss = _adapting_loss(network, draft.manifest, frames)
        groups = [(decoder, 1.0), (encoder, ENCODER_RATE_SHARE)]
    else:
        loss = _frozen_loss(network, draft.manifest, frames, scenes, schedule.seed)
        groups = [(decoder, 1.0)]
    fit(model, groups, loss, schedule, draft.checkpoint(datasets, schedule, adapt))
    for layer in int8.quantisable_layers(network):
        layer.quantised = False
    _calibrate_once(network, draft.manifest, frames)
    _record_range(draft, scenes)
    draft.finish(networks, datasets)
    return score_depth(network, draft.manifest, [s for d in held for s in d.scenes]) if held else {}


def _measured(dataset: Dataset) -> Dataset:
    scenes = tuple(scene for scene in dataset.scenes if scene.has_depth)
    if not scenes:
        raise TrainingError(f"The {dataset.kind} data has no depth maps. Name an RGB-D folder.")
    if any(scene.camera is None for scene in scenes):
        raise TrainingError(
            f"The {dataset.kind} data has no intrinsics, and metres depend on the lens. "
            "Put the camera's calibration file in its folder, as docs/datasets.md shows."
        )
    return replace(dataset, scenes=scenes)


def _record_range(draft: Draft, scenes: Sequence[Scene]) -> None:
    sample = np.concatenate([scene.depth()[::8, ::8].ravel() for scene in scenes])
    near, far = (round(float(value), 1) for value in np.nanpercentile(sample, [0.01, 99.99]))
    spec = draft.manifest.depth
    if draft.inherited("depth"):
        near, far = min(near, spec.range[0]), max(far, spec.range[1])
    draft.manifest = replace(draft.manifest, depth=replace(spec, range=(near, far)))


def _frozen_loss(
    network: ImageNetwork, manifest: Manifest, frames: Frames, scenes: Sequence[Scene], seed: int
) -> Loss:
    """Train the decoder alone, on views whose features are computed once."""

    @torch.no_grad()
    def compute() -> Weights:
        random, batches = np.random.default_rng(seed), []
        total = min(MOST_CACHED_VIEWS, VIEWS_PER_FRAME * len(scenes))
        network.eval()
        for _ in tqdm(range(0, total, 8), "encoding", disable=processes.rank() != 0):
            views = frames.draw(random, 8, manifest.input_size)
            images = shrink(views.images).round().byte()
            with processes.mixed_precision():
                encoded = network.encode(network.normalise(images))
            batches.append(
                [part.cpu() for part in (images, encoded.half(), views.depth * views.valid)]
            )
        names = ("images", "encoded", "depth")
        return {name: torch.cat(parts) for name, *parts in zip(names, *batches, strict=True)}

    files = [(cache.file_identity(s.picture), cache.file_identity(s.depth_file)) for s in scenes]
    lenses = [scene.lens for scene in scenes]
    stored = cache.cached((cache.network_identity(network, manifest), files, lenses, seed), compute)
    network.train()

    def loss(random: np.random.Generator, batch: int, progress: float) -> Tensor:
        chosen = torch.from_numpy(random.integers(len(stored["depth"]), size=batch))
        images, encoded, depth = (
            stored[name][chosen].to(processes.device()) for name in ("images", "encoded", "depth")
        )
        with processes.mixed_precision():
            predicted = network.decode(encoded.float(), network.normalise(images)).float()
        return network.depth_loss(predicted, depth.where(depth > 0, 1.0), (depth > 0).float())

    return loss


def _adapting_loss(network: ImageNetwork, manifest: Manifest, frames: Frames) -> Loss:
    layers = int8.quantisable_layers(network)
    for layer in layers:
        layer.step.zero_()  # Adapting outdates an earlier calibration.

    def loss(random: np.random.Generator, batch: int, progress: float) -> Tensor:
        if progress >= QUANTISE_FROM:
            _calibrate_once(network, manifest, frames)
            quantised = bool(random.integers(2))
            for layer in layers:
                layer.quantised = quantised
        views = frames.draw(random, batch, manifest.input_size)
        with processes.mixed_precision():
            pixels = network.normalise(shrink(views.images))
            predicted = network.decode(network.encode(pixels), pixels).float()
        return network.depth_loss(predicted, views.depth, views.valid)

    return loss


def _calibrate_once(network: ImageNetwork, manifest: Manifest, frames: Frames) -> None:
    layers = int8.quantisable_layers(network)
    if layers and not layers[0].step:
        with torch.random.fork_rng():
            torch.manual_seed(0)
            views = frames.draw(np.random.default_rng(0), 24, manifest.input_size)
        int8.calibrate(network, lambda: network.encode(network.normalise(shrink(views.images))))


@torch.no_grad()
def score_depth(
    network: ImageNetwork, manifest: Manifest, scenes: Sequence[Scene]
) -> dict[str, float]:
    """Score a network that is still in training, without exporting it."""
    network.eval()
    metrics = DepthMetrics()
    for scene in scenes:
        image = torch.from_numpy(network_input(scene.rgb(), manifest.input_size))
        pixels = network.normalise(image[None].to(processes.device()))
        depth = network.decode(network.encode(pixels), pixels)[0].cpu().numpy()
        scale = manifest.depth.scale(scene.lens)
        metrics.add(depth * scale, scored_depth(scene))
    return metrics.metrics()
