"""From all pairs' scores to the best few: the one ranking of the node, replay and evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices, Mask
from vrd_depth_ros.graph.confidence import predicate_confidence
from vrd_depth_ros.graph.predicate_words import SYNONYMS, find_predicates, grounding, meaning_of
from vrd_depth_ros.graph.scene_graph import (
    SENSES,
    DepthOrder,
    Evidence,
    Order,
    PairScores,
    Relation,
)
from vrd_depth_ros.settings import Settings

_ORDERS = tuple(Order)
WORTH = {"on": 0.5, "in": 0.55, "under": 0.16, "near": 0.14}
"""The least score of a relation that is certainly true, though the network would not say it."""
_FEW = 3
"""More things of one label than this are a crowd, and each counts for less."""


def rank_relations(
    scores: PairScores, predicates: Sequence[str], settings: Settings
) -> list[Relation]:
    """Return the network's own best triples, by falling score and without confidences."""
    s, o = _off_diagonal(scores.related >= settings.min_relation_score)
    return _best_triples(s, o, _network_scores(scores, s, o), None, tuple(predicates), settings)


def network_relations(evidence: Evidence, settings: Settings) -> list[Relation]:
    """Return the network's own best triples, each with its confidence."""
    relations = rank_relations(evidence.scores, evidence.predicates, settings)
    rows = [
        (r.subject_index, r.object_index, evidence.predicates.index(r.predicate)) for r in relations
    ]
    s, o, columns = np.array(rows, np.intp).reshape(-1, 3).T
    table = predicate_confidence(evidence, s, o, _network_scores(evidence.scores, s, o))
    chances = table[np.arange(len(s)), columns].tolist()
    return [replace(each, confidence=c) for each, c in zip(relations, chances, strict=True)]


def true_relations(evidence: Evidence, labels: Sequence[str], settings: Settings) -> list[Relation]:
    """Return the triples that are true and worth saying, by falling score.

    With a `min_relation_score` of 0, they are the network's own instead, true or not.
    """
    count, lowest = len(labels), settings.min_relation_score
    if not lowest:
        return network_relations(evidence, settings)
    table = evidence.confidence[:count, :count]
    # No triple outscores its pair, so most pairs' predicates are never read.
    likely = evidence.scores.related >= lowest
    for sense, worth in WORTH.items():
        likely |= table[..., SENSES.index(sense)] >= max(lowest / worth, 0.5)
    s, o = _off_diagonal(likely)
    kinds = np.unique(labels, return_inverse=True)[1] if count else np.zeros(0, np.intp)
    crowds = np.maximum(np.bincount(kinds)[kinds] / _FEW, 1).astype(np.float32)
    scores, chances = worth_saying(evidence, s, o)
    bearing, restating, mutual = _kinds_of(evidence.predicates)
    # Where each of a crowd rests still matters. How they lie among themselves hardly does.
    rest = 1 / np.where(kinds[s] == kinds[o], np.square(crowds[s]), np.sqrt(crowds[s] * crowds[o]))
    scores *= np.where(bearing, (crowds[s] ** -0.25)[:, None], rest[:, None])
    on = table[..., SENSES.index("on")] >= settings.min_confidence
    scores[(chances < settings.min_confidence) | (restating & (on[s, o] | on[o, s])[:, None])] = 0
    # What holds both ways is said once, from left to right.
    middles = evidence.boxes[:, 0] + evidence.boxes[:, 2]
    scores[np.ix_(middles[s] > middles[o], mutual)] = 0
    return _best_triples(s, o, scores, chances, evidence.predicates, settings)


def worth_saying(evidence: Evidence, s: Indices, o: Indices) -> tuple[Floats, Floats]:
    """Return the [pairs, P] scores and confidences of the model's predicates."""
    scores = _network_scores(evidence.scores, s, o)
    chances = predicate_confidence(evidence, s, o, scores)
    columns, worth = _plain_words(evidence.predicates)
    sure = chances[:, columns]
    scores[:, columns] = np.maximum(scores[:, columns], worth * sure * (sure >= 0.5))
    return scores, chances


def surface_relations(evidence: Evidence, settings: Settings) -> list[Relation]:
    """Return what rests on the surfaces, with `object_index` into those."""
    count = len(evidence.ids)
    chosen = find_predicates(settings.predicates, evidence.predicates)
    if chosen and all(grounding(evidence.predicates[each]).sense != "on" for each in chosen):
        return []
    on = evidence.confidence[:count, count:, SENSES.index("on")]
    lowest = max(settings.min_confidence, settings.min_relation_score / WORTH["on"], 1e-3)
    best = best_first(on.ravel(), lowest, settings.max_relations).tolist()
    return [
        Relation(at // on.shape[1], "on", at % on.shape[1], WORTH["on"] * chance, chance)
        for at, chance in zip(best, on.ravel()[best].tolist(), strict=True)
    ]


@lru_cache(maxsize=16)
def _plain_words(predicates: tuple[str, ...]) -> tuple[Indices, Floats]:
    """Return the model's word for each sense of `WORTH` that it has one for, and that worth."""
    names = {meaning_of(SYNONYMS[sense][0], predicates).name: w for sense, w in WORTH.items()}
    known = {predicates.index(name): worth for name, worth in names.items() if name in predicates}
    return np.array(list(known), np.intp), np.array(list(known.values()), np.float32)


@lru_cache(maxsize=16)
def _kinds_of(predicates: tuple[str, ...]) -> tuple[Mask, Mask, Mask]:
    """Return the predicates that are of contact, that follow from "on", and that hold both ways."""
    found = [grounding(each) for each in predicates]
    senses = [each.sense for each in found]
    mutual = np.array([each.exact and each.sense == "near" for each in found], bool)
    bearing = np.isin(senses, ("on", "in", "hold", "touch"))
    return bearing, np.isin(senses, ("under", "above")), mutual


def _off_diagonal(chosen: np.ndarray) -> tuple[Indices, Indices]:
    np.fill_diagonal(chosen, False)
    s, o = np.nonzero(chosen)
    return s, o


def _network_scores(scores: PairScores, s: Indices, o: Indices) -> Floats:
    return np.asarray(scores.predicates[s, o] * scores.related[s, o, None])


def _best_triples(
    s: Indices,
    o: Indices,
    table: Floats,
    chances: Floats | None,
    predicates: tuple[str, ...],
    settings: Settings,
) -> list[Relation]:
    """Return the triples of [pairs, P] scores that the settings let through."""
    allowed = np.array(find_predicates(settings.predicates, predicates) or range(len(predicates)))
    offers = table[:, allowed] if settings.predicates else table
    if settings.predicates_per_pair == 1:
        offered = allowed[offers.argmax(axis=1)[:, None]]
    else:
        offered = allowed[
            np.argsort(-offers, axis=1, kind="stable")[:, : settings.predicates_per_pair]
        ]
    triples = table[np.arange(len(s))[:, None], offered].ravel()
    best = best_first(triples, settings.min_relation_score, settings.max_relations)
    rows, columns = best // offered.shape[1], offered.ravel()[best]
    names = [predicates[column] for column in columns.tolist()]
    numbers = [each[rows, columns].tolist() for each in (table, chances) if each is not None]
    return list(map(Relation, s[rows].tolist(), names, o[rows].tolist(), *numbers))


def rank_depth_order(scores: PairScores, limit: int) -> list[DepthOrder]:
    """Return the likeliest order of each unordered pair, by falling score."""
    subjects, targets = _unordered_pairs(len(scores.order))
    table = scores.order[subjects, targets]
    chances = np.maximum(np.maximum(table[:, 0], table[:, 1]), table[:, 2])
    best = best_first(chances, 0.0, limit)
    orders = [_ORDERS[order] for order in table[best].argmax(axis=1).tolist()]
    ends = subjects[best].tolist(), targets[best].tolist()
    return list(map(DepthOrder, *ends, orders, chances[best].tolist()))


@lru_cache(maxsize=32)
def _unordered_pairs(count: int) -> tuple[Indices, Indices]:
    subjects, targets = np.triu_indices(count, k=1)
    return subjects, targets


def best_first(values: Floats, lowest: float, limit: int) -> Indices:
    """Return the places of the best values; ties keep their order, and NaN is left out."""
    places = np.flatnonzero(values >= np.full(1, lowest))  # In double precision, as users compare.
    if 0 < limit < len(places):
        passed = values[places]
        places = places[passed >= np.partition(passed, -limit)[-limit]]
    return places[np.argsort(-values[places], kind="stable")[:limit]]
