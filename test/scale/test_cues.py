"""Each cue, and their fusion, on rendered rooms."""

from dataclasses import replace

import numpy as np
import pytest

from support.rooms import CAMERA, TABLE, encoded, pose_at, render, scale_of
from vrd_depth_ros.camera.frame import Ground, ground_of
from vrd_depth_ros.graph.scene_graph import DepthSource
from vrd_depth_ros.scale.estimator import ScaleEstimator

POSE = pose_at()
RGB, TRUTH = render(POSE)
FLOOR = ground_of(0, POSE, None)
RIGHT = pytest.approx(1, abs=0.06)


def alone(*arguments, **known):
    return ScaleEstimator().update(encoded(*arguments, **known))


def scan(truth=TRUTH, row=130, camera=CAMERA):
    return camera.rays([(column, row) for column in range(320)]) * truth[row, :, None]


def test_with_no_cue_the_frame_is_left_as_it_is():
    frame = encoded(RGB, TRUTH)
    assert ScaleEstimator().update(frame) is frame
    assert frame.published_scale == ("network", 0.2)


@pytest.mark.parametrize("wrong", [0.85, 1.5, 3])
def test_the_ground_gives_the_scale(wrong):
    result = alone(RGB, TRUTH * wrong, ground=FLOOR)
    assert scale_of(result, TRUTH) == RIGHT
    assert result.scale.source.startswith("ground") and result.scale.stddev < 0.1


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_a_height_alone_gives_the_scale_however_the_camera_is_mounted(rotation):
    rgb, truth = (np.ascontiguousarray(np.rot90(each, rotation // 90)) for each in (RGB, TRUTH))
    camera = CAMERA.pinhole(*truth.shape[::-1], CAMERA.fx)
    result = alone(rgb, truth * 2.5, camera, rotation=rotation, ground=Ground(1.2))
    assert scale_of(result, truth) == RIGHT


def test_a_distorted_lens_is_measured_along_its_own_rays():
    camera = replace(CAMERA, distortion=(0.1, 0.02, 0, 0), distortion_model="equidistant")
    rgb, truth = render(POSE, camera=camera)
    for known in ({"ground": FLOOR}, {"points": scan(truth, camera=camera)}):
        assert scale_of(alone(rgb, truth * 2, camera, **known), truth) == RIGHT


@pytest.mark.parametrize("wrong", [1, 1.4, 2.7])
def test_a_table_that_fills_the_view_is_not_taken_for_the_floor(wrong):
    pose = pose_at(pitch=50)
    rgb, truth = render(pose, TABLE)
    assert alone(rgb, truth * wrong, ground=ground_of(0, pose, None)).scale.source == "network"
    on_the_table = alone(rgb, truth * wrong, ground=Ground(0.45, pose[2, :3]))
    assert scale_of(on_the_table, truth) == RIGHT


def looking_like(floor, top, *arguments, **known):
    looks = np.full((48, 64, 2), (floor, top), np.float32)
    return ScaleEstimator().update(replace(encoded(*arguments, **known), floor_and_top=looks))


@pytest.mark.parametrize("wrong", [0.5, 1.1, 2])
def test_a_floor_that_fills_the_view_is_the_ground_if_it_looks_like_one(wrong):
    pose = pose_at(pitch=50)
    rgb, truth = render(pose, ())
    result = looking_like(0.7, 0.1, rgb, truth * wrong, ground=ground_of(0, pose, None))
    assert scale_of(result, truth) == RIGHT and result.scale.source.startswith("ground")


def test_a_small_plane_that_looks_like_furniture_is_not_the_floor():
    pose = pose_at(x=-1, pitch=0)
    rgb, truth = render(pose, ())
    ground = ground_of(0, pose, None)
    assert looking_like(0.7, 0.1, rgb, truth, ground=ground).scale.source == "ground+network"
    assert looking_like(0.0, 0.8, rgb, truth, ground=ground).scale.source == "network"


def test_a_height_alone_serves_straight_down_at_what_looks_level():
    rgb, truth = render(pose_at(height=0.6, pitch=88), ())
    assert scale_of(looking_like(0, 0.7, rgb, truth * 2.5, ground=Ground(0.6)), truth) == RIGHT
    assert looking_like(0, 0.1, rgb, truth * 2.5, ground=Ground(0.6)).scale.source == "network"


def test_a_work_table_is_the_ground_although_the_floor_shows_beyond_it():
    pose = pose_at(y=1.0, yaw=15, pitch=40)
    rgb, truth = render(pose, TABLE)
    assert scale_of(alone(rgb, truth * 2, ground=Ground(0.45, pose[2, :3])), truth) == RIGHT


@pytest.mark.parametrize("up", [True, False])
def test_a_wall_is_not_the_ground(up):
    pose = pose_at(x=3, pitch=0)
    rgb, truth = render(pose, ())
    assert (
        alone(rgb, truth, ground=Ground(0.5, pose[2, :3] if up else None)).scale.source == "network"
    )


def test_an_anchored_frame_gets_metres_outdoors():
    assert np.isnan(alone(RGB, TRUTH * 0.3, outdoor=True).depth).all()
    result = alone(RGB, TRUTH * 0.3, outdoor=True, ground=FLOOR)
    assert (scale_of(result, TRUTH), result.notices, result.scale.source) == (RIGHT, {}, "ground")


def test_a_scan_gives_the_scale_although_a_third_of_it_is_hidden_from_the_camera():
    points = scan()
    points[:100] *= 1.8
    behind = np.vstack([points, -points, np.full((5, 3), np.nan, np.float32)])
    assert scale_of(alone(RGB, TRUTH * 2, points=behind), TRUTH) == RIGHT


def test_a_few_measured_pixels_give_dense_metres_and_stay_as_they_are():
    sparse = np.full_like(TRUTH, np.nan)
    sparse[17::53, 11::61] = TRUTH[17::53, 11::61]
    result = alone(RGB, TRUTH * 2, sensor_depth=sparse)
    assert (scale_of(result, TRUTH), result.depth_source) == (RIGHT, DepthSource.PREDICTED)
    assert result.depth[17, 11] == TRUTH[17, 11]


def test_enough_measurements_mend_a_squeezed_range_too():
    sparse = np.full_like(TRUTH, np.nan)
    sparse[::11, ::11] = TRUTH[::11, ::11]
    squeezed = 2 * TRUTH**0.6
    one_factor = np.abs(squeezed / np.median(squeezed / TRUTH) / TRUTH - 1).mean()
    assert (
        np.abs(alone(RGB, squeezed, sensor_depth=sparse).depth / TRUTH - 1).mean() < one_factor / 2
    )


def test_a_cue_that_contradicts_the_others_is_named_and_left_out():
    sparse = np.full_like(TRUTH, np.nan)
    sparse[::31, ::31] = TRUTH[::31, ::31] * 10
    result = alone(RGB, TRUTH * 2, ground=FLOOR, points=scan(), sensor_depth=sparse)
    assert (scale_of(result, TRUTH), result.scale.source) == (RIGHT, "scan+ground")
    assert "sensor_depth_unit" in result.notices["sensor_depth_contradicted"]


def test_a_cue_is_remembered_until_the_view_is_another():
    estimator = ScaleEstimator()
    estimator.update(encoded(RGB, TRUTH * 2, points=scan()))
    assert scale_of(estimator.update(encoded(RGB, TRUTH * 2, seconds=60)), TRUTH) == RIGHT
    rgb, truth = render(pose_at(yaw=150))
    assert estimator.update(encoded(rgb, truth, seconds=61)).scale.source == "network"


def walk(poses, told=None, wrong=2.0, walker=False):
    estimator = ScaleEstimator()
    for step, pose in enumerate(poses):
        rgb, truth = render(pose)
        if walker:
            rgb[60:, 20 + 14 * step : 70 + 14 * step] = RGB[:180, :50]
            truth[60:, 20 + 14 * step : 70 + 14 * step] = 1.5
        frame = encoded(rgb, truth * wrong, seconds=step / 5, pose=(told or poses)[step])
        result = estimator.update(frame)
    return result, truth


FORWARD = [pose_at(x=0.1 * n - 1, yaw=1.5 * n) for n in range(12)]
SIDEWAYS = [pose_at(y=0.08 * n - 0.5) for n in range(12)]
DRIFTING = [
    pose_at(0.003 * n, 0.002 * n, 0, 0.2 * n, 0) @ np.linalg.inv(pose_at(0, 0, 0, 0, 0)) @ pose
    for n, pose in enumerate(FORWARD)
]


@pytest.mark.parametrize(
    "options",
    [
        {"poses": FORWARD},
        {"poses": SIDEWAYS},
        {"poses": SIDEWAYS, "wrong": 0.5},
        {"poses": FORWARD[2:], "told": FORWARD},
        {"poses": FORWARD, "told": DRIFTING},
        {"poses": FORWARD, "walker": True},
    ],
    ids=["forward", "sideways", "too near", "late poses", "drift", "someone walks by"],
)
def test_motion_gives_the_scale(options):
    result, truth = walk(**options)
    assert scale_of(result, truth) == pytest.approx(1, abs=0.1)
    assert result.scale.source.startswith("motion")


@pytest.mark.parametrize(
    "options",
    [
        {"poses": [POSE] * 8},
        {"poses": [pose_at(yaw=4 * n) for n in range(8)]},
        {"poses": [POSE] * 12, "told": FORWARD},
    ],
    ids=["standing", "turning", "wheels slipping"],
)
def test_motion_abstains_without_a_baseline(options):
    assert walk(**options)[0].scale.source == "network"


def test_motion_gives_the_scale_again_when_a_short_recording_loops():
    estimator = ScaleEstimator()
    for wrong in (2, 1.2):
        for step, pose in enumerate(SIDEWAYS[:7]):
            rgb, truth = render(pose)
            result = estimator.update(encoded(rgb, truth * wrong, seconds=step / 5, pose=pose))
    assert scale_of(result, truth) == pytest.approx(1, abs=0.1)


def test_holes_are_not_filled_where_a_fisheye_has_no_ray():
    rayless, holed = np.zeros((120, 160), bool), TRUTH.copy()
    rayless[:, :10], holed[:, :40] = True, np.nan
    frame = replace(encoded(RGB, TRUTH, sensor_depth=holed), rayless=rayless, fill_holes=True)
    assert np.isnan(frame.depth[:, :18]).all() and np.isfinite(frame.depth[:, 22:]).all()


def test_the_scale_holds_after_the_robot_stops():
    result, truth = walk(FORWARD + FORWARD[-1:] * 15)
    assert scale_of(result, truth) == pytest.approx(1, abs=0.1)


def test_outdoors_a_height_alone_is_not_trusted_toward_the_horizon():
    assert np.isnan(alone(RGB, TRUTH * 0.3, outdoor=True, ground=Ground(1.2)).depth).all()


def test_only_a_fresh_measurement_gives_a_blurred_picture_metres_and_none_a_blank_one():
    estimator = ScaleEstimator()
    estimator.update(encoded(RGB, TRUTH, points=scan()))

    def harmed(fault, **known):
        frame = encoded(RGB, TRUTH * 0.6, **known)
        return estimator.update(replace(frame, is_metric=False, fault=fault))

    assert np.isnan(harmed("picture_blurred", ground=FLOOR).depth).all()
    assert scale_of(harmed("picture_blurred", points=scan()), TRUTH) == RIGHT
    assert np.isnan(harmed("picture_blank", points=scan()).depth).all()


@pytest.mark.parametrize(("pitch", "anchored"), [(0, True), (25, False)])
def test_outdoors_a_height_alone_serves_a_level_camera_if_the_shape_is_fair(pitch, anchored):
    rgb, truth = render(pose_at(x=-3, pitch=pitch), ())
    frame = replace(encoded(rgb, truth * 0.3, outdoor=True, ground=Ground(1.2)), shape_error=0.2)
    result = ScaleEstimator().update(frame)
    assert scale_of(result, truth) == RIGHT if anchored else np.isnan(result.depth).all()
