"""A real photograph through the node's own process: every output, parameters and queries."""

import cv2
import numpy as np
import pytest

from support.live import (
    FRAME_ID,
    SECOND,
    Robot,
    camera_of,
    header,
    metres_of,
    next_stamp,
    running_node,
)
from vrd_depth_ros.camera.point_cloud import POINT
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.messages.markers import DELETE_ALL
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.settings import PARAMETERS, Settings
from vrd_depth_ros.stream.outputs import TOPICS
from vrd_depth_ros.tools.probe import wait_for

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def robot(ros_env, motorcycle):
    with running_node("query_max_age:=600"), Robot(TOPICS) as robot:
        robot.before_any_graph = robot.query("motorcycle")
        robot.send_camera(camera_of(motorcycle))
        yield robot


@pytest.fixture(scope="module")
def outputs(robot, motorcycle):
    stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
    return {"stamp": stamp} | {topic: robot.output(topic, stamp) for topic in TOPICS}


def test_every_output_carries_the_images_header(outputs):
    headers = [outputs[topic].header for topic in TOPICS if topic != "markers"]
    headers += [marker.header for marker in outputs["markers"].markers]
    assert all(each == header(outputs["stamp"], FRAME_ID) for each in headers)


@pytest.fixture(scope="module")
def depths(outputs, motorcycle):
    """The predicted and the measured metres, where there is a measurement."""
    known = np.isfinite(motorcycle.depth)
    return metres_of(outputs["depth/image"])[known], motorcycle.depth[known]


@pytest.mark.xfail(strict=True, reason="the default model puts this scene 1.9 times too far away")
def test_depth_agrees_with_the_measured_depth(depths):
    predicted, measured = depths
    assert np.mean(np.abs(predicted - measured) / measured) < 0.3


def test_depth_has_the_measured_shape(depths):
    predicted, measured = depths
    assert np.corrcoef(predicted, measured)[0, 1] > 0.7
    scale = np.median(predicted / measured)
    assert np.mean(np.abs(predicted / scale - measured) / measured) < 0.15
    assert 1 / 2.2 < scale < 2.2


def test_depth_comes_as_floats_with_the_cameras_calibration(outputs, motorcycle):
    message = outputs["depth/image"]
    assert (message.encoding, message.step, message.is_bigendian) == ("32FC1", 741 * 4, 0)
    info = outputs["depth/camera_info"]
    assert (info.width, info.height) == (741, 500)
    assert info.k[[0, 2, 5]] == pytest.approx([motorcycle.fx, motorcycle.cx, motorcycle.cy])


def test_the_graph_says_what_the_photograph_shows(outputs, motorcycle):
    graph = graph_from_message(outputs["scene_graph"])
    assert [(each.label, each.box, each.detection_index) for each in graph.objects] == [
        (each.label, each.box, each.index) for each in motorcycle.detections
    ]
    scores = [each.score for each in graph.relations]
    assert scores == sorted(scores, reverse=True)
    triples = {(a.label, predicate, b.label) for a, predicate, b, _ in graph.triples()}
    assert triples & {("motorcycle", "has", "wheel"), ("wheel", "on", "motorcycle")}
    order = {(each.subject_index, each.object_index): each.order for each in graph.depth_order}
    assert len(order) == 15
    # The motorcycle is measured a metre before the bench, the box and the bottle.
    assert [order[0, farther].name for farther in (1, 4, 5)] == 3 * ["IN_FRONT"]
    assert order[0, 3].name != "BEHIND"


def test_the_motorcycle_stands_before_the_shelf(outputs):
    graph = graph_from_message(outputs["scene_graph"])
    order = {(each.subject_index, each.object_index): each.order for each in graph.depth_order}
    assert order[0, 3].name == "IN_FRONT"


def test_3d_boxes_project_into_their_2d_boxes(outputs, motorcycle):
    boxes = outputs["detections_3d"].detections
    for box, item in zip(boxes, outputs["scene_graph"].objects, strict=True):
        at = box.bbox.center.position
        assert (box.id, box.results[0].hypothesis.class_id, at) == (
            item.id,
            item.label,
            item.box_3d.centre,
        )
        assert item.box[0] < motorcycle.fx * at.x / at.z + motorcycle.cx < item.box[2]
        assert item.box[1] < motorcycle.fy * at.y / at.z + motorcycle.cy < item.box[3]
        assert box.results[0].pose.covariance[14] == pytest.approx(item.position_stddev.z**2)


def test_points_and_overlay_have_the_pictures_colours(outputs, motorcycle):
    step = Settings.point_stride
    points = np.frombuffer(outputs["points"].data, POINT)
    assert np.array_equal(points["z"], metres_of(outputs["depth/image"])[::step, ::step].ravel())
    colours = points["rgb"].copy().view(np.uint8).reshape(-1, 4)[:, 2::-1]
    assert np.array_equal(colours, motorcycle.rgb[::step, ::step].reshape(-1, 3))
    overlay = outputs["overlay"]
    pixels = np.frombuffer(overlay.data, np.uint8).reshape(overlay.height, overlay.width, 3)
    assert 0.5 < np.mean(pixels == motorcycle.rgb) < 1


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_detections_give_an_empty_graph_and_delete_old_markers(robot, motorcycle, count):
    stamp = robot.serve(motorcycle.rgb, motorcycle.detections[:count])
    graph, markers = robot.output("scene_graph", stamp), robot.output("markers", stamp).markers
    assert (len(graph.objects), graph.relations) == (count, [])
    assert markers[0].action == DELETE_ALL
    assert [marker.ns for marker in markers[1:]] == ["boxes", "names"] * count


def test_ids_hold_across_frames_and_output_resumes_after_time_jumps_back(robot, motorcycle):
    early, late = next_stamp(), next_stamp()

    def ids(stamp, order):
        robot.serve(motorcycle.rgb, motorcycle.detections[::order], stamp)
        return {each.label: each.id for each in robot.output("scene_graph", stamp).objects}

    assert ids(late, 1) == ids(late + SECOND // 10, -1)
    robot.serve(motorcycle.rgb, motorcycle.detections[:2], early)
    assert len(robot.output("scene_graph", early).objects) == 2
    assert robot.query("shelf").answer == robot.before_any_graph.NOT_SEEN


def test_thresholds_change_at_run_time(robot, motorcycle):
    def relations(**values):
        assert robot.set(**values).successful
        stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
        return robot.output("scene_graph", stamp).relations

    assert len(relations(min_relation_score=0, max_relations=3)) == 3
    assert {each.predicate for each in relations(predicates=["near"])} == {"near"}
    assert relations(min_relation_score=1.0) == []
    defaults = {name: getattr(Settings, name) for name in ("min_relation_score", "max_relations")}
    assert relations(predicates="", **defaults)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("min_relation_score", 1.5, "range"),
        ("max_relations", "many", "a whole number"),
        ("image_rotation", 45, "0, 90, 180, 270"),
        ("predicates", ["levitating"], "levitating"),
        ("backend", "torch", "cleanup"),
    ],
)
def test_a_bad_parameter_change_is_refused_with_the_reason(robot, name, value, reason):
    result = robot.set(**{name: value})
    assert not result.successful
    assert reason in result.reason


def test_parameters_have_descriptions_and_ranges(robot):
    kind = "rcl_interfaces/srv/DescribeParameters"
    for each in robot.call("describe_parameters", kind, names=list(PARAMETERS)).descriptors:
        spans = [*each.integer_range, *each.floating_point_range]
        limits = (spans[0].from_value, spans[0].to_value) if spans else None
        assert each.description == PARAMETERS[each.name].description
        assert limits == PARAMETERS[each.name].limits


def test_a_query_gives_the_matching_objects_and_the_stamp(robot, motorcycle):
    stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
    bench = robot.output("scene_graph", stamp).objects[1]
    reply = robot.query("Wheel", "right of", f"id {bench.id}")
    assert (reply.answer, reply.header) == (reply.YES, header(stamp))
    assert [each.label for each in reply.objects] == ["wheel", "bench"]
    assert reply.objects[1] == bench
    assert [(each.subject_index, each.object_index) for each in reply.relations] == [(0, 1)]


def test_a_query_tells_no_from_no_recent_graph_and_from_nonsense(robot, motorcycle):
    stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
    no = robot.query("wheel", "left of", "bench")
    assert (no.answer, no.header, no.objects) == (no.NO, header(stamp), [])
    stale = robot.query("wheel", "right of", "bench", max_age=1e-6)
    assert (stale.answer, stale.header) == (no.NO_RECENT_GRAPH, header(stamp))
    assert robot.before_any_graph.answer == no.NO_RECENT_GRAPH
    nonsense = robot.query("wheel", "levitating", "*")
    assert nonsense.answer == no.BAD_QUERY
    assert "levitating" in nonsense.message
    assert robot.query(min_score=float("nan")).answer == no.BAD_QUERY


def test_diagnostics_give_rates_latencies_drops_backend_and_model(robot, motorcycle):
    small, first = cv2.resize(motorcycle.rgb, (148, 100)), next_stamp()
    stamps = [first + index * SECOND // 100 for index in range(100)]
    for stamp in stamps:
        robot.send_image(stamp, small)
    robot.output("depth/image", stamps[-1])
    wait_for(lambda: robot.dropped("image_skipped"), "the skipped images to be counted")
    values = robot.values()
    assert float(values["image rate (Hz)"]) > float(values["depth rate (Hz)"]) >= 0
    assert 0 < float(values["graph latency p50 (ms)"]) <= float(values["graph latency p99 (ms)"])
    assert values["backend"] == robot.statuses[-1].hardware_id != "none"
    assert values["model"] == "default (preset fast)"


def test_metres_are_right_on_indoor_test_frames(robot, motorcycle, data_dir):
    scenes = read_dataset(data_dir / "nyu", "test").scenes
    errors = []
    for scene in scenes[:: len(scenes) // 5]:
        robot.send_camera(scene.camera)
        robot.send_image(stamp := next_stamp(), scene.rgb())
        measured = scene.depth()
        predicted = cv2.resize(metres_of(robot.output("depth/image", stamp)), measured.shape[::-1])
        errors.append(np.nanmean(np.abs(predicted - measured) / measured))
    robot.send_camera(camera_of(motorcycle))
    assert np.median(errors) < 0.2
