"""Chosen pairs of objects, described once by the frozen networks."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall, annotated_pairs, phrases_of
from vrd_depth_ros.networks.model import Weights
from vrd_depth_ros.networks.paper.fusion import Cues
from vrd_depth_ros.networks.paper.relations import PaperRelationNetwork
from vrd_depth_ros.training import cache, processes
from vrd_depth_ros.training.corpus import Corpus
from vrd_depth_ros.training.errors import TrainingError

SCENES_AT_ONCE = 16
Choice = Callable[[Scene], list[tuple[int, int]]]


class Described(Protocol):
    """Whatever knows the cues of scenes' pairs."""

    def cues(self, scenes: Sequence[Scene], choose: Choice) -> Cues:
        """Return the rows of some of each scene's pairs."""


@torch.no_grad()
def pair_scores(model: nn.Module, pairs: Described, scene: Scene) -> Floats:
    """Return [N, N, P]: a model's predicates for a scene's annotated pairs."""
    rows = model(pairs.cues([scene], annotated_pairs)).softmax(1).cpu().numpy()
    table = np.zeros((len(scene.labels), len(scene.labels), rows.shape[1]), np.float32)
    table[tuple(zip(*annotated_pairs(scene), strict=True))] = rows
    return table


def recall_of(
    score: Callable[[Scene], Floats], training: Dataset, scored: Dataset
) -> AnnotatedRecall:
    """Score a dataset's annotated pairs."""
    recall = AnnotatedRecall(training.predicates, phrases_of(training.scenes))
    for scene in scored.scenes:
        if scene.relations:
            recall.add(scene, score(scene))
    return recall


def with_relations(datasets: Sequence[Dataset], pictured: bool = False) -> list[Dataset]:
    """Keep the scenes that relate two objects, which are all that the paper's loss reads."""
    kept = []
    for dataset in datasets:
        scenes = tuple(
            scene
            for scene in dataset.scenes
            if any(row[0] != row[2] for row in scene.relations) and (scene.picture or not pictured)
        )
        if not scenes:
            raise TrainingError(
                f"The {dataset.kind} {dataset.split} data has no "
                f"{'pictures with ' * pictured}relations. Name a split that does, as DIR:SPLIT."
            )
        kept.append(replace(dataset, scenes=scenes))
    return kept


def classes_of(datasets: Sequence[Dataset]) -> list[str]:
    """Return the labels that occur."""
    return sorted({label for d in datasets for scene in d.scenes for label in scene.labels})


def unrelated_pairs(scene: Scene) -> list[tuple[int, int]]:
    """Return a fixed sample of the pairs without a relation, as many as have one."""
    related = set(annotated_pairs(scene))
    others = [pair for pair in permutations(range(len(scene.labels)), 2) if pair not in related]
    chosen = np.random.default_rng(len(others)).permutation(len(others))[: len(related)]
    return [others[number] for number in chosen]


class Pairs:
    """The cues of each scene's annotated pairs, followed by those of its `unrelated_pairs`."""

    def __init__(
        self, scenes: Sequence[Scene], corpus: Corpus, network: PaperRelationNetwork
    ) -> None:
        # Scenes of like size share a batch, so that little of it is padding.
        self._scenes = sorted(scenes, key=lambda scene: len(scene.labels))
        self._corpus, self._network = corpus, network
        self._pairs = {s: annotated_pairs(s) + unrelated_pairs(s) for s in self._scenes}
        self._rows: dict[Scene, dict[tuple[int, int], int]] = {}
        first = 0
        for scene, pairs in self._pairs.items():
            self._rows[scene] = {pair: first + number for number, pair in enumerate(pairs)}
            first += len(pairs)
        self._cues = {cue: self._table(cue) for cue in network.lengths}

    def cues(self, scenes: Sequence[Scene], choose: Choice) -> Cues:
        """Return the rows of some of each scene's pairs."""
        rows = [self._rows[scene][pair] for scene in scenes for pair in choose(scene)]
        return {
            cue: table[rows].to(processes.device()).float() for cue, table in self._cues.items()
        }

    def _table(self, cue: str) -> Tensor:
        compute = partial(self._describe, cue)
        if cue in ("class", "location"):
            return compute()["rows"]
        extractor = cache.weights_identity(self._network.extractor) if cue == "depth" else None
        pairs = [
            (cache.file_identity(scene.picture), scene.size, scene.boxes.tolist(), chosen)
            for scene, chosen in self._pairs.items()
        ]
        return cache.cached((cue, self._corpus.identity, extractor, pairs), compute)["rows"]

    @torch.no_grad()
    def _describe(self, cue: str) -> Weights:
        device, heavy, rows = processes.device(), cue in ("appearance", "depth"), []
        starts = range(0, len(self._scenes), SCENES_AT_ONCE)
        for start in tqdm(starts, f"describing {cue}", disable=not heavy or processes.rank() != 0):
            scenes = self._scenes[start : start + SCENES_AT_ONCE]
            pairs = [torch.tensor(self._pairs[scene], device=device) for scene in scenes]
            with processes.mixed_precision() if heavy else nullcontext():
                described = self._network.describe(cue, self._corpus.batch(scenes).scenes, pairs)
            rows.append((described.half() if heavy else described).cpu())
        return {"rows": torch.cat(rows)}
