"""Recall of relations when every ordered pair competes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, nan
from statistics import fmean

import numpy as np

from vrd_depth_ros.datasets.scene import Triple
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.matching import EXACT, Words

KS = (20, 50, 100)


def true_ranks(
    truth: Iterable[Triple], ranked: Sequence[Triple], words: Words = EXACT
) -> dict[str, list[float]]:
    """Return, by predicate, where each distinct true triple stands: 0 is first, inf is absent."""
    places = {triple: place for place, triple in reversed(list(enumerate(ranked)))}
    ranks = defaultdict(list)
    for triple in dict.fromkeys((one, words.spelling(name), other) for one, name, other in truth):
        ranks[triple[1]].append(min(places.get(way, inf) for way in words.ways(triple)))
    return dict(ranks)


@dataclass
class Recall:
    """R@K and mR@K in percent, averaged over the images that have a true triple."""

    keep_images: bool = True
    """Keep each image's ranks, for `shares`; without them, memory stays constant."""
    images: list[dict[str, list[float]]] = field(default_factory=list)
    count: int = 0
    _sums: dict[str | None, list[float]] = field(default_factory=dict)
    """By predicate, or None for all: the images that have it, then summed recall at each of KS."""

    def add(self, truth: Iterable[Triple], ranked: Sequence[Triple], words: Words = EXACT) -> float:
        """Count an image's triples, best first, indexing the truth's objects; return its R@50."""
        ranks = true_ranks(truth, ranked, words)
        if not ranks:
            return nan
        self.count += 1
        if self.keep_images:
            self.images.append(ranks)
        everything = [rank for listed in ranks.values() for rank in listed]
        for name, listed in [*ranks.items(), (None, everything)]:
            sums = self._sums.setdefault(name, [0.0] * (1 + len(KS)))
            for column, value in enumerate([1.0, *(_share(listed, k) for k in KS)]):
                sums[column] += value
        return _share(everything, 50)

    def at(self, k: int, predicate: str | None = None) -> float:
        """Return R@K for one of KS, of all triples or of one predicate's."""
        sums = self._sums.get(predicate)
        return sums[1 + KS.index(k)] / sums[0] if sums else nan

    def per_predicate(self, k: int) -> dict[str, float]:
        """Return R@K of each predicate present."""
        return {name: self.at(k, name) for name in sorted(filter(None, self._sums))}

    def mean_at(self, k: int) -> float:
        """Return mR@K."""
        return fmean(self.per_predicate(k).values()) if self.count else nan

    def metrics(self) -> dict[str, float]:
        """Return `R@20` to `mR@100`."""
        return {f"R@{k}": self.at(k) for k in KS} | {f"mR@{k}": self.mean_at(k) for k in KS}

    def shares(self, k: int, predicates: Collection[str] | None = None) -> list[float]:
        """Return R@K of each image that has one of the predicates, counting only those."""
        chosen = (
            [rank for name in ranks if not predicates or name in predicates for rank in ranks[name]]
            for ranks in self.images
        )
        return [_share(ranks, k) for ranks in chosen if ranks]


def bootstrap(
    values: Sequence[float], weights: Sequence[float] | None = None
) -> tuple[float, float, float]:
    """Return the mean of per-image values and its 95% interval."""
    if not len(values):
        return nan, nan, nan
    sample, counts = (
        np.asarray(values),
        np.ones(len(values)) if weights is None else np.asarray(weights),
    )
    random = np.random.default_rng(0)
    draws = (random.choice(len(sample), len(sample)) for _ in range(2000))
    means = [np.average(sample[drawn], weights=counts[drawn]) for drawn in draws]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(np.average(sample, weights=counts)), float(low), float(high)


def gain(
    model: Recall, baseline: Recall, k: int = 50, predicates: Collection[str] | None = None
) -> tuple[float, float, float]:
    """Return the points of R@K gained on the same images, with the paired 95% interval."""
    ours, theirs = model.shares(k, predicates), baseline.shares(k, predicates)
    if len(ours) != len(theirs):
        raise EvaluationError("The two models saw different images. Score both on the same split.")
    return bootstrap([first - second for first, second in zip(ours, theirs, strict=True)])


def _share(ranks: Sequence[float], k: int) -> float:
    return 100 * sum(rank < k for rank in ranks) / len(ranks)
