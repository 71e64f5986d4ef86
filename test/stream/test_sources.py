"""Whose messages a stream takes, in which frame, and at what pace. Live and in replay alike."""

from dataclasses import replace

import numpy as np
import pytest

from support import inputs
from support.rig import BOXES, MS, SIZE, START, Rig, camera, detector, number_of, numbered_boxes
from vrd_depth_ros.graph.scene_graph import DepthSource

pytestmark = pytest.mark.parametrize("lossless", [False, True], ids=["live", "replay"])

OPTICAL, STRAIGHT = (0, 0, 0, -0.5, 0.5, -0.5, 0.5), (0, 0, 1, 0, 0, 0, 1)
INFO = [(0, "camera_info", inputs.camera_info(SIZE, 80))]


def in_frame(frame_id, events):
    return [
        (at, topic, replace(message, header=replace(message.header, frame_id=frame_id)))
        for at, topic, message in events
    ]


def test_two_cameras_on_one_topic_are_named_and_not_mixed(lossless):
    rear = camera(range(100, 130), start=START - 3290 * MS, at_ms=-3290)
    rear += [(at + 1, "camera_info", inputs.camera_info(SIZE, 30, START)) for at, *_ in rear]
    events = INFO + camera(range(30)) + detector(range(30), 5) + in_frame("rear", rear)
    rig = Rig(lossless).play(events).finish()
    assert rig.paired() == [number_of(each) for each in rig.depths] == list(range(30))
    assert {each.encoded.frame.camera.fx for each in rig.depths} == {80}
    assert set(rig.problems) == {"image_of_other_camera", "camera_info_of_other_camera"}
    assert "'camera' and 'rear'" in rig.problems["image_of_other_camera"]


def test_a_camera_that_takes_the_place_of_a_silent_one_is_followed_with_new_tracks(lossless):
    second = in_frame("other", camera([40, 41]) + detector([40, 41], 5))
    rig = Rig(lossless).play(camera([0, 1]) + detector([0, 1], 5) + second).finish()
    assert (rig.paired(), rig.problems) == ([0, 1, 40, 41], {})
    assert len({each.id for result in rig.graphs for each in result.graph.objects}) == 4


@pytest.mark.parametrize("lag_ms", [-5, 5])
def test_another_cameras_detections_and_calibration_are_named_and_unused(lossless, lag_ms):
    events = camera(range(1, 4)) + in_frame("rear", INFO + detector(range(1, 4), lag_ms))
    rig = Rig(lossless).play(events).finish()
    assert (rig.graphs, [each.calibration for each in rig.depths]) == ([], [None] * 3)
    assert rig.drops["detections_of_other_camera"] == 3
    assert "optical_frame:=rear" in rig.problems["camera_info_of_other_camera"]
    accepted = Rig(lossless, optical_frame="rear").play(events).finish()
    assert (accepted.paired(), accepted.problems) == ([1, 2, 3], {})


@pytest.mark.parametrize("frame_id", ["", "/camera"])
def test_an_empty_frame_or_a_leading_slash_is_no_other_camera(lossless, frame_id):
    rig = Rig(lossless).play(camera([0]) + in_frame(frame_id, INFO + detector([0], 5))).finish()
    assert (rig.paired(), rig.problems, rig.depths[0].calibration.k[0]) == ([0], {}, 80)


@pytest.mark.parametrize(
    ("frame_id", "tree", "said"),
    [
        ("rgbd_camera_link", [], "may be no optical frame"),
        ("robot::head::camera", [], "may be no optical frame"),
        ("head", [("head", "eye", OPTICAL)], "optical_frame:=eye"),
        ("head", [("base_link", "head", STRAIGHT)], "tf shows that it is no optical frame"),
        ("camera_link", [("base_link", "camera_link", OPTICAL)], ""),
        ("camera_link_optical", [], ""),
        ("camera", [], ""),
    ],
)
def test_a_frame_that_points_x_forward_is_named(lossless, frame_id, tree, said):
    events = [(0, "tf_static", inputs.transforms(0, *tree))]
    events += in_frame(frame_id, INFO + camera([0]) + detector([0], 5))
    problems = Rig(lossless).play(events).finish().problems
    assert said in problems["frame_not_optical"] if said else not problems
    mended = Rig(lossless, optical_frame="eye").play(events).finish()
    assert (mended.problems, mended.graphs[0].graph.frame_id) == ({}, "eye")


@pytest.mark.parametrize("tf_lag_ms", [-50, 40])
def test_a_held_object_is_moved_by_tf_which_may_come_after_its_image(lossless, tf_lag_ms):
    both = [inputs.detection(name, box) for name, box in zip(("cup", "bed"), BOXES, strict=True)]
    events = [*INFO, (0, "tf_static", inputs.transforms(0, ("base", "camera", OPTICAL)))]
    for n, boxes in ((1, both), (2, both[1:])):
        stamp = START + n * 100 * MS
        driven = inputs.transforms(stamp, ("odom", "base", (0.25 * n, *STRAIGHT[1:])))
        events += [(n * 100 + tf_lag_ms, "tf", driven), *camera([n], 100)]
        events.append((n * 100 + 60, "detections", inputs.detections(boxes, stamp)))
    seen, missed = (each.graph for each in Rig(lossless).play(events).finish().graphs)
    expected = np.subtract(seen.objects[0].position, (0, 0, 0.25))
    assert missed.objects[-1].position == pytest.approx(expected)


def test_two_detectors_on_one_topic_are_named_and_a_repeated_message_is_not(lossless):
    events = camera(range(5)) + detector(range(5), 5)
    faces = [
        (n * 33 + 9, "detections", inputs.detections([inputs.detection("face", BOXES[0])], stamp))
        for n, stamp in enumerate(range(START, START + 5 * 33 * MS, 33 * MS))
    ]
    assert "two detectors" in Rig(lossless).play(events + faces).problems["several_detectors"]
    assert Rig(lossless).play(events + detector(range(5), 9)).finish().problems == {}


@pytest.mark.parametrize("sent", [range(0, 60, 2), range(0, 60, 6), set(range(60)) - {7, 20, 21}])
@pytest.mark.parametrize("lag_ms", [5, 300])
def test_metres_are_steady_under_slow_late_or_gappy_sensor_depth(lossless, sent, lag_ms):
    metres = np.full(SIZE[::-1], 1.5, np.float32)
    metres[4:20, 4:20] = 1.3
    depths = [
        (n * 33 + lag_ms, "sensor_depth", inputs.raw(metres, "32FC1", START + n * 33 * MS))
        for n in sent
    ]
    rig = Rig(lossless)
    rig.stream.expect("sensor_depth")
    rig.play(camera(range(60)) + detector(range(60), 10) + depths).finish()
    assert len(rig.graphs) >= 54 and rig.problems == {}
    objects = {number_of(each): each.graph.objects[0] for each in rig.graphs}
    assert [each.depth for each in objects.values()] == pytest.approx([1.3] * len(objects))
    assert {objects[n].depth_source for n in sent if n in objects} == {DepthSource.MEASURED}


def test_nearby_depth_gives_the_scale_but_not_what_has_moved_away(lossless):
    metres = np.full(SIZE[::-1], 3, np.float32)
    metres[20:28, 28:36] = 0.5
    depth = [(0, "sensor_depth", inputs.raw(metres, "32FC1", START))]
    later = Rig(lossless).play(depth + camera([0, 6])).finish().depths[1].encoded
    assert later.depth_source == DepthSource.PREDICTED
    assert later.depth[2, 2] == 3 and later.depth[24, 32] == pytest.approx(3, rel=0.1)


def test_label_info_ends_the_problem_of_unknown_indices(lossless):
    rig = Rig(lossless).play([*INFO, *camera([0])])
    rig.serve(("detections", inputs.detections([inputs.detection("3", BOXES[0])], START)))
    assert [each.key for each in rig.stream.health.report().problems] == ["class_index_unknown"]
    rig.serve(("label_info", inputs.label_info({3: "cup"})), ("image", camera([1])[0][2]))
    assert rig.stream.health.report().problems == ()
    assert rig.serve(("detections", numbered_boxes(1, START + 33 * MS))).graph.relations


def test_a_detector_that_writes_a_frame_of_its_own_is_accepted_by_name(lossless):
    events = camera([0]) + in_frame("yolo", detector([0], 5))
    problems = Rig(lossless).play(events).finish().problems
    assert "detection_frame:=yolo" in problems["detections_of_other_camera"]
    [result] = Rig(lossless, detection_frame="yolo").play(events).finish().graphs
    assert result.graph.frame_id == "camera"


def test_late_depth_is_used_in_a_simulation_at_a_tenth_of_real_time(lossless):
    ones = np.ones(SIZE[::-1], np.float32)
    depths = [
        (n * 33 + 40, "sensor_depth", inputs.raw(ones, "32FC1", START + n * 33 * MS))
        for n in range(30)
    ]
    rig = Rig(lossless)
    rig.stream.expect("sensor_depth")
    rig.play([(10 * at, *rest) for at, *rest in camera(range(30)) + depths]).finish()
    assert {each.encoded.depth_source for each in rig.depths[3:]} == {DepthSource.MEASURED}
