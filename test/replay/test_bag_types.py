"""Bags of old releases, of ROS 1 and of real drivers replay as those of today do."""

import gzip
import re
import struct

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores

from support import bags, inputs
from vrd_depth_ros.messages.definitions import VISION_MSGS
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.replay.bag_storage import zstd

BOX = "geometry_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y"
START = "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\n"
POSE = "float64 score\ngeometry_msgs/PoseWithCovariance pose"
RELEASES = {
    "noetic": (START + "sensor_msgs/Image source_img", f"int64 id\n{POSE}"),
    "dashing": (
        START + "sensor_msgs/Image source_img",
        "int64 id\nfloat64 score\ngeometry_msgs/Pose pose",
    ),
    "foxy": (
        START + "sensor_msgs/Image source_img\nbool is_tracking\nstring tracking_id",
        f"string id\n{POSE}",
    ),
    "galactic": (START + "string id", VISION_MSGS["ObjectHypothesisWithPose"]),
}
"""Detection2D and ObjectHypothesisWithPose of vision_msgs 0.0, 1, 2 and 3."""


def old_store(release, base=Stores.ROS2_FOXY):
    detection, hypothesis = RELEASES[release]
    texts = {name: VISION_MSGS[name] for name in ("Detection2DArray", "ObjectHypothesis")}
    texts |= {"Detection2D": detection, "ObjectHypothesisWithPose": hypothesis}
    return bags.store_with("vision_msgs", texts | {"BoundingBox2D": BOX}, base)


def header(at):
    return {"stamp": {"sec": at // 10**9, "nanosec": at % 10**9}, "frame_id": "camera"}


def old_detections(store, release, at):
    def detection(index, x, track):
        class_id = str(index) if release == "foxy" else index
        result = {"id": class_id, "score": 0.75}
        result["hypothesis"] = {"class_id": str(index), "score": 0.75}
        box = {"center": {"x": x, "y": 100.0}, "size_x": 40.0, "size_y": 60.0}
        return {"results": [result], "bbox": box, "id": track, "tracking_id": track}

    values = {"header": header(at), "detections": [detection(3, 50, "a"), detection(13, 200, "b")]}
    return bags.build(store, "vision_msgs/msg/Detection2DArray", values)


OLD_OBJECTS = [("motorcycle", 0.75, [30, 70, 70, 130]), ("bench", 0.75, [180, 70, 220, 130])]


def objects_of(graph):
    return [(each["label"], each["score"], each["box"]) for each in graph["objects"]]


@pytest.mark.parametrize("write", [bags.write_bag, bags.write_humble_bag])
@pytest.mark.parametrize("release", ["dashing", "foxy", "galactic"])
def test_old_vision_msgs_with_and_without_definitions(release, write, photo, replay, tmp_path):
    store, at = old_store(release), bags.START
    rows = [*bags.scene(photo, 1)[:2], ("/detections", at, old_detections(store, release, at))]
    (graph,) = replay(write(tmp_path / "bag", rows, store=store), "-p", "labels:=coco80").graphs
    assert objects_of(graph) == OLD_OBJECTS
    if release != "dashing":
        assert [each["id"] for each in graph["objects"]] == ["a", "b"]


@pytest.mark.parametrize("compression", [None, "lz4", "bz2"])
def test_a_ros1_bag_is_replayed_into_a_ros2_bag(compression, photo, replay, tmp_path):
    store, at = old_store("noetic", Stores.ROS1_NOETIC), bags.START
    size = {"header": header(at), "width": 370, "height": 250}
    image = size | {"encoding": "rgb8", "step": 1110, "data": photo.rgb.ravel()}
    info = size | {"K": [500, 0, 185, 0, 510, 125, 0, 0, 1]}
    rows = [
        ("/cam/camera_info", at, bags.build(store, "sensor_msgs/msg/CameraInfo", info)),
        ("/cam/image_raw", at + 1, bags.build(store, "sensor_msgs/msg/Image", image)),
        ("/boxes", at + 2, old_detections(store, "noetic", at)),
    ]
    bag = bags.write_ros1_bag(tmp_path / "old.bag", rows, store, compression)
    (graph,) = replay(bag, "-p", "labels:=coco80", "--out", tmp_path / "out").graphs
    assert (graph["stamp_ns"], objects_of(graph)) == (at, OLD_OBJECTS)
    (written,) = bags.read_bag(tmp_path / "out")["/vrd_depth/depth/camera_info"]
    assert written.k.tolist() == info["K"]


@pytest.fixture
def yolo(photo):
    boxes = [(41, "cup", "7", (10, 10, 50, 50)), (60, "dining table", "9", (0, 40, 300, 200))]
    message = inputs.yolo_detections(boxes, bags.START)
    rows = [*bags.scene(photo, 1)[:2], ("/yolo/tracking", bags.START, message)]
    return rows, bags.store_with("yolo_msgs", inputs.YOLO_MSGS)


def test_yolo_msgs_that_the_bag_defines(yolo, replay, tmp_path):
    (graph,) = replay(bags.write_bag(tmp_path / "bag", yolo[0], store=yolo[1])).graphs
    named = [(each["id"], each["label"]) for each in graph["objects"]]
    assert named == [("7", "cup"), ("9", "dining table")]


def test_yolo_msgs_without_definitions_need_their_package(yolo, replay, tmp_path, monkeypatch):
    bag = bags.write_humble_bag(tmp_path / "bag", *yolo)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert "Source the workspace that has yolo_msgs" in replay(bag, code=1).output
    folder = tmp_path / "install/share/yolo_msgs/msg"
    folder.mkdir(parents=True)
    for name, text in inputs.YOLO_MSGS.items():
        (folder / f"{name}.msg").write_text(text)
    assert [each["id"] for each in replay(bag).graphs[0]["objects"]] == ["7", "9"]


def test_a_ros1_bag_that_was_converted_to_mcap(photo, tmp_path):
    store, name = old_store("noetic", Stores.ROS1_NOETIC), "sensor_msgs/msg/CameraInfo"
    info = bags.build(store, name, {"K": np.arange(9)})
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = pytest.importorskip("mcap.writer").Writer(file)
        writer.start("ros1")
        text = store.generate_msgdef(name)[0].encode()
        schema = writer.register_schema("sensor_msgs/CameraInfo", "ros1msg", text)
        channel = writer.register_channel("/info", "ros1", schema)
        writer.add_message(channel, 1, bytes(store.serialize_ros1(info, name)), 1)
        writer.finish()
    assert bags.read_bag(tmp_path / "a.mcap")["/info"][0].k.tolist() == list(range(9))


def test_a_realsense_viewer_bag_replays_with_no_options(photo, cli, tmp_path):
    store, path = old_store("noetic", Stores.ROS1_NOETIC), tmp_path / "viewer.bag"
    streams = {
        "sensor_0/Depth_0": ("mono16", np.full((250, 370), 1500, np.uint16), 300),
        "sensor_0/Infrared_1": ("8UC1", photo.rgb[..., 0].copy(), 300),
        "sensor_1/Color_0": ("rgb8", photo.rgb, 500),
    }
    with rosbag1.Writer(path) as writer:
        for stream, (encoding, pixels, f) in streams.items():
            size = {"width": 370, "height": 250}
            info = size | {"K": [f, 0, 185, 0, f, 125, 0, 0, 1], "D": [0] * 5}
            image = size | {"header": header(bags.START) | {"frame_id": "1"}, "encoding": encoding}
            image |= {"step": pixels[0].nbytes, "data": pixels.view(np.uint8).ravel()}
            for at, topic, kind, values, unit in (
                (1, "info/camera_info", "CameraInfo", info, b""),
                (10**7, "image/data", "Image", image, struct.pack("<f", 0.001)),
            ):
                name = f"sensor_msgs/msg/{kind}"
                raw = bytes(store.serialize_ros1(bags.build(store, name, values), name))
                added = writer.add_connection(f"/device_0/{stream}/{topic}", name, typestore=store)
                writer.write(added, at, raw + unit)
    result = cli("replay", path, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert "image: /device_0/sensor_1/Color_0/image/data" in result.output
    assert bags.read_bag(tmp_path / "out")["/vrd_depth/depth/camera_info"][0].k[0] == 500
    # Its depth is not aligned with the colour, so it is no truth.
    assert "delta1" not in result.output


@pytest.mark.parametrize("codec", [zstd, gzip])
def test_the_zstd_transport_gives_its_images(codec, photo, tmp_path):
    message = inputs.compressed(photo.rgb)
    data = struct.pack("<IIBII4s", 250, 370, 0, 1110, 4, b"rgb8") + codec.compress(
        photo.rgb.tobytes()
    )
    message.format, message.data = "zstd", np.frombuffer(data, np.uint8)
    (image,) = bags.read_bag(bags.write_bag(tmp_path / "bag", [("/zstd", 1, message)]))["/zstd"]
    assert np.array_equal(decode_image(image), photo.rgb)


def test_the_bags_of_real_drivers(data_dir, cli):
    result = cli("replay", data_dir / "bags/tiny_svo.bag", "--json", "/dev/null")
    assert result.exit_code == 0, result.output
    assert re.search(r"^frames +10$", result.output, re.MULTILINE)
    transforms = bags.read_bag(data_dir / "bags/watercan.bag")["/tf"]
    assert (
        len({(t.header.frame_id, t.child_frame_id) for row in transforms for t in row.transforms})
        == 83
    )
    assert "no camera images" in cli("replay", data_dir / "bags/watercan.bag").output
