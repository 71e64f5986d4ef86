"""Real bags, in the shapes that recorders leave them in."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from support import inputs
from vrd_depth_ros.messages.definitions import register, typestore
from vrd_depth_ros.replay.bag_reader import open_bag

START = 1_700_000_000 * 10**9
MS = 10**6


def stamp(number, period_ms=100):
    return START + number * period_ms * MS


def scene(photo, frames=3, period_ms=100, names=("/image", "/camera_info", "/detections")):
    """(topic, time, message) rows of a still camera; a name of None leaves that topic out."""
    rows = []
    for at in (stamp(number, period_ms) for number in range(frames)):
        messages = (
            inputs.raw(photo.rgb, "rgb8", at),
            inputs.camera_info(photo.rgb.shape[1::-1], photo.fx, at),
            inputs.detections([inputs.detection(d.label, d.box) for d in photo.detections], at),
        )
        rows += [(name, at + n * MS, messages[n]) for n, name in enumerate(names) if name]
    return rows


def store_with(package, texts, base=Stores.ROS2_HUMBLE):
    store = get_typestore(base)
    register(store, package, texts)
    return store


def build(store, type_name, values):
    """A message of any store from nested dicts; what they leave out is zero or empty."""

    def field(kind, detail, value):
        if kind == Nodetype.NAME:
            return build(store, detail, value or {})
        if kind == Nodetype.BASE:
            return value or ("" if detail[0] == "string" else 0)
        (inner, item), length = detail
        if inner == Nodetype.NAME:
            return [build(store, item, each) for each in value or ()]
        zeros = [0] * length * (kind == Nodetype.ARRAY)
        return np.array(zeros if value is None else value, item[0])

    fields = store.fielddefs[type_name][1]
    return store.types[type_name](*(field(*kind, values.get(name)) for name, kind in fields))


def write_bag(path, rows, storage="mcap", compression="none", store=None):
    """A row's message may be a (type name, bytes) pair."""
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    mode = rosbag2.CompressionMode[compression.upper()]
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, time_ns, message in sorted(rows, key=lambda row: row[1]):
            name, raw = message if isinstance(message, tuple) else (message.__msgtype__, None)
            types = store if store and name in store.types else typestore()
            if topic not in connections:
                unknown = {"msgdef": "uint8[] data", "rihs01": "RIHS01_"}
                given = {"typestore": types} if name in types.types else unknown
                connections[topic] = writer.add_connection(topic, name, **given)
            writer.write(connections[topic], time_ns, raw or types.serialize_cdr(message, name))
    return path


def write_ros1_bag(path, rows, store, compression=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression.upper()])
    connections = {}
    with writer:
        for topic, time_ns, message in rows:
            name = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            writer.write(connections[topic], time_ns, store.serialize_ros1(message, name))
    return path


def edit_metadata(path, change):
    document = yaml.safe_load((path / "metadata.yaml").read_text())
    change(document["rosbag2_bagfile_information"])
    (path / "metadata.yaml").write_text(yaml.safe_dump(document))


def write_humble_bag(path, rows, store=None):
    """SQLite schema 3 and metadata version 5, which have no message definitions."""
    write_bag(path, rows, "sqlite3", store=store)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.executescript(
            "DROP TABLE message_definitions; DELETE FROM metadata;"
            "UPDATE schema SET schema_version = 3; UPDATE topics SET offered_qos_profiles = '';"
        )

    def as_version_5(metadata):
        metadata["version"] = 5
        for topic in metadata["topics_with_message_count"]:
            topic["topic_metadata"]["offered_qos_profiles"] = ""
            del topic["topic_metadata"]["type_description_hash"]

    edit_metadata(path, as_version_5)
    return path


def write_split_bag(path, rows):
    """One file for each message, so that there are more than ten."""
    write_bag(path, rows)
    next(path.glob("*.mcap")).unlink()
    names = [f"{path.name}_{number}.mcap" for number in range(len(rows))]
    for name, row in zip(names, rows, strict=True):
        (write_bag(path / "part", [row]) / "part.mcap").rename(path / name)
        shutil.rmtree(path / "part")
    edit_metadata(path, lambda metadata: metadata.update(relative_file_paths=names))
    return path


def read_bag(path):
    """Each topic's messages."""
    with open_bag(path) as bag:
        return {name: [each.message() for each in bag.records([name])] for name in bag.topics}


def with_sql(script):
    def write(path, rows):
        with closing(sqlite3.connect(write_bag(path, rows, "sqlite3") / "bag.db3")) as database:
            database.executescript(script)
        return path

    return write
