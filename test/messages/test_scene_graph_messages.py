"""Graphs as messages and markers, through serialisation and back."""

import math
from dataclasses import replace

import numpy as np
import pytest

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.drawing.colours import colour_of
from vrd_depth_ros.graph.json_lines import graph_to_dict
from vrd_depth_ros.graph.scene_graph import (
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    UprightBox,
)
from vrd_depth_ros.messages.definitions import make_message, make_to_send, serialise, typestore
from vrd_depth_ros.messages.markers import DELETE_ALL, markers_message
from vrd_depth_ros.messages.scene_graph import (
    detections_3d_message,
    graph_from_message,
    graph_message,
)
from vrd_depth_ros.messages.sensor_outputs import header_message

METRES = (DepthSource.MEASURED, (0.5, 0.25, 2.0), (0.5, 1.0, 0.25), (0.125, 0.25, 0.5))
COVARIANCE = (1 / 64, 1 / 128, 1 / 16, 1 / 128, 1 / 16, 1 / 32, 1 / 16, 1 / 32, 1 / 4)
BOX = UprightBox((0.5, 0.25, 2.125), (0.25, 0.5, 1.0), (0.5, -0.5, 0.5, 0.5))
CUP = SceneObject("7", "Tasse für <b>", 0.5, 2, (1, 2, 3, 4), 2.0, *METRES, COVARIANCE, BOX)
TABLE = replace(CUP, id="9", label="table", position=(0.5, 1.25, 2.0))
UNPLACED = SceneObject("11", "", 0.25, -1, (5, 6, 7, 8))
GRAPH = SceneGraph(
    1_700_000_000_123_456_789,
    "optical",
    (CUP, UNPLACED, TABLE),
    (Relation(0, "on", 2, 0.75, 0.5), Relation(0, "above", 2, 0.5), Relation(1, "near", 0, 0.25)),
    (DepthOrder(0, 2, Order.BEHIND, 0.5),),
    up=(0.0, -1.0, 0.0),
    surfaces=(replace(TABLE, id="floor", label="floor", detection_index=-1),),
    surface_relations=(Relation(2, "on", 0, 0.5, 0.875),),
)
HEADER = header_message(make_message, GRAPH.stamp_ns, GRAPH.frame_id)


def over_the_wire(message):
    kind = message.__msgtype__
    return typestore().deserialize_cdr(typestore().serialize_cdr(message, kind), kind)


def markers_of(graph, **options):
    return over_the_wire(markers_message(make_message, HEADER, graph, **options)).markers


def xyz(point):
    return point.x, point.y, point.z


def test_a_graph_survives_the_wire_with_nan_for_unknown_numbers():
    message = over_the_wire(graph_message(make_message, GRAPH))
    assert graph_to_dict(graph_from_message(message)) == graph_to_dict(GRAPH)
    assert math.isnan(message.objects[1].depth)
    assert math.isnan(message.objects[1].position.z)


@pytest.mark.parametrize(("kind", "values"), [("SceneObject", DepthSource), ("DepthOrder", Order)])
def test_the_messages_constants_are_the_core_enumerations(kind, values):
    message = typestore().types[f"vrd_depth_ros/msg/{kind}"]
    assert [getattr(message, each.name) for each in values] == list(values)


def test_an_index_past_the_objects_is_refused():
    message = graph_message(make_message, replace(GRAPH, objects=GRAPH.objects[:2]))
    with pytest.raises(InputError, match="past its 2 objects"):
        graph_from_message(message)


def test_3d_detections_leave_out_objects_without_a_position():
    cup, table = over_the_wire(detections_3d_message(make_message, HEADER, GRAPH)).detections
    assert (cup.id, table.id) == ("7", "9")
    assert (xyz(cup.bbox.center.position), xyz(cup.bbox.size)) == (BOX.centre, BOX.size)
    assert (*xyz(cup.bbox.center.orientation), cup.bbox.center.orientation.w) == BOX.orientation
    assert xyz(cup.results[0].pose.pose.position) == CUP.position
    expected = np.zeros((6, 6))
    # The cup's ray is (1/4, 1/8, 1), along which its depth has a variance of 1/4.
    expected[:3, :3] = [
        [1 / 64, 1 / 128, 1 / 16],
        [1 / 128, 1 / 16, 1 / 32],
        [1 / 16, 1 / 32, 1 / 4],
    ]
    assert np.array_equal(cup.results[0].pose.covariance.reshape(6, 6), expected)


def test_markers_clear_the_view_then_draw_boxes_names_and_one_arrow_a_pair():
    clear, *drawn = markers_of(GRAPH, lifetime=1.5)
    assert clear.action == DELETE_ALL
    assert [each.ns for each in drawn] == [*["boxes", "names"] * 2, "arrows", "predicates"]
    assert [each.text for each in drawn if each.text] == [CUP.name, TABLE.name, "on, above"]
    fronts = np.multiply([CUP.position, TABLE.position], 1.875 / 2)
    assert np.allclose([xyz(end) for end in drawn[4].points], fronts)
    assert len({each.id for each in drawn}) == len(drawn)
    assert {(each.lifetime.sec, each.lifetime.nanosec) for each in drawn} == {(1, 500_000_000)}


def test_a_box_has_twelve_edges_of_the_objects_size():
    box = markers_of(GRAPH)[1]
    edges = np.array([xyz(point) for point in box.points]).reshape(12, 2, 3)
    assert sorted(np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)) == sorted(CUP.size * 4)
    assert len(np.unique(edges.mean(axis=1), axis=0)) == 12
    assert xyz(box.pose.position) == BOX.centre


def test_colour_follows_the_id_and_not_the_place_in_the_graph():
    for objects in ((CUP, TABLE), (TABLE, CUP)):
        names = {each.text: each.color for each in markers_of(SceneGraph(0, "", objects))}
        colour = names[CUP.name]
        assert (colour.r, colour.g, colour.b) == pytest.approx(np.divide(colour_of("7"), 255))


@pytest.mark.parametrize(
    ("rotation", "axis", "sign"), [(0, 1, -1), (90, 0, -1), (180, 1, 1), (270, 0, 1)]
)
def test_names_stand_above_their_boxes_however_the_camera_is_turned(rotation, axis, sign):
    name = markers_of(GRAPH, rotation=rotation)[2]
    at, front = xyz(name.pose.position), CUP.position[2] - CUP.size[2] / 2
    assert at[2] < front
    assert sign * (at[axis] * front / at[2] - CUP.position[axis]) > CUP.size[axis] / 2


@pytest.mark.parametrize(
    "build",
    [lambda make, _, graph: graph_message(make, graph), detections_3d_message, markers_message],
)
def test_the_quick_maker_of_the_live_node_gives_the_same_bytes(build):
    first, *others = (
        serialise(build(make, header_message(make, 5, "optical"), GRAPH))
        for make in (make_message, make_to_send, make_to_send)
    )
    assert others == [first, first]
