"""Observations of real pictures, by the default model, made steady."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from scipy.spatial.transform import Rotation

from support.graphs import by_id
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.graph.query import ask
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.scene_graph import detections_3d_message
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tracking.tracker import Tracker

TRACKED = Settings(min_relation_score=0.0, outdoor_check=False)
CUP, TABLE = Detection("cup", 0.9, (170, 18, 412, 305)), Detection("table", 0.9, (0, 0, 600, 400))
COFFEE = Frame(0, "eye", skimage.data.coffee(), Camera.pinhole(600, 400, 500))


@pytest.fixture(scope="module")
def pipeline():
    with closing(open_pipeline(TRACKED, slots=1)) as pipeline:
        yield pipeline


@pytest.fixture
def track(pipeline):
    """Return the graph of a frame at some tenths of a second."""
    tracker = Tracker()

    def step(tenths, detections, frame=COFFEE, settings=TRACKED, **changes):
        pipeline.settings = settings
        encoded = pipeline.encode(replace(frame, stamp_ns=tenths * 10**8, **changes))
        return tracker.update(pipeline.observe(encoded, detections), settings)

    return step


@pytest.fixture
def garage(motorcycle):
    return Frame(0, "eye", motorcycle.rgb, Camera.pinhole(741, 500, motorcycle.fx))


def on(graph):
    return [
        (graph.objects[each.subject_index].label, graph.objects[each.object_index].label)
        for each in ask(graph, "*", "on", "*", 0.3)
    ]


@pytest.mark.parametrize("count", [0, 1])
def test_a_frame_with_next_to_nothing_left_has_no_relations(track, garage, motorcycle, count):
    track(0, motorcycle.detections, garage)
    graph = track(1, motorcycle.detections[:count], garage)
    assert (len(graph.objects), graph.relations, graph.depth_order) == (count, (), ())


def test_a_miss_is_held_and_all_starts_over_when_time_jumps_back(track, garage, motorcycle):
    first = track(50, motorcycle.detections, garage)
    missed = track(51, motorcycle.detections[1:], garage)
    held = missed.objects[-1]
    assert (held.id, held.box, held.detection_index) == (
        first.objects[0].id,
        (92, 75, 685, 455),
        -1,
    )
    assert by_id(missed) == by_id(first)
    again = track(0, motorcycle.detections[1:], garage)
    assert len(again.objects) == 5
    assert {each.id for each in again.objects}.isdisjoint(each.id for each in first.objects)


def test_new_settings_apply_to_the_next_graph(track, garage, motorcycle):
    first = track(0, motorcycle.detections, garage)
    narrow = replace(TRACKED, predicates=("left of",), max_relations=3)
    second = track(1, motorcycle.detections, garage, narrow)
    assert [each.predicate for each in second.relations] == ["on the left of"] * 3
    assert second.objects == first.objects


@pytest.mark.parametrize("before", [("", ""), ("1", "2"), ("2", "")])
def test_ids_that_come_or_change_never_swap_a_relation(track, before):
    for tenths, ids in enumerate([before] * 5 + [("2", "1")] * 5):
        named = [replace(each, track_id=name) for each, name in zip((CUP, TABLE), ids, strict=True)]
        graph = track(tenths, named)
        assert on(graph) == [("cup", "table")]
    assert [each.id for each in graph.objects] == ["2", "1"]


def test_our_ids_are_never_numbers_that_a_detector_could_give(track):
    assert [each.id for each in track(0, [CUP, TABLE]).objects] == ["v1", "v2"]


def test_a_cut_to_another_room_gives_new_ids_and_a_pan_does_not(track, garage):
    room = np.ascontiguousarray(garage.rgb[:400, :600])
    [table] = track(0, [TABLE], rgb=room).objects
    assert track(1, [TABLE], rgb=garage.rgb[40:440, 130:730] // 2).objects[0].id == table.id
    assert track(2, [TABLE]).objects[0].id != table.id


@pytest.mark.parametrize("left", [CUP, TABLE])
def test_one_of_two_objects_missed_is_as_steady_as_one_of_three(track, left):
    frames = [[CUP, TABLE]] * 3 + [[left]] * 2 + [[CUP, TABLE]] * 2 + [[left]] * 5
    answers = [on(track(tenths, detections)) for tenths, detections in enumerate(frames)]
    assert answers[:7] == [[("cup", "table")]] * 7
    assert answers[-1] == []


def test_a_held_object_moves_against_the_camera(track):
    cup = track(0, [CUP, TABLE], pose=np.eye(4)).objects[0]
    moved = np.eye(4)
    moved[:3, :3] = Rotation.from_euler("y", 90, degrees=True).as_matrix()
    moved[:3, 3] = (-2, 0, 0.5)
    held = track(1, [TABLE], pose=moved).objects[-1]
    x, y, z = cup.position
    assert held.position == pytest.approx((0.5 - z, y, x + 2))
    assert (held.depth, held.size) == (pytest.approx(x + 2), pytest.approx(cup.size[::-1]))


def test_a_held_object_that_the_camera_has_passed_has_no_negative_depth(track):
    track(0, [CUP, TABLE], pose=np.eye(4))
    passed = np.eye(4)
    passed[2, 3] = 20
    held = track(1, [TABLE], pose=passed).objects[-1]
    assert held.label == "cup" and np.isnan(held.depth)


def test_without_tf_a_held_object_has_no_place(track):
    track(0, [CUP, TABLE])
    graph = track(1, [TABLE])
    assert np.isnan([graph.objects[-1].depth, *graph.objects[-1].position]).all()
    boxes = detections_3d_message(make_message, None, graph).detections
    assert [each.results[0].hypothesis.class_id for each in boxes] == ["table"]


def test_a_cut_is_seen_although_a_window_is_blown_out(track, garage):
    bright = COFFEE.rgb.copy()
    bright[:260, :380] = 255
    [table] = track(0, [TABLE], rgb=np.ascontiguousarray(garage.rgb[:400, :600])).objects
    assert track(1, [TABLE], rgb=bright).objects[0].id != table.id


def test_detections_a_frame_out_of_order_keep_their_ids(track):
    eager = replace(TRACKED, settle_time=0)
    assert {track(n, [CUP], settings=eager).objects[0].id for n in (1, 3, 2, 4)} == {"v1"}


def test_more_detections_of_one_image_do_not_drop_its_relations(pipeline):
    tracker, encoded = Tracker(), pipeline.encode(COFFEE)
    for detections in ([CUP, TABLE], [TABLE]):
        assert on(tracker.update(pipeline.observe(encoded, detections), TRACKED)) == [
            ("cup", "table")
        ]
