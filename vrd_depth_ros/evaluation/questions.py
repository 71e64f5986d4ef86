"""Whether relations are true: yes/no questions, asked as a robot would ask them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.sensor_depth import resize_measured
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets.questions import Quiz
from vrd_depth_ros.detections.detection import Detection, box_array, box_iou
from vrd_depth_ros.detector import Detector
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.matching import MIN_IOU, same_labels
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import detections_of, frame_of, progress
from vrd_depth_ros.graph.predicate_words import Grounding, grounding
from vrd_depth_ros.graph.query import ask
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator

_MOVE = 1.0
"""Metres by which a subject's measured depth is moved off its support."""
_BANDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_ON = Grounding("on", exact=True)


@dataclass
class _Tally:
    lowest: float
    answers: dict[str, list[tuple[bool, float]]] = field(default_factory=lambda: defaultdict(list))
    """By predicate, each question's truth and the confidence that it got."""
    published: list[bool] = field(default_factory=list)
    """The truth of each "on" question whose triple was published."""
    survived: list[bool] = field(default_factory=list)
    not_seen: int = 0


def measure_questions(
    pipeline: Pipeline,
    quizzes: Sequence[Quiz],
    detector: Detector | None = None,
    sensor_depth: bool = False,
    pictures: bool = True,
) -> Report:
    """Give the shares of wrong answers, and how well `confidence` is calibrated.

    With a detector, a question is asked of the detections that overlap its boxes best, whatever
    their labels, and left out if either was not detected.
    """
    if sensor_depth and (lacking := [q.scene.picture for q in quizzes if not q.scene.has_depth]):
        raise EvaluationError(
            f"{lacking[0]} has no depth map. Lay the pictures out as an RGB-D dataset, or leave "
            "out --sensor-depth."
        )
    tally = _Tally(pipeline.settings.min_confidence)
    for quiz in progress(quizzes):
        frame = frame_of(quiz.scene)
        given = detections_of(quiz.scene, frame.size)
        found = detector.detect(frame.rgb, pipeline.settings.image_rotation) if detector else given
        if sensor_depth:
            frame = replace(frame, sensor_depth=quiz.scene.depth())
        if not pictures:
            frame = replace(frame, rgb=np.full_like(frame.rgb, 128))
        encoded = ScaleEstimator().update(pipeline.encode(frame))
        graph = pipeline.observe(encoded, found, guess=not pictures).graph
        places = _places(graph, given)
        for question in quiz.questions:
            ends = places[question.subject], places[question.target]
            if min(ends) < 0:
                tally.not_seen += 1
                continue
            chance = _confidence(graph, question.predicate, *ends)
            tally.answers[question.predicate].append((question.answer, chance))
            if grounding(question.predicate) == _ON:
                if _publishes_on(graph, *ends):
                    tally.published.append(question.answer)
                if sensor_depth and question.answer and chance >= tally.lowest:
                    moved = _observe_moved(pipeline, encoded, found, graph.objects[ends[0]].box)
                    tally.survived.append(_confidence(moved, "on", *ends) >= tally.lowest)
    return _report(tally, len(quizzes))


def _places(graph: SceneGraph, given: list[Detection]) -> list[int]:
    """Return the graph's object for each given one, or -1. The best overlaps choose first."""
    boxes = np.array([each.box for each in graph.objects], np.float32).reshape(-1, 4)
    overlap, places = box_iou(box_array(given), boxes), [-1] * len(given)
    # Between equal boxes, the label decides.
    overlap += 1e-3 * same_labels([a.label for a in given], [b.label for b in graph.objects])
    best_first = np.argsort(-overlap, axis=None, kind="stable")
    for best in best_first[: (overlap >= MIN_IOU).sum()].tolist():
        row, column = divmod(best, len(boxes))
        if places[row] < 0 and column not in places:
            places[row] = column
    return places


def _confidence(graph: SceneGraph, predicate: str, subject: int, target: int) -> float:
    first, second = (f"id {graph.objects[each].id}" for each in (subject, target))
    return max((each.confidence for each in ask(graph, first, predicate, second, 0.0)), default=0.0)


def _publishes_on(graph: SceneGraph, subject: int, target: int) -> bool:
    return any(
        (each.subject_index, each.object_index) == (subject, target)
        and grounding(each.predicate).sense == "on"
        for each in graph.relations
    )


def moved_depth(frame: Frame, box: Sequence[float], metres: float) -> Floats:
    """Return a frame's sensor depth with all that is in a box moved further away."""
    depth = resize_measured(np.asarray(frame.sensor_depth), frame.size).copy()
    x0, y0, x1, y1 = (max(round(each), 0) for each in box)
    depth[y0:y1, x0:x1] += metres
    return depth


def _observe_moved(
    pipeline: Pipeline, encoded: EncodedFrame, found: list[Detection], box: Sequence[float]
) -> SceneGraph:
    frame = replace(encoded.frame, sensor_depth=moved_depth(encoded.frame, box, _MOVE))
    return pipeline.observe(replace(encoded, frame=frame), found).graph


def _percent(values: Sequence[bool]) -> float:
    return 100 * sum(values) / len(values) if values else math.nan


def _errors(answers: list[tuple[bool, float]], lowest: float) -> dict[str, float]:
    return {
        "questions": len(answers),
        "wrong_yes": _percent([chance >= lowest for truth, chance in answers if not truth]),
        "wrong_no": _percent([chance < lowest for truth, chance in answers if truth]),
        "wrong": _percent([(chance >= lowest) != truth for truth, chance in answers]),
    }


def _report(tally: _Tally, pictures: int) -> Report:
    answers = [each for group in tally.answers.values() for each in group]
    figures: dict[str, str | float] = {"pictures": pictures, "not_seen": tally.not_seen}
    figures |= _errors(answers, tally.lowest)
    figures |= {
        "published_on": len(tally.published),
        "published_on_true": _percent(tally.published),
    }
    if tally.survived:
        figures["on_survives_moving"] = _percent(tally.survived)
    bands: list[Row] = []
    for low, high in pairwise(_BANDS):
        if band := [each for each in answers if low <= min(each[1], 0.999) < high]:
            truths, chances = zip(*band, strict=True)
            shares = {"stated": 100 * fmean(chances), "true": _percent(truths)}
            bands.append({"confidence": f"{low:g} to {high:g}", "questions": len(band), **shares})
    table: list[Row] = [
        {"predicate": name, **_errors(group, tally.lowest)}
        for name, group in sorted(tally.answers.items())
    ]
    return Report(figures, {"predicates": table, "calibration": bands}, decimals=1)
