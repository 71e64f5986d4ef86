"""Training the depth extractor on relation detection from depth alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.manifest import CUES
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.paper import regions
from vrd_depth_ros.networks.paper.extractor import Extractor, xavier
from vrd_depth_ros.papers.depth_relations.pairs import classes_of, with_relations
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.corpus import Corpus, Sampler
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.loop import fit
from vrd_depth_ros.training.recipe import Schedule


def extractor_draft(base: Bundle, out: Path, kind: str) -> Draft:
    """Start a new extractor, without the relation weights that read the old one."""
    if base.manifest.preset != "paper":
        raise TrainingError(
            f"The {base.manifest.preset} preset has no depth extractor. Give --from a bundle "
            "made by `vrd-depth train depth --new paper`."
        )
    options = base.manifest.options | {"extractor": kind.lower()}
    manifest = replace(base.manifest, cues=CUES, options=options)
    return Draft(base, manifest, out, "extractor", fresh=True, outdated=("relations",))


def train_extractor(draft: Draft, datasets: Sequence[Dataset], schedule: Schedule) -> None:
    """Train the extractor under a predicate layer that is then dropped, and write the bundle."""
    datasets = with_relations(datasets, pictured=True)
    networks, device = draft.networks(schedule.seed, needs=["depth"]), processes.device()
    extractor, kind = (
        cast(Extractor, networks.parts["extractor"]),
        draft.manifest.options["extractor"],
    )
    names = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.predicates))
    classes = classes_of(datasets)
    corpus = Corpus(datasets, replace(draft.manifest, predicates=names), networks.image)
    predicate_layer, class_layer = (xavier(extractor.width, len(each)) for each in (names, classes))
    model = nn.ModuleList([extractor, predicate_layer, class_layer]).to(device).train()
    extractor.convolutions.requires_grad_(kind != "vgg16")
    sampler = Sampler(datasets, evenness=0)

    @cache
    def picture(scene: Scene) -> Tensor:
        return torch.from_numpy(network_input(scene.rgb(), draft.manifest.input_size))

    @cache
    def frozen_maps(scene: Scene) -> Tensor:
        return extractor.maps(corpus.batch([scene]).scenes.depth)

    def class_loss(scenes: list[Scene]) -> Tensor:
        pixels = networks.image.normalise(torch.stack([picture(s) for s in scenes]).to(device))
        padded = corpus.batch(scenes).scenes.boxes
        boxes = [rows[: len(scene.labels)] for rows, scene in zip(padded, scenes, strict=True)]
        truth = torch.tensor([classes.index(label) for s in scenes for label in s.labels])
        logits = class_layer(extractor(extractor.convolutions(pixels), boxes))
        return functional.cross_entropy(logits, truth.to(device))

    def predicate_loss(scenes: list[Scene]) -> Tensor:
        batch = corpus.batch(scenes)
        if kind == "vgg16":
            maps = torch.cat([frozen_maps(scene) for scene in scenes])
        else:
            maps = extractor.maps(batch.scenes.depth)
        counts = torch.bincount(batch.relations[:, 0], minlength=len(scenes)).tolist()
        boxes = regions.unions(batch.scenes.boxes, batch.relations[:, 1:3].split(counts))
        logits = predicate_layer(extractor(maps, boxes))
        return functional.cross_entropy(logits, batch.relations[:, 3])

    def loss(random: np.random.Generator, size: int, progress: float) -> Tensor:
        in_colour = kind == "alexnet-rgb" and progress < 0.5
        with processes.mixed_precision():
            return (class_loss if in_colour else predicate_loss)(sampler.draw(random, size))

    if kind == "alexnet-rgb":
        schedule = replace(schedule, steps=2 * schedule.steps)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    fit(model, [(trained, 1.0)], loss, schedule, draft.checkpoint(datasets, schedule))
    draft.finish(networks, datasets)
