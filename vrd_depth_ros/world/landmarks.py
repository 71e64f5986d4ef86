"""The world's memory: a table with one row of fixed size for each object, confirmed or not.

An object's position is kept as information for each of twenty directions from which it can be
seen. Views from one direction share their errors, so they are averaged; the directions are added.
A camera that stands still thus never grows sure of a wrong depth, and one that walks round an
object fixes it by its bearings.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.core.arrays import Indices, Mask, Reals
from vrd_depth_ros.world.vectors import larger_of, total
from vrd_depth_ros.world.view import LASTING, SURFACES

Rows = NDArray[Any]
"""Some rows of the table."""

MAX_ROWS = 20_000
LINKS, VOTES = 8, 4
"""The other objects that a row can be related to, and the labels that it keeps votes for."""
_SIDE_MEMORY = 8.0
"""The views from one direction that are averaged; older ones fade."""
_GOLDEN = (1 + 5**0.5) / 2
_CORNERS = [
    *product((-1, 1), repeat=3),
    *(np.roll((0, a / _GOLDEN, b * _GOLDEN), n) for a, b, n in product((-1, 1), (-1, 1), range(3))),
]
_SIDES = np.array(_CORNERS, np.float64).T
"""[3, 20]: the corners of a dodecahedron."""

# The fields that are read for every row at once come first, so that they share cache lines.
ROW = np.dtype(
    [
        ("position", "f8", 3),
        ("outline", "f8", 2),  # The metres that its detections span, across and down.
        ("reach", "f8"),  # The farthest that it has been detected from.
        ("serial", "i8"),  # Never used again; 0 in a free row.
        ("named", "?"),  # It has an id.
        ("shown", "?"),  # It is confirmed, and has not gone.
        ("whole", "?", 2),  # It has been seen across, and down, uncut by the picture's edge.
        ("looks", "f8"),  # Its detections, in the looks of `cameras.LOOK`.
        ("support", "f8"),  # The same, weighted by their scores.
        ("misses", "f8"),  # Views in which it should have been detected.
        ("absence", "f8"),  # The evidence, since its last detection, that it has gone.
        ("clock", "f8"),  # The world's own seconds when it was last seen,
        ("held", "f8"),  # when it was last shown,
        ("walked", "f8"),  # and when it last walked.
        ("rest", "f8", 3),  # Where it was then.
        ("travel", "f8"),  # The world's metres of travel when it was last seen.
        ("reliability", "f8"),  # The share of looks among looks and misses then.
        ("seen_from", "f8", 3),
        ("first_seen_ns", "i8"),
        ("last_seen_ns", "i8"),
        ("codes", "i8", VOTES),  # Its labels as `kinds.kind_of` numbers them, the most voted first.
        ("votes", "f8", VOTES),
        ("family", "i8"),
        ("covariance", "f8", (3, 3)),
        ("footprint", "f8", (2, 2)),  # The squares of its length and width, along their axes.
        ("height", "f8"),
        ("boxed", "f8"),  # The weight of the boxes behind those two.
        ("surfaces", "f8", len(SURFACES)),  # The confidence that it rests on each.
        ("link_rows", "i8", LINKS),  # The other end of each of its relations.
        ("link_serials", "i8", LINKS),
        ("link_weights", "f4", LINKS),  # The looks that each is an average of.
        ("links", "f4", (LINKS, len(LASTING))),  # The confidence of each predicate.
    ],
    align=True,
)


class Landmarks:
    """The table. A row keeps its place for life, and is given to another object once it is free.

    So whatever outlives an update names an object by its `serial` too. To change some rows:

        part = store.take(rows)
        part["misses"] += 1
        store.put(rows, part)
    """

    def __init__(self) -> None:
        self.table: Rows = np.zeros(0, ROW)
        self.sides = np.zeros((0, _SIDES.shape[1], 13))
        """By row and direction, weighted sums: the information matrix, its vector, the weight."""
        self.ids: list[str] = []
        """By row; empty until it is confirmed."""
        self.names: dict[int, str] = {}
        """The detector's name for each label's code."""
        self._free: list[int] = []
        self._serial = 0

    def __len__(self) -> int:
        return len(self.table) - len(self._free)

    def take(self, rows: Indices) -> Rows:
        """Return a copy of some rows."""
        return self.table.take(rows)

    def put(self, rows: Indices, part: Rows) -> None:
        """Store changed rows."""
        self.table.put(rows, part)

    def add(self, count: int) -> Indices:
        """Return so many new rows, which are zero but for their serials."""
        if (lacking := count - len(self._free)) > 0:
            size, more = len(self.table), max(lacking, len(self.table) // 4, 64)
            self.table = np.concatenate([self.table, np.zeros(more, ROW)], dtype=ROW)
            self.sides = np.concatenate([self.sides, np.zeros((more, *self.sides.shape[1:]))])
            self.ids += [""] * more
            self._free[:0] = reversed(range(size, size + more))
        rows = np.array([self._free.pop() for _ in range(count)], np.intp)
        self.table["serial"][rows] = self._serial + 1 + np.arange(count)
        self._serial += count
        return rows

    def remove(self, rows: Indices) -> None:
        """Free some rows. Links to them lapse, as their serials no longer fit."""
        self.put(rows, np.zeros(len(rows), ROW))
        self.sides[rows] = 0
        for row in rows.tolist():
            self.ids[row] = ""
            self._free.append(row)

    def fuse(
        self, rows: Indices, rays: Reals, measured: Reals, weights: Reals, kept: Reals
    ) -> tuple[Reals, Reals]:
        """Add a view of each row, and return the positions and covariances that result.

        `rays` lead from the camera to the objects, and `measured` is [N, 3, 4]: each information
        matrix beside its vector. What was known before is first multiplied by `kept`.
        """
        sides = self.sides.take(rows, axis=0) * kept[:, None, None]
        at = np.arange(len(rows)), side_of(rays)
        sums = sides[at]
        sums[:, :12] += measured.reshape(-1, 12) * weights[:, None]
        sums[:, 12] += weights
        sides[at] = sums * (_SIDE_MEMORY / np.maximum(sums[:, 12:], _SIDE_MEMORY))
        self.sides[rows] = sides
        return _solve(sides)

    def familiarity(self, rows: Indices, rays: Reals) -> Reals:
        """Return from 0 to 1 how often each row has been detected from this direction."""
        return np.asarray(np.minimum(self.sides[rows, side_of(rays), 12] / 1.5, 1))

    def absorb(self, row: int, other: int) -> None:
        """Fuse into a row what another knows of their position."""
        self.sides[row] += self.sides[other]
        position, covariance = _solve(self.sides[row][None])
        self.table["position"][row], self.table["covariance"][row] = position[0], covariance[0]

    def move(self, rows: Indices, poses: Reals) -> None:
        """Carry rows, with all that is known of them, each through its own [4, 4] transform."""
        part, rotation, shift = self.take(rows), poses[:, :3, :3], poses[:, :3, 3]
        for name in ("position", "seen_from", "rest"):
            part[name] = (rotation @ part[name][..., None])[..., 0] + shift
        part["covariance"] = rotation @ part["covariance"] @ rotation.swapaxes(1, 2)
        level = rotation[:, :2, :2]
        part["footprint"] = level @ part["footprint"] @ level.swapaxes(1, 2)
        self.put(rows, part)
        which, side = np.nonzero(self.sides[rows, :, 12])
        rotation, shift = rotation[which], shift[which, :, None]
        sums = self.sides[rows[which], side]
        known = rotation @ sums[:, :12].reshape(-1, 3, 4)
        matrix = known[..., :3] @ rotation.swapaxes(1, 2)
        sums[:, :12] = np.concatenate([matrix, known[..., 3:] + matrix @ shift], 2).reshape(-1, 12)
        self.sides[rows] = 0
        directions = (rotation @ _SIDES.T[side, :, None])[..., 0]
        np.add.at(self.sides, (rows[which], side_of(directions)), sums)


def is_placed(part: Rows, distances: Reals, share: float = 0.4) -> Mask:
    """Tell which rows' positions are known to within a share of their distance and size."""
    allowed = share * (distances + larger_of(part["outline"]))
    return np.asarray(total(part["covariance"].diagonal(axis1=1, axis2=2)) < allowed**2)


def side_of(rays: Reals) -> Indices:
    """Return the nearest of the twenty directions to each ray."""
    return np.asarray((rays @ _SIDES).argmax(axis=1))


def _solve(sides: Reals) -> tuple[Reals, Reals]:
    known = (1 / np.maximum(sides[:, None, :, 12], 1) @ sides[..., :12]).reshape(-1, 3, 4)
    covariance = np.asarray(np.linalg.inv(known[..., :3]), np.float64)
    return (covariance @ known[..., 3:])[..., 0], (covariance + covariance.swapaxes(1, 2)) / 2
