"""A world against a list of true objects, and the simple way that it should beat."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.detections.labels import canonical_label
from vrd_depth_ros.graph.scene_graph import Vector
from vrd_depth_ros.world.view import View

RADIUS = 0.5
_CLUSTER_DETECTIONS = 3


class Placed(Protocol):
    """Anything with a label and a centre."""

    @property
    def label(self) -> str: ...

    @property
    def position(self) -> Vector: ...


class Sized(Placed, Protocol):
    """A true object."""

    @property
    def size(self) -> Vector: ...


def match_by_place(found: Sequence[Placed], truth: Sequence[Sized]) -> dict[int, tuple[int, float]]:
    """Return, by true object, the index of the one found for it and the metres between them.

    They have one label, and lie within half a metre, or half the true object's longest side.
    """
    costs = np.full((len(truth), len(found)), 1e6)
    for row, true in enumerate(truth):
        for column, each in enumerate(found):
            apart = math.dist(true.position, each.position)
            same = canonical_label(true.label) == canonical_label(each.label)
            if same and apart <= max(RADIUS, max(true.size) / 2):
                costs[row, column] = apart
    pairs = zip(*(each.tolist() for each in linear_sum_assignment(costs)), strict=True)
    return {row: (col, float(costs[row, col])) for row, col in pairs if costs[row, col] < 1e6}


def score_objects(found: Sequence[Placed], truth: Sequence[Sized]) -> dict[str, float]:
    """Return recall, precision, and the median error of those found."""
    errors = [apart for _, apart in match_by_place(found, truth).values()]
    return {
        "recall": len(errors) / len(truth) if truth else math.nan,
        "precision": len(errors) / len(found) if found else math.nan,
        "error_m": float(np.median(errors)) if errors else math.nan,
    }


class Cluster(NamedTuple):
    """Detections of one label that lie together."""

    label: str
    position: Vector
    detections: int


def greedy_clusters(views: Iterable[tuple[View, Pose]]) -> list[Cluster]:
    """The baseline: each detection joins the nearest cluster of its label within half a metre."""
    clusters: list[Cluster] = []
    for view, pose in views:
        if view.camera is None:
            continue
        rays = view.camera.rays((view.boxes[:, :2] + view.boxes[:, 2:]) / 2 - 0.5)
        points = (rays * view.depths[:, None]) @ pose[:3, :3].T + pose[:3, 3]
        for label, point in zip(view.labels, points, strict=True):
            if not np.isfinite(point).all():
                continue
            gaps = [math.dist(c.position, point) if c.label == label else 1e9 for c in clusters]
            if min(gaps, default=1e9) > RADIUS:
                clusters.append(Cluster(label, tuple(point.tolist()), 1))
                continue
            _, position, count = clusters[nearest := int(np.argmin(gaps))]
            mean = position + (point - position) / (count + 1)
            clusters[nearest] = Cluster(label, tuple(mean.tolist()), count + 1)
    return [each for each in clusters if each.detections >= _CLUSTER_DETECTIONS]
