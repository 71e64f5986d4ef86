import json
import re
from pathlib import Path

import numpy as np
import pytest

from vrd_depth_ros import Camera, DepthSource, Detection, InputError, Model, ModelError

PICTURE = np.zeros((48, 64, 3), np.uint8)


@pytest.fixture(scope="module")
def model():
    with Model(min_relation_score=0.0, labels="coco80") as loaded:
        yield loaded


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert re.search(r"^bench \(-\d", capsys.readouterr().out, re.M)
    assert len(json.loads(Path("graph.json").read_text())["objects"]) == 3
    assert Path("graph.dot").read_text().startswith("digraph")


def test_pictures_stand_alone_unless_they_have_stamps(model, motorcycle):
    def graph(detections, **stamp):
        return model.process(motorcycle.rgb, detections, **stamp).graph

    first = graph(motorcycle.detections)
    assert len(graph(motorcycle.detections[1:]).objects) == 5
    assert graph(motorcycle.detections) == first
    graph(motorcycle.detections, stamp_ns=0)
    assert graph(motorcycle.detections[1:], stamp_ns=10**8).objects[-1].detection_index == -1


def test_a_result_does_not_change_with_the_callers_buffers(model, motorcycle):
    rgb, millimetres = motorcycle.rgb.copy(), np.full((500, 741), 1500, np.uint16)
    camera = Camera.pinhole(1482, 1000, 2000)
    result = model.process(rgb, motorcycle.detections, camera=camera, sensor_depth=millimetres)
    rgb[:], millimetres[:] = 0, 0
    assert (result.depth == 1.5).all()
    assert result.graph.objects[0].depth_source == DepthSource.MEASURED
    assert result.points()["x"].min() == pytest.approx(-0.370 * 1.5, abs=1e-3)
    assert result.overlay().mean() > 50


def test_a_detectors_arrays_indices_and_bad_boxes(model):
    rows = np.float32([[1, 1, 9, 9], [5, 5, 30, 30], [9, 9, 20, 20], [9, 9, 9, 9]])
    labels = [41, "Dining_Table", "999", "cup"]
    detections = [Detection(label, row[0], row) for label, row in zip(labels, rows, strict=True)]
    result = model.process(PICTURE[..., 0], detections)
    objects = json.loads(result.to_json())["objects"]
    assert [each["label"] for each in objects] == ["cup", "dining table", ""]
    assert {"unknown_class", "box_empty", "no_intrinsics"} <= set(result.notices)
    with pytest.raises(InputError, match="needs intrinsics"):
        result.points()


def test_a_detectors_tensors_are_read_as_their_numbers(model):
    row = pytest.importorskip("torch").tensor([5, 5, 30, 30, 0.5, 41])
    found = Detection(row[5], row[4], row[:4], row[0].int())
    (cup,) = model.process(PICTURE, [found]).graph.objects
    assert (cup.id, cup.label, cup.score, cup.box) == ("5", "cup", 0.5, (5, 5, 30, 30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rgb": PICTURE / 255}, "uint8"),
        ({"rgb": PICTURE.transpose(2, 0, 1)}, r"shape \(3, 48, 64\)"),
        ({"rgb": None}, "uint8"),
        ({"rgb": PICTURE[:0]}, "64x0 pixels"),
        ({"camera": Camera.pinhole(480, 640, 500)}, "camera has 480x640"),
        ({"sensor_depth": np.ones((48, 48), np.float32)}, "sensor depth has 48x48"),
        ({"sensor_depth": PICTURE[..., 0]}, "16-bit millimetres"),
        ({"detections": [(1, 2, 3, 4)]}, "Expected Detection"),
        ({"detections": [Detection("cup", (1, 2, 3, 4), 0.9)]}, "Expected Detection"),
        ({"detections": [Detection("cup", None, (1, 2, 3, 4))]}, "Expected Detection"),
    ],
)
def test_bad_input_names_the_cause(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.process(**{"rgb": PICTURE, **arguments})


def test_a_bad_model_or_parameter_names_the_cause(tmp_path):
    with pytest.raises(ModelError, match="No model bundle"):
        Model(tmp_path)
    with pytest.raises(InputError, match="Did you mean max_relations"):
        Model(max_relation=3)


def test_sensor_depth_takes_its_unit_and_an_empty_map_is_left_unused():
    boxes = [Detection("cup", 1.0, (8, 8, 40, 40))]
    with Model(sensor_depth_unit=0.0001, outdoor_check=False) as model:
        measured, empty = (
            model.process(PICTURE, boxes, sensor_depth=np.full((48, 64), value, np.uint16))
            for value in (14000, 0)
        )
    assert measured.graph.objects[0].depth == pytest.approx(1.4)
    assert empty.graph.objects[0].depth_source == DepthSource.PREDICTED
    assert "sensor_depth_empty" in empty.notices


def test_detections_are_checked_as_the_node_checks_them(motorcycle):
    with Model(labels="coco91") as model:
        shares = model.process(motorcycle.rgb, [Detection("cup", 0.9, (0.1, 0.1, 0.5, 0.5))])
        odd = model.process(motorcycle.rgb, [Detection("\x01", 0.9, (9, 9, 99, 99), None)])
    assert "not normalised" in shares.notices["boxes_do_not_fit"]
    assert [(each.id, each.label) for each in odd.graph.objects] == [("0", "person")]
