"""Whether the robot is where it believes, as far as the objects of a loaded world show."""

import numpy as np

from vrd_depth_ros.core.arrays import Indices, Mask
from vrd_depth_ros.world.landmarks import Landmarks, Rows

_SETTLED = 3
"""So many loaded objects, found in their places, show that the robot has found its own."""


class Recognition:
    """Keeps a robot that starts in the wrong place from emptying the world that it loaded.

    A miss of a loaded object counts only once some loaded object has been found. One or two may be
    found by chance, so until there are more, a jump of `map` takes those misses back.
    """

    def __init__(self, store: Landmarks) -> None:
        """Take all that is in a new store as loaded."""
        self._misses = store.table["misses"][: len(store)].copy()
        self._found: set[int] = set()

    def note(self, serials: Indices) -> None:
        """Take the serials of the rows that a view has detected under their own labels."""
        if len(self._misses) and len(self._found) < _SETTLED:
            self._found.update(serials[serials <= len(self._misses)].tolist())

    def spared(self, part: Rows) -> Mask:
        """Tell which rows a miss does not count against."""
        return _only_loaded(part) & (not self._found)

    def jumped(self, store: Landmarks) -> None:
        """Bring back the loaded objects that may have been looked for in the wrong place."""
        if len(self._found) < _SETTLED:
            table, rows = store.table, _only_loaded(store.table).nonzero()[0]
            table["shown"][rows], table["absence"][rows] = True, 0
            table["misses"][rows] = self._misses[rows]
            self._found.clear()


def _only_loaded(part: Rows) -> Mask:
    """Tell which rows were last seen before this run's travel began."""
    return np.asarray(part["travel"] < 0)
