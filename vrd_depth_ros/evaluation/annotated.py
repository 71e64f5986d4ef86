"""Recall when the related pairs are given: the protocol of Lu et al."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, nan

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Scene, Triple
from vrd_depth_ros.evaluation.matching import MIN_IOU, inclusive_iou
from vrd_depth_ros.evaluation.recall import bootstrap

KS = (50, 100)
Phrase = tuple[str, str, str]


def phrase(scene: Scene, triple: Triple) -> Phrase:
    """Return a triple with class names for indices."""
    return scene.labels[triple[0]], triple[1], scene.labels[triple[2]]


def phrases_of(scenes: Iterable[Scene]) -> frozenset[Phrase]:
    """Return the phrases that occur in training scenes, which are not zero-shot."""
    return frozenset(phrase(scene, triple) for scene in scenes for triple in scene.relations)


def annotated_pairs(scene: Scene) -> list[tuple[int, int]]:
    """Return the distinct ordered pairs that have a relation."""
    return list(dict.fromkeys((subject, target) for subject, _, target in scene.relations))


@dataclass
class AnnotatedRecall:
    """Recall in percent, pooled over annotation rows; each distinct pair is scored once.

    `k=all` lets every predicate of a pair compete (k=70 on VRD), and `k=1` only its best.
    """

    predicates: Sequence[str]
    trained: frozenset[Phrase] | None = None
    """The result of `phrases_of`; without it there are no zero-shot figures."""
    ranks: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    """By setting: each row's predicate, and the rank of the prediction that matched it."""
    rows_per_image: list[int] = field(default_factory=list)

    def add(self, scene: Scene, scores: Floats) -> None:
        """Count a scene's [N, N, P] scores, of which only the annotated pairs' are read."""
        pairs = annotated_pairs(scene)
        if not pairs:
            return
        self.rows_per_image.append(len(scene.relations))
        offered = np.array([scores[pair] for pair in pairs])
        best = np.arange(offered.shape[1]) == offered.argmax(1)[:, None]
        rows = {"": list(scene.relations)}
        if self.trained is not None:
            rows["zero-shot "] = [r for r in rows[""] if phrase(scene, r) not in self.trained]
        for setting, allowed in (("k=all", np.ones_like(best)), ("k=1", best)):
            chosen = np.argwhere(allowed)[np.argsort(-offered[allowed], kind="stable")[: max(KS)]]
            ranked = [(pairs[n][0], self.predicates[p], pairs[n][1]) for n, p in chosen.tolist()]
            for prefix, truth in rows.items():
                found = _match_greedily(scene, truth, ranked)
                listed = self.ranks.setdefault(prefix + setting, [])
                listed += [(row[1], rank) for row, rank in zip(truth, found, strict=True)]

    def at(self, k: int, setting: str = "k=all") -> float:
        """Return R@K."""
        rows = self.ranks.get(setting)
        return 100 * sum(rank < k for _, rank in rows) / len(rows) if rows else nan

    def interval(
        self, k: int, baseline: "AnnotatedRecall | None" = None
    ) -> tuple[float, float, float]:
        """Return R@K, or its gain over a baseline on the same images, with its 95% interval."""
        hits = 100 * np.array([rank < k for _, rank in self.ranks["k=all"]])
        if baseline:
            hits -= 100 * np.array([rank < k for _, rank in baseline.ranks["k=all"]])
        images = np.split(hits, np.cumsum(self.rows_per_image)[:-1])
        return bootstrap([each.mean() for each in images], self.rows_per_image)

    def per_predicate(self, k: int, setting: str = "k=all") -> dict[str, float]:
        """Return R@K of each predicate present."""
        rows = self.ranks.get(setting, [])
        totals = Counter(name for name, _ in rows)
        hits = Counter(name for name, rank in rows if rank < k)
        return {name: 100 * hits[name] / totals[name] for name in sorted(totals)}

    def metrics(self) -> dict[str, float]:
        """Return figures such as `k=all R@50` and `zero-shot k=1 R@100`."""
        return {f"{setting} R@{k}": self.at(k, setting) for setting in self.ranks for k in KS}


def _match_greedily(scene: Scene, truth: Sequence[Triple], ranked: Sequence[Triple]) -> list[float]:
    overlap = inclusive_iou(scene.boxes, scene.boxes)
    waiting: dict[Phrase, list[int]] = {}
    for row, triple in enumerate(truth):
        waiting.setdefault(phrase(scene, triple), []).append(row)
    ranks = [inf] * len(truth)
    for rank, triple in enumerate(ranked):
        candidates = waiting.get(phrase(scene, triple), [])
        fits = [
            min(overlap[triple[0], truth[row][0]], overlap[triple[2], truth[row][2]])
            for row in candidates
        ]
        if fits and max(fits) >= MIN_IOU:
            ranks[candidates.pop(int(np.argmax(fits)))] = rank
    return ranks
