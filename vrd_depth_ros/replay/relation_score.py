"""A run's graphs against true ones."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.evaluation.depth_metrics import OrderAccuracy
from vrd_depth_ros.evaluation.matching import (
    BENCHMARKS,
    UNMATCHED,
    Words,
    listed,
    match_objects,
    renumber,
    triples_of,
)
from vrd_depth_ros.evaluation.recall import KS, Recall
from vrd_depth_ros.evaluation.report import Row
from vrd_depth_ros.graph.scene_graph import Order, SceneGraph
from vrd_depth_ros.replay.graph_truth import GraphTruth
from vrd_depth_ros.replay.outputs import upright
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.results import GraphResult

RELATION_METRICS = (
    *Recall().metrics(),
    *("truth_matched", "truth_unmatched", "object_recall", "order_pairs", "order_accuracy"),
)
RECALL_PARAMETERS = "-p min_relation_score:=0.0 -p max_relations:=100 -p tracking:=false"


@dataclass(frozen=True)
class Verdict:
    """How one graph did."""

    recall: float
    """R@50 in percent."""
    found: list[str]
    missed: list[str]


class RelationScore:
    """Recall and depth order, with objects matched by label and IoU. What is missing is wrong."""

    def __init__(self, truth: GraphTruth, predicates: tuple[str, ...]) -> None:
        self._truth, self._words = truth, Words(predicates, truth.dataset in BENCHMARKS)
        self._recall = Recall(keep_images=False)
        self._order = OrderAccuracy()
        self._frames_with: Counter[str] = Counter()
        self._matched = self._missing = self._true_objects = self._found_objects = 0
        self._lost_pairs = 0
        self._true_labels: set[str] = set()
        self._labels: set[str] = set()
        self._first_stamp: int | None = None

    def add(self, result: GraphResult) -> Verdict | None:
        """Score a graph; None if its frame has no true relation."""
        graph, size = result.graph, result.encoded.frame.size
        if self._truth.upright:
            graph, size = upright(result)
        if self._first_stamp is None:
            self._first_stamp = graph.stamp_ns
        truth = self._truth.take(graph.stamp_ns, graph.frame_id)
        self._labels.update(self._words.label(each.label) for each in graph.objects)
        if truth is None:
            return None
        self._true_labels.update(normalise_label(each.label) for each in truth.objects)
        self._matched += 1
        return self._score(
            graph, truth, match_objects(*self._objects(graph, size), *self._objects(truth, size))
        )

    def add_missing(self) -> None:
        """At the end of the run, score an empty graph against each true one that got none."""
        for truth in self._truth.unused():
            self._missing += 1
            self._score(SceneGraph(truth.stamp_ns, truth.frame_id), truth, [])

    def metrics(self) -> dict[str, float]:
        """Return RELATION_METRICS."""
        found = self._found_objects / self._true_objects if self._true_objects else math.nan
        pairs = int(self._order.confusion.sum()) + self._lost_pairs
        return self._recall.metrics() | {
            "truth_matched": self._matched,
            "truth_unmatched": self._missing,
            "object_recall": 100 * found,
            "order_pairs": pairs,
            "order_accuracy": float(100 * self._order.confusion.trace() / pairs)
            if pairs
            else math.nan,
        }

    def predicates(self) -> list[Row]:
        """Return each true predicate's recall, the commonest first."""
        return [
            {"predicate": name, "frames": count, **{f"R@{k}": self._recall.at(k, name) for k in KS}}
            for name, count in sorted(self._frames_with.items(), key=lambda row: (-row[1], row[0]))
        ]

    def failure(self) -> str | None:
        """Return why nothing could be scored, if so."""
        source = self._truth.source
        if self._first_stamp is None:
            return f"No graph came out, so nothing was scored against {source}."
        if not self._matched:
            return (
                f"No truth matched: {source} starts at stamp_ns {self._truth.first_stamp()} and "
                f"the graphs at {self._first_stamp}. Give each true graph its image's stamp."
            )
        if not self._found_objects:
            return (
                f"No object matched one of {source} by label and IoU. Give the truth the "
                "detector's class names and [x0, y0, x1, y1] boxes in the image's pixels; for a "
                "detector that sends class indices, set labels."
            )
        return None

    def advice(self, settings: Settings) -> list[str | None]:
        """Return what a reader of the figures should know."""
        notes = [self._words.warning(self._frames_with)]
        if self._matched and self._missing:
            notes.append(
                f"{self._missing} of the {self._truth.count} true graphs count as missed, because "
                "no graph came out with their stamp."
            )
        if unseen := [n for n in self._true_labels if self._words.label(n) not in self._labels]:
            notes.append(
                f"No graph has an object named as the truth's {listed(sorted(unseen))}, so "
                "those count as missed. If the detector calls them otherwise, use its names."
            )
        thinned = settings.min_relation_score or settings.max_relations < 100 or settings.tracking
        if self._recall.count and thinned:
            notes.append(
                "Recall is that of the graph as published. For figures that compare with "
                f"`vrd-depth evaluate`, give {RECALL_PARAMETERS}."
            )
        return notes

    def _score(self, graph: SceneGraph, truth: SceneGraph, matches: list[int]) -> Verdict | None:
        words, ranked = self._words, renumber(triples_of(graph.relations), matches)
        self._true_objects += len(truth.objects)
        self._found_objects += len(matches) - matches.count(UNMATCHED)
        self._add_order(graph, truth, matches)
        wanted = dict.fromkeys(
            (subject, words.spelling(normalise_label(phrase)), target)
            for subject, phrase, target in triples_of(truth.relations)
        )
        if not wanted:
            return None
        self._frames_with.update({predicate for _, predicate, _ in wanted})
        verdict, best = Verdict(self._recall.add(wanted, ranked, words), [], []), set(ranked[:50])
        for triple in wanted:
            subject, target = (truth.objects[index].label or "object" for index in triple[::2])
            sentences = verdict.missed if best.isdisjoint(words.ways(triple)) else verdict.found
            sentences.append(f"{subject} {triple[1]} {target}")
        return verdict

    def _objects(self, graph: SceneGraph, size: tuple[int, int]) -> tuple[list[str], Floats]:
        """Return labels and boxes as the pipeline cleans them, so that truth is treated alike."""
        boxes = np.array([each.box for each in graph.objects], np.float32).reshape(-1, 4)
        clipped = np.clip(boxes, 0, np.array(size * 2, np.float32))
        return [self._words.label(each.label) for each in graph.objects], clipped

    def _add_order(self, graph: SceneGraph, truth: SceneGraph, matches: list[int]) -> None:
        known = {}
        for each in truth.depth_order:
            known[each.subject_index, each.object_index] = int(each.order)
            known[each.object_index, each.subject_index] = Order.BEHIND - each.order
        self._lost_pairs += sum(not set(pair) <= set(matches) for pair in known) // 2
        rows = [
            (each.order, known[pair])
            for each in graph.depth_order
            if (pair := (matches[each.subject_index], matches[each.object_index])) in known
        ]
        self._order.add(*np.array(rows, np.intp).reshape(-1, 2).T)
