"""A model's relations against annotated ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.scene import Scene, Triple
from vrd_depth_ros.detector import Detector
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall, annotated_pairs, phrases_of
from vrd_depth_ros.evaluation.matching import EXACT, Words, match_objects, renumber, triples_of
from vrd_depth_ros.evaluation.recall import KS, Recall, bootstrap
from vrd_depth_ros.evaluation.reliability import Reliability
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import boxes_of, detections_of, frame_of, progress, require
from vrd_depth_ros.graph.ranking import rank_relations
from vrd_depth_ros.graph.scene_graph import PairScores, Relation
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.settings import Settings

RECALL_SETTINGS = Settings(min_relation_score=0.0, max_relations=100, tracking=False)

Scorer = Callable[[Scene], PairScores]
Ranker = Callable[[Scene], list[Relation]]
"""Gives a scene's relations, best first, between the scene's own objects."""


def pipeline_scorer(pipeline: Pipeline, grey: bool = False) -> Scorer:
    """Score a scene's own objects, with its picture if it has one."""

    def score(scene: Scene) -> PairScores:
        encoded = pipeline.encode(frame_of(scene, grey)) if scene.picture else None
        return pipeline.score(encoded, scene.labels, scene.boxes, scene.size)

    return score


def score_ranker(score: Scorer, predicates: Sequence[str], settings: Settings) -> Ranker:
    """Rank any model's scores as the node would."""
    return lambda scene: rank_relations(score(scene), predicates, settings)


def pipeline_ranker(pipeline: Pipeline, grey: bool = False) -> Ranker:
    """Take the graph that the node would publish, given a scene's objects as detections."""

    def rank(scene: Scene) -> list[Relation]:
        if not scene.picture:
            scores = pipeline_scorer(pipeline)(scene)
            return rank_relations(scores, pipeline.manifest.predicates, pipeline.settings)
        frame = frame_of(scene, grey)
        graph = pipeline.observe(pipeline.encode(frame), detections_of(scene, frame.size)).graph
        return [
            Relation(subject.detection_index, predicate, target.detection_index, score)
            for subject, predicate, target, score in graph.triples()
        ]

    return rank


def measure_all_pairs(rank: Ranker, scenes: Sequence[Scene], words: Words = EXACT) -> Report:
    """Give recall with boxes and labels known, and how far the scores can be trusted."""
    recall, reliability = Recall(), Reliability()
    for scene in progress(_related(scenes)):
        relations = rank(scene)
        ranked = triples_of(relations)
        recall.add(scene.relations, ranked, words)
        ranked = _as_annotated(ranked, scene, words)
        reliability.add(scene.relations, zip(ranked, (r.score for r in relations), strict=True))
    report = _recall_report(recall)
    report.figures["calibration_error"] = reliability.error()
    report.tables["reliability"] = reliability.by_score()
    report.tables["thresholds"] = reliability.by_threshold()
    return report


def measure_detected(
    pipeline: Pipeline,
    detector: Detector,
    scenes: Sequence[Scene],
    grey: bool = False,
    words: Words = EXACT,
) -> Report:
    """Give recall with a detector's boxes, matched by label and IoU, and by IoU alone.

    `reachable` is the recall of a perfect model: both objects of the triple were detected.
    """
    recalls = {"": Recall(), "any-label ": Recall()}
    ceilings = {prefix: Recall() for prefix in recalls}
    pictured = require([scene for scene in scenes if scene.picture], "a picture")
    for scene in progress(_related(pictured)):
        frame = frame_of(scene, grey)
        detections = detector.detect(frame.rgb, pipeline.settings.image_rotation)
        graph = pipeline.observe(pipeline.encode(frame), detections).graph
        labels = [item.label for item in graph.objects]
        boxes = np.array([item.box for item in graph.objects], np.float32)
        for prefix, recall in recalls.items():
            found, true = (
                ["" if prefix else words.label(n) for n in names]
                for names in (labels, scene.labels)
            )
            matches = match_objects(found, boxes, true, boxes_of(scene, frame.size))
            recall.add(scene.relations, renumber(triples_of(graph.relations), matches), words)
            reachable = [row for row in scene.relations if {row[0], row[2]} <= set(matches)]
            ceilings[prefix].add(scene.relations, list(dict.fromkeys(reachable)))
    report = _recall_report(recalls[""])
    report.figures["reachable"] = ceilings[""].at(100)
    loose = recalls["any-label "].metrics() | {"reachable": ceilings["any-label "].at(100)}
    report.figures |= {f"any-label {name}": value for name, value in loose.items()}
    return report


def measure_annotated(
    score: Scorer,
    predicates: Sequence[str],
    scenes: Sequence[Scene],
    trained: Sequence[Scene] = (),
    words: Words = EXACT,
) -> Report:
    """Give recall with the related pairs known; triples absent from `trained` are zero-shot."""
    scenes, trained = (
        [
            replace(
                scene, relations=tuple((s, words.spelling(p), o) for s, p, o in scene.relations)
            )
            for scene in group
        ]
        for group in (scenes, trained)
    )
    recall = AnnotatedRecall(predicates, phrases_of(trained) if trained else None)
    for scene in progress(_related(scenes)):
        recall.add(scene, _with_self_pairs(score, scene))
    rows = Counter(name for name, _ in recall.ranks["k=all"])
    shares = {f"k=all R@{k}": recall.per_predicate(k) for k in (50, 100)}
    shares["k=1 R@50"] = recall.per_predicate(50, "k=1")
    figures: dict[str, str | float] = {"rows": rows.total()}
    if trained:
        figures["zero-shot rows"] = len(recall.ranks["zero-shot k=all"])
    table: list[Row] = [
        {"predicate": name, "rows": count, **{key: shares[key][name] for key in shares}}
        for name, count in rows.most_common()
    ]
    return Report(figures | recall.metrics(), {"predicates": table})


def _with_self_pairs(score: Scorer, scene: Scene) -> Floats:
    """The networks do not relate an object to itself, so a copy of it stands in."""
    table = score(scene).predicates.copy()
    for index in (subject for subject, target in annotated_pairs(scene) if subject == target):
        labels, boxes = (scene.labels[index],) * 2, scene.boxes[[index, index]]
        twins = replace(scene, labels=labels, boxes=boxes, relations=(), order=scene.order[:0])
        table[index, index] = score(twins).predicates[0, 1]
    return table


def _as_annotated(ranked: list[Triple], scene: Scene, words: Words) -> list[Triple]:
    """Give each true triple's own words to the best of the ranked ones that states it."""
    result = list(ranked)
    for triple in sorted(set(scene.relations).difference(ranked)):
        ways = words.ways(triple)
        for place, each in enumerate(result):
            if each in ways and each not in scene.relations:
                result[place] = triple
                break
    return result


def _related(scenes: Sequence[Scene]) -> Sequence[Scene]:
    return require([scene for scene in scenes if scene.relations], "relations")


def _recall_report(recall: Recall) -> Report:
    _, low, high = bootstrap(recall.shares(50))
    images = Counter(name for ranks in recall.images for name in ranks)
    table: list[Row] = [
        {"predicate": name, "images": count, **{f"R@{k}": recall.at(k, name) for k in KS}}
        for name, count in images.most_common()
    ]
    figures = {"images": recall.count, **recall.metrics(), "R@50 low": low, "R@50 high": high}
    return Report(dict(figures), {"predicates": table})
