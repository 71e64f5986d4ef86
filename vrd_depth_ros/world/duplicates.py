"""Finding that two remembered objects are one, as when a table was first met from either end."""

import numpy as np
from scipy.spatial.distance import cdist

from vrd_depth_ros.core.arrays import Indices
from vrd_depth_ros.world.association import Matches
from vrd_depth_ros.world.fusion import add_votes
from vrd_depth_ros.world.kinds import WALKERS
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.links import inherit_links
from vrd_depth_ros.world.sightings import Expected, Sightings
from vrd_depth_ros.world.vectors import larger_of

_MERGE, _SUREST_APART, _TOGETHER = 2.0, -10.0, 2.0
"""A pair's score at which it is merged, its lowest, and what a look at both takes from it."""
_SAME_SIZE, _SAME_PLACE = 0.35, 0.35
"""The log of two outlines' ratio, and their distance as a share of one, at most."""
_APART = 6.0
"""Squared deviations between two positions beyond which they are of two objects."""


class Duplicates:
    """Keeps a score for each pair of neighbours that could be mistaken for each other.

    It rises when one detection fits both, and falls when they are detected side by side. Two
    chairs of a row are soon seen together, and two copies of one chair never are.
    """

    def __init__(self) -> None:
        self._scores: dict[tuple[int, int], float] = {}

    def find(
        self, seen: Sightings, expected: Expected, matches: Matches, weight: float
    ) -> list[tuple[int, int]]:
        """Score a view, and return the pairs of rows that have come to look like one object."""
        at, objects, part = matches.sightings, matches.objects, expected.part
        sighting = np.full(len(expected), -1)
        sighting[objects] = at
        fits, sizes = matches.fits.take(at, axis=0), larger_of(part["outline"])
        squares = cdist(part["position"][objects], part["position"], "sqeuclidean")
        reach = sizes + 0.05 * part["reach"]
        # Pair each detected object with its detected neighbours, and the missed ones at its place.
        near = (squares < (reach[objects, None] + reach) ** 2) & (sighting > at[:, None])
        match, other = (near | ((fits | (squares < reach**2)) & (sighting < 0))).nonzero()
        one, missed = objects[match], sighting[other] < 0
        beside = ~(missed | seen.nested[at[match], sighting[other]])
        # Two things of one size cannot stand in one place, whatever they are called.
        outlines, walks = np.log(part["outline"]), part["family"] == WALKERS
        unlike = larger_of(np.abs(outlines.take(one, axis=0) - outlines.take(other, axis=0)))
        coincide = (unlike < _SAME_SIZE) & (squares[match, other] < (_SAME_PLACE * sizes[one]) ** 2)
        rivals = ~beside & (coincide & (walks[one] == walks[other]) | missed & fits[match, other])
        first, second, scores = part["serial"][one], part["serial"][other], self._scores
        low, high = np.minimum(first, second), np.maximum(first, second)
        for key in zip(low[beside].tolist(), high[beside].tolist(), strict=True):
            scores[key] = max(scores.get(key, 0.0) - _TOGETHER * weight, _SUREST_APART)
        found = []
        for pair in rivals.nonzero()[0].tolist():
            key = int(low[pair]), int(high[pair])
            scores[key] = min(scores.get(key, 0.0) + weight, 2 * _MERGE)
            if scores[key] >= _MERGE:
                found.append((int(expected.rows[one[pair]]), int(expected.rows[other[pair]])))
        return found

    def keep_only(self, serials: set[int]) -> None:
        """Forget the pairs of objects that no longer exist."""
        self._scores = {k: v for k, v in self._scores.items() if serials.issuperset(k)}

    def merge(self, store: Landmarks, pair: tuple[int, int]) -> None:
        """Make one object of two, if they lie together. The id that was given first stays."""
        rows: Indices = np.array(pair)
        part = store.take(rows)
        apart = part["position"][0] - part["position"][1]
        body = np.eye(3) * (0.2 * part["outline"].max()) ** 2
        spread = part["covariance"].sum(axis=0) + body
        if not part["serial"].all() or apart @ np.linalg.solve(spread, apart) > _APART:
            return
        order = np.lexsort((part["serial"], ~part["named"], ~part["shown"]))
        (row, other), part = rows[order].tolist(), part[order]
        store.absorb(row, other)
        inherit_links(store, row, other)
        kept, better = store.table[row], part[part["looks"].argmax()]
        votes = zip(part["codes"][1].tolist(), part["votes"][1].tolist(), strict=True)
        add_votes(store, kept, dict(votes))
        for name in ("outline", "whole", "footprint", "height", "boxed", "surfaces"):
            kept[name] = better[name]
        for name in ("looks", "support"):
            kept[name] = part[name].sum()
        for name in ("misses", "absence", "first_seen_ns"):
            kept[name] = part[name].min()
        for name in ("reach", "last_seen_ns", "clock", "travel"):
            kept[name] = part[name].max()
        store.remove(np.array([other]))
