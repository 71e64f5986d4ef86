"""Oversized and deeply nested files, through every reader that users give a file to."""

import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

from support.datasets import noise, write_pixels
from vrd_depth_ros.camera.calibration_files import read_calibration
from vrd_depth_ros.core.documents import parse_yaml
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.datasets.vg150 import ARRAYS
from vrd_depth_ros.detections.files import read_detections
from vrd_depth_ros.detections.labels import load_vocabulary
from vrd_depth_ros.graph.json_lines import read_graph_lines
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.settings.files import load_settings

READERS = {
    **dict.fromkeys(
        ("a.yaml", "a.json", "a.txt", "a.csv", "a.pbtxt"), lambda path: load_vocabulary(str(path))
    ),
    "params.yaml": lambda path: load_settings(file=path),
    "camera.yaml": read_calibration,
    "boxes.json": read_detections,
    "graphs.jsonl": lambda path: list(read_graph_lines(path)),
    "manifest.json": lambda path: open_bundle(path.parent),
    "annotations_train.json": lambda path: read_dataset(path.parent),
    "a.xml": lambda path: read_dataset(path.parent),
}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def refusal(read, *arguments):
    tracemalloc.start()
    try:
        with pytest.raises(VrdDepthError) as caught:
            read(*arguments)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert len(str(caught.value)) < 600
    return str(caught.value)


@pytest.mark.parametrize("name", READERS)
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(4 << 30)
    assert "MB long, the limit" in refusal(READERS[name], tmp_path / name)


@pytest.mark.parametrize("name", [name for name in READERS if ".json" in name or ".yaml" in name])
@pytest.mark.parametrize("level", ["[", '{"a":'])
def test_deep_nesting_is_refused(tmp_path, name, level):
    (tmp_path / name).write_text(level * 50_000)
    # Newer releases of libyaml stop first, in their own words.
    assert re.search("nested too deeply|nesting depth", refusal(READERS[name], tmp_path / name))


@pytest.mark.parametrize("name", [name for name in READERS if ".yaml" in name])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS, "aliases"),
        (f"a: &a {'x' * 50_000}\nthreads: [{'*a, ' * 5000}]", "aliases"),
        ("names: &a {names: *a}", "recursive"),
    ],
    ids=["nested", "long", "circular"],
)
def test_aliases_that_grow_without_bound_are_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in refusal(READERS[name], tmp_path / name)


def test_ordinary_aliases_are_read():
    assert parse_yaml(b"a: &a [on, no]\nb: *a") == {"a": ["on", "no"], "b": ["on", "no"]}


@pytest.mark.parametrize(
    "text",
    ["%YAML:1.0\na: " + "[" * 99_999, '<?xml version="1.0"?><opencv_storage>' + "<a>" * 99_999],
    ids=["yaml", "xml"],
)
def test_deep_nesting_never_reaches_opencv(tmp_path, text):
    (tmp_path / "camera").write_text(text)
    assert "nested too deeply" in refusal(read_calibration, tmp_path / "camera")


def test_a_huge_depth_map_is_refused_from_its_header(tmp_path):
    write_pixels(tmp_path / "rgb/1.png", noise())
    write_pixels(path := tmp_path / "depth/1.png", np.ones((48, 64), np.uint16))
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    assert "50 megapixels" in refusal(read_dataset(tmp_path).scenes[0].depth)
    path.unlink()
    np.lib.format.open_memmap(path.with_suffix(".npy"), "w+", np.float32, (30_000, 30_000))
    assert "50 megapixels" in refusal(read_dataset(tmp_path).scenes[0].depth)


def test_huge_hdf5_arrays_are_refused_from_their_shapes(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "VG-SGG.h5", "w") as file:
        for name in ARRAYS:
            file.create_dataset(name, (10**9,), np.int32)
    assert "far larger" in refusal(read_dataset, tmp_path)


def test_a_file_of_countless_small_values_is_refused_unparsed(tmp_path):
    (tmp_path / "boxes.json").write_text("[" + "[]," * 1_000_000 + "[]]")
    assert "far more values" in refusal(read_detections, tmp_path / "boxes.json")
