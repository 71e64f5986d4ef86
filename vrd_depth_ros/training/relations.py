"""Training the relation network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.recall import Recall
from vrd_depth_ros.graph.ranking import rank_relations
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.networks.base import RelationNetwork
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.calibration import FEWEST_SCENES, calibrate, calibrations
from vrd_depth_ros.training.corpus import Corpus, Sampler
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.folds import divide
from vrd_depth_ros.training.loop import fit
from vrd_depth_ros.training.recipe import HoldOut, RelationRecipe
from vrd_depth_ros.training.relation_loss import Objective

RECALL_SETTINGS = Settings(min_relation_score=0.0, max_relations=100, tracking=False)


@dataclass(frozen=True)
class Trained:
    """A finished run, and the scenes that it left out."""

    network: RelationNetwork
    predicates: tuple[str, ...]
    corpus: Corpus
    held_out: list[Dataset]

    @torch.no_grad()
    def scores(self, scene: Scene) -> PairScores:
        """Score a scene of the run's data, as the exported graph would."""
        inputs = self.corpus.batch([scene]).scenes
        outputs = self.network(
            inputs.features, inputs.depth, inputs.boxes[0], inputs.labels[0], inputs.aspect
        )
        return PairScores(*(output.cpu().numpy() for output in outputs))

    def recall(self, dataset: Dataset) -> Recall:
        """Measure all-pairs recall on scenes of the run's data."""
        recall = Recall()
        for scene in dataset.scenes:
            if len(scene.labels) > 1:
                ranked = rank_relations(self.scores(scene), self.predicates, RECALL_SETTINGS)
                triples = [(r.subject_index, r.predicate, r.object_index) for r in ranked]
                recall.add(scene.relations, triples)
        return recall


def train_relations(
    draft: Draft,
    datasets: Sequence[Dataset],
    recipe: RelationRecipe,
    extras: Sequence[Dataset] = (),
    out_of_fold: Sequence[Bundle] = (),
    hold_out: HoldOut | None = None,
) -> Trained:
    """Train the relation weights and write the bundle."""
    if draft.manifest.preset == "paper":
        raise TrainingError("This needs a bundle of the fast preset. Give one to --from.")
    names = draft.manifest.predicates
    if not any(row[1] in names for d in datasets for scene in d.scenes for row in scene.relations):
        raise TrainingError(
            "The data has no relations to learn. Label some, and name it in --data."
        )
    networks = draft.networks(recipe.schedule.seed, needs=["depth", "order"])
    network, part = networks.relations, networks.parts[draft.part]
    corpus = Corpus([*datasets, *extras], draft.manifest, networks.image, out_of_fold)
    datasets, held = divide(datasets, hold_out)
    fitted, reserved = _reserve(datasets, recipe.loss.calibration_share)
    for calibration in calibrations(network):
        calibration.reset()
    objective = Objective(names, fitted, extras, recipe.loss).to(processes.device())
    sampler = Sampler([*fitted, *extras], recipe.evenness)

    def loss(random: np.random.Generator, size: int, progress: float) -> Tensor:
        batches = corpus.noisy_batches(sampler.draw(random, size), random, recipe.noise)
        value: Tensor = objective(network, batches)
        return value

    model = nn.ModuleList([part, objective]).train()
    checkpoint = draft.checkpoint([*datasets, *extras], recipe)
    fit(model, [(model.parameters(), 1.0)], loss, recipe.schedule, checkpoint)
    if reserved:
        calibrate(network, corpus, reserved)
    draft.finish(networks, [*datasets, *extras])
    return Trained(network, names, corpus, held)


def _reserve(datasets: Sequence[Dataset], share: float) -> tuple[list[Dataset], list[Scene]]:
    """Keep the last scenes of each dataset back for calibration, if that leaves enough of them."""
    cuts = [len(dataset.scenes) - int(share * len(dataset.scenes)) for dataset in datasets]
    pairs = list(zip(datasets, cuts, strict=True))
    reserved = [s for d, cut in pairs for s in d.scenes[cut:] if s.relations and len(s.labels) > 1]
    if len(reserved) < FEWEST_SCENES:
        return list(datasets), []
    return [replace(dataset, scenes=dataset.scenes[:cut]) for dataset, cut in pairs], reserved
