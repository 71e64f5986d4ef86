"""From all pairs' scores to the best few: the one ranking of the node, replay and evaluation."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.graph.predicate_words import SYNONYMS, find_predicates, meaning_of
from vrd_depth_ros.graph.scene_graph import SENSES, DepthOrder, Order, PairScores, Relation
from vrd_depth_ros.settings import Settings

_ORDERS = tuple(Order)


def rank_relations(
    scores: PairScores, predicates: Sequence[str], settings: Settings
) -> list[Relation]:
    """Return the triples that the settings let through, by falling score."""
    count = len(scores.related)
    # No triple outscores its pair, so most pairs' predicates are never read.
    likely = scores.related >= settings.min_relation_score
    np.fill_diagonal(likely, False)
    pairs = np.flatnonzero(likely)
    table = scores.predicates.reshape(count * count, len(predicates))[pairs]
    if settings.predicates:
        columns = find_predicates(settings.predicates, tuple(predicates))
        table, predicates = table[:, columns], [predicates[column] for column in columns]
    if settings.predicates_per_pair == 1:
        offered = table.argmax(axis=1)[:, None]
    else:
        offered = np.argsort(-table, axis=1, kind="stable")[:, : settings.predicates_per_pair]
    rows = np.arange(len(pairs))[:, None]
    triple = (table[rows, offered] * scores.related.ravel()[pairs, None]).ravel()
    best = _best_first(triple, settings.min_relation_score, settings.max_relations)
    subjects, targets = np.divmod(pairs[best // offered.shape[1]], count)
    names = [predicates[column] for column in offered.ravel()[best].tolist()]
    numbers = triple[best].tolist(), np.minimum(2 * triple[best], 1).tolist()
    return list(map(Relation, subjects.tolist(), names, targets.tolist(), *numbers))


def network_confidence(scores: PairScores, predicates: tuple[str, ...]) -> Floats:
    """Return a table of confidences from the network alone; people write half of what is true."""
    columns = np.zeros((len(predicates), len(SENSES)), np.float32)
    for place, sense in enumerate(SENSES):
        columns[list(meaning_of(SYNONYMS[sense][0], predicates).forward), place] = 2
    return np.asarray(np.minimum(scores.related[..., None] * (scores.predicates @ columns), 1))


def rank_depth_order(scores: PairScores, limit: int) -> list[DepthOrder]:
    """Return the likeliest order of each unordered pair, by falling score."""
    subjects, targets = _unordered_pairs(len(scores.order))
    table = scores.order[subjects, targets]
    chances = np.maximum(np.maximum(table[:, 0], table[:, 1]), table[:, 2])
    best = _best_first(chances, 0.0, limit)
    orders = [_ORDERS[order] for order in table[best].argmax(axis=1).tolist()]
    ends = subjects[best].tolist(), targets[best].tolist()
    return list(map(DepthOrder, *ends, orders, chances[best].tolist()))


@lru_cache(maxsize=32)
def _unordered_pairs(count: int) -> tuple[Indices, Indices]:
    subjects, targets = np.triu_indices(count, k=1)
    return subjects, targets


def _best_first(values: Floats, lowest: float, limit: int) -> Indices:
    """Return the places of the best values; ties keep their order, and NaN is left out."""
    places = np.flatnonzero(values >= np.full(1, lowest))  # In double precision, as users compare.
    if 0 < limit < len(places):
        passed = values[places]
        places = places[passed >= np.partition(passed, -limit)[-limit]]
    return places[np.argsort(-values[places], kind="stable")[:limit]]
