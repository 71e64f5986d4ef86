"""Pairs to learn confidence from: answered questions, measured depth, and rendered rooms."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.datasets.questions import Quiz
from vrd_depth_ros.evaluation.questions import moved_depth
from vrd_depth_ros.evaluation.scenes import frame_of
from vrd_depth_ros.graph.predicate_words import grounding
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.perception.bodies import Bodies, find_bodies
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.frame_geometry import FrameGeometry, sample
from vrd_depth_ros.perception.judge import JUDGED, log_sizes, pair_rows
from vrd_depth_ros.perception.pair_cues import PairGeometry
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.perception.surfaces import ownership
from vrd_depth_ros.training.furnishing import Room, truth
from vrd_depth_ros.training.rendering import FLOOR, Rendering, as_predicted, bent, render
from vrd_depth_ros.training.shapes import jittered

ON, IN, UNDER, NEAR = range(len(JUDGED))
_IMPLIED = 0.3
"""The weight of an answer that only follows from another."""
_SHAPE_ERROR = 0.1

Answers = Callable[[Bodies], Floats]
"""Gives [2, T, T, len(JUDGED)]: the answers, and their weights, which are 0 where unknown."""


class PairExamples:
    """Collects tables of rows, each under the name of what it teaches.

    `asked` and `rendered` have cues, two labels, answers and weights. `twins` have a pair's cues
    under measured depth and under predicted, so that the first can teach the second.
    """

    def __init__(self, pipeline: Pipeline, random: np.random.Generator) -> None:
        self._pipeline, self._random = pipeline, random
        self._rows: dict[str, list[Sequence[np.ndarray]]] = defaultdict(list)
        self.labels: dict[str, int] = {"": 0}

    def tables(self) -> dict[str, list[np.ndarray]]:
        """Return each table's columns."""
        return {
            name: list(map(np.concatenate, zip(*rows, strict=True)))
            for name, rows in self._rows.items()
        }

    def add_quiz(self, quiz: Quiz) -> None:
        """Ask a picture's questions under several errors of depth, and with things moved."""
        scene, random = quiz.scene, self._random
        encoded, answers = self._pipeline.encode(frame_of(scene)), _answers(quiz)
        boxes = np.clip(normalise_boxes(scene.boxes, scene.size), 0, 1)
        looks = [self._predicted(encoded) for _ in range(4)]
        if scene.has_depth:
            sensed = self._sensed(encoded, scene.depth())
            looks += [sensed, sensed]
            self._add_twins(scene, looks[0], sensed)
            borne = np.flatnonzero(
                (answers[0, ..., :UNDER] * answers[1, ..., :UNDER]).any(axis=(1, 2))
            )
            for subject in random.permutation(borne)[:4]:
                self._add_moved(scene, sensed[0].frame, encoded, answers, subject)
        for number, (frame, view) in enumerate(looks):
            shaken = jittered(boxes, random, 0.02 + 0.03 * (number % 2))
            scores = self._scores(frame, scene.labels, shaken)
            bodies = self._add("asked", view, scene.labels, shaken, scores, _padded(answers))
            if number % 2:
                self._add_without_supports(scene, frame, bodies, answers)

    def add_measured(self, scene: Scene) -> None:
        """Learn from a frame whose objects have a measured distance."""
        encoded = self._pipeline.encode(frame_of(scene))
        self._add_twins(scene, self._predicted(encoded), self._sensed(encoded, scene.depth()))

    def add_rendered(self) -> None:
        """Make up a room, and detect some of what is in view."""
        random = self._random
        seen = render(Room(random), random)
        chosen = [
            each for each in random.permutation(list(seen.boxes))[:14] if random.random() < 0.85
        ]
        if len(chosen) < 2:
            return
        labels = [seen.things[each].label for each in chosen]
        boxes = jittered(np.array([seen.boxes[each] for each in chosen]), random)
        if random.random() < 0.3:
            # A detector's second box, around a part of one thing.
            share = (
                random.uniform(0, 0.3, 4) * (1, 1, -1, -1) * np.tile(boxes[0, 2:] - boxes[0, :2], 2)
            )
            chosen, labels = [*chosen, chosen[0]], [*labels, labels[0]]
            boxes = np.vstack([boxes, boxes[0] + share]).astype(np.float32)
        if random.random() < 0.45:
            depth = seen.depth * np.exp(random.normal(0, 0.003, seen.depth.shape), dtype=np.float32)
            view = FrameGeometry(depth, seen.camera, sensor=depth)
        else:
            view = self._mistaken(
                FrameGeometry(as_predicted(seen, random), seen.camera, shape_error=_SHAPE_ERROR)
            )
        view = replace(view, known_up=seen.up)
        scores = self._scores(None, labels, boxes)
        bodies = self._add(
            "rendered", view, labels, boxes, scores, lambda b: _truths(seen, chosen, b)
        )
        if view.is_measured:
            self._add_sizes(bodies, labels)

    def _predicted(self, encoded: EncodedFrame) -> tuple[EncodedFrame, FrameGeometry]:
        """The decoder has seen these rooms, so it is given the errors that it makes in others."""
        view = self._mistaken(self._pipeline.geometry(encoded))
        return self._sensed(encoded, view.depth)[0], view

    def _mistaken(self, view: FrameGeometry) -> FrameGeometry:
        amount = self._random.uniform(0.4, 1.6)
        depth = bent(view.depth, self._random, amount) * np.float32(
            np.exp(self._random.normal(0, 0.15))
        )
        return replace(
            view,
            depth=depth,
            shape_error=float(
                np.clip(
                    view.shape_error * amount**0.5 * np.exp(self._random.normal(0, 0.3)), 0.05, 0.25
                )
            ),
        )

    def _sensed(self, encoded: EncodedFrame, depth: Floats) -> tuple[EncodedFrame, FrameGeometry]:
        sensed = replace(encoded, frame=replace(encoded.frame, sensor_depth=depth))
        return sensed, self._pipeline.geometry(sensed)

    def _scores(
        self, encoded: EncodedFrame | None, labels: Sequence[str], boxes: Floats
    ) -> PairScores:
        size = (640, 480) if encoded is None else encoded.frame.size
        return self._pipeline.score(encoded, labels, boxes * np.array(size * 2, np.float32), size)

    def _bodies(self, view: FrameGeometry, labels: Sequence[str], boxes: Floats) -> Bodies:
        return find_bodies(view, boxes, self._pipeline.embed(labels), self._pipeline.heads.shapes)

    def _cues(
        self,
        geometry: PairGeometry,
        labels: Sequence[str],
        scores: PairScores,
        first: np.ndarray,
        second: np.ndarray,
    ) -> tuple[Floats, np.ndarray]:
        """Return the rows of the pairs in both directions, and their [rows, 2] labels' numbers."""
        labels = [*labels, *[""] * len(geometry.bodies.surfaces)]
        vectors, predicates = self._pipeline.embed(labels), self._pipeline.manifest.predicates
        numbers = np.array([self.labels.setdefault(each, len(self.labels)) for each in labels])
        ends = np.stack([np.concatenate([first, second]), np.concatenate([second, first])], axis=1)
        return pair_rows(geometry, first, second, vectors, scores, predicates), numbers[ends]

    def _add(
        self,
        table: str,
        view: FrameGeometry,
        labels: Sequence[str],
        boxes: Floats,
        scores: PairScores,
        answers: Answers,
    ) -> Bodies:
        bodies = self._bodies(view, labels, boxes)
        geometry = PairGeometry(bodies)
        first, second = geometry.close_pairs()
        if len(first):
            cues, names = self._cues(geometry, labels, scores, first, second)
            known, weights = answers(bodies)[
                :, np.concatenate([first, second]), np.concatenate([second, first])
            ]
            kept = weights.any(axis=1)
            self._rows[table].append([each[kept] for each in (cues, names, known, weights)])
        return bodies

    def _add_moved(
        self, scene: Scene, frame: Frame, encoded: EncodedFrame, answers: Floats, subject: int
    ) -> None:
        """What is measured well before or behind its support is neither on it nor in it."""
        boxes = np.clip(normalise_boxes(scene.boxes, scene.size), 0, 1)
        box = boxes[subject] * (frame.size * 2)
        metres = float(np.exp(self._random.uniform(np.log(0.5), np.log(3))))
        depth = moved_depth(
            frame, box.tolist(), metres if self._random.random() < 0.7 else -min(metres, 0.7)
        )
        moved, view = self._sensed(encoded, np.maximum(depth, 0.15))
        denied = np.zeros_like(answers)
        denied[1, subject, :, :UNDER] = 2 * answers[0, subject, :, :UNDER]
        self._add(
            "asked",
            view,
            scene.labels,
            boxes,
            self._scores(moved, scene.labels, boxes),
            _padded(denied),
        )

    def _add_without_supports(
        self, scene: Scene, frame: EncodedFrame, whole: Bodies, answers: Floats
    ) -> None:
        """With its support undetected, a thing rests on the surface that is that support's top."""
        on = answers[0, ..., ON] > 0
        kept = np.flatnonzero(on.any(axis=1) & ~on.any(axis=0))
        if not len(kept):
            return

        def on_surfaces(bodies: Bodies) -> Floats:
            count, known = (
                len(kept),
                np.zeros((2, *[len(bodies.boxes)] * 2, len(JUDGED)), np.float32),
            )
            columns, rows = (each[count:] for each in bodies.places[:2])
            supports = on[kept].argmax(axis=1)[:, None, None]
            share = ownership(whole.boxes, whole.pixels.own, supports, columns, rows).mean(axis=2)
            adjoins = PairGeometry(bodies).apart.in_image[:count, count:] < 0.01
            known[0, :count, count:, ON] = rests = (share > 0.4) & adjoins
            known[1, :count, count:, ON] = 0.5 * (rests | (share < 0.05))
            return known

        labels, boxes = [scene.labels[each] for each in kept], whole.boxes[kept]
        self._add(
            "asked", whole.geometry, labels, boxes, self._scores(frame, labels, boxes), on_surfaces
        )

    def _add_twins(self, scene: Scene, *looks: tuple[EncodedFrame, FrameGeometry]) -> None:
        boxes = np.clip(normalise_boxes(scene.boxes, scene.size), 0, 1)
        scores = [self._scores(frame, scene.labels, boxes) for frame, _ in looks]
        predicted, sensed = (
            PairGeometry(self._bodies(view, scene.labels, boxes)) for _, view in looks
        )
        count = len(boxes)
        self._add_sizes(sensed.bodies, scene.labels)
        first, second = (
            each[ends[1] < count] for ends in [predicted.close_pairs()] for each in ends
        )
        if len(first):
            student, names = self._cues(predicted, scene.labels, scores[0], first, second)
            self._rows["twins"].append(
                (student, names, self._cues(sensed, scene.labels, scores[1], first, second)[0])
            )
        true = sensed.depth[:count] if scene.object_depths is None else scene.object_depths
        s, o = np.nonzero(np.isfinite(true[:, None] + true) & ~np.eye(count, dtype=bool))
        for source, geometry in enumerate((predicted, sensed)):
            depths = np.stack([geometry.depth[s], geometry.depth[o], true[s], true[o]], axis=1)
            self._rows[f"depths {source}"].append((depths, scores[source].order[s, o]))

    def _add_sizes(self, bodies: Bodies, labels: Sequence[str]) -> None:
        sizes, whole = log_sizes(bodies)
        numbers = np.array([self.labels.setdefault(each, len(self.labels)) for each in labels])
        self._rows["sizes"].append((numbers[whole], sizes[whole]))


def _padded(answers: Floats) -> Answers:
    return lambda bodies: np.pad(answers, [(0, 0), *[(0, len(bodies.surfaces))] * 2, (0, 0)])


def _answers(quiz: Quiz) -> Floats:
    """Return a picture's answers, with those that follow from them."""
    count = len(quiz.scene.labels)
    given = np.full((count, count, len(JUDGED)), np.nan, np.float32)
    for each in quiz.questions:
        ground = grounding(each.predicate)
        if ground.exact and not ground.reversed and ground.sense in JUDGED:
            given[each.subject, each.target, JUDGED.index(ground.sense)] = each.answer
    implied = np.full_like(given, np.nan)
    borne = (given[..., :UNDER] == 1).any(axis=2)
    # A thing is borne by one other, and by what that stands in or on.
    further = borne | (borne @ borne)
    implied[borne.any(axis=1)[:, None] & ~further, :UNDER] = 0
    for s, o, sense in np.argwhere(given == 1):
        implied[o, s, :NEAR] = 0
        if sense == NEAR:
            implied[s, o, :UNDER], implied[o, s, UNDER] = 0, np.nan
        elif sense == UNDER:
            implied[s, o, :UNDER], implied[o, s, :UNDER] = 0, np.nan
        else:
            implied[s, o, UNDER:], implied[o, s, UNDER:] = 0, (1 if sense == ON else np.nan, 0)
    implied[..., NEAR] = np.fmax(implied[..., NEAR], given[..., NEAR].T)
    weights = np.where(np.isfinite(given), 1, _IMPLIED * np.isfinite(implied))
    return np.array(
        [np.nan_to_num(np.where(np.isfinite(given), given, implied)), weights], np.float32
    )


def _truths(seen: Rendering, chosen: Sequence[int], bodies: Bodies) -> Floats:
    count, things = len(chosen), [seen.things[each] for each in chosen]
    known = np.full((len(bodies.boxes), len(bodies.boxes), len(JUDGED)), np.nan, np.float32)
    for s, o in permutations(range(count), 2):
        known[s, o] = (0, 0, 0, np.nan) if things[s] is things[o] else truth(things[s], things[o])
    columns, rows, _ = bodies.places
    for place in range(count, len(bodies.boxes)):
        shown = np.sort(sample(seen.shown, columns[place], rows[place]))
        owner = shown[len(shown) // 2]
        for s, thing in enumerate(things):
            if owner == FLOOR:
                known[s, place, ON] = thing.low[2] == 0 and thing.on is None
            elif owner < 0 or seen.things[owner] is not thing.on:
                known[s, place, ON] = 0
            elif thing.within is None:
                known[s, place, ON] = 1
    return np.array([np.nan_to_num(known), np.isfinite(known)], np.float32)
