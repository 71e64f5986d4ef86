"""The relations that do not depend on the viewpoint, averaged over the views of both ends."""

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices, Mask, Reals
from vrd_depth_ros.world.landmarks import Landmarks, Rows
from vrd_depth_ros.world.view import LASTING

Triples = tuple[Indices, Indices, Reals]
"""The rows at both ends of some relations, and their confidence."""

PREDICATES = tuple(LASTING)
NEXT_TO = PREDICATES.index("next to")
_WORTH_KEEPING = 0.3
_MEMORY = 12.0
_WORTH = np.array([2, 2, 1.5, 1], np.float32)
"""By predicate: where an object has more relations than room, what holds it up stays."""
_WIDEST_GAP = np.array([0.3, 0.3, 1.5, 1.0])
"""By predicate, in metres: objects that are farther apart have been moved since."""


def update_links(
    store: Landmarks, rows: Indices, part: Rows, confidence: Floats, weight: float
) -> None:
    """Add a frame's [N, N, predicates] table to `part`, the rows of its N objects."""
    count, place = len(rows), np.full(len(store.table), -1)
    place[rows] = own = np.arange(count)
    other = place[part["link_rows"]]
    live = store.table["serial"][part["link_rows"]] == part["link_serials"]
    subjects, slots = (live & (other >= 0) & (part["link_serials"] > 0)).nonzero()
    targets = other[subjects, slots]
    weights = np.minimum(part["link_weights"][subjects, slots] + weight, _MEMORY)
    change = confidence[subjects, targets] - part["links"][subjects, slots]
    part["links"][subjects, slots] += (weight / weights)[:, None] * change
    part["link_weights"][subjects, slots] = weights

    offers = _worth(confidence * (confidence >= _WORTH_KEEPING))
    offers[subjects, targets] = offers[own, own] = 0
    worth = _worth(part["links"]) * live
    # One new link for each object and frame bounds the work; the rest come with the next frames.
    targets, slots = offers.argmax(axis=1), worth.argmin(axis=1)
    new = (offers[own, targets] > 1.2 * worth[own, slots]).nonzero()[0]
    if len(new):
        targets, at = targets[new], (new, slots[new])
        part["link_rows"][at], part["link_serials"][at] = rows[targets], part["serial"][targets]
        # The earlier views of the pair did not show this relation, and count against it.
        earlier = np.minimum(part["looks"][new], part["looks"][targets]) > 5
        part["link_weights"][at] = weight + earlier
        part["links"][at] = confidence[new, targets] * (weight / (weight + earlier))[:, None]


def _worth(confidence: Floats) -> Floats:
    """Return for [N, M, predicates] how much each pair's best relation is worth keeping."""
    # Contiguous tables, one for each predicate, are far quicker to compare than a short last axis.
    return np.asarray(np.ascontiguousarray((confidence * _WORTH).T).max(axis=0).T)


def inherit_links(store: Landmarks, row: int, other: int) -> None:
    """Give a row the links of another, which turned out to be the same object."""
    table = store.table
    aimed = table["link_serials"] == table["serial"][other]
    aimed &= ~(table["link_serials"] == table["serial"][row]).any(axis=1, keepdims=True)
    aimed[row] = False
    table["link_rows"][aimed], table["link_serials"][aimed] = row, table["serial"][row]
    held = {0, table["serial"][row], *table["link_serials"][row].tolist()}
    spare = (table["link_serials"][row] == 0).nonzero()[0]
    slots = [slot for slot, serial in enumerate(table["link_serials"][other]) if serial not in held]
    for free, slot in zip(spare, slots, strict=False):
        for name in ("link_rows", "link_serials", "link_weights", "links"):
            table[name][row, free] = table[name][other, slot]


def read_links(
    store: Landmarks, subjects: Mask, targets: Mask, column: int, least: float
) -> Triples:
    """Return one predicate's relations between chosen rows. `next to` holds both ways."""
    found = _one_way(store, subjects, targets, column, least)
    if column != NEXT_TO:
        return found
    same = np.array_equal(subjects, targets)
    second, first, confidence = found if same else _one_way(store, targets, subjects, column, least)
    return strongest([found, (first, second, confidence)])


def strongest(parts: list[Triples]) -> Triples:
    """Return each pair of several lists once, with its highest confidence."""
    first, second, confidence = (np.concatenate(each) for each in zip(*parts, strict=True))
    pairs = (first << 32) + second
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    once = order[starts]
    return first[once], second[once], np.maximum.reduceat(confidence[order], starts)


def _one_way(store: Landmarks, subjects: Mask, targets: Mask, column: int, least: float) -> Triples:
    """Return those that the subjects' rows keep, but for any whose ends have moved apart."""
    table = store.table
    chances = table["links"][:, :, column]
    first, slots = ((chances >= max(least, 1e-6)) & subjects[:, None]).nonzero()
    if not len(first):
        return first, first, np.zeros(0)
    second = table["link_rows"][first, slots]
    holds = targets[second] & (table["serial"][second] == table["link_serials"][first, slots])
    # Whole columns are quicker to work on than rows picked from the table.
    covariances, outlines = table["covariance"], table["outline"]
    allowed = np.sqrt(covariances[:, 0, 0] + covariances[:, 1, 1] + covariances[:, 2, 2])
    allowed += np.sqrt(outlines[:, 0] ** 2 + outlines[:, 1] ** 2) / 2
    squares = sum((axis[first] - axis[second]) ** 2 for axis in table["position"].T)
    holds &= squares < (allowed[first] + allowed[second] + _WIDEST_GAP[column]) ** 2
    return first[holds], second[holds], chances[first, slots][holds].astype(np.float64)
