"""Training the depth order network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.datasets.scene import BEHIND, IN_FRONT, both_directions
from vrd_depth_ros.evaluation.depth_metrics import OrderAccuracy
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.networks.base import RelationNetwork
from vrd_depth_ros.training import predicates
from vrd_depth_ros.training.corpus import Batch, Corpus, Sampler
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.folds import divide
from vrd_depth_ros.training.loop import fit
from vrd_depth_ros.training.recipe import HoldOut, Noise, Schedule

NOISE = Noise(jitter=0.04, false=0, unknown=0.1, unpictured=0.15)
SIDED = 3
"""Added to an order that words imply: they tell front from behind, but never say neutral."""


def train_order(
    draft: Draft,
    datasets: Sequence[Dataset],
    schedule: Schedule,
    out_of_fold: Sequence[Bundle] = (),
    hold_out: HoldOut | None = None,
) -> dict[str, float]:
    """Train the order weights, write the bundle, and return the held-out scores."""
    networks = draft.networks(schedule.seed, needs=["depth"])
    datasets = [_ordered(dataset) for dataset in datasets]
    corpus = Corpus(datasets, draft.manifest, networks.image, out_of_fold)
    datasets, held = divide(datasets, hold_out)
    sampler, model = Sampler(datasets, evenness=0.7), networks.parts["order"]

    def loss(random: np.random.Generator, size: int, progress: float) -> Tensor:
        batches = corpus.noisy_batches(sampler.draw(random, size), random, NOISE)
        total, weight = torch.stack([_loss_sums(model, batch) for batch in batches]).sum(0)
        mean: Tensor = total / weight.clamp_min(1)
        return mean

    model.train()
    fit(model, [(model.parameters(), 1.0)], loss, schedule, draft.checkpoint(datasets, schedule))
    draft.finish(networks, datasets)
    return {
        f"{dataset.kind} {dataset.split} accuracy": _accuracy(networks.relations, corpus, dataset)
        for dataset in held
    }


def _loss_sums(model: nn.Module, batch: Batch) -> Tensor:
    scene, subject, target, truth = batch.order.T
    logits = model(batch.scenes).logits[scene, subject, target]
    level = torch.tensor([0, -1e4, 0], device=logits.device) * (truth >= SIDED)[:, None]
    losses = functional.cross_entropy(logits + level, truth % SIDED, reduction="none")
    # A crowded scene has hundreds of pairs, which are far from independent.
    weights = torch.bincount(scene)[scene] ** -0.5
    return torch.stack([(losses * weights).sum(), weights.sum()])


def _ordered(dataset: Dataset) -> Dataset:
    scenes = tuple(s for s in map(_with_order, dataset.scenes) if len(s.order))
    if not scenes:
        raise TrainingError(
            f"The {dataset.kind} data says nothing of depth order. Give its objects depths, or "
            f"relate them by {predicates.FRONT!r} and {predicates.BEHIND!r}."
        )
    return replace(dataset, scenes=scenes)


def _with_order(scene: Scene) -> Scene:
    if len(scene.order):
        return scene
    rows = [
        (subject, target, IN_FRONT if name == predicates.FRONT else BEHIND)
        for subject, name, target in scene.relations
        if subject != target and (name == predicates.FRONT or name.endswith(predicates.BEHIND))
    ]
    return replace(scene, order=both_directions(rows) + np.array([0, 0, SIDED]))


@torch.no_grad()
def _accuracy(network: RelationNetwork, corpus: Corpus, dataset: Dataset) -> float:
    accuracy = OrderAccuracy()
    for scene in dataset.scenes:
        logits = network.logits(corpus.batch([scene]).scenes).order[0].cpu().numpy()
        subject, target, truth = scene.order.T
        logits[subject, target, 1] -= 1e4 * (truth >= SIDED)
        accuracy.add(logits[subject, target].argmax(-1), truth % SIDED)
    return accuracy.metrics()["accuracy"]
