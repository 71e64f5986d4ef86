"""Training the fusion, or a baseline, on the cues of annotated pairs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.annotated import annotated_pairs
from vrd_depth_ros.networks.paper.relations import Head, PaperRelationNetwork
from vrd_depth_ros.papers.depth_relations.pairs import (
    Described,
    Pairs,
    classes_of,
    unrelated_pairs,
    with_relations,
)
from vrd_depth_ros.training import cache, processes
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.corpus import Corpus, Sampler
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.folds import divide
from vrd_depth_ros.training.loop import fit
from vrd_depth_ros.training.recipe import HoldOut, Schedule
from vrd_depth_ros.training.relations import Trained


def train_fusion(
    draft: Draft, datasets: Sequence[Dataset], schedule: Schedule, hold_out: HoldOut | None = None
) -> Trained:
    """Train the relation weights of a `paper` bundle, and write it."""
    everything = with_relations(datasets)
    datasets, held = divide(everything, hold_out)
    manifest = draft.manifest
    if not draft.inherited(draft.part):
        options = manifest.options | {"classes": classes_of(datasets)}
        manifest = draft.manifest = replace(manifest, options=options)
    elif draft.base and draft.base.manifest.cues != manifest.cues:
        raise TrainingError("The paper's fusion is shaped by its cues. Add --fresh to change them.")
    networks = draft.networks(schedule.seed, needs=["depth", "extractor"])
    network = cast(PaperRelationNetwork, networks.relations)
    vectors = cache.label_vectors(manifest.options["classes"], manifest.pretrained["text"])
    network.head.classes.copy_(vectors.half())  # As the bundle will store them.
    corpus = Corpus(everything, manifest, networks.image)
    pairs = Pairs([scene for dataset in datasets for scene in dataset.scenes], corpus, network)
    checkpoint = draft.checkpoint(datasets, schedule)
    fit_to_pairs(network.head, pairs, datasets, manifest.predicates, schedule, checkpoint)
    draft.finish(networks, datasets)
    return Trained(network, manifest.predicates, corpus, held)


def fit_to_pairs(
    model: nn.Module,
    pairs: Described,
    datasets: Sequence[Dataset],
    predicates: Sequence[str],
    schedule: Schedule,
    checkpoint: Checkpoint,
) -> None:
    """Minimise the paper's Equation 2: cross entropy over the annotated triples."""
    sampler, device = Sampler(datasets, evenness=0), processes.device()
    numbers = {name: number for number, name in enumerate(predicates)}

    def loss(random: np.random.Generator, size: int, progress: float) -> Tensor:
        scenes = sampler.draw(random, size)
        truth = torch.tensor([numbers.get(row[1], -1) for s in scenes for row in s.relations])
        cues = pairs.cues(scenes, lambda scene: [(row[0], row[2]) for row in scene.relations])
        with processes.mixed_precision():
            losses = functional.cross_entropy(
                model(cues), truth.to(device), ignore_index=-1, reduction="none"
            )
            if isinstance(model, Head):
                return losses.mean() + _relatedness_loss(model, pairs, scenes)
        return losses.mean()

    model.to(device).train()
    ours = list(model.related.parameters()) if isinstance(model, Head) else []
    fit(model, [(model.parameters(), 1.0)], loss, schedule, checkpoint, unclipped=ours)


def _relatedness_loss(head: Head, pairs: Described, scenes: Sequence[Scene]) -> Tensor:
    """No gradient reaches the published layers. A sampled pair counts for those left out."""
    truth, weights = [], []
    for scene in scenes:
        related, sampled, count = annotated_pairs(scene), unrelated_pairs(scene), len(scene.labels)
        others = count * (count - 1) - sum(subject != target for subject, target in related)
        truth += [1.0] * len(related) + [0.0] * len(sampled)
        weights += [1.0] * len(related) + [others / len(sampled) for _ in sampled]
    with torch.no_grad():
        cues = pairs.cues(scenes, lambda scene: annotated_pairs(scene) + unrelated_pairs(scene))
        hidden = head.eval().embed(cues)
    logits = head.train().related(hidden)[:, 0].float()
    return functional.binary_cross_entropy_with_logits(
        logits, logits.new_tensor(truth), logits.new_tensor(weights), reduction="sum"
    ) / sum(weights)
