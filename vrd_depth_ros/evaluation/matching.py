"""Matching predicted objects and relations with true ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.datasets.scene import Triple
from vrd_depth_ros.detections.detection import box_iou
from vrd_depth_ros.detections.labels import canonical_label, normalise_label
from vrd_depth_ros.graph.predicate_words import meaning_of
from vrd_depth_ros.graph.scene_graph import Relation

MIN_IOU = 0.5
UNMATCHED = -1
BENCHMARKS = ("vrd", "robot", "vg150", "vg_sample")
"""The kinds of dataset whose published protocols keep every class and predicate distinct."""


@dataclass(frozen=True)
class Words:
    """Reads a truth's words as queries do, or with `exact` as a benchmark does."""

    predicates: tuple[str, ...] = ()
    """The model's."""
    exact: bool = True

    def label(self, name: str) -> str:
        """Return what two labels must share to match."""
        return normalise_label(name) if self.exact else canonical_label(name)

    def spelling(self, phrase: str) -> str:
        """Return the model's spelling of a predicate, if it has one."""
        return phrase if self.exact else meaning_of(phrase, self.predicates).name

    def ways(self, triple: Triple) -> list[Triple]:
        """Return the triples that state a true one: itself, synonyms, narrower words, inverses."""
        if self.exact:
            return [triple]
        subject, phrase, target = triple
        meaning = meaning_of(phrase, self.predicates)
        forward = [(subject, self.predicates[index], target) for index in meaning.forward]
        return [
            triple,
            *forward,
            *((target, self.predicates[n], subject) for n in meaning.backward),
        ]

    def warning(self, phrases: Iterable[str]) -> str | None:
        """Name the true predicates that the model has no way to state, if there are any."""
        unknown = sorted(
            phrase
            for phrase in set(phrases)
            if not any(way[1] in self.predicates for way in self.ways((0, phrase, 1)))
        )
        if not unknown:
            return None
        return (
            f"The model has no predicate for the truth's {listed(unknown)}, so those relations "
            "count as missed. Reword them, or teach them with `vrd-depth train relations`."
        )


EXACT = Words()


def listed(names: Sequence[str], most: int = 10) -> str:
    """Quote the first few names."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def inclusive_iou(first: Floats, second: Floats) -> Floats:
    """Return [N, M] overlaps of boxes whose last row and column belong to them."""
    grown = np.array([0, 0, 1, 1], np.float32)
    return box_iou(first.reshape(-1, 4) + grown, second.reshape(-1, 4) + grown)


def same_labels(first: Sequence[str], second: Sequence[str]) -> Mask:
    """Return [N, M]: whether two labels are equal, spelling aside."""
    others = [normalise_label(label) for label in second]
    equal = [[one == other for other in others] for one in map(normalise_label, first)]
    return np.array(equal, bool).reshape(len(first), len(second))


def match_objects(
    labels: Sequence[str], boxes: Floats, true_labels: Sequence[str], true_boxes: Floats
) -> list[int]:
    """Give each predicted object its own true one of equal label and IoU 0.5, or UNMATCHED."""
    overlap = inclusive_iou(boxes, true_boxes)
    allowed = (overlap >= MIN_IOU) & same_labels(labels, true_labels)
    matches = [UNMATCHED] * len(labels)
    for row, column in zip(*linear_sum_assignment(overlap * allowed, maximize=True), strict=True):
        if allowed[row, column]:
            matches[row] = int(column)
    return matches


def triples_of(relations: Iterable[Relation]) -> list[Triple]:
    """Return relations without their scores."""
    return [(each.subject_index, each.predicate, each.object_index) for each in relations]


def renumber(triples: Iterable[Triple], matches: Sequence[int]) -> list[Triple]:
    """Put predicted triples in the truth's indices; unmatched ones keep their rank, as misses."""
    return [(matches[first], predicate, matches[second]) for first, predicate, second in triples]
