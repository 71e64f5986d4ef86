"""The scene graph of one frame. An unknown number is NaN."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from enum import IntEnum
from operator import attrgetter

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.detections.detection import Box

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
UNKNOWN: Vector = (math.nan, math.nan, math.nan)
UNKNOWN_COVARIANCE = (math.nan,) * 9

SENSES = ("on", "in", "under", "above", "near", "hold", "touch", "front", "behind", "left", "right")
"""The columns of the table of confidences, as keys of `predicate_words.SYNONYMS`."""


class DepthSource(IntEnum):
    """Where metres come from."""

    NONE = 0
    PREDICTED = 1
    MEASURED = 2


class Order(IntEnum):
    """Where a subject is relative to an object, seen from the camera."""

    IN_FRONT = 0
    NEUTRAL = 1
    BEHIND = 2


@dataclass(frozen=True, slots=True)
class UprightBox:
    """A box that stands upright, in metres in the optical frame."""

    centre: Vector
    size: Vector
    """Along its own axes: x and y are level, and z is its height."""
    orientation: Quaternion
    """x, y, z, w. It turns the box's axes into the optical frame's; its z axis is up."""


@dataclass(frozen=True, slots=True)
class SceneObject:
    """A detected object, or a surface."""

    id: str
    """Unique within a graph and, with tracking, the same from frame to frame."""
    label: str
    score: float
    detection_index: int
    """Its place among the frame's detections; -1 while it is held through a brief miss."""
    box: Box
    """[x0, y0, x1, y1] in the camera image's pixels."""
    depth: float = math.nan
    """Metres along the optical axis to its visible surface."""
    depth_source: DepthSource = DepthSource.NONE
    position: Vector = UNKNOWN
    """Metres in the optical frame: x right, y down, z forward."""
    size: Vector = UNKNOWN
    """The extent of its visible part along those axes."""
    position_stddev: Vector = UNKNOWN
    """One standard deviation of the position along those axes."""
    position_covariance: tuple[float, ...] = UNKNOWN_COVARIANCE
    """Of the position and of the box's centre: 3x3, row by row. It is longest along the ray."""
    box_3d: UprightBox | None = None
    """The whole object, with an allowance for the side that the camera cannot see."""

    @property
    def name(self) -> str:
        """Its label and id, as pictures and printed triples show it."""
        is_surface = self.detection_index < 0 and self.id.partition(" ")[0] == self.label != ""
        return self.id if is_surface else f"{self.label or 'object'} #{self.id}"

    def with_id(self, name: str) -> "SceneObject":
        """Return it under another id, in a third of the time that `dataclasses.replace` takes."""
        return SceneObject(name, *_after_id(self))


_after_id = attrgetter(*(each.name for each in fields(SceneObject)[1:]))


@dataclass(frozen=True, slots=True)
class Relation:
    """A triple; the indices point into the graph's objects."""

    subject_index: int
    predicate: str
    object_index: int
    score: float
    """How much it is worth saying."""
    confidence: float = math.nan
    """The chance that it is physically true."""


@dataclass(frozen=True, slots=True)
class DepthOrder:
    """Which of two objects is nearer; `subject_index < object_index`."""

    subject_index: int
    object_index: int
    order: Order
    score: float


@dataclass(eq=False, repr=False)
class PairScores:
    """The relation network's probabilities, indexed [subject, object]; diagonals mean nothing.

    For a crowd, a backend may give a subclass that scores a pair only when it is asked for. Code
    that runs for every frame therefore uses the methods, and reads no array but `order`.
    """

    related: Floats
    """[N, N]: the pair is related at all."""
    predicates: Floats
    """[N, N, P]: the predicate, given that it is. A triple's score is the product of the two."""
    order: Floats
    """[N, N, 3]: the subject is in front, neutral, behind."""

    def triples(self, s: Indices, o: Indices) -> Floats:
        """Return [pairs, P] scores, given the indices of the pairs' subjects and objects."""
        return np.asarray(self.predicates[s, o] * self.related[s, o, None])

    def related_where_likely(self, weights: Floats, most: int) -> Floats:
        """Return `related`, in which a subclass may leave unlikely pairs at 0.

        It must score at least the `most` pairs for which it expects the highest `related` times
        their [N, N] `weights`.
        """
        return self.related

    def with_order(self, order: Floats) -> "PairScores":
        """Return the same scores with another depth order."""
        changed = copy(self)
        changed.order = order
        return changed


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every score of one frame, of which its graph publishes only the best."""

    stamp_ns: int
    ids: tuple[str, ...]
    boxes: Floats
    """[N, 4] as shares of the upright image."""
    predicates: tuple[str, ...]
    scores: PairScores
    confidence: Floats
    """[N + S, N + S, len(SENSES)]: the chance that (subject, sense, object) is physically true.

    The S surfaces follow the objects. The topic, the queries and the world all read this table.
    """
    surface_ids: tuple[str, ...] = ()
    blank: bool = False
    """Neither a picture nor a sensor showed anything, so a confidence of 0 is not a no."""


@dataclass(frozen=True)
class SceneGraph:
    """Objects, the relations between them, best first, and their order in depth."""

    stamp_ns: int
    frame_id: str
    objects: tuple[SceneObject, ...] = ()
    relations: tuple[Relation, ...] = ()
    depth_order: tuple[DepthOrder, ...] = ()
    scale_source: str = ""
    """The cues that gave the metres, joined by `+`; empty if there are none."""
    scale_stddev: float = math.nan
    """The relative standard deviation of the frame's scale."""
    up: Vector = UNKNOWN
    """The unit vector against gravity, in the optical frame."""
    surfaces: tuple[SceneObject, ...] = ()
    """Level surfaces that no detection names, labelled `floor` or `surface`."""
    surface_relations: tuple[Relation, ...] = ()
    """What rests on them: `subject_index` is into `objects`, and `object_index` into `surfaces`."""
    skipped: Mapping[str, int] = field(default_factory=dict, compare=False)
    """Detections that were left out, by key of `SKIP_REASONS`; not stored."""
    merged: tuple[tuple[int, str, str], ...] = field(default=(), compare=False)
    """For each detection that repeated an object: that object's index, and the detection's own id
    and label, by which queries still find it; not stored."""
    evidence: tuple[Evidence, ...] = field(default=(), compare=False, repr=False)
    """The scores of this frame and a few before it, which queries read; not stored."""

    @property
    def things(self) -> tuple[SceneObject, ...]:
        """The objects, and after them the surfaces."""
        return self.objects + self.surfaces

    def triples(self) -> list[tuple[SceneObject, str, SceneObject, float]]:
        """Return each relation as subject, predicate, object and score."""
        objects = self.objects
        return [
            (objects[each.subject_index], each.predicate, objects[each.object_index], each.score)
            for each in self.relations
        ]

    def sentences(self) -> list[str]:
        """Return each relation as a line of text, such as `cup #2 on table #1 (0.97)`.

        The number is its confidence, or its score in a stored graph that has no confidences.
        """
        return [
            f"{subject.name} {predicate} {target.name} "
            f"({score if math.isnan(each.confidence) else each.confidence:.2f})"
            for each, (subject, predicate, target, score) in zip(
                self.relations, self.triples(), strict=True
            )
        ]
