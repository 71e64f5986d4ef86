"""A real photograph with measured depth, anchored through Python, a bag and the node."""

import json
import math
from contextlib import closing

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from support import inputs
from vrd_depth_ros import Camera, InputError, Model
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.camera.frame import Frame, Ground
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.scene_graph import detections_3d_message
from vrd_depth_ros.messages.sensor_outputs import camera_info_message
from vrd_depth_ros.messages.transforms import transform_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.scale.ground import measured_ground
from vrd_depth_ros.settings import Settings

STAMP = 10**12


@pytest.fixture(scope="module")
def camera(motorcycle):
    return Camera.pinhole(741, 500, motorcycle.fx, motorcycle.fy, motorcycle.cx, motorcycle.cy)


@pytest.fixture(scope="module")
def ground(motorcycle, camera):
    return measured_ground(motorcycle.depth, camera)


@pytest.fixture(scope="module")
def model():
    with Model() as model:
        yield model


def laser_scan(motorcycle, camera, stamp):
    """What a laser at the camera, in the plane of its middle row, would send; x is forward."""
    angles = np.linspace(-0.38, 0.28, 120)
    columns = np.rint(camera.cx - camera.fx * np.tan(angles)).astype(int)
    ranges = motorcycle.depth[round(camera.cy), columns] / np.cos(angles)
    return make_message(
        "sensor_msgs/msg/LaserScan",
        header=inputs.header(stamp, "laser"),
        angle_min=angles[0],
        angle_increment=angles[1] - angles[0],
        range_max=30.0,
        ranges=[*ranges, *[30.0] * 40],
    )


def anchors(name, motorcycle, camera, ground, stamp):
    if name == "ground":
        pose = ground.camera_pose()
        return [("tf", transform_message(make_message, stamp, "base_footprint", "camera", pose))]
    mount = inputs.transforms(0, ("laser", "camera", (0, 0, 0, -0.5, 0.5, -0.5, 0.5)))
    return [("tf_static", mount), ("scan", laser_scan(motorcycle, camera, stamp))]


@pytest.mark.parametrize("rotation", [0, 90])
def test_the_floor_is_known_by_its_look_however_the_camera_is_mounted(motorcycle, rotation):
    rgb = np.ascontiguousarray(np.rot90(motorcycle.rgb, rotation // 90))
    with closing(open_pipeline(Settings(image_rotation=rotation), slots=1)) as pipeline:
        looks = pipeline.encode(Frame(0, "", rgb, ground=Ground(1.0))).floor_and_top
    floor = np.rot90(looks[..., 0], -rotation // 90)
    assert floor[-6:].mean() > 0.2 and floor[:12].mean() < 0.05


def test_in_python_the_ground_and_a_scan_give_metres_within_a_tenth(
    model, motorcycle, camera, ground
):
    points = camera.rays([(u, 300) for u in range(741)]) * motorcycle.depth[300, :, None]
    for name, known in (
        ("ground", {"pose": ground.camera_pose(), "camera_height": ground.height}),
        ("scan", {"points": points}),
    ):
        result = model.process(motorcycle.rgb, motorcycle.detections, camera=camera, **known)
        assert np.nanmedian(result.depth / motorcycle.depth) == pytest.approx(1, abs=0.1)
        assert result.graph.scale_source.startswith(name) and result.graph.scale_stddev < 0.1
    assert model.process(motorcycle.rgb, camera=camera).graph.scale_source == "network"


@pytest.mark.parametrize(
    "known",
    [
        {"pose": np.eye(3)},
        {"pose": np.diag([1000, 1000, 1000, 1])},
        {"pose": np.diag([1, 1, -1, 1])},
        {"camera_height": -1},
        {"camera_height": math.nan},
        {"points": np.ones((9, 2))},
    ],
    ids=lambda known: next(iter(known)),
)
def test_a_bad_anchor_is_refused_by_name(model, motorcycle, known):
    with pytest.raises(InputError, match=next(iter(known))):
        model.process(motorcycle.rgb, **known)


def test_an_objects_covariance_lies_along_its_ray(model, motorcycle, camera):
    graph = model.process(motorcycle.rgb, motorcycle.detections, camera=camera).graph
    boxes = detections_3d_message(make_message, None, graph).detections
    for item, box in zip(graph.objects, boxes, strict=True):
        covariance = box.results[0].pose.covariance.reshape(6, 6)[:3, :3]
        assert np.sqrt(covariance.diagonal()) == pytest.approx(item.position_stddev)
        variances, axes = np.linalg.eigh(covariance)
        assert variances[0] > 0
        assert abs(axes[:, 2] @ item.position) == pytest.approx(
            math.hypot(*item.position), rel=1e-3
        )


@pytest.mark.parametrize("name", ["ground", "scan"])
def test_replay_takes_its_anchors_from_the_bag_unasked(name, motorcycle, camera, ground, tmp_path):
    boxes = [inputs.detection(each.label, each.box) for each in motorcycle.detections]
    writer = BagWriter(tmp_path / "bag")
    for order, (topic, message) in enumerate(
        [
            ("camera_info", camera_info_message(make_message, inputs.header(STAMP), camera)),
            *anchors(name, motorcycle, camera, ground, STAMP),
            ("image", inputs.image(motorcycle.rgb, STAMP)),
            ("depth", inputs.raw(motorcycle.depth, "32FC1", STAMP)),
            ("detections", inputs.detections(boxes, STAMP)),
        ]
    ):
        writer.write(f"/{topic}", STAMP + order, message)
    writer.close()
    words = ["replay", tmp_path / "bag", "--jsonl", tmp_path / "lines", "--min", "delta1=0.8"]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "lines").read_text())["scale_source"].startswith(name)


def test_bag_writes_the_ground_that_evaluate_uses(motorcycle, camera, tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    cv2.imwrite(str(folder / "frame-0.color.png"), motorcycle.rgb[..., ::-1])
    cv2.imwrite(
        str(folder / "frame-0.depth.png"), np.uint16(np.nan_to_num(motorcycle.depth) * 1000)
    )
    np.savetxt(folder / "camera-intrinsics.txt", camera.matrix)
    np.savetxt(folder / "frame-0.pose.txt", np.eye(4))
    for words in (
        ["evaluate", "depth", "--data", folder, "--anchor", "ground", "--json", tmp_path / "a"],
        ["bag", "--data", folder, "--out", tmp_path / "bag", "--ground"],
        ["replay", tmp_path / "bag", "--json", tmp_path / "b"],
    ):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 0, result.output
    evaluated, replayed = (json.loads((tmp_path / name).read_text()) for name in "ab")
    assert replayed["delta1"] == pytest.approx(evaluated["delta1"], abs=1e-3)
    assert (evaluated["anchored"], evaluated["delta1"] > 0.8) == (1, True)


@pytest.mark.ros
def test_the_node_takes_its_anchors_unasked(ros_env, motorcycle, camera, ground):
    from support.live import LATCHED, Robot, metres_of, next_stamp, running_node

    with running_node(), Robot() as robot:
        robot.send_camera(camera)
        for name, source in (("ground", "ground"), ("scan", "scan+ground")):
            stamp = next_stamp()
            for topic, message in anchors(name, motorcycle, camera, ground, stamp):
                robot.send_counted(topic, message, LATCHED if topic == "tf_static" else 10)
            robot.serve(motorcycle.rgb, motorcycle.detections, stamp)
            got = robot.output("scene_graph", stamp).scale_source
            assert got.removesuffix("+network") == source
            depth = metres_of(robot.output("depth/image", stamp))
            assert np.nanmedian(depth / motorcycle.depth) == pytest.approx(1, abs=0.1)
