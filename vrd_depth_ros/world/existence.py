"""Which rows are real objects: confirming them, giving them ids, and forgetting the rest."""

import numpy as np

from vrd_depth_ros.core.arrays import Indices, Reals
from vrd_depth_ros.world.absence import GONE
from vrd_depth_ros.world.landmarks import MAX_ROWS, Landmarks, Rows, is_placed

_LOOKS = 2.5
"""The fewest looks that confirm an object, however high its scores are."""
_CONFIRMED, _WITHDRAWN, _MISS = 2.5, 1.6, 0.35
"""Of an object's merit, which is its support, less so much for each miss."""
_MANY_MISSES = 1.0
_CANDIDATE_SECONDS, _GONE_SECONDS = 120.0, 600.0
"""How long a row is kept that was never confirmed, and one that has an id but has gone."""
_TRIAL_SECONDS = 5.0
"""For so long after a detection, a candidate outranks the oldest objects of a full table."""
_WALKING, _WALKED_AWAY = 2.0, 3.0
"""Seconds since its last step in which a walker is on its way, and unseen until it has left."""


def _merit(part: Rows) -> Reals:
    # Some real objects are seldom detected, so each further miss says less.
    misses = part["misses"].copy()
    return np.asarray(part["support"] - np.minimum(_MISS * misses, _MANY_MISSES * np.sqrt(misses)))


class Existence:
    """A row is confirmed once it has been detected for long enough, and in enough of its views."""

    def __init__(self) -> None:
        self.next_id = 1

    def confirm(self, store: Landmarks, rows: Indices, part: Rows, going: list[int]) -> None:
        """Show those of some rows, just detected and stored, that have earned it.

        One that has the label of an object that is `going` waits a little, as it may be that one.
        """
        waiting = ~part["shown"] & (part["looks"] >= _LOOKS)
        if not waiting.any():
            return
        rows, part = rows[waiting], part[waiting]
        early = (part["looks"] < 3 * _LOOKS) & (part["codes"][:, :1] == going).any(axis=1)
        placed = is_placed(part, part["reach"])
        for row in rows[(_merit(part) >= _CONFIRMED) & placed & ~early].tolist():
            if not store.ids[row]:
                store.ids[row] = self._moved_id(store, row) or self._new_id()
            store.table["shown"][row] = store.table["named"][row] = True

    def tidy(self, store: Landmarks, clock: float) -> None:
        """Hide what has proved false or has walked off, and free the rows of no more use."""
        table = store.table
        # A column is spread over the whole table, so those that are used often are copied once.
        seen, shown, alive = table["clock"].copy(), table["shown"].copy(), table["serial"] > 0
        unseen = clock - seen
        left = alive & (seen - table["walked"] < _WALKING) & (unseen > _WALKED_AWAY)
        table["absence"][left] = GONE
        table["shown"] = shown = shown & ~left & (_merit(table) >= _WITHDRAWN)
        table["held"][shown] = clock
        rows = (alive & ~shown).nonzero()[0]
        forgotten = np.where(
            table["named"][rows],
            np.minimum(clock - table["held"][rows], unseen[rows]) > _GONE_SECONDS,
            (unseen[rows] > _CANDIDATE_SECONDS) | (table["absence"][rows] >= GONE),
        )
        store.remove(rows[forgotten])
        if (excess := len(store) - MAX_ROWS) > 0:
            rows = table["serial"].nonzero()[0]
            # Without room for its newest candidates, a full world could confirm nothing more.
            wanted = shown[rows] | (unseen[rows] < _TRIAL_SECONDS)
            store.remove(rows[np.lexsort((shown[rows], seen[rows], wanted))[:excess]])

    def _new_id(self) -> str:
        self.next_id += 1
        return str(self.next_id - 1)

    def _moved_id(self, store: Landmarks, row: int) -> str:
        """Take the id of the one like object that has gone, if it went before this one came."""
        table = store.table
        gone = (table["named"] & (table["absence"] >= GONE)).nonzero()[0]
        part, new = store.take(gone), table[row]
        sizes = np.abs(np.log(part["outline"].max(axis=1) / new["outline"].max()))
        fits = (part["codes"][:, 0] == new["codes"][0]) & (sizes < 0.5)
        fits &= part["last_seen_ns"] < new["first_seen_ns"]
        if fits.sum() != 1:
            return ""
        name, new["first_seen_ns"] = store.ids[gone[fits][0]], part["first_seen_ns"][fits][0]
        store.remove(gone[fits])
        return str(name)
