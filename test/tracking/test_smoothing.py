import itertools
from collections import Counter

import numpy as np
import pytest

from support.graphs import PREDICATES, by_id, graph_of
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tracking.smoothing import Smoother

CUP_ON, LAPTOP_ON, CUP_UNDER = ("1", "on", "2"), ("3", "on", "2"), ("1", "under", "2")
USUAL = {CUP_ON: 0.6, LAPTOP_ON: 0.5}
CHANGED = {CUP_UNDER: 0.2, LAPTOP_ON: 0.5}


def play(frames, rate=30, settings=None):
    """The steady graphs of frames that are each triples, or triples and the ids detected."""
    smoother, settings = Smoother(), settings or Settings(min_relation_score=0.1)
    graphs = []
    for number, frame in enumerate(frames):
        triples, ids = frame if isinstance(frame, tuple) else (frame, "1234")
        graph = graph_of(triples, ids, round(number * 1e9 / rate), settings)
        graphs.append(smoother.update(graph, 1 / rate, "1234", settings))
    return graphs


def test_the_first_frame_is_not_delayed():
    assert play([USUAL])[0] == graph_of(USUAL)


def test_flicker_does_not_show():
    graphs = play([USUAL, CHANGED, USUAL, {}, USUAL, USUAL] * 10)
    assert all(by_id(graph) == set(USUAL) for graph in graphs)


@pytest.mark.parametrize("words", [2, 3])
def test_a_related_pair_shows_though_its_predicate_wavers(words):
    wavering = [{("1", word, "2"): 0.3, LAPTOP_ON: 0.5} for word in PREDICATES[:words]]
    graphs = play([{LAPTOP_ON: 0.5}] + wavering * (60 // words))[12:]
    assert all({triple[::2] for triple in by_id(g)} == {("1", "2"), ("3", "2")} for g in graphs)
    assert sum(by_id(one) != by_id(other) for one, other in itertools.pairwise(graphs)) <= 2


@pytest.mark.parametrize("rate", [1, 2, 3, 5, 10, 30, 60])
def test_a_real_change_shows_within_half_a_second(rate):
    graphs = play([USUAL] * rate + [CHANGED] * rate, rate)
    assert by_id(graphs[rate - 1]) == set(USUAL)
    assert all(by_id(graph) == set(CHANGED) for graph in graphs[rate + int(0.4 * rate) :])


def test_a_missed_object_is_held_briefly_and_marked():
    graphs = play([USUAL] * 5 + [(USUAL, "234")] * 15)
    assert by_id(graphs[10]) == set(USUAL)
    indices = {each.id: each.detection_index for each in graphs[10].objects}
    assert indices == {"2": 0, "3": 1, "4": 2, "1": -1}
    assert by_id(graphs[-1]) == {LAPTOP_ON}
    assert len(graphs[-1].objects) == 3


@pytest.mark.parametrize("ids", ["", "1"])
def test_a_frame_with_no_pair_has_no_relations_and_they_return_at_once(ids):
    *_, gap, after = play([USUAL, USUAL, (USUAL, ids), USUAL])
    assert (len(gap.objects), gap.relations) == (len(ids), ())
    assert by_id(after) == set(USUAL)


def test_a_false_detection_beside_a_known_object_is_not_another_scene():
    last = play([(USUAL, "12")] * 5 + [({("4", "on", "2"): 0.5}, "24")])[-1]
    assert by_id(last) == {CUP_ON}


def test_another_scene_shows_at_once():
    last = play([(USUAL, "12")] * 5 + [({("4", "hold", "3"): 0.5}, "34")])[-1]
    assert by_id(last) == {("4", "hold", "3")}
    assert len(last.objects) == 2


@pytest.mark.parametrize("seed", range(4))
def test_noise_keeps_every_limit_and_stillness_restores_the_plain_ranking(seed):
    random = np.random.default_rng(seed)
    settings = Settings(min_relation_score=0.1, max_relations=6, predicates_per_pair=1 + seed % 2)
    triples = [(a, p, b) for a, b in itertools.permutations("1234", 2) for p in PREDICATES[:3]]
    base, frames = random.uniform(0, 0.25, len(triples)), []
    for _ in range(150):
        base = np.clip(base + random.normal(0, 0.02, len(triples)), 0, 0.3)
        frames.append(dict(zip(triples, base, strict=True)))
    graphs = play(frames + frames[-1:] * 12, settings=settings)
    for graph in graphs:
        scores = [each.score for each in graph.relations]
        assert scores == sorted(scores, reverse=True)
        assert len(scores) <= 6
        assert min(scores, default=1) >= 0.1
        per_pair = Counter(triple[::2] for triple in by_id(graph))
        assert max(per_pair.values(), default=0) <= settings.predicates_per_pair
        assert len(graph.evidence) <= 6
    assert by_id(graphs[-1]) == by_id(graph_of(frames[-1], settings=settings))
