"""Every shape of bag gives the messages of the plain one."""

import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from support import bags, inputs
from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.replay.bag_reader import open_bag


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
    "definitions that were not found": bags.with_sql(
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
