"""Which detection is which remembered object."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from vrd_depth_ros.core.arrays import Indices, Mask, Reals
from vrd_depth_ros.world.kinds import WALKERS
from vrd_depth_ros.world.sightings import POSE_ERROR, Expected, Sightings
from vrd_depth_ros.world.vectors import larger_of, total

# Costs are in squared standard deviations.
_GATE = 10.0
"""A pair that costs more is no match."""
_LIKE_LABEL, _OTHER_LABEL = 2.5, 7.0
"""For another label of the same family, and of another."""
_CONFIRMED, _MOST_DOUBT = 1.0, 6.0
"""The bonus of a confirmed object, and the most that an unsure one is charged."""
_COINCIDE = 0.3
"""In halves of the larger box: how far the sides of two that coincide may be apart."""
_SIZE_ERROR, _PART_ERROR = 0.35, 0.5
"""Of a box's log size, where it is larger than expected, and where it is smaller."""
_CENTRE_ERROR, _BODY_ERROR, _CUT_BODY_ERROR = 0.25, 0.3, 0.5
"""In halves of the box: across the ray, along it, and along it where the picture cuts the box."""


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of indices into the sightings and into the expected objects."""

    sightings: Indices
    objects: Indices
    fits: Mask
    """[N, K]: the sighting could be of the object, whatever else it fits."""
    scale: float
    """The log of the frame's depths over those of the objects that it shows."""


def body_variances(halves: Reals, cut: Mask) -> Reals:
    """Return how far the middle of what is visible may be from an object's, as a log depth."""
    error = _BODY_ERROR + (_CUT_BODY_ERROR - _BODY_ERROR) * cut
    return np.asarray((error * np.minimum(larger_of(halves), 1)) ** 2)


def associate(seen: Sightings, expected: Expected) -> Matches:
    """Match one to one, at the least cost in direction, depth, size and label.

    A frame's errors of scale and of rotation move all its detections alike. So a first matching
    measures them, and the second need not allow for them. That keeps a row of chairs apart.
    """
    shape, part = (len(seen), len(expected)), expected.part
    unsure = expected.variances + (expected.drift + expected.wander)
    reach = 2 * expected.halves + 3.5 * np.sqrt(unsure[:, :2] + 3 * POSE_ERROR**2)
    apart = np.abs(seen.places.T[:2, :, None] - expected.places.T[:2, None])
    near = apart < 2 * seen.halves.T[:, :, None] + reach.T[:, None]
    one, other = (near[0] & near[1]).nonzero()
    if not len(one):
        return Matches(one, other, np.zeros(shape, bool), 0.0)

    # From here on, each array has a row for each near pair. `take` is quicker than indexing.
    halves, places = (each.take(one, axis=0) for each in (seen.halves, seen.places))
    known, visible, whole, foreseen, unsure = (
        each.take(other, axis=0)
        for each in (
            expected.halves,
            expected.visible_halves,
            expected.whole,
            expected.places,
            unsure,
        )
    )
    larger, errors = np.maximum(halves, known), places - foreseen
    own, slack = np.empty_like(errors), np.zeros(errors.shape)
    own[:, :2] = (_CENTRE_ERROR * larger) ** 2 + (POSE_ERROR / 2) ** 2
    own[:, 2] = seen.depth_variances[one] + body_variances(larger, seen.is_cut[one])
    variances = own + unsure
    # A box of a part may lie anywhere in the box of the whole.
    slack[:, :2] = 0.8 * np.abs(halves - known)
    ratios = np.log(halves / np.minimum(np.maximum(halves, visible), known))
    # The outline of an object at an unsure distance is as unsure.
    leeway = np.where(whole, _SIZE_ERROR**2, 2.0) + 0.3 * unsure[:, 2:]
    sizes = ratios**2 / np.where(ratios > 0, leeway, _PART_ERROR**2)
    families, family, shown = seen.families[one], part["family"][other], part["shown"][other]
    # Unlike things often overlap, as a chair does its table, so their boxes must all but coincide.
    close = np.abs(errors[:, :2]) + slack[:, :2] < _COINCIDE * larger
    mistaken = close[:, 0] & close[:, 1] & shown & (np.minimum(families, family) != WALKERS)
    labels = np.where(mistaken, _OTHER_LABEL, _GATE)
    labels = np.where(families == family, _LIKE_LABEL, labels)
    fixed = sizes[:, 0] + sizes[:, 1] + labels * (seen.codes[one] != part["codes"][other, 0])
    # Of two objects that fit, the one that is better known is the likelier.
    doubt = np.minimum(total(np.log(variances / own)), _MOST_DOUBT) - 2 * _GATE
    doubt -= _CONFIRMED * shown

    def match(shift: Reals | float, shared: Reals) -> tuple[Indices, Mask]:
        """Return the near pairs that are chosen, and tell which fit."""
        misfits = np.maximum(np.abs(errors - shift) - slack, 0) ** 2 / (variances + shared)
        costs, table = total(misfits) + fixed, np.zeros(shape)
        fits, choice = costs < _GATE, np.full(shape[0], -1)
        table[one, other] = (costs + doubt) * fits
        first, second = linear_sum_assignment(table)
        choice[first] = second
        return (fits & (choice[one] == other)).nonzero()[0], fits

    shared = np.array([POSE_ERROR**2, POSE_ERROR**2, seen.scale_variance + 1e-9])
    chosen = match(0.0, 2 * shared)[0]
    weights = 1 / (variances + slack**2).take(chosen, axis=0)
    left = 1 / (weights.sum(axis=0) + 1 / shared)
    shift = left * (weights * errors.take(chosen, axis=0)).sum(axis=0)
    (chosen, fitting), fits = match(shift, left), np.zeros(shape, bool)
    fits[one, other] = fitting
    return Matches(one[chosen], other[chosen], fits, float(shift[2]))
