import itertools

import numpy as np
import pytest

from support.graphs import PREDICATES, pair_scores
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.ranking import rank_depth_order, rank_relations
from vrd_depth_ros.graph.scene_graph import Order, PairScores
from vrd_depth_ros.settings import Settings


def random_scores(random, count):
    return PairScores(
        random.random((count, count), np.float32),
        *(
            random.dirichlet(np.full(width, 0.3), (count, count)).astype(np.float32)
            for width in (len(PREDICATES), 3)
        ),
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_ranking_equals_a_plain_sort(seed):
    random = np.random.default_rng(seed)
    count = seed % 8
    scores = random_scores(random, count)
    settings = Settings(
        min_relation_score=random.choice([0, 0.1, 0.4]),
        max_relations=random.choice([0, 5, 1000]),
        predicates_per_pair=random.choice([1, 3, 99]),
    )
    offers = []
    for pair in itertools.permutations(range(count), 2):
        triple = (scores.related[pair] * scores.predicates[pair]).tolist()
        best = sorted(zip(triple, PREDICATES, strict=True), reverse=True)
        offers += [(score, name, *pair) for score, name in best[: settings.predicates_per_pair]]
    passed = [offer for offer in offers if offer[0] >= settings.min_relation_score]
    assert [
        (each.score, each.predicate, each.subject_index, each.object_index)
        for each in rank_relations(scores, PREDICATES, settings)
    ] == sorted(passed, reverse=True)[: settings.max_relations]


def test_limiting_predicates_uncovers_a_pairs_next_best():
    scores = pair_scores(2, {(0, "on", 1): 0.6, (0, "on the left of", 1): 0.3})
    [relation] = rank_relations(scores, PREDICATES, Settings(predicates=("Left_of", "behind")))
    assert (relation.predicate, relation.score) == ("on the left of", pytest.approx(0.3))
    with pytest.raises(InputError, match="Did you mean 'behind'"):
        rank_relations(scores, PREDICATES, Settings(predicates=("behnd",)))


def test_depth_order_has_each_unordered_pair_once_best_first():
    scores = random_scores(np.random.default_rng(0), 6)
    entries = rank_depth_order(scores, 100)
    pairs = [(each.subject_index, each.object_index) for each in entries]
    assert sorted(pairs) == list(itertools.combinations(range(6), 2))
    assert [each.order for each in entries] == [Order(scores.order[p].argmax()) for p in pairs]
    assert [each.score for each in entries] == sorted(scores.order[p].max() for p in pairs)[::-1]
    assert rank_depth_order(scores, 4) == entries[:4]
