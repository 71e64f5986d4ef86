"""Every shape of bag gives the graphs of the plain one, or says why it cannot."""

import gzip
import os
import re
import resource
import shutil
import sqlite3
import struct
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores

from support import bags, inputs
from vrd_depth_ros.messages.definitions import VISION_MSGS, typestore
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.replay.bag_reader import open_bag
from vrd_depth_ros.replay.bag_storage import zstd
from vrd_depth_ros.replay.errors import ReplayError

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


def without_metadata(path):
    (path / "metadata.yaml").unlink()
    return path


def with_other_qos(path):
    profile = (
        "[{history: 3, depth: 0, reliability: 1, durability: 2, deadline: {sec: 0, nsec: 0}, "
        "lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: "
        "{sec: 0, nsec: 0}, avoid_ros_namespace_conventions: false}]"
    )

    def change(metadata):
        for topic in metadata["topics_with_message_count"]:
            topic["topic_metadata"]["offered_qos_profiles"] = profile

    bags.edit_metadata(path, change)
    return path


def with_sql(script):
    def write(path, rows):
        with closing(
            sqlite3.connect(bags.write_bag(path, rows, "sqlite3") / "bag.db3")
        ) as database:
            database.executescript(script)
        return path

    return write


def with_an_unmerged_log(path, rows):
    """What rosbag2's `resilient` preset leaves when the recorder is killed."""
    with closing(sqlite3.connect(bags.write_bag(path, rows, "sqlite3") / "bag.db3")) as database:
        database.executescript(
            "CREATE TABLE kept AS SELECT * FROM messages; DELETE FROM messages;"
            "PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM kept;"
        )
        return without_metadata(shutil.copytree(path, path.with_suffix(".copy")))


def with_mcap(profile="ros2", backwards=False, **options):
    """The mcap library's writer, whose options are those of rosbag2's plugin and of the command."""

    def write(path, rows):
        library, path = pytest.importorskip("mcap.writer"), path.with_suffix(".mcap")
        given = {
            "index_types": library.IndexType[options.get("index_types", "ALL")],
            "compression": library.CompressionType[options.get("compression", "ZSTD")],
        }
        with path.open("wb") as file:
            writer, channels = library.Writer(file, **options | given), {}
            writer.start(profile)
            writer.register_channel(
                "/notes", "json", writer.register_schema("N", "jsonschema", b"")
            )
            writer.add_attachment(0, 0, "calibration.yaml", "text/plain", b"k: []")
            for topic, at, message in rows[::-1] if backwards else rows:
                name = message.__msgtype__
                if topic not in channels:
                    text = typestore().generate_msgdef(name, ros_version=2)[0].encode()
                    spelt = name if profile else name.replace("/msg/", "/")
                    schema = writer.register_schema(spelt, "ros2msg", text)
                    channels[topic] = writer.register_channel(topic, "cdr", schema)
                raw = bytes(typestore().serialize_cdr(message, name))
                writer.add_message(channels[topic], at, raw, at)
            writer.finish()
        return path

    return write


NO_SUMMARY = {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False}
SHAPES = {
    "mcap library": with_mcap(),
    "LZ4 chunks": with_mcap(compression="LZ4", chunk_size=1),
    "no message indexes": with_mcap(index_types="CHUNK"),
    "only message indexes": with_mcap(index_types="MESSAGE", **NO_SUMMARY),
    "no indexes or summary": with_mcap(index_types="NONE", compression="NONE", **NO_SUMMARY),
    "no chunks": with_mcap(use_chunking=False),
    "no chunks, out of order": with_mcap(backwards=True, use_chunking=False),
    "chunks out of order": with_mcap(backwards=True, index_types="NONE", chunk_size=400_000),
    "no profile": with_mcap(profile=""),
    "definitions that were not found": with_sql(
        "UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''"
    ),
    "write-ahead log": with_an_unmerged_log,
    "# in the path": lambda path, rows: bags.write_humble_bag(path, rows).rename(f"{path}#2"),
    "bare zstd": lambda *given: bags.write_bag(*given, "sqlite3", "file") / "bag.db3.zstd",
    "bare, compressed messages": lambda *row: bags.write_bag(*row, "mcap", "message") / "bag.mcap",
    "bare mcap": lambda path, rows: bags.write_bag(path, rows) / "bag.mcap",
    "metadata file": lambda path, rows: bags.write_bag(path, rows) / "metadata.yaml",
    "sqlite": lambda path, rows: bags.write_bag(path, rows, "sqlite3"),
    "bare sqlite": lambda path, rows: bags.write_bag(path, rows, "sqlite3") / "bag.db3",
    "compressed chunks": lambda path, rows: bags.write_bag(path, rows, "mcap", "storage"),
    "compressed file": lambda path, rows: bags.write_bag(path, rows, "sqlite3", "file"),
    "compressed messages": lambda path, rows: bags.write_bag(path, rows, "sqlite3", "message"),
    "split": bags.write_split_bag,
    "split without metadata": lambda *given: without_metadata(bags.write_split_bag(*given)),
    "QoS only in the metadata": lambda *given: with_other_qos(bags.write_bag(*given)),
    "Humble": bags.write_humble_bag,
    "bare Humble": lambda *given: bags.write_humble_bag(*given) / "bag.db3",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_bag_gives_the_same_messages(shape, photo, tmp_path):
    rows = bags.scene(photo, frames=4)
    with open_bag(SHAPES[shape](tmp_path / "bag", rows)) as bag:
        assert [topic.count for topic in bag.topics.values()] == [4, 4, 4]
        read = [(each.topic, each.time_ns, each.message()) for each in bag.records(bag.topics)]

    def serialised(rows):
        return [(*row[:2], typestore().serialize_cdr(row[2], row[2].__msgtype__)) for row in rows]

    assert serialised(read) == serialised(rows)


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


def test_a_damaged_message_is_counted_and_the_next_is_served(photo, replay):
    rows = bags.scene(photo)
    rows[0] = (*rows[0][:2], ("sensor_msgs/msg/Image", b"\0\1\0\0broken"))
    run = replay(rows)
    assert [graph["stamp_ns"] for graph in run.graphs] == [bags.stamp(1), bags.stamp(2)]
    assert run.metrics["drops"]["unreadable_image"] == 1
    assert "not a valid sensor_msgs/msg/Image" in run.output


def cut(path):
    path.write_bytes(path.read_bytes()[:-5000])
    return path


def text(path):
    path.write_text("not a bag")
    return path


UNREADABLE = {
    "does not exist": lambda path, rows: path,
    "is not a bag": lambda path, rows: text(path.with_suffix(".txt")),
    "mcap recover": lambda path, rows: cut(bags.write_bag(path, rows) / "bag.mcap").parent,
    "not a database": lambda path, rows: text(path.with_suffix(".db3")),
    "magic is invalid": lambda path, rows: text(path.with_suffix(".bag")),
    "Cannot read the bag": lambda *given: text(bags.write_bag(*given) / "metadata.yaml"),
    "lacks bag_1.mcap": lambda *given: (
        (bags.write_split_bag(*given) / "bag_1.mcap").unlink() or given[0]
    ),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_bag_names_the_cause(cause, photo, tmp_path):
    with pytest.raises(ReplayError, match=cause):
        bags.read_bag(UNREADABLE[cause](tmp_path / "bag", bags.scene(photo, 1)))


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


def zeros(gigabytes):
    return zstd.compress(bytes(1 << 24)) * 64 * gigabytes


def write(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def chunk_of(path, packed, declared):
    content = struct.pack("<QQQII4sQ", 0, 0, declared, 0, 4, b"zstd", len(packed)) + packed
    magic = b"\x89MCAP0\r\n"
    return write(path / "a.mcap", magic + struct.pack("<BQ", 6, len(content)) + content + magic)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
IMAGE = "sensor_msgs/msg/Image"
OVERSIZED = {
    "nested too deeply": lambda path: write(path / "metadata.yaml", b"- " * 10**6),
    "Cannot read": lambda path: write(path / "metadata.yaml", b"[" * 10**6),
    "lists no relative_file_paths": lambda path: write(path / "metadata.yaml", ALIASES.encode()),
    "is over 4 MiB": lambda path: write(path / "metadata.yaml", b"a: b\n" * 10**6),
    "chunk of over 256 MiB": lambda path: chunk_of(path, b"", 2**40),
    "of over 256 MiB": lambda path: chunk_of(path, zeros(4), 1),
    "a record is broken": lambda path: chunk_of(path, zstd.compress(bytes(10**8)), 10**8),
    "overruns": lambda path: chunk_of(
        path, zstd.compress(struct.pack("<BQHIII", 3, 2, 1, 0, 0, 0)), 1
    ),
    "over 500000 records": lambda path: chunk_of(
        path, zstd.compress((struct.pack("<BQ", 5, 22) + bytes(22)) * 6_000_000), 1
    ),
    "no ROS 1 bag": lambda path: os.truncate(write(path / "a.bag", b""), 2**31) or path,
    "times its size": lambda path: write(path / "a.db3.zstd", zeros(4)),
    "over 256 MiB": lambda path: bags.write_bag(path, [("/image", 1, (IMAGE, zeros(4)))]),
    "far larger": lambda path: with_sql(
        "UPDATE message_definitions SET encoded_message_definition = 'string[999999999] a'"
    )(path, [("/image", 1, (IMAGE, b"\0\1\0\0"))]),
}


@pytest.mark.parametrize("cause", OVERSIZED)
def test_an_oversized_bag_is_refused_within_a_gigabyte(cause, tmp_path):
    code = (
        "import sys, pathlib; from vrd_depth_ros.replay.bag_reader import open_bag\n"
        "with open_bag(pathlib.Path(sys.argv[1])) as bag: bag.first('/image')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, OVERSIZED[cause](tmp_path / "bag")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    last = done.stderr.rpartition("ReplayError: ")[2]
    assert cause in last and "Traceback" not in last, done.stderr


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


def test_recordings_made_side_by_side_are_merged_and_a_split_one_stays_in_order(tmp_path):
    (tmp_path / "both").mkdir()
    for name, times in {"a_9": (1, 5), "a_10": (7, 9), "a_11": (3,), "b_0": (2, 6, 8)}.items():
        rows = [(f"/{name[0]}", at, inputs.detections([], at)) for at in times]
        shutil.copy(bags.write_bag(tmp_path / name, rows) / f"{name}.mcap", tmp_path / "both")
    with open_bag(tmp_path / "both") as bag:
        assert [each.time_ns for each in bag.records(["/a", "/b"])] == [1, 2, 5, 6, 7, 8, 9, 3]


def test_a_split_bag_keeps_no_chunk_of_the_files_that_it_has_read(tmp_path):
    rows = [("/image", n + 1, inputs.raw(np.zeros((1000, 1000), "u1"), "mono8")) for n in range(20)]
    with open_bag(bags.write_split_bag(tmp_path / "bag", rows)) as bag:
        tracemalloc.start()
        count = sum(1 for _ in bag.records(["/image"]))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert count == 20 and held < 5e6
