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

_MERGE, _SUREST_APART, _TOGETHER = 2.0, -10.0, 2.0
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
        squares = cdist(part["position"][objects], part["position"], "sqeuclidean")
        reach = part["outline"].max(axis=1) + 0.05 * part["reach"]
        near = (squares < (reach[objects, None] + reach) ** 2) & (sighting > at[:, None])
        first, second = (
            near | ((matches.fits[at] | (squares < reach**2)) & (sighting < 0))
        ).nonzero()
        if not len(first):
            return []
        one, missed = objects[first], sighting[second] < 0
        beside = ~(missed | seen.nested[at[first], sighting[second]])
        # Two things of one size cannot stand in one place, whatever they are called.
        outlines, families = part["outline"], part["family"]
        sides = np.abs(np.log(outlines[one] / outlines[second])).max(axis=1) < _SAME_SIZE
        coincide = sides & (squares[first, second] < (_SAME_PLACE * outlines[one].max(axis=1)) ** 2)
        coincide &= (families[one] == WALKERS) == (families[second] == WALKERS)
        rivals = ~beside & (coincide | (missed & matches.fits[at[first], second]))
        telling = rivals | beside
        first, second = first[telling], second[telling]
        changes = np.where(rivals[telling], weight, -_TOGETHER * weight).tolist()
        ends = np.stack([objects[first], second], axis=1)
        found, scores = [], self._scores
        keys = np.sort(part["serial"][ends], axis=1).tolist()
        for place, ((one, other), change) in enumerate(zip(keys, changes, strict=True)):
            score = min(max(scores.get((one, other), 0.0) + change, _SUREST_APART), 2 * _MERGE)
            scores[one, other] = score
            if score >= _MERGE:
                row, rival = expected.rows[ends[place]].tolist()
                found.append((row, rival))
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
