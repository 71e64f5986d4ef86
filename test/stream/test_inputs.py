"""Broken frames, odd boxes, CameraInfo and sensor depth, live and in replay alike."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support import inputs
from support.inputs import camera_info, detection
from support.rig import MS, SIZE, START, Rig, camera, detector, numbered_boxes, numbered_image
from vrd_depth_ros.graph.scene_graph import DepthSource

pytestmark = pytest.mark.parametrize("lossless", [False, True], ids=["live", "replay"])

IMAGE = ("image", numbered_image(0, START))
BOXES = ("detections", numbered_boxes(0, START))


def sensor(millimetres, stamp, size=SIZE, **options):
    return inputs.raw(np.full(size[::-1], millimetres, np.uint16), "16UC1", stamp, **options)


def test_broken_frames_are_counted_and_the_next_is_served(lossless):
    events = camera(range(8), 100)
    jpeg = inputs.compressed(np.zeros((48, 64, 3), np.uint8), START + 500 * MS)
    events[1] = (100, "image", replace(events[1][2], step=7))
    events[3] = (300, "image", replace(events[3][2], header=inputs.header(0), width=0))
    events[5] = (500, "image", replace(jpeg, data=jpeg.data[:-9]))
    rig = Rig(lossless).play(events + detector([0, 1, 2, 4, 5, 6, 7], 60, 100)).finish()
    assert rig.paired() == [0, 2, 4, 6, 7]
    assert rig.drops == {"bad_image": 3, "detections_of_bad_image": 2}
    assert list(rig.problems) == ["bad_image"] and "JPEG" in rig.problems["bad_image"]


def test_odd_boxes_are_enclosed_clipped_or_counted(lossless):
    boxes = [
        detection("nan", (math.nan, 0, 9, 9)),
        detection("turned", (20, 20, 40, 30), theta=math.pi / 2),
        detection("empty", (5, 5, 5, 9)),
        detection("clipped", (-8, 30, 20, 60)),
        detection("outside", (70, 0, 90, 9)),
        detection("clipped", (-8, 30, 20, 60)),
        detection("x" * 257, (1, 1, 9, 9)),
    ]
    rig = Rig(lossless)
    graph = rig.serve(IMAGE, ("detections", inputs.detections(boxes, START))).graph
    assert [(each.detection_index, each.box) for each in graph.objects] == [
        (1, pytest.approx((25, 15, 35, 35))),
        (3, (0, 30, 20, 48)),
    ]
    causes = ("box_not_finite", "box_empty", "box_off_image", "box_duplicate", "label_too_long")
    assert rig.drops == dict.fromkeys(causes, 1)


def test_the_best_256_objects_are_kept(lossless):
    boxes = [detection({"cup": n / 300}, (n / 10, 0, 60, 40)) for n in range(300)]
    rig = Rig(lossless)
    graph = rig.serve(IMAGE, ("detections", inputs.detections(boxes, START))).graph
    assert [each.detection_index for each in graph.objects] == list(range(44, 300))
    assert rig.drops == {"too_many_objects": 44}


@pytest.mark.parametrize("count", [0, 1])
def test_zero_or_one_detection_gives_a_graph_without_relations(lossless, count):
    boxes = inputs.detections([detection("cup", (1, 1, 9, 9))] * count, START)
    graph = Rig(lossless).serve(IMAGE, ("detections", boxes)).graph
    assert (len(graph.objects), graph.relations) == (count, ())


@pytest.mark.parametrize(
    ("info", "cause"),
    [(None, ""), (camera_info(SIZE, 0), "not calibrated"), (camera_info((64, 36), 50), "64x36")],
)
def test_without_intrinsics_relations_flow_and_nothing_is_invented(lossless, info, cause):
    rig = Rig(lossless)
    result = rig.serve(*([("camera_info", info)] if info else []), IMAGE, BOXES)
    assert result.graph.relations and np.isnan(result.graph.objects[0].position).all()
    assert rig.depths[0].calibration is None
    said = " ".join(each.message for each in rig.stream.health.report().problems)
    assert cause in said and "field of view of 60 degrees" in said


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        (camera_info(SIZE, 80), (80, 32)),
        (camera_info((128, 96), 160), (80, 31.75)),
        (camera_info((256, 192), 160, binning=2, roi=(100, 0, 128, 96)), (80, 14)),
    ],
)
def test_a_latched_camera_info_is_fitted_to_every_image(lossless, info, expected):
    rig = Rig(lossless).play([(0, "camera_info", info), *camera(range(90))]).finish()
    for result in (rig.depths[0], rig.depths[-1]):
        found = result.encoded.frame.camera
        assert (
            (found.fx, found.cx) == (result.calibration.k[0], result.calibration.k[2]) == expected
        )
        assert result.encoded.depth[0, 0] == pytest.approx(2 * 80 / math.sqrt(64 * 48))


@pytest.mark.parametrize("lag_ms", [-3, 3])
def test_each_image_gets_its_own_camera_info_as_sizes_change(lossless, lag_ms):
    sizes, events = [(64, 48), (30, 90), (200, 20), (64, 48), (33, 33)], []
    for n, size in enumerate(sizes):
        stamp = START + n * 100 * MS
        events.append((n * 100 + 5, "image", numbered_image(n, stamp, size)))
        events.append((n * 100 + 5 + lag_ms, "camera_info", camera_info(size, 50 + n, stamp)))
    depths = Rig(lossless).play(events).finish().depths
    assert [each.encoded.depth.shape[::-1] for each in depths] == sizes
    assert [each.encoded.frame.camera.fx for each in depths] == [50, 51, 52, 53, 54]


@pytest.mark.parametrize(
    ("topic", "geometry", "rectified"),
    [
        ("/left/image_raw", "auto", False),
        ("/direct/color_corrected", "auto", False),
        ("/left/image_rect_color/compressed", "auto", True),
        ("/left/image_rect", "raw", False),
        ("/left/image", "rectified", True),
    ],
)
def test_rays_use_k_or_p_as_fits_the_image(lossless, topic, geometry, rectified):
    d, p = (-0.2, 0, 0, 0, 0), (70, 0, 30, 0, 0, 70, 25, 0, 0, 0, 1, 0)
    rig = Rig(lossless, options={"image_topic": topic}, image_geometry=geometry)
    found = rig.serve(("camera_info", camera_info(SIZE, 80, d=d, p=p)), IMAGE).encoded.frame.camera
    assert (found.fx, found.distortion) == ((70, ()) if rectified else (80, d))


@pytest.mark.parametrize("off_ms", [-14, 0, 4, 14])
@pytest.mark.parametrize("lag_ms", [-10, 10, 90])
def test_sensor_depth_a_little_off_the_stamp_goes_with_its_image(lossless, off_ms, lag_ms):
    depths = [
        (n * 33 + lag_ms, "sensor_depth", sensor(300 + n, START + (n * 33 + off_ms) * MS))
        for n in range(30)
    ]
    loop = camera(range(30)) + depths + detector(range(0, 30, 3), 40)
    rig = Rig(lossless, encode_ms=5)
    rig.stream.expect("sensor_depth")
    rig.play(loop + [(at + 2000, *rest) for at, *rest in loop]).finish()
    expected = [0.3 + n / 1000 for n in range(30)] * 2
    assert [each.encoded.depth[9, 9] for each in rig.depths] == pytest.approx(expected)
    objects = [each.graph.objects[0] for each in rig.graphs]
    assert [each.depth for each in objects] == pytest.approx(expected[::3], abs=0.005)
    assert {each.depth_source for each in objects} == {DepthSource.MEASURED}


@pytest.mark.parametrize(
    ("depth", "key", "advice"),
    [
        (sensor(500, START, frame_id="depth"), "sensor_depth_refused", "aligned_depth_to_color"),
        (sensor(500, START, (64, 36)), "sensor_depth_refused", "64x36"),
        (replace(sensor(500, START), step=3), "sensor_depth_refused", "step"),
        (sensor(500, START + 70 * MS), "sensor_depth_missing", "+0.070 s"),
    ],
)
def test_unusable_sensor_depth_is_reported_and_depth_is_predicted(lossless, depth, key, advice):
    rig = Rig(lossless)
    assert rig.serve(("sensor_depth", depth), IMAGE).encoded.depth_source == DepthSource.PREDICTED
    assert advice in rig.problems[key] and rig.drops == {key: 1}


def test_depth_flows_on_when_the_sensor_stops(lossless):
    rig = Rig(lossless).play([(0, "sensor_depth", sensor(500, START)), *camera(range(90))])
    assert rig.depths[0].encoded.depth_source == DepthSource.MEASURED
    assert rig.depths[-1].encoded.frame.stamp_ns >= START + 87 * 33 * MS
    assert "No sensor depth arrives" in rig.problems["sensor_depth_missing"]


def test_relative_depth_is_never_metres(lossless):
    rig = Rig(lossless, kind="relative")
    result = rig.serve(("camera_info", camera_info(SIZE, 80)), IMAGE, BOXES)
    assert np.isnan(result.encoded.depth).all() and result.graph.relations
    assert "relative" in rig.problems["relative_depth"]


def test_detections_without_hypotheses_still_get_relations(lossless):
    boxes = inputs.detections([detection({}, (1, 1, 9, 9)), detection({}, (5, 9, 40, 30))], START)
    graph = Rig(lossless).serve(IMAGE, ("detections", boxes)).graph
    assert [each.label for each in graph.objects] == ["", ""]
    assert [each.score for each in graph.relations] == pytest.approx([0.81, 0.81])
