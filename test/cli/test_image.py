import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from vrd_depth_ros.camera.pictures import read_picture, write_picture
from vrd_depth_ros.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch, motorcycle):
    monkeypatch.chdir(tmp_path)
    write_picture(tmp_path / "photo.png", motorcycle.rgb)
    boxes = [{"label": each.label, "score": 0.9, "box": each.box} for each in motorcycle.detections]
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    matrix = [motorcycle.fx, 0, motorcycle.cx, 0, motorcycle.fy, motorcycle.cy, 0, 0, 1]
    (tmp_path / "camera.yaml").write_text(f"width: 741\nheight: 500\nk: {matrix}\n")
    return lambda line: CliRunner().invoke(app, ["image", *line.split()])


def test_it_writes_the_graph_millimetres_and_overlay(run, tmp_path, motorcycle):
    result = run(
        "photo.png --detections boxes.json --camera-info camera.yaml --out new/out "
        "-p min_relation_score:=0 -p max_relations:=4 -p outdoor_check:=false"
    )
    assert result.exit_code == 0, result.output
    assert "6 objects and 4 relations" in result.output
    out = tmp_path / "new/out"
    objects = json.loads((out / "graph.json").read_text())["objects"]
    assert [each["label"] for each in objects] == [each.label for each in motorcycle.detections]
    depth = cv2.imread(str(out / "depth.png"), cv2.IMREAD_UNCHANGED)
    assert (depth.dtype, depth.shape) == (np.uint16, (500, 741))
    assert np.median(depth[230:330, 300:450]) / 1000 == pytest.approx(
        objects[0]["position"][2], rel=0.2
    )
    assert 0 < np.mean(read_picture(out / "overlay.png") != motorcycle.rgb) < 0.3


def test_it_replaces_its_own_results_unless_one_is_its_input(run, tmp_path):
    for most in (1, 2):
        line = f"--detections boxes.json --out . -p min_relation_score:=0 -p max_relations:={most}"
        assert run(f"photo.png {line}").exit_code == 0
        assert len(json.loads((tmp_path / "graph.json").read_text())["relations"]) == most
    assert "would overwrite the input" in run(f"overlay.png {line}").output


def test_the_bundled_detector_serves_when_no_boxes_are_given(run, tmp_path):
    result = run("photo.png --out out")
    assert "intrinsics are unknown" in result.output
    objects = json.loads((tmp_path / "out/graph.json").read_text())["objects"]
    assert "motorcycle" in [each["label"] for each in objects]
    assert objects[0]["position"] is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.png --out out", "Cannot read the picture absent.png"),
        ("photo.png --detections camera.yaml --out out", "detections in camera.yaml"),
        ("photo.png --camera-info boxes.json --out out", "calibration boxes.json"),
        ("photo.png --out boxes.json", "is a file"),
        ("photo.png --detections out/graph.json --out out", "would overwrite the input"),
        ("photo.png --out out -p model:=nowhere", "No model bundle"),
        ("photo.png --out out -p threads:=many", "threads must be"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(run, tmp_path, line, message):
    result = run(line)
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "out").exists()
