"""A damaged or oversized bag gives what it can, or says why it cannot."""

import os
import resource
import struct
import subprocess
import sys

import pytest

from support import bags
from vrd_depth_ros.replay.bag_storage import zstd
from vrd_depth_ros.replay.errors import ReplayError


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
    "far larger": lambda path: bags.with_sql(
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
