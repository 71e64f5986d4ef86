"""That the measuring commands measure what they say; no test here asks for a speed."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from support.backends import default_graphs, running
from vrd_depth_ros.backends import BackendError, gpu_present
from vrd_depth_ros.backends.export.modules import Modules
from vrd_depth_ros.backends.yardsticks import yardstick_input
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.tools.benchmark import check, stages
from vrd_depth_ros.tools.benchmark.measuring import percentiles


def measured(tmp_path, line):
    path = tmp_path / "results.json"
    result = CliRunner().invoke(app, [*line.split(), "--json", str(path)])
    assert result.exit_code == 0, result.output
    return json.loads(path.read_text())


def test_bench_compares_the_detector_with_pytorchs(tmp_path, motorcycle):
    write_picture(tmp_path / "photo.png", motorcycle.rgb)
    found = measured(tmp_path, f"bench --detector {tmp_path} -p backend:=openvino")
    confident, published = found["boxes"]
    assert 0 < confident["kept"] == confident["boxes"] <= published["boxes"]
    assert 0 < found["detector_ms"] < found["detection_depth_and_graph_ms"]
    assert (found["pictures"], found["detector"].split()[0]) == (1, "OpenVINO")


def test_bench_covers_every_interface_stage_and_yardstick(tmp_path):
    line = "bench --size vga --objects 0 --objects 20 --frames 1 -p backend:=openvino -p threads:=2"
    found = measured(tmp_path, f"{line} --against {open_bundle().folder}")
    interfaces = {"messages", "python", "replay"} | (
        {"live"} if "live_not_timed" not in found else set()
    )
    assert ("live" in interfaces) == stages.ros_messages_available()
    rows = {(row["interface"], row["objects"]): row for row in found["frames"]}
    assert set(rows) == {(name, objects) for name in interfaces for objects in (0, 20)}
    assert all(row["frames"] == 1 and row["p50_ms"] > 0 < row["peak_mb"] for row in rows.values())
    spent = {row["stage"]: row["p50_ms"] for row in found["stages"] if row["objects"] == 20}
    assert spent.pop(stages.DETECTIONS_TO_GRAPH) == found["detections_to_graph_20_objects_ms"]
    assert min(spent.values()) > 0
    assert sum(spent.values()) == pytest.approx(rows["messages", 20]["p50_ms"])
    assert "int8" not in {row["precision"] for row in found["peer"]}
    assert found["times_faster_than_peer"] == pytest.approx(found["peer_ms"] / found["frame_ms"])
    assert found["share_of_ceiling_percent"] > 0
    assert found["times_faster_than_it"] > 0
    assert found["warm_start_s"] > 0
    ratio = found["peer_ms"] / found["moving_frame_ms"]
    assert found["moving_times_faster_than_peer"] == pytest.approx(ratio)
    assert re.fullmatch(r"scale from .*motion.*; [1-9]\d* objects .*", found["moving_frame"])
    if "live" in interfaces:
        rates = [found[f"live_graphs_per_second_{name}"] for name in ("all_outputs", "alone")]
        assert found["all_outputs_percent"] == pytest.approx(100 * rates[0] / rates[1])


def test_the_summary_compares_sizes_and_times_crowds_and_the_image_command(tmp_path):
    found = measured(tmp_path, "bench --summary --frames 1 --no-peer")
    frames = {(r["interface"], r["size"]): r for r in found["frames"] if r["objects"] == 20}
    for name in ("replay", *(["live"] if stages.ros_messages_available() else [])):
        ratio = frames[name, "1080p"]["p50_ms"] / frames[name, "vga"]["p50_ms"]
        assert found[f"{name}_1080p_over_vga"] == pytest.approx(ratio)
        assert found[f"{name}_1080p_peak_mb"] == frames[name, "1080p"]["peak_mb"]
    assert all(found[f"detections_to_graph_{count}_objects_ms"] > 0 for count in (100, 256))
    assert found["image_command_s"] > 0
    assert found["1080p_over_vga"] == pytest.approx(found["1080p_ms"] / found["frame_ms"])
    assert "peer_ms" not in found


def test_the_peer_is_depth_anything_v2_small():
    import torch

    peer = Modules(open_bundle()).module("peer")
    assert sum(weight.numel() for weight in peer.parameters()) == pytest.approx(24.8e6, rel=0.005)
    with torch.no_grad():
        assert peer(torch.from_numpy(yardstick_input("peer")["input"])).shape == (1, 280, 504)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench --size 8k", "vga, 1080p, 4k"),
        ("bench --interface grpc", "messages, python, replay, live"),
        ("bench --objects 5 --against x", "VGA with 20 objects"),
        ("bench --summary --size 4k", "its own cases"),
        ("bench --summary --detector nowhere", "does not exist"),
        ("check --backend cuda", "tensorrt"),
    ],
)
def test_a_bad_option_lists_the_choices(line, message):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 1
    assert message in result.output


def test_percentiles():
    assert percentiles(range(1, 201)) == {"p50_ms": 100.5, "p99_ms": 199}
    assert percentiles([3, 1, 2]) == {"p50_ms": 2, "p99_ms": 3}


def test_check_reports_parity_latency_and_memory(tmp_path):
    found = measured(tmp_path, "check --backend openvino -p precision:=fp32 --frames 2")
    (row,) = found["results"]
    assert found["openvino_fp32"].startswith("passed on OpenVINO")
    assert "2, 21, 256 objects" in found["compared_with"]
    assert row["depth_error_percent"] < 0.01
    assert min(row["image_ms"], row["relations_ms"], row["frame_p50_ms"], row["resident_mb"]) > 0
    assert row["gpu_mb"] is None


def test_check_sees_a_slot_that_is_overwritten(monkeypatch):
    with running("openvino", "fp32") as runner:
        encode = runner.encode
        monkeypatch.setattr(runner, "encode", lambda image, slot: encode(np.array(image), 0))
        with pytest.raises(BackendError, match="with 12 objects"):
            check._parity(runner, [default_graphs().reference])


@pytest.mark.skipif(gpu_present(), reason="needs a machine without a GPU")
def test_check_fails_where_it_can_check_nothing():
    result = CliRunner().invoke(app, ["check"])
    assert result.exit_code == 1
    assert "No GPU backend can run here" in result.output
