"""What robots really send, over DDS into the node's own process."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rclpy.qos import QoSProfile, ReliabilityPolicy

from support import inputs
from support.live import LATCHED, SECOND, Robot, metres_of, next_stamp, running_node
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.tools.probe import Probe, wait_for

pytestmark = pytest.mark.ros

SIZE = (320, 216)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
BOXES = [
    Detection("motorcycle", 0.9, (40, 32, 296, 196)),
    Detection("wheel", 0.9, (221, 121, 296, 195)),
]
OUTPUTS = ("depth/image", "depth/camera_info", "scene_graph", "detections_3d")


@pytest.fixture(scope="module")
def rgb(motorcycle):
    return cv2.resize(motorcycle.rgb, SIZE, interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def node(ros_env):
    with running_node("outdoor_check:=false") as node:
        yield node


@pytest.fixture(scope="module")
def robot(node):
    with Robot(OUTPUTS) as robot:
        robot.advertise("image", "sensor_msgs/msg/Image", BEST_EFFORT)
        robot.advertise("camera_info", "sensor_msgs/msg/CameraInfo", LATCHED)
        robot.advertise("detections", "vision_msgs/msg/Detection2DArray")
        yield robot


def depth_of(robot, make_image):
    stamp = next_stamp()
    robot.send("image", make_image(stamp))
    return metres_of(robot.output("depth/image", stamp))


def objects_of(robot, rgb, items):
    stamp = next_stamp()
    robot.send("detections", inputs.detections(items, stamp))
    robot.send_image(stamp, rgb)
    return robot.output("scene_graph", stamp).objects


def serve_with(robot, rgb, info):
    """Serve one frame with its own CameraInfo, and return the stamp."""
    robot.send_counted("camera_info", info)
    return robot.serve(rgb, BOXES)


def test_without_intrinsics_relations_flow_and_nothing_is_invented(robot, rgb):
    for stamp in (robot.serve(rgb, BOXES), serve_with(robot, rgb, inputs.camera_info(SIZE, 0))):
        graph = robot.output("scene_graph", stamp)
        assert graph.depth_order
        assert np.isnan([each.position.z for each in graph.objects]).all()
        assert robot.output("detections_3d", stamp).detections == []
        assert stamp not in robot.received["depth/camera_info"]
    robot.status_with("field of view of")


def test_binning_and_roi_are_applied_to_a_latched_camera_info(robot, rgb):
    info = inputs.camera_info((1280, 960), 860, binning=2, roi=(100, 200, 640, 432))
    fitted = robot.output("depth/camera_info", serve_with(robot, rgb, info))
    assert (fitted.width, fitted.height, fitted.binning_x, fitted.roi.width) == (*SIZE, 0, 0)
    assert fitted.k[[0, 2, 5]] == pytest.approx([430, 270, 140])


def test_distortion_bends_the_rays(robot, rgb):
    def slope(d):
        stamp = serve_with(robot, rgb, inputs.camera_info(SIZE, 200, d=d))
        at = robot.output("scene_graph", stamp).objects[1].position
        return at.x / at.z

    assert slope((-0.3, 0.1, 0, 0, 0)) > 1.05 * slope(()) > 0


@pytest.mark.parametrize(
    ("encoding", "layout", "tolerance"),
    [
        ("bgr8", {"padding": 7}, 0),
        ("bgra8", {}, 0),
        ("rgb16", {"big_endian": True}, 0),
        ("uyvy", {}, 0.1),
        ("yuv422_yuy2", {}, 0.1),
        ("nv21", {}, 0.1),
        ("bayer_grbg8", {}, 0.15),
        ("mono16", {}, 0.25),
    ],
)
def test_encodings_give_the_clean_frames_depth(robot, rgb, encoding, layout, tolerance):
    clean = depth_of(robot, lambda stamp: inputs.image(rgb, stamp))
    depth = depth_of(robot, lambda stamp: inputs.image(rgb, stamp, encoding, **layout))
    assert np.mean(np.abs(depth / clean - 1)) <= tolerance


def test_size_and_shape_may_change_mid_stream(robot, rgb):
    for picture in (rgb[:, :100], rgb[:31], rgb):
        depth = depth_of(robot, lambda stamp, picture=picture: inputs.image(picture, stamp))
        assert depth.shape == picture.shape[:2]


def test_broken_frames_are_counted_and_logged_once_and_the_next_is_served(robot, node, rgb):
    harms = [{"step": 5}, {"height": 999}, {"width": 0}, {"encoding": "h264"}]
    for harm in harms * 2:
        robot.send("image", replace(inputs.image(rgb[:20], next_stamp()), **harm))
    wait_for(lambda: robot.dropped("bad_image") == 8, "the drops to be counted")
    assert "bayer" in robot.status_with("h264").message
    robot.serve(rgb, BOXES)
    assert node.log.count("An image was dropped") == len(harms)


def test_late_detections_get_a_graph_from_their_own_image(robot, rgb):
    def depths(stamp):
        return [each.depth for each in robot.output("scene_graph", stamp).objects]

    assert robot.set(tracking=False, pairing_window=60).successful
    pictures = [np.roll(rgb, 40 * index, axis=1) for index in range(3)]
    alone = [depths(robot.serve(picture, BOXES)) for picture in pictures]
    first = next_stamp()
    stamps = [first + index * SECOND // 30 for index in range(30)]
    for index, stamp in enumerate(stamps):
        robot.send_image(stamp, pictures[index % 3])
        time.sleep(1 / 30)
    robot.output("depth/image", stamps[-1])
    for index in (1, 9, 17):
        robot.send_detections(stamps[index], BOXES)
        assert depths(stamps[index]) == pytest.approx(alone[index % 3])
    assert robot.set(tracking=True, pairing_window=1.5).successful


def test_detections_on_another_clock_are_explained_and_then_accepted(robot, rgb):
    first, offset = next_stamp(), 500 * SECOND

    def send(stamp):
        robot.send_image(stamp, rgb)
        robot.output("depth/image", stamp)
        robot.send_detections(stamp + offset, BOXES)

    send(first)
    assert "detection_offset:=500" in robot.status_with("detection_offset").message
    assert first not in robot.received["scene_graph"]
    assert robot.set(detection_offset=500).successful
    send(first + SECOND)
    assert len(robot.output("scene_graph", first + SECOND).objects) == 2
    assert robot.set(detection_offset=0).successful


def test_class_indices_are_unknown_until_a_latched_label_info_names_them(robot, node, rgb):
    items = [
        inputs.detection({"7": 0.2, "3": 0.8}, BOXES[0].box, track="3"),
        inputs.detection("Potted_Plant", BOXES[1].box),
        inputs.detection({}, (0, 0, 50, 50)),
    ]
    assert [each.label for each in objects_of(robot, rgb, items)] == ["", "potted plant", ""]
    wait_for(lambda: "LabelInfo" in node.log, "the warning that names the fix")
    robot.send_counted("label_info", inputs.label_info({3: "motorcycle", 7: "truck"}), LATCHED)
    assert objects_of(robot, rgb, items)[0].label == "motorcycle"


def test_bad_boxes_are_skipped_or_clipped_and_the_rest_is_served(robot, rgb):
    boxes = [
        (np.nan, 0, 9, 9),
        (5, 5, 5, 50),
        (300, -10, 330, 40),
        (10, 10, 60, 60),
        (10, 10, 60, 60),
    ]
    objects = objects_of(robot, rgb, [inputs.detection("box", box) for box in boxes])
    assert [(each.detection_index, *each.box) for each in objects] == [
        (2, 300, 0, 320, 40),
        (3, 10, 10, 60, 60),
    ]
    wait_for(lambda: robot.dropped("box_not_finite") == 1, "the count")


def test_letterboxed_boxes_are_mapped_back(robot, rgb):
    assert robot.set(box_mapping="letterbox").successful
    (item,) = objects_of(robot, rgb, [inputs.detection("box", (100, 204, 300, 404))])
    assert robot.set(box_mapping="none").successful
    assert item.box == pytest.approx([50, 50, 150, 150])


def test_an_upside_down_camera_gives_the_upright_graph_in_its_own_pixels(robot, rgb):
    robot.send_camera(Camera.pinhole(*SIZE, 430.0))
    upright = robot.output("scene_graph", robot.serve(rgb, BOXES))
    turned = [replace(each, box=tuple(np.tile(SIZE, 2) - np.roll(each.box, 2))) for each in BOXES]
    assert robot.set(image_rotation=180).successful
    graph = robot.output("scene_graph", robot.serve(rgb[::-1, ::-1], turned))
    assert robot.set(image_rotation=0).successful
    assert [each.predicate for each in graph.relations] == [
        each.predicate for each in upright.relations
    ]
    assert graph.objects[1].box == pytest.approx(turned[1].box)
    assert graph.objects[1].position.x == pytest.approx(-upright.objects[1].position.x, abs=0.03)


def test_sensor_depth_replaces_the_prediction_unless_it_is_in_another_frame(robot, rgb):
    millimetres = np.full(SIZE[::-1], 350, np.uint16)
    millimetres[:10] = 0

    def serve(frame_id):
        stamp = next_stamp()
        depth = inputs.raw(millimetres, "16UC1", stamp + 3_000_000, frame_id=frame_id)
        robot.send_counted("sensor_depth", depth)
        robot.serve(rgb, BOXES, stamp)
        return robot.output("scene_graph", stamp).objects[0], robot.output("depth/image", stamp)

    item, depth = serve("camera")
    assert (item.depth_source, item.depth) == (item.MEASURED, pytest.approx(0.35))
    assert np.array_equal(np.isnan(metres_of(depth)), millimetres == 0)
    assert serve("depth_optical")[0].depth_source == item.PREDICTED
    robot.status_with("aligned")


def test_an_unreadable_detections_message_is_counted_and_the_next_is_served(robot, rgb):
    kind = "vision_msgs/msg/Detection2DArray"
    whole = typestore().serialize_cdr(
        inputs.detections([inputs.detection("cup", (1, 1, 9, 9))]), kind
    )
    robot.advertise("detections", kind).publish(bytes(whole[:100]))
    wait_for(lambda: robot.dropped("bad_detections") == 1, "the count")
    assert len(robot.output("scene_graph", robot.serve(rgb, BOXES)).objects) == 2


def test_a_held_object_follows_tf(robot, rgb):
    robot.send_camera(Camera.pinhole(*SIZE, 430.0))
    mount = ("base", "camera", (0, 0, 1, -0.5, 0.5, -0.5, 0.5))
    robot.send_counted("tf_static", inputs.transforms(0, mount), LATCHED)
    first, graphs = next_stamp(), []
    for step, boxes in enumerate((BOXES, BOXES[:1])):
        stamp, driven = first + step * SECOND // 10, ("odom", "base", (step / 4, 0, 0, 0, 0, 0, 1))
        robot.send_counted("tf", inputs.transforms(stamp, driven))
        graphs.append(robot.output("scene_graph", robot.serve(rgb, boxes, stamp)))
    seen, held = (graph.objects[1] for graph in graphs)
    assert (held.detection_index, held.position.z) == (-1, pytest.approx(seen.position.z - 0.25))


def test_a_second_detector_on_the_topic_is_named(robot):
    with Probe() as other:
        other.publisher("detections", "vision_msgs/msg/Detection2DArray")
        robot.status_with("Several nodes publish /detections")
