"""From all pairs' scores to the best few: the one ranking of the node, replay and evaluation.

`s` and `o` are the indices of some pairs' subjects and objects, and P counts the predicates.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices, Mask
from vrd_depth_ros.graph.confidence import confidence_limit, predicate_confidence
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
_CONTACT = ("on", "in", "hold", "touch")
_SHORTLIST = 8
"""Pairs that are looked into at first, for each relation that may be published."""


def rank_relations(
    scores: PairScores, predicates: Sequence[str], settings: Settings
) -> list[Relation]:
    """Return the network's own best triples, by falling score and without confidences."""
    chosen = scores.related >= settings.min_relation_score
    np.fill_diagonal(chosen, False)
    s, o = np.nonzero(chosen)
    return _best_triples(s, o, scores.triples(s, o), None, tuple(predicates), settings)


def network_relations(evidence: Evidence, settings: Settings) -> list[Relation]:
    """Return the network's own best triples, each with its confidence."""
    relations = rank_relations(evidence.scores, evidence.predicates, settings)
    rows = [
        (r.subject_index, r.object_index, evidence.predicates.index(r.predicate)) for r in relations
    ]
    s, o, columns = np.array(rows, np.intp).reshape(-1, 3).T
    table = predicate_confidence(evidence, s, o, evidence.scores.triples(s, o))
    chances = table[np.arange(len(s)), columns].tolist()
    return [replace(each, confidence=c) for each, c in zip(relations, chances, strict=True)]


def true_relations(evidence: Evidence, labels: Sequence[str], settings: Settings) -> list[Relation]:
    """Return the triples that are true and worth saying, by falling score.

    With a `min_relation_score` of 0, they are the network's own instead, true or not.
    """
    if not settings.min_relation_score:
        return network_relations(evidence, settings)
    weights = _crowd_weights(labels)
    most = _SHORTLIST * max(settings.max_relations, Settings.max_relations)
    limits = _score_limits(evidence, weights, most, settings).ravel()
    # Rank the pairs that may score the most. Only one that may beat the last of those is left.
    lowest = settings.min_relation_score
    shortlist = np.sort(best_first(limits, lowest, most))
    relations = _true_among(shortlist, evidence, weights, settings)
    if relations and len(relations) == settings.max_relations:
        lowest = relations[-1].score
    rivals = np.flatnonzero(limits >= lowest)
    return _true_among(rivals, evidence, weights, settings) if len(rivals) > most else relations


class _CrowdWeights(NamedTuple):
    """What scores are multiplied by, so that many things of one label do not crowd out the rest.

    Where each of a crowd rests still matters. How they lie among themselves hardly does.
    """

    contact: Floats
    """[N], by subject, for predicates of contact."""
    other: Floats
    """[N, N], for all others."""


def _crowd_weights(labels: Sequence[str]) -> _CrowdWeights:
    uses = Counter(labels)
    numbers = {label: number for number, label in enumerate(uses)}
    kinds = np.array([numbers[label] for label in labels], np.intp)
    crowds = np.array([max(uses[label] / _FEW, 1) for label in labels], np.float32)
    both = crowds[:, None] * crowds
    other = np.reciprocal(np.where(kinds[:, None] == kinds, both, np.sqrt(both)))
    return _CrowdWeights(crowds**-0.25, other)


def _score_limits(
    evidence: Evidence, crowds: _CrowdWeights, most: int, settings: Settings
) -> Floats:
    """Return [N, N] scores that no published triple of a pair can pass.

    They are true limits but for deferred scores, where only `most` pairs beyond those that geometry
    judged get a score, and the rest count as unrelated.
    """
    count = len(crowds.contact)
    table = evidence.confidence.transpose(2, 0, 1)[:, :count, :count]
    touching = (table[[SENSES.index(each) for each in _CONTACT]] >= settings.min_confidence).any(0)
    weights = np.maximum(crowds.other, crowds.contact[:, None] * (touching | touching.T))
    np.fill_diagonal(weights, 0)
    if chosen := find_predicates(settings.predicates, evidence.predicates):
        # The best of a few predicates may be in any pair for which one of them can be true.
        possible = [confidence_limit(evidence, evidence.predicates[each]) for each in chosen]
        weights *= reduce(np.maximum, possible)[:count, :count] >= settings.min_confidence
        most = weights.size
    # No triple outscores its pair, but for what a true one is worth in any case.
    limits = evidence.scores.related_where_likely(weights, most)
    for sense, worth in WORTH.items():
        limits = np.maximum(limits, worth * table[SENSES.index(sense)])
    return np.asarray(limits * weights)


def _true_among(
    places: Indices, evidence: Evidence, crowds: _CrowdWeights, settings: Settings
) -> list[Relation]:
    """Return the best true triples of some pairs, given as flat places in an [N, N] table."""
    s, o = np.divmod(places, len(crowds.contact))
    scores, chances = worth_saying(evidence, s, o)
    of_contact, restating, mutual = _kinds_of(evidence.predicates)
    scores *= np.where(of_contact, crowds.contact[s, None], crowds.other[s, o, None])
    on = evidence.confidence[..., SENSES.index("on")]
    borne = np.maximum(on[s, o], on[o, s]) >= settings.min_confidence
    # What holds both ways is said once, from left to right.
    middles = evidence.boxes[:, 0] + evidence.boxes[:, 2]
    repeated = (restating & borne[:, None]) | (mutual & (middles[s] > middles[o])[:, None])
    scores *= (chances >= settings.min_confidence) & ~repeated
    return _best_triples(s, o, scores, chances, evidence.predicates, settings)


def worth_saying(evidence: Evidence, s: Indices, o: Indices) -> tuple[Floats, Floats]:
    """Return the [pairs, P] scores and confidences of the model's predicates."""
    scores = evidence.scores.triples(s, o)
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
    return np.isin(senses, _CONTACT), np.isin(senses, ("under", "above")), mutual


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
    order, places = scores.order, _unordered_pairs(len(scores.order))
    chances = np.maximum(np.maximum(order[..., 0], order[..., 1]), order[..., 2]).take(places)
    best = best_first(chances, 0.0, limit)
    s, o = np.divmod(places[best], len(order))
    orders = [_ORDERS[each] for each in order[s, o].argmax(axis=1).tolist()]
    return list(map(DepthOrder, s.tolist(), o.tolist(), orders, chances[best].tolist()))


@lru_cache(maxsize=32)
def _unordered_pairs(count: int) -> Indices:
    """Return the flat places above the diagonal of a [count, count] table."""
    return np.flatnonzero(~np.tri(count, dtype=bool))


def best_first(values: Floats, lowest: float, limit: int) -> Indices:
    """Return the places of the best values; ties keep their order, and NaN is left out."""
    places = np.flatnonzero(values >= np.full(1, lowest))  # In double precision, as users compare.
    if 0 < limit < len(places):
        passed = values[places]
        places = places[passed >= np.partition(passed, -limit)[-limit]]
    return places[np.argsort(-values[places], kind="stable")[:limit]]
