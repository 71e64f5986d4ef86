"""Views, the world graph and its markers, through the wire's bytes."""

from dataclasses import fields, replace

import numpy as np
import pytest

from support.worlds import AWAY, HOME, SECOND, Stage, only
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.definitions import make_message, typestore
from vrd_depth_ros.messages.view import view_from_message, view_message
from vrd_depth_ros.messages.world_markers import world_markers

FISHEYE = Camera(640, 480, 300, 300, 20, 30, (0.1, 0, 0, 0), "equidistant", cropped=True)


def sent(message):
    kind = message.__msgtype__
    return typestore().deserialize_cdr(typestore().serialize_cdr(message, kind), kind)


@pytest.fixture(scope="module")
def view():
    return replace(next(Stage().views(HOME)), pose=None)


@pytest.mark.parametrize("changes", [{"camera": FISHEYE}, {"camera": None, "depth_map": None}])
@pytest.mark.parametrize("detected", [True, False])
def test_a_view_comes_back(view, changes, detected):
    view = replace(only(view, lambda _: detected), rotation=90, poor_picture=True, **changes)
    back = view_from_message(sent(view_message(make_message, view)))
    for name in (each.name for each in fields(view)):
        value = getattr(view, name)
        same = pytest.approx(value, abs=0.02) if isinstance(value, np.ndarray | float) else value
        assert getattr(back, name) == same, name


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("boxes", [1, 2, 3], "boxes has 3 numbers"),
        ("pairs", [0, 9], "points past its 3 objects"),
        ("depth_map_width", 0, "depth_map has"),
        ("rotation", 45, "quarter turn"),
        ("scale_stddev", np.nan, "stddev"),
        ("fy", -1.0, "not calibrated"),
        ("labels", ["cup"] * 300, "over 256 objects"),
    ],
)
def test_a_view_that_is_not_sound_is_refused_with_its_cause(view, name, value, cause):
    with pytest.raises(InputError, match=cause):
        view_from_message(replace(view_message(make_message, view), **{name: value}))


def test_markers_show_boxes_names_and_relations_and_fade_with_age():
    stage = Stage().look().look(AWAY)

    def drawn(seconds):
        now = stage.stamp + seconds * SECOND
        return sent(world_markers(make_message, stage.world.graph(), now, None)).markers

    clear, *fresh = drawn(0)
    assert clear.action == clear.DELETEALL
    assert {each.header.frame_id for each in fresh} == {"map"}
    assert sorted(each.ns for each in fresh) == [
        "arrows",
        *["boxes"] * 3,
        *["names"] * 3,
        "predicates",
    ]
    assert {"on", f"cup #{stage.ids()['cup']}"} < {each.text for each in fresh}
    for new, old in zip(fresh, drawn(3600)[1:], strict=True):
        assert 0.1 < old.color.a < new.color.a / 2
