"""Sums and maxima over the last axis, where that is short and NumPy's own reductions are slow."""

import numpy as np

from vrd_depth_ros.core.arrays import Reals

_ONES = np.ones(3)


def total(vectors: Reals) -> Reals:
    """Return the sums of [..., 3] vectors."""
    return vectors @ _ONES


def lengths(vectors: Reals) -> Reals:
    """Return the lengths of [..., 3] vectors."""
    return np.sqrt(total(vectors * vectors))


def larger_of(pairs: Reals) -> Reals:
    """Return the larger number of each of [N, 2] pairs."""
    return np.maximum(pairs[:, 0], pairs[:, 1])


def smaller_of(pairs: Reals) -> Reals:
    """Return the smaller number of each of [N, 2] pairs."""
    return np.minimum(pairs[:, 0], pairs[:, 1])
