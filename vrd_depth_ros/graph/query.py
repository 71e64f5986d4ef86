"""Answers to patterns such as (cup, on, *), from every score behind a graph."""

import re
from collections.abc import Iterator

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.labels import canonical_label, normalise_label
from vrd_depth_ros.graph.predicate_words import Meaning, meaning_of, unknown_predicate
from vrd_depth_ros.graph.scene_graph import Evidence, Order, Relation, SceneGraph
from vrd_depth_ros.settings import Settings

ANY = ("", "*")
_ID = re.compile(r"(?:id[\s:=]+#?|id(?=\d)|[^#]*#)\s*(.+)", re.IGNORECASE)
_NOT_A_KIND_OF = ("hot dog", "teddy bear")

# For a direction: its axis in the upright image, and the sign of the step from subject to object.
_DIRECTIONS = {"left": (0, 1), "right": (0, -1), "above": (1, 1), "under": (1, -1)}
_ORDERS = {"front": Order.IN_FRONT, "behind": Order.BEHIND}
_MEASURED = ("left", "right", *_ORDERS)
_CLEAR = 0.5
_BATCH = 4096  # Pairs at a time, which bounds the memory of (*, *, *).


def ask(
    graph: SceneGraph,
    subject: str = "*",
    predicate: str = "*",
    target: str = "*",
    min_score: float = Settings.min_relation_score,
) -> list[Relation]:
    """Return the triples that fit, best first, with indices into the graph's objects.

    `subject` and `target` are each a label, `id 7` or `*`. A triple counts if the graph publishes
    it, or if its median score over the graph's evidence reaches `min_score`.
    """
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score must be from 0 to 1, not {min_score}.")
    known = (
        graph.evidence[-1].predicates
        if graph.evidence
        else tuple(sorted({relation.predicate for relation in graph.relations}))
    )
    meaning = None if predicate.strip() in ANY else meaning_of(predicate.strip(), known)
    if meaning and graph.evidence and not _answerable(meaning):
        raise unknown_predicate(predicate, known)
    subjects, targets = find_objects(graph, subject), find_objects(graph, target)
    best = dict(_from_evidence(graph, subjects, targets, meaning, min_score))
    for triple, score in _from_relations(graph, meaning, known):
        if triple[0] in subjects and triple[2] in targets and score >= min_score:
            best[triple] = max(score, best.get(triple, 0.0))
    matches = [Relation(*triple, score) for triple, score in best.items()]
    return sorted(matches, key=lambda match: -match.score)


def find_objects(graph: SceneGraph, pattern: str) -> list[int]:
    """Return the indices of the objects that a label, `id 7` or `*` stands for."""
    pattern = pattern.strip()
    if pattern in ANY:
        return list(range(len(graph.objects)))
    named = [place for place, each in enumerate(graph.objects) if is_a(each.label, pattern)]
    if named or not (name := id_in(pattern)):
        return named
    return [place for place, each in enumerate(graph.objects) if each.id == name]


def id_in(pattern: str) -> str:
    """Return the id that a pattern such as `id 7` or `cup #7` names, or ""."""
    return match[1] if (match := _ID.fullmatch(pattern)) else ""


def is_a(label: str, asked: str) -> bool:
    """Tell whether an object with this label is what a word asks for."""
    name = canonical_label(label)
    heads = () if name in _NOT_A_KIND_OF else (name, normalise_label(label))
    names = {name, *(canonical_label(each.rpartition(" ")[2]) for each in heads)}
    return bool(name) and canonical_label(asked) in names


def _answerable(meaning: Meaning) -> bool:
    return bool(meaning.forward or meaning.backward) or meaning.sense in _MEASURED


Scored = Iterator[tuple[tuple[int, str, int], float]]


def _from_relations(graph: SceneGraph, meaning: Meaning | None, known: tuple[str, ...]) -> Scored:
    for each in graph.relations:
        if meaning is None:
            yield (each.subject_index, each.predicate, each.object_index), each.score
            continue
        place = known.index(each.predicate)
        if place in meaning.forward:
            yield (each.subject_index, meaning.name, each.object_index), each.score
        if place in meaning.backward:
            yield (each.object_index, meaning.name, each.subject_index), each.score


def _from_evidence(
    graph: SceneGraph,
    subjects: list[int],
    targets: list[int],
    meaning: Meaning | None,
    min_score: float,
) -> Scored:
    if not (graph.evidence and subjects and targets):
        return
    names = (meaning.name,) if meaning else graph.evidence[-1].predicates
    ids = [each.id for each in graph.objects]
    places = [_places_in(frame, ids) for frame in graph.evidence]
    pairs = np.stack(np.meshgrid(subjects, targets, indexing="ij")).reshape(2, -1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    for start in range(0, pairs.shape[1], _BATCH):
        batch = pairs[:, start : start + _BATCH]
        history = np.full((len(places), batch.shape[1], len(names)), np.nan, np.float32)
        for step, (frame, place) in enumerate(zip(graph.evidence, places, strict=True)):
            seen = (place[batch] >= 0).all(axis=0)
            subject, target = place[batch[:, seen]]
            history[step, seen] = _scores(frame, subject, target, meaning)
        rows, columns = np.nonzero(((history >= min_score) & (history > 0)).any(axis=0))
        # Sorting puts NaN last, so this is the median of the frames that saw the pair.
        ordered = np.sort(history[:, rows, columns], axis=0)
        medians = ordered[np.isfinite(ordered).sum(axis=0) // 2, np.arange(len(rows))]
        found = zip(batch.T[rows].tolist(), columns.tolist(), medians.tolist(), strict=True)
        for (first, second), column, score in found:
            if score >= min_score and score > 0:
                yield (first, names[column], second), score


def _places_in(frame: Evidence, ids: list[str]) -> Indices:
    places = {name: place for place, name in enumerate(frame.ids)}
    return np.array([places.get(name, -1) for name in ids], np.intp)


def _scores(frame: Evidence, subject: Indices, target: Indices, meaning: Meaning | None) -> Floats:
    """Return [pairs, predicates] for any predicate, or [pairs, 1] for one meaning."""
    related, predicates = frame.scores.related, frame.scores.predicates
    if meaning is None:
        return np.asarray(related[subject, target, None] * predicates[subject, target])

    def chance(first: Indices, second: Indices, columns: tuple[int, ...]) -> Floats:
        shares = predicates[first[:, None], second[:, None], np.array(columns, np.intp)]
        return np.asarray(related[first, second] * shares.sum(axis=1))

    score = np.maximum(
        chance(subject, target, meaning.forward), chance(target, subject, meaning.backward)
    )
    # A pair's predicates share one chance, so "on" leaves little for "left of". Boxes and depth
    # order do not compete with it.
    if meaning.sense in _DIRECTIONS:
        axis, sign = _DIRECTIONS[meaning.sense]
        low, high = frame.boxes[:, axis], frame.boxes[:, axis + 2]
        centre, extent = (low + high) / 2, (high - low) / 2
        apart = sign * (centre[target] - centre[subject]) / (extent[target] + extent[subject])
        score = np.where(apart > 0, score, 0)
        if meaning.sense in _MEASURED:
            score = np.where(apart >= _CLEAR, np.maximum(score, np.minimum(apart, 1)), score)
    elif meaning.sense in _ORDERS:
        order = frame.scores.order[subject, target]
        agrees, disagrees = order[:, _ORDERS[meaning.sense]], order[:, 2 - _ORDERS[meaning.sense]]
        score = np.where(agrees > _CLEAR, np.maximum(score, agrees), score * (disagrees <= _CLEAR))
    return np.asarray(score[:, None], np.float32)
