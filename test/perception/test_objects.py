import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.point_cloud import point_cloud
from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.detections.detection import Detection, box_array
from vrd_depth_ros.graph.scene_graph import DepthSource
from vrd_depth_ros.perception.bodies import find_bodies, upright_boxes
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.frame_geometry import geometry_of
from vrd_depth_ros.perception.objects import locate

CAMERA = Camera.pinhole(640, 480, 500)
BOX = (400, 100, 560, 300)
INSIDE = np.s_[100:300, 400:560]


def wall(distance=4.0):
    return np.full((480, 640), distance, np.float32)


def encode(predicted, sensor=None, camera=CAMERA, is_metric=True, fill_holes=False):
    frame = Frame(0, "camera", np.full((480, 640, 3), (10, 20, 30), np.uint8), camera, sensor)
    small = np.ascontiguousarray(predicted[2::4, 2::4])
    return EncodedFrame(frame, 0, 0, small, is_metric, frame.rgb[..., 0], fill_holes=fill_holes)


def objects(encoded, *boxes):
    detections = [Detection("thing", 1.0, box) for box in boxes]
    shares = normalise_boxes(box_array(detections), (640, 480))
    bodies = find_bodies(geometry_of(encoded, None, None), shares, np.zeros((len(boxes), 1)), None)
    return locate(encoded, detections, "abc"[: len(boxes)], bodies)[: len(boxes)]


def cloud_of(encoded, stride=1):
    return point_cloud(encoded.frame, encoded.depth, stride)


def test_position_and_size_are_metres_in_the_optical_frame():
    depth = wall()
    depth[INSIDE] = 2.0
    [found] = objects(encode(depth), BOX)
    assert (found.depth, found.depth_source) == (2.0, DepthSource.PREDICTED)
    assert found.position == pytest.approx((0.64, -0.16, 2.0))
    assert found.size == pytest.approx((0.64, 0.8, 0.01))
    [measured] = objects(encode(wall(), depth), BOX)
    assert (measured.position, measured.depth_source) == (found.position, DepthSource.MEASURED)
    assert 0 < measured.position_stddev[2] < found.position_stddev[2] < 0.5


def test_background_seen_through_an_object_is_not_its_depth():
    depth = wall()
    depth[INSIDE] = 2.0
    depth[120:280, 425:535] = 4.0
    assert np.median(depth[INSIDE]) == 4.0
    assert objects(encode(wall(), depth), BOX)[0].depth == 2.0


def test_an_object_in_front_is_not_its_depth():
    depth = wall()
    depth[INSIDE] = 2.0
    depth[120:280, 425:535] = 1.0
    assert [each.depth for each in objects(encode(depth), BOX, (425, 120, 535, 280))] == [2.0, 1.0]


def test_a_larger_object_that_hides_most_of_it_is_not_its_depth():
    depth = wall(6.0)
    depth[INSIDE] = 4.0
    depth[:, 470:] = 2.0
    assert [each.depth for each in objects(encode(depth), BOX, (470, 0, 640, 480))] == [4.0, 2.0]


def test_an_undetected_surface_in_front_does_not_stretch_the_size():
    depth = wall(6.0)
    depth[INSIDE] = 4.0
    depth[230:, 300:] = 2.0
    [found] = objects(encode(depth), BOX)
    assert found.depth == 4.0
    assert found.size[2] < 0.1


def test_a_slanted_surface_has_extent_in_depth():
    depth = wall(6.0)
    depth[INSIDE] = np.linspace(3, 2, 200)[:, None]
    [table] = objects(encode(depth), BOX)
    assert (table.depth, table.size[2]) == pytest.approx((2.5, 0.85), abs=0.12)


@pytest.mark.parametrize("box", [(0, 0, 640, 480), (639.5, 479.5, 640, 480), (0, 0, 1, 480)])
def test_boxes_at_the_edges(box):
    assert objects(encode(wall()), box)[0].depth == 4.0


def test_a_distorted_lens_moves_the_position():
    camera = Camera(640, 480, 500, 500, 319.5, 239.5, (-0.3, 0.1, 0, 0, 0))
    [found] = objects(encode(wall(), camera=camera), BOX)
    assert found.position == pytest.approx(camera.rays([479.5, 199.5]) * 4, abs=1e-4)
    assert found.position[0] > 1.3


def test_nothing_is_invented_without_intrinsics_or_metres():
    [no_camera] = objects(encode(wall(), camera=None), BOX)
    assert no_camera.depth == 4.0
    assert np.isnan([*no_camera.position, *no_camera.size]).all()
    assert cloud_of(encode(wall(), camera=None)) is None
    relative = encode(wall(), is_metric=False)
    [no_metres] = objects(relative, BOX)
    assert no_metres.depth_source == relative.depth_source == DepthSource.NONE
    assert np.isnan([no_metres.depth, *no_metres.position, *no_metres.size]).all()
    assert np.isnan(relative.depth).all()
    assert len(cloud_of(relative)) == 0


@pytest.mark.parametrize("hole", [0, math.nan, math.inf, -math.inf])
def test_holes_stay_unknown_unless_filled_to_the_sensors_scale(hole):
    predicted = wall(3.0)
    predicted[INSIDE] = 1.5
    sensor = predicted / 10
    sensor[INSIDE] = hole
    plain = encode(predicted, sensor)
    assert np.isnan(plain.depth[INSIDE]).all()
    assert objects(plain, BOX)[0].depth_source == DepthSource.NONE
    np.testing.assert_allclose(plain.measured_cue, plain.prediction / 10, rtol=1e-4)

    filled = encode(predicted, sensor, fill_holes=True)
    assert (filled.depth[0, 0], filled.depth[200, 480]) == pytest.approx((0.3, 0.15), rel=1e-4)
    in_hole, on_wall = objects(filled, BOX, (0, 0, 99, 99))
    assert in_hole.depth == pytest.approx(0.15, rel=1e-4)
    assert (in_hole.depth_source, on_wall.depth_source) == (
        DepthSource.PREDICTED,
        DepthSource.MEASURED,
    )
    assert np.isnan(encode(predicted, sensor, is_metric=False, fill_holes=True).depth[200, 480])


def test_a_filled_hole_meets_its_rim_where_the_prediction_is_locally_wrong():
    sensor = wall(2.0)
    sensor[:, 400:] = 3.0
    sensor[200:230, 540:570] = 0
    assert encode(wall(), sensor, fill_holes=True).depth[215, 555] == pytest.approx(3, rel=0.02)


def test_a_blind_sensor_gives_no_metres():
    blind = encode(wall(), wall(0), fill_holes=True)
    assert np.isnan(blind.depth).all()
    assert blind.measured_cue is None


def test_a_smaller_sensor_map_is_enlarged_without_blending():
    depth = wall()
    depth[INSIDE] = 2.0
    np.testing.assert_array_equal(encode(wall(), depth[::2, ::2].copy()).depth, depth)


def test_points_are_coloured_thinned_and_skip_holes():
    sensor = wall(2.0)
    sensor[:8] = 0
    points = cloud_of(encode(wall(), sensor), stride=4)
    assert len(points) == 160 * 118
    x, y, z, _ = points[1].item()
    assert (x, y, z) == pytest.approx(((4 - 319.5) / 250, (8 - 239.5) / 250, 2))
    assert points[:1].tobytes()[12:] == bytes([30, 20, 10, 255])


def test_a_corner_without_rays_has_depth_but_no_position():
    camera = Camera(640, 480, 300, 300, 320, 240, (-0.4, 0.06, 0, 0, 0))
    [corner] = objects(encode(wall(), camera=camera), (0, 0, 40, 40))
    assert corner.depth == 4.0
    assert np.isnan([*corner.position, *corner.size, *corner.position_stddev]).all()


@pytest.mark.parametrize(
    "up", [(0, -1, 0), (0, 1, 0), (1, 0, 0), (0, 0, -1), (0, 0, 1), (1, 2, -3)]
)
def test_a_box_stands_upright_however_the_camera_is_turned(up):
    up = np.float32(up) / np.linalg.norm(np.float32(up))
    geometry = replace(geometry_of(encode(wall()), None, None), known_up=up)
    bodies = find_bodies(geometry, np.float32([[0.2, 0.3, 0.6, 0.5]]), np.zeros((1, 1)), None)
    orientations = upright_boxes(bodies)[2]
    assert np.linalg.norm(orientations, axis=1) == pytest.approx(1, abs=1e-5)
    assert Rotation.from_quat(orientations[0]).apply((0, 0, 1)) == pytest.approx(up, abs=1e-5)
