"""The baseline that knows only how often two classes were related, and by what."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.annotated import annotated_pairs
from vrd_depth_ros.evaluation.scenes import require
from vrd_depth_ros.graph.scene_graph import PairScores


class FrequencyBaseline:
    """Counts by pair of classes, each smoothed by one observation of the overall shares."""

    def __init__(self, scenes: Sequence[Scene], predicates: Sequence[str]) -> None:
        self.predicates = tuple(predicates)
        columns = {name: column for column, name in enumerate(predicates)}
        self._counts: dict[tuple[str, str], Floats] = defaultdict(
            lambda: np.zeros(len(columns), np.float32)
        )
        self._related: Counter[tuple[str, str]] = Counter()
        self._together: Counter[tuple[str, str]] = Counter()
        for scene in require([scene for scene in scenes if scene.relations], "relations"):
            labels = scene.labels
            for subject, predicate, target in scene.relations:
                self._counts[labels[subject], labels[target]][columns[predicate]] += 1
            self._related.update((labels[a], labels[b]) for a, b in annotated_pairs(scene))
            self._together.update(permutations(labels, 2))
        overall = np.sum(list(self._counts.values()), axis=0)
        self._shares = overall / overall.sum()
        self._rate = self._related.total() / max(self._together.total(), 1)

    def score(self, scene: Scene) -> PairScores:
        """Score all pairs of a scene's classes; depth order is left even."""
        labels = scene.labels
        pairs = list(product(labels, labels))
        counts = np.array([self._shares + self._counts.get(pair, 0) for pair in pairs], np.float32)
        related = [(self._related[p] + self._rate) / (self._together[p] + 1) for p in pairs]
        shape = (len(labels), len(labels))
        return PairScores(
            related=np.array(related, np.float32).clip(max=1).reshape(shape),
            predicates=(counts / counts.sum(1, keepdims=True)).reshape(*shape, -1),
            order=np.full((*shape, 3), 1 / 3, np.float32),
        )
