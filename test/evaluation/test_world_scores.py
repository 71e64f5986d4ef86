"""The world's metric, and a short rendered walk with every fault."""

import math

import pytest

from vrd_depth_ros.evaluation.world.measure import score_rendered
from vrd_depth_ros.evaluation.world.rendered import Scenario, Walk
from vrd_depth_ros.evaluation.world.room import Thing
from vrd_depth_ros.evaluation.world.scores import score_objects


def test_an_object_is_found_once_by_its_label_within_half_a_metre_or_half_its_size():
    truth = [
        Thing("cup", (0, 0, 0), (0.1, 0.1, 0.1)),
        Thing("cup", (5, 0, 0), (0.1, 0.1, 0.1)),
        Thing("couch", (9, 0, 0), (2, 1, 1)),
    ]
    places = [("mug", 0.4), ("cup", 0.45), ("cup", 5.6), ("bowl", 5), ("sofa", 9.8)]
    found = [Thing(label, (x, 0, 0), (1, 1, 1)) for label, x in places]
    expected = {"recall": 2 / 3, "precision": 2 / 5, "error_m": 0.6}
    assert score_objects(found, truth) == pytest.approx(expected)
    assert math.isnan(score_objects([], truth)["precision"])


@pytest.mark.parametrize(("measured", "least"), [(True, (0.85, 0.8)), (False, (0.8, 0.7))])
def test_a_walk_with_a_person_and_a_jump_of_map_reaches_the_aims(measured, least):
    walk = Walk(Scenario(walker=True, jump=True), 0, measured)
    figures = score_rendered(walk, walk.steps())
    assert figures["recall"] >= least[0]
    assert figures["precision"] >= least[1] > figures["greedy_precision"]
    assert figures["ghosts"] == 0
