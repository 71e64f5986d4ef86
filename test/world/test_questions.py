"""Patterns, and where things are."""

import math

import numpy as np
import pytest

from support.worlds import AWAY, SECOND, Stage, eye, small_room
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.scene_graph import Relation
from vrd_depth_ros.world.graph import WorldGraph
from vrd_depth_ros.world.questions import approach
from vrd_depth_ros.world.world import World


@pytest.fixture(scope="module")
def world():
    """The small room, and behind the camera a second cup on a counter, which is seen later."""
    room = small_room()
    room.place("cup", 0.4, 4.3, on=room.build(0.3, 4.3, (0.6, 2, 0.9)))
    return Stage(room).look().look(AWAY).world


def triples(answer):
    labels = [each.label for each in answer.objects]
    return [
        (labels[r.subject_index], r.predicate, labels[r.object_index]) for r in answer.relations
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (("the Mugs", "ON TOP OF", "table"), [("cup", "on", "dining table")]),
        (("table", "supports", ""), [("dining table", "supports", "cup")]),
        (("table", "below", "cup"), [("dining table", "under", "cup")]),
        (("cup", "on", "*"), [("cup", "on", "dining table"), ("cup", "on", "surface")]),
        (("chair", "*", "floor"), [("chair", "on", "floor")]),
        (("cup", "on", "chair"), []),
        (("cup", "on", "floor"), []),
    ],
)
def test_the_camera_nodes_patterns(world, pattern, expected):
    answer = world.query(*pattern)
    assert sorted(triples(answer)) == expected
    assert not answer.unseen


def test_what_is_not_known_is_not_a_no(world):
    assert world.query("dog", "on", "*").unseen == "dog"
    assert world.query("cup", "on", "bed").unseen == "bed"
    assert World().query().unseen == "*"
    assert world.query("chair", "on", "*", since_ns=1003 * SECOND).unseen == "chair"


@pytest.mark.parametrize(
    ("viewpoint", "true", "false"),
    [
        ((2, 4.5, 0), "left of", "right of"),
        ((8, 4.5, 0), "to the right of", "left"),
        ((5, 7.5, 0), "in front of", "behind"),
        ((5, 1, 0), "behind", "nearer than"),
    ],
)
def test_directions_are_from_where_the_robot_stands(world, viewpoint, true, false):
    assert world.query("chair", true, "table", viewpoint=viewpoint)
    assert not world.query("chair", false, "table", viewpoint=viewpoint)
    assert world.query("table", false, "chair", viewpoint=viewpoint)


def test_by_default_the_robot_stands_where_the_last_camera_did(world):
    assert world.query("chair", "left of", "table")
    assert not world.query("chair", "above", "table")
    with pytest.raises(InputError, match="where the robot stands"):
        World.of(world.graph()).query("chair", "left of", "table")


def test_bad_questions_say_what_would_do(world):
    with pytest.raises(InputError, match=r"no predicate 'wear'\. It has: on, in, under, next to"):
        world.query("cup", "wear", "*")
    with pytest.raises(InputError, match="from 0 to 1"):
        world.query(min_score=math.nan)
    with pytest.raises(InputError, match="x, y and z"):
        world.find("cup", viewpoint=(1, 2))


def test_find_gives_the_nearest_first_with_what_it_is_on(world):
    near, far = world.find("mug")
    assert (near.support.label, far.support.label) == ("surface", "dining table")
    assert near.distance < far.distance
    assert ", on a surface, 2.0 m away" in near.sentence()
    assert [each.object for each in world.find("cup", 1, viewpoint=(6, 4, 0))] == [far.object]
    for pattern in ("id {}", "cup #{}", "{}"):
        assert world.find(pattern.format(far.object.id)) == [far]
    assert world.find("cup", since_ns=1003 * SECOND) == [near]
    assert world.find("dog") == world.find("id 99") == []


def test_the_goal_is_clear_of_the_table_and_faces_the_cup():
    stage = Stage().look().look(eye(7.6, 3.8, 180))
    (found,) = stage.world.find("cup")
    (x, y, z), yaw = approach(found, 0.5)
    assert (x, y, z) == pytest.approx((5.45 + 0.5, 3.8, 0), abs=0.2)
    assert np.cos(yaw) < -0.99


def stack(*things, surface=""):
    """A loaded world in which each thing is on the next, as seen from 3 m along x."""
    base = Stage().look().world.graph().objects[0]._replace(yaw=0, seen_from=(3, 0, 1), surface="")
    objects = [
        base._replace(id=str(number), label=label, position=(0, 0, z), size=size)
        for number, (label, z, size) in enumerate(things)
    ]
    objects[-1] = objects[-1]._replace(surface=surface)
    links = tuple(Relation(n, "on", n + 1, 0.9, 0.9) for n in range(len(things) - 1))
    return World.of(WorldGraph("map", tuple(objects), links))


APPLE, PLATE = ("apple", 0.8, (0.08, 0.08, 0.08)), ("plate", 0.75, (0.2, 0.2, 0.02))
TABLE = ("table", 0.37, (2, 2, 0.74))


def test_the_goal_is_clear_of_what_the_support_stands_on():
    (found,) = stack(APPLE, PLATE, TABLE).find("apple")
    assert (found.support.label, found.base.label) == ("plate", "table")
    assert approach(found, 0.5)[0] == pytest.approx((1.5, 0, 0))
    (found,) = stack(APPLE, PLATE, surface="surface").find("apple")
    assert approach(found, 0.5)[0] == pytest.approx((3, 0, 0))


def test_above_and_under_need_no_viewpoint():
    world = stack(APPLE, PLATE, TABLE)
    assert world.query("table", "under", "plate")
    assert world.query("plate", "above", "table")
    assert not world.query("apple", "below", "table")
