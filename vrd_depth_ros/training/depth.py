"""Training the depth network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.depth_metrics import DepthMetrics, scored_depth
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks import int8
from vrd_depth_ros.networks.base import Depth, ImageNetwork
from vrd_depth_ros.networks.fast.preset import sharpened
from vrd_depth_ros.networks.model import Weights
from vrd_depth_ros.networks.paper.laina import DepthNetwork
from vrd_depth_ros.training import cache, processes
from vrd_depth_ros.training.depth_data import Photographs, sources_of
from vrd_depth_ros.training.depth_loss import depth_loss, paper_loss
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.folds import divide
from vrd_depth_ros.training.loop import Loss, fit
from vrd_depth_ros.training.narrow_start import start_narrow
from vrd_depth_ros.training.recipe import HoldOut, Schedule
from vrd_depth_ros.training.samples import Source
from vrd_depth_ros.training.views import Views, draw_views

MOST_CACHED_VIEWS = 3200
VIEWS_PER_FRAME = 8
VIEWS_PER_FILE = 8
QUANTISE_FROM = 0.8
"""From this share of the run on, half of the steps run the encoder in INT8."""
ENCODER_RATE_SHARE = 0.5

Criterion = Callable[[Depth, Tensor, Tensor], Tensor]


def train_depth(
    draft: Draft,
    datasets: Sequence[Dataset],
    schedule: Schedule,
    adapt: bool = False,
    hold_out: HoldOut | None = None,
    extra: Photographs | None = None,
) -> dict[str, float]:
    """Train the decoder, and with `adapt` the encoder too; return the held-out scores."""
    extra, is_fast = extra or Photographs(), draft.manifest.preset == "fast"
    manifest = draft.manifest = sharpened(draft.manifest) if is_fast else draft.manifest
    datasets, held = divide([_measured(dataset) for dataset in datasets], hold_out)
    scenes = [scene for dataset in datasets for scene in dataset.scenes]
    networks = draft.networks(schedule.seed)
    network, model = networks.image, networks.parts["depth"]
    sources, photos = sources_of(draft, scenes, extra)
    criterion = depth_loss if is_fast else paper_loss
    checkpoint = draft.checkpoint([*datasets, *photos], schedule, adapt, extra.teach, extra.views)
    if adapt:
        loss = _adapting_loss(network, manifest, sources, criterion)
        if isinstance(model, DepthNetwork) and not draft.inherited("depth"):
            schedule = start_narrow(model, loss, schedule, checkpoint)
            checkpoint = replace(checkpoint, path=checkpoint.path.with_stem("widened"))
    else:
        pictures = sum(len(dataset.scenes) for dataset in (*datasets, *photos))
        count = extra.views or min(MOST_CACHED_VIEWS, VIEWS_PER_FRAME * pictures)
        files = encoded_views(network, manifest, sources, count, schedule.seed)
        loss = _frozen_loss(network, files, criterion)
    encoder = network.encoder_parameters()
    decoder = [p for p in model.parameters() if all(p is not other for other in encoder)]
    groups = [(decoder, 1.0), (encoder if adapt else [], ENCODER_RATE_SHARE)]
    fit(model.train(), groups, loss, schedule, checkpoint)
    for layer in int8.quantisable_layers(network):
        layer.quantised = False
    _calibrate_once(network, manifest, sources)
    _record_range(draft, scenes)
    draft.finish(networks, [*datasets, *photos])
    checkpoint.path.unlink(missing_ok=True)
    return score_depth(network, manifest, [s for d in held for s in d.scenes]) if held else {}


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


def encoded_views(
    network: ImageNetwork, manifest: Manifest, sources: Sequence[Source], count: int, seed: int
) -> list[Weights]:
    """Return views with their features, a few to each file of the cache, so that a run resumes."""

    @torch.no_grad()
    def compute(source: Source, number: int) -> Weights:
        random = np.random.default_rng([seed, number])
        views = draw_views([source], random, VIEWS_PER_FILE, manifest)
        with processes.mixed_precision():
            encoded = network.encode(network.normalise(views.images.to(processes.device())))
        return views._asdict() | {"encoded": encoded.half()}

    network.eval()
    encoder = cache.tensors_identity(network.encoder_parameters())
    setting = encoder, manifest.pretrained, manifest.input_size, manifest.depth.focal, seed
    share = count / VIEWS_PER_FILE / sum(source.weight for source in sources)
    files = [
        (source, identity, number)
        for source, identity in ((each, cache.digest((setting, each.identity))) for each in sources)
        for number in range(math.ceil(share * source.weight))
    ]
    return [
        cache.cached((identity, number), partial(compute, source, number))
        for source, identity, number in tqdm(files, "encoding", disable=processes.rank() != 0)
    ]


def _frozen_loss(network: ImageNetwork, files: list[Weights], criterion: Criterion) -> Loss:
    def loss(random: np.random.Generator, batch: int, progress: float) -> Tensor:
        chosen = random.integers((len(files), VIEWS_PER_FILE), size=(batch, 2))
        images, depth, worth, encoded = (
            torch.stack([files[file][name][row] for file, row in chosen]).to(processes.device())
            for name in (*Views._fields, "encoded")
        )
        with processes.mixed_precision():
            predicted = network.decode(encoded.float(), network.normalise(images))
        return criterion(predicted, depth, worth)

    return loss


def _adapting_loss(
    network: ImageNetwork, manifest: Manifest, sources: Sequence[Source], criterion: Criterion
) -> Loss:
    layers = int8.quantisable_layers(network)
    for layer in layers:
        layer.step.zero_()  # Adapting outdates an earlier calibration.

    def loss(random: np.random.Generator, batch: int, progress: float) -> Tensor:
        if progress >= QUANTISE_FROM:
            _calibrate_once(network, manifest, sources)
            quantised = bool(random.integers(2))
            for layer in layers:
                layer.quantised = quantised
        views = draw_views(sources, random, batch, manifest)
        images, depth, worth = (part.to(processes.device()) for part in views)
        with processes.mixed_precision():
            pixels = network.normalise(images)
            predicted = network.decode(network.encode(pixels), pixels)
        return criterion(predicted, depth, worth)

    return loss


def _calibrate_once(network: ImageNetwork, manifest: Manifest, sources: Sequence[Source]) -> None:
    layers = int8.quantisable_layers(network)
    if layers and not layers[0].step:
        images = draw_views(sources, np.random.default_rng(0), 24, manifest).images
        pixels = network.normalise(images.to(processes.device()))
        int8.calibrate(network, lambda: network.encode(pixels))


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
        depth = network.decode(network.encode(pixels), pixels).metres[0].cpu().numpy()
        scale = manifest.depth.scale(scene.lens)
        metrics.add(depth * scale, scored_depth(scene))
    return metrics.metrics()
