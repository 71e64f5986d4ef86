"""Answers to patterns such as (cup, on, *), from the table of confidences behind a graph."""

import math
import re
from collections.abc import Iterator

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.labels import canonical_label, normalise_label
from vrd_depth_ros.graph.confidence import confidence_limit, predicate_confidence
from vrd_depth_ros.graph.predicate_words import Meaning, grounding, meaning_of, unknown_predicate
from vrd_depth_ros.graph.ranking import WORTH, worth_saying
from vrd_depth_ros.graph.scene_graph import Evidence, Relation, SceneGraph
from vrd_depth_ros.settings import Settings

ANY = ("", "*")
_ID = re.compile(r"(?:id[\s:=]+#?|id(?=\d)|[^#]*#)\s*(.+)", re.IGNORECASE)
_NOT_A_KIND_OF = ("hot dog", "teddy bear")
_BATCH = 4096  # Pairs at a time, which bounds the memory of (*, *, *).

Scored = Iterator[tuple[tuple[int, str, int], tuple[float, float]]]
"""Triples, each with its score and its confidence."""


def ask(
    graph: SceneGraph,
    subject: str = "*",
    predicate: str = "*",
    target: str = "*",
    min_confidence: float = Settings.min_confidence,
    surfaces: bool = False,
) -> list[Relation]:
    """Return the triples that fit, the likeliest first, with indices into `graph.things`.

    `subject` and `target` are each a label, `id 7` or `*`, which stands for every object, and with
    `surfaces` for those too. A triple counts if its median confidence over the graph's evidence
    reaches `min_confidence`, or the graph publishes it with that much. The predicate `*` stands
    for those that are worth saying.
    """
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_score must be from 0 to 1, not {min_confidence}.")
    count = len(graph.objects)
    published = [
        *((each, each.object_index) for each in graph.relations),
        *((each, count + each.object_index) for each in graph.surface_relations),
    ]
    known = (
        graph.evidence[-1].predicates
        if graph.evidence
        else tuple(sorted({relation.predicate for relation, _ in published}))
    )
    meaning = None if predicate.strip() in ANY else meaning_of(predicate.strip(), known)
    if meaning and graph.evidence and not _answerable(meaning):
        raise unknown_predicate(predicate, known)
    subjects, targets = (find_objects(graph, each, surfaces) for each in (subject, target))
    best = dict(_from_evidence(graph, subjects, targets, meaning, min_confidence))
    for triple, numbers in _from_relations(published, meaning, known):
        # A graph of the first release has no confidences, and what it publishes counts.
        if triple[0] in subjects and triple[2] in targets and not numbers[1] < min_confidence:
            best[triple] = max(numbers, best.get(triple, numbers), key=_merit)
    ranked = sorted(best.items(), key=lambda entry: _merit(entry[1]), reverse=True)
    return [Relation(*triple, *numbers) for triple, numbers in ranked]


def _merit(numbers: tuple[float, float]) -> tuple[float, float]:
    score, confidence = numbers
    return 0.0 if math.isnan(confidence) else confidence, score


def find_objects(graph: SceneGraph, pattern: str, surfaces: bool = False) -> list[int]:
    """Return the indices into `graph.things` that a label, `id 7` or `*` stands for."""
    pattern = pattern.strip()
    if pattern in ANY:
        return list(range(len(graph.things if surfaces else graph.objects)))
    names = [*((at, each.id, each.label) for at, each in enumerate(graph.things)), *graph.merged]
    found = {place for place, _, label in names if is_a(label, pattern)}
    if not found and (wanted := id_in(pattern)):
        return [place for place, name, _ in names if name == wanted][:1]
    return sorted(found)


def unseen(graph: SceneGraph, *patterns: str) -> list[str]:
    """Return those of a question's subject and object that are not in the graph to be judged."""
    blank = is_blank(graph)
    return [each.strip() or "*" for each in patterns if blank or not find_objects(graph, each)]


def is_blank(graph: SceneGraph) -> bool:
    """Tell whether the latest frame had a blank picture and no sensor depth to judge by."""
    return bool(graph.evidence) and graph.evidence[-1].blank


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
    return bool(meaning.forward or meaning.backward) or grounding(meaning.name).exact


def _from_relations(
    published: list[tuple[Relation, int]], meaning: Meaning | None, known: tuple[str, ...]
) -> Scored:
    for each, target in published:
        numbers = each.score, each.confidence
        if meaning is None:
            yield (each.subject_index, each.predicate, target), numbers
        elif each.predicate in known:
            place = known.index(each.predicate)
            if place in meaning.forward:
                yield (each.subject_index, meaning.name, target), numbers
            if place in meaning.backward:
                yield (target, meaning.name, each.subject_index), numbers


def _from_evidence(
    graph: SceneGraph,
    subjects: list[int],
    targets: list[int],
    meaning: Meaning | None,
    lowest: float,
) -> Scored:
    if not (graph.evidence and subjects and targets):
        return
    names = (meaning.name,) if meaning else graph.evidence[-1].predicates
    ids = [each.id for each in graph.things]
    # Blank frames neither outvote those that show something, nor borrow from them.
    frames = [each for each in graph.evidence if each.blank == is_blank(graph)]
    places = [_places_in(frame, ids) for frame in frames]
    pairs = np.stack(np.meshgrid(subjects, targets, indexing="ij")).reshape(2, -1)
    # Geometry rules most pairs out, which spares a crowd's deferred scores.
    possible = np.zeros(pairs.shape[1], bool)
    for frame, place in zip(frames, places, strict=True):
        seen = (place[pairs] >= 0).all(axis=0)
        s, o = place[pairs[:, seen]]
        possible[seen] |= _limit(frame, meaning)[s, o] >= lowest if meaning else True
    pairs = pairs[:, possible & (pairs[0] != pairs[1])]
    for start in range(0, pairs.shape[1], _BATCH):
        batch = pairs[:, start : start + _BATCH]
        history = np.full((2, len(places), batch.shape[1], len(names)), np.nan, np.float32)
        for step, (frame, place) in enumerate(zip(frames, places, strict=True)):
            seen = (place[batch] >= 0).all(axis=0)
            s, o = place[batch[:, seen]]
            history[:, step, seen] = (
                _meant(frame, s, o, meaning) if meaning else _worth_saying(frame, s, o)
            )
        rows, columns = np.nonzero(((history[1] >= lowest) & (history[1] > 0)).any(axis=0))
        # Sorting puts NaN last, so these are the medians of the frames that saw the pair.
        ordered = np.sort(history[:, :, rows, columns], axis=1)
        medians = ordered[:, np.isfinite(ordered[1]).sum(axis=0) // 2, np.arange(len(rows))]
        found = zip(batch.T[rows].tolist(), columns.tolist(), medians.T.tolist(), strict=True)
        for (first, second), column, (score, confidence) in found:
            if confidence >= lowest and confidence > 0:
                yield (first, names[column], second), (score, confidence)


def _places_in(frame: Evidence, ids: list[str]) -> Indices:
    places = {name: place for place, name in enumerate(frame.ids + frame.surface_ids)}
    return np.array([places.get(name, -1) for name in ids], np.intp)


def _limit(frame: Evidence, meaning: Meaning) -> Floats:
    """Return the most confidence that `_meant` can give each [subject, object]."""
    if grounding(meaning.name).exact:
        return confidence_limit(frame, meaning.name)
    forward = [confidence_limit(frame, frame.predicates[at]) for at in meaning.forward[:1]]
    backward = [confidence_limit(frame, frame.predicates[at]).T for at in meaning.backward[:1]]
    return np.asarray(np.max(forward + backward, axis=0))


def _worth_saying(frame: Evidence, s: Indices, o: Indices) -> Floats:
    """Return [2, pairs, P] scores and confidences; the latter 0 for what is not worth saying."""
    numbers = np.zeros((2, len(s), len(frame.predicates)), np.float32)
    detected = np.maximum(s, o) < len(frame.ids)
    numbers[:, detected] = worth_saying(frame, s[detected], o[detected])
    numbers[1] *= numbers[0] >= Settings.min_relation_score
    return numbers


def _meant(frame: Evidence, s: Indices, o: Indices, meaning: Meaning) -> Floats:
    """Return the [2, pairs, 1] scores and confidences of one meaning."""
    numbers = np.zeros((2, len(s)), np.float32)
    detected = np.maximum(s, o) < len(frame.ids)
    for columns, (first, second) in ((meaning.forward, (s, o)), (meaning.backward, (o, s))):
        if columns:
            first, second = first[detected], second[detected]
            table = frame.scores.triples(first, second)
            # Synonyms' scores add up.
            table[:, columns[0]] = total = table[:, columns].sum(axis=1)
            chance = predicate_confidence(frame, first, second, table)[:, columns[0]]
            numbers[:, detected] = np.maximum(numbers[:, detected], (total, chance))
    if (ground := grounding(meaning.name)).exact:
        numbers[1] = confidence_limit(frame, meaning.name)[s, o]
        numbers[0] = np.maximum(numbers[0], WORTH.get(ground.sense, 0) * numbers[1])
    return numbers[..., None]
