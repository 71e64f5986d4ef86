"""The table's rules, and what is published from it."""

import numpy as np
import pytest

from support.graphs import PREDICATES, pair_scores
from vrd_depth_ros.graph.confidence import Table
from vrd_depth_ros.graph.ranking import true_relations
from vrd_depth_ros.graph.scene_graph import Evidence
from vrd_depth_ros.settings import Settings


def table_of(count, chances):
    table = Table(np.tile(np.float32([0, 0, 1, 1]), (count, 1)))
    for (subject, sense, target), chance in chances.items():
        table[sense][subject, target] = chance
    return table.completed(count)


def published(labels, scores, chances, **settings):
    count = len(labels)
    network, table = pair_scores(count, scores), table_of(count, chances)
    evidence = Evidence(0, tuple(labels), np.zeros((count, 4)), PREDICATES, network, table.values)
    relations = true_relations(evidence, labels, Settings(**settings))
    return [(each.subject_index, each.predicate, each.object_index) for each in relations]


def test_a_cycle_of_support_loses_its_weakest_link():
    ring = {
        (0, "on", 1): 0.9,
        (1, "in", 2): 0.8,
        (2, "on", 0): 0.7,
        (3, "on", 4): 0.6,
        (4, "on", 3): 0.8,
    }
    table = table_of(5, ring)
    assert [bool(table[sense][s, o]) for s, sense, o in ring] == [True, True, False, False, True]


def test_a_likelier_support_outweighs_another_and_implies_the_rest():
    table = table_of(3, {(0, "on", 1): 0.95, (0, "on", 2): 0.6, (0, "near", 1): 0.9})
    assert table["on"][0, 2] < 0.5
    assert table["under"][1, 0] == table["above"][0, 1] == table["on"][0, 1] == pytest.approx(0.95)
    assert table["near"][0, 1] < 0.1


def test_the_truth_is_published_in_place_of_what_the_network_would_say():
    scores, chances = {(0, "on", 1): 0.7, (1, "under", 0): 0.2}, {(0, "in", 1): 0.9}
    assert published(["bowl", "sink"], scores, chances) == [(0, "in", 1)]
    assert published(["cup", "table"], scores, {(0, "on", 1): 0.9}) == [(0, "on", 1)]
    assert published(["cup", "table"], scores, {}) == []
    everything = published(["bowl", "sink"], scores, chances, min_relation_score=0.0)
    assert everything == [(0, "on", 1), (1, "under", 0)]


def test_a_learnt_predicate_does_not_cross_a_gap():
    scores = {(0, "wear", 1): 0.6}
    assert published(["person", "hat"], scores, {(0, "touch", 1): 0.9}) == [(0, "wear", 1)]
    assert published(["person", "hat"], scores, {(0, "touch", 1): 0.1}) == []


def test_a_row_of_books_does_not_crowd_out_the_cup():
    books = range(2, 22)
    scores = {(a, "next to", b): 0.6 for a in books for b in books if a != b} | {(0, "on", 1): 0.2}
    chances = {(a, "near", b): 1 for a, _, b in scores} | {(a, "on", 1): 0.95 for a in (0, *books)}
    triples = published(["cup", "shelf", *["book"] * 20], scores, chances)
    assert triples[0] == (0, "on", 1)
    assert set(triples[1:]) == {(book, "on", 1) for book in books}


@pytest.mark.parametrize("seed", range(3))
def test_the_shortlist_of_a_crowd_loses_none_of_its_best_triples(seed):
    random, count = np.random.default_rng(seed), 50
    labels = [f"kind {each}" for each in random.integers(25, size=count)]
    pairs = [(s, o) for s in range(count) for o in range(count) if s != o]
    # The likeliest pairs are mostly false, so the best triples lie beyond the first of them.
    scores = {(s, "wear", o): random.uniform(0.1, 1) for s, o in pairs}
    chances = {(s, "touch", o): random.random() < 0.1 for s, o in pairs}
    chances |= {(s, "near", o): random.random() for s, o in pairs}
    everything = published(labels, scores, chances, max_relations=10_000)
    assert len(everything) > 50
    assert published(labels, scores, chances) == everything[:50]
    assert published(labels, scores, chances, max_relations=0) == []
