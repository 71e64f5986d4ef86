"""The bag, the JSON lines and the pictures that a replay writes."""

import json
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from support import bags, inputs
from support.bags import stamp
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.graph.json_lines import graph_to_dict
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.stream.outputs import TOPICS


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_the_bag_defines_its_types_and_has_the_qos_that_humble_parses(
    storage, photo, replay, tmp_path
):
    out = tmp_path / "out"
    run = replay(bags.scene(photo, 2), "--out", out, "--record", "all", "--storage", storage)
    with AnyReader([out]) as reader:
        assert {c.topic: c.msgtype for c in reader.connections} == {
            f"/vrd_depth/{name}": kind for name, kind in TOPICS.items()
        }
        rows = [
            (c.topic, at, reader.deserialize(raw, c.msgtype)) for c, at, raw in reader.messages()
        ]
    assert [at for _, at, _ in rows] == [stamp(0)] * len(TOPICS) + [stamp(1)] * len(TOPICS)
    graphs = [graph_from_message(each) for topic, _, each in rows if topic.endswith("graph")]
    for written, line in zip(map(graph_to_dict, graphs), run.graphs, strict=True):
        assert (written["stamp_ns"], written["relations"]) == (line["stamp_ns"], line["relations"])

    metadata = yaml.safe_load((out / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"]) == (8, storage)
    for topic in metadata["topics_with_message_count"]:
        # Humble loads this field as a string, and the policies in it as rmw's integers.
        (qos,) = yaml.safe_load(topic["topic_metadata"]["offered_qos_profiles"])
        assert [qos[key] for key in ("history", "reliability", "durability")] == [1, 1, 2]
        assert qos["deadline"] == {"sec": 9223372036, "nsec": 854775807}


@pytest.mark.ros
def test_rclpy_reads_every_message(photo, replay, tmp_path):
    from importlib import import_module

    from rclpy.serialization import deserialize_message

    run = replay(bags.scene(photo, 1), "--out", tmp_path / "out", "--record", "all")
    read = {}
    with AnyReader([tmp_path / "out"]) as reader:
        for connection, _, raw in reader.messages():
            package, _, name = connection.msgtype.split("/")
            kind = getattr(import_module(f"{package}.msg"), name)
            read[connection.topic.removeprefix("/vrd_depth/")] = deserialize_message(raw, kind)
    assert read.keys() == TOPICS.keys()
    labels = [each["label"] for each in run.graphs[0]["objects"]]
    assert [each.label for each in read["scene_graph"].objects] == labels
    assert [d.results[0].hypothesis.class_id for d in read["detections_3d"].detections] == labels
    assert {marker.pose.orientation.w for marker in read["markers"].markers} == {1}
    assert len(read["depth/image"].data) == 370 * 250 * 4


def test_two_runs_write_the_same_bytes(photo, replay, tmp_path):
    first = replay(bags.scene(photo), "--out", tmp_path / "a/out")
    second = replay(first.bag, "--out", tmp_path / "b/out")
    assert len(first.graphs) == 3
    assert first.lines.read_bytes() == second.lines.read_bytes()
    assert (tmp_path / "a/out/out.mcap").read_bytes() == (tmp_path / "b/out/out.mcap").read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("option", ["--out", "--jsonl", "--pictures", "--json", "--report"])
def test_an_output_is_replaced_only_when_told_and_when_the_run_can_start(
    option, photo, cli, tmp_path
):
    short, long = (bags.write_bag(tmp_path / f"in{n}", bags.scene(photo, n)) for n in (1, 2))
    output = (option, tmp_path / "results/output")
    assert cli("replay", short, *output).exit_code == 0
    before = contents(tmp_path)
    refused = cli("replay", long, *output)
    assert (refused.exit_code, "--overwrite" in refused.output) == (1, True)
    assert cli("replay", long, *output, "--overwrite", "--image-topic", "/x").exit_code == 1
    assert contents(tmp_path) == before
    assert cli("replay", long, *output, "--overwrite").exit_code == 0
    assert contents(tmp_path) != before


def test_inputs_and_other_files_are_never_replaced(photo, cli, tmp_path):
    bag = bags.write_bag(tmp_path / "bag", bags.scene(photo, 1))
    truth, thesis = tmp_path / "truth.jsonl", tmp_path / "documents/thesis.txt"
    thesis.parent.mkdir()
    for path in (truth, thesis):
        path.write_text("precious")
    (tmp_path / "link").symlink_to(bag)
    before = contents(tmp_path)
    for cause, words in (
        ("would overwrite the input", (bag, "--out", tmp_path / "link")),
        ("would overwrite the input", (bag / "bag.mcap", "--out", bag)),
        ("would overwrite the input", (bag, "--json", bag / "metadata.yaml")),
        ("would overwrite the input", (bag, "--truth", truth, "--jsonl", truth)),
        ("the output of --jsonl", (bag, "--jsonl", tmp_path / "x", "--json", tmp_path / "x")),
        ("holds thesis.txt", (bag, "--out", thesis.parent)),
        ("'#' in its path", (bag, "--out", f"{thesis}#2", "--storage", "sqlite3")),
        ("writes a folder", (bag, "--out", thesis)),
        ("Cannot write", (bag, "--report", thesis / "report.html")),
    ):
        result = cli("replay", *words, "--overwrite")
        assert (result.exit_code, cause in result.output) == (1, True), result.output
    assert contents(tmp_path) == before


def test_a_users_own_recordings_pictures_and_corrections_are_never_replaced(photo, cli, tmp_path):
    bag, recordings = (bags.write_bag(tmp_path / name, bags.scene(photo, 1)) for name in "ab")
    photos, corrected = tmp_path / "photos", tmp_path / "corrected"
    photos.mkdir()
    for path in (photos / "0001.jpg", tmp_path / "p.yaml"):
        path.write_text("max_rate: 0")
    assert cli("replay", bag, "--pictures", corrected).exit_code == 0
    (corrected / "graphs.jsonl").write_text("a day's work")
    before = contents(tmp_path)
    for output in (
        ("--out", recordings),
        ("--pictures", photos),
        ("--pictures", corrected),
        ("--json", tmp_path / "p.yaml"),
    ):
        for flag in ((), ("--overwrite",)):
            result = cli("replay", bag, *output, *flag)
            assert (result.exit_code, "never replaced" in result.output) == (1, True)
            assert "--overwrite" not in result.output
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("number", "storage"), [(signal.SIGINT, "mcap"), (signal.SIGTERM, "sqlite3")]
)
def test_an_interrupted_run_leaves_whole_outputs_and_needs_no_ros(
    number, storage, photo, loaded, tmp_path
):
    bag = bags.write_bag(tmp_path / "bag", bags.scene(photo, 200))
    out, lines, metrics = tmp_path / "out", tmp_path / "lines", tmp_path / "metrics"
    program = (
        "import sys; sys.modules['rclpy'] = None; import vrd_depth_ros.cli.main as m; m.main()"
    )
    options = ["--out", out, "--storage", storage, "--jsonl", lines, "--json", metrics]
    command = [sys.executable, "-c", program, "replay", bag, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (lines.exists() and lines.stat().st_size):
            time.sleep(0.01)
        process.send_signal(number)
        errors = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    assert "/200" in errors
    graphs = list(map(json.loads, lines.read_text().splitlines()))
    assert 0 < len(graphs) == len(bags.read_bag(out)["/vrd_depth/scene_graph"]) < 200
    verdict = json.loads(metrics.read_text())
    assert (verdict["interrupted"], verdict["passed"]) == (True, False)


def test_a_bag_that_breaks_halfway_leaves_a_readable_output(photo, replay, tmp_path):
    bag = bags.write_bag(tmp_path / "bag", bags.scene(photo, 16), compression="storage")
    data = (bag / "bag.mcap").read_bytes()
    last = data.rindex(b"\x28\xb5\x2f\xfd")
    (bag / "bag.mcap").write_bytes(data[:last] + b"oops" + data[last + 4 :])
    run = replay(bag, "--out", tmp_path / "out", code=1)
    assert "Cannot read the bag" in run.output
    assert 0 < len(run.graphs) == len(bags.read_bag(tmp_path / "out")["/vrd_depth/scene_graph"])


def test_a_run_that_fails_leaves_every_earlier_output(photo, cli, tmp_path):
    sound = bags.write_bag(tmp_path / "sound", bags.scene(photo, 1))
    broken = bags.write_bag(tmp_path / "broken", bags.scene(photo, 8), compression="storage")
    head, _, tail = (broken / "broken.mcap").read_bytes().rpartition(b"\x28\xb5\x2f\xfd")
    (broken / "broken.mcap").write_bytes(head + b"oops" + tail)
    rows = [("/image", stamp(0), inputs.raw(photo.rgb, "hsv8", stamp(0)))]
    useless = bags.write_bag(tmp_path / "useless", rows)
    options = ["--overwrite", "--no-detect", "--report", tmp_path / "out/report.html"]
    for name in ("out", "jsonl", "pictures", "json"):
        options += [f"--{name}", tmp_path / name]
    assert cli("replay", sound, *options).exit_code == 0
    before = contents(tmp_path)
    assert [cli("replay", bag, *options).exit_code for bag in (broken, useless)] == [1, 1]
    assert contents(tmp_path) == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_full_disk_is_named_and_leaves_the_earlier_bag(storage, photo, cli, tmp_path):
    bag = bags.write_bag(tmp_path / "bag", bags.scene(photo, 8))
    words = ("replay", bag, "--out", tmp_path / "out", "--storage", storage, "--overwrite")
    assert cli(*words).exit_code == 0
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        result = cli(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.exit_code, f"Cannot write {tmp_path / 'out'}" in result.output) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("degrees", [0, 90])
def test_saved_pictures_are_an_upright_dataset(degrees, photo, replay, tmp_path):
    options = ("--pictures", tmp_path / "set", "-p", f"image_rotation:={degrees}")
    run = replay(bags.scene(photo, 2), *options)
    _, scene = read_dataset(tmp_path / "set").scenes
    upright = np.rot90(photo.rgb, -degrees // 90)
    assert np.abs(scene.rgb().astype(int) - upright).mean() < 5
    x0, y0, x1, y1 = photo.detections[0].box
    box = (250 - y1, x0, 250 - y0, x1) if degrees else (x0, y0, x1, y1)
    assert scene.boxes[0] == pytest.approx(box, abs=1e-3)
    assert len(scene.relations) == len(run.graphs[1]["relations"])
    scored = replay(run.bag, "--truth", tmp_path / "set/graphs.jsonl", *options[2:]).metrics
    assert (scored["object_recall"], scored["R@50"]) == (100, 100)


def test_a_bag_without_detections_gives_depth_or_uses_the_detector(photo, cli, replay, tmp_path):
    bag = bags.write_bag(tmp_path / "bag", bags.scene(photo, 1)[:2])
    plain = cli("replay", bag, "--out", tmp_path / "out")
    assert (plain.exit_code, "--detect" in plain.output) == (0, True)
    assert len(bags.read_bag(tmp_path / "out")["/vrd_depth/depth/image"]) == 1
    detected = replay(bag)
    assert "motorcycle" in [each["label"] for each in detected.graphs[0]["objects"]]
    assert detected.metrics["topics"]["detector"] == "facebook/detr-resnet-50"


def test_outputs_inside_one_another_are_replaced_by_the_same_command(photo, cli, tmp_path):
    out = tmp_path / "run"
    options = ("--out", out, "--pictures", out / "set", "--json", out / "a.json", "--overwrite")
    for frames in (2, 1):
        bag = bags.write_bag(tmp_path / f"bag{frames}", bags.scene(photo, frames))
        result = cli("replay", bag, *options)
        assert result.exit_code == 0, result.output
        assert len(bags.read_bag(out)["/vrd_depth/scene_graph"]) == frames
        assert len(list(out.glob("set/*.jpg"))) == frames
