import os
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
import torch
import transformers

from vrd_depth_ros.backends import BackendError
from vrd_depth_ros.backends.detection import detector_input
from vrd_depth_ros.backends.openvino.runtime import OpenVinoExecutable
from vrd_depth_ros.detections.detection import box_array, box_iou
from vrd_depth_ros.detections.labels import VOCABULARIES
from vrd_depth_ros.detector import DetectorError, open_detector
from vrd_depth_ros.detector.boxes import to_detections
from vrd_depth_ros.settings import Settings


@pytest.fixture(scope="module")
def detector():
    return open_detector()


@pytest.fixture(scope="module")
def upright(detector):
    return detector.detect(skimage.data.coffee())


def test_finds_the_objects_of_a_photograph_best_first(upright):
    assert {each.label for each in upright} == {"cup", "spoon", "dining table"}
    assert [each.score for each in upright] == sorted((e.score for e in upright), reverse=True)
    cup = box_array(each for each in upright if each.label == "cup")
    assert box_iou(cup, np.float32([[170, 18, 412, 305]])).item() > 0.8


def test_a_sideways_camera_gives_boxes_in_its_own_pixels(detector, upright):
    photograph = skimage.data.coffee()
    sideways = detector.detect(np.rot90(photograph), rotation=90)
    x0, y0, x1, y1 = box_array(upright).T
    width = photograph.shape[1]
    expected = np.stack([y0, width - x1, y1, width - x0], 1)
    np.testing.assert_allclose(box_array(sideways), expected, atol=0.01)


@pytest.fixture(scope="module")
def eager():
    return open_detector(settings=Settings(backend="torch"))


@pytest.mark.parametrize(("precision", "least_iou"), [("fp32", 0.98), ("auto", 0.85)])
def test_the_exported_detector_gives_pytorchs_confident_boxes(eager, precision, least_iou):
    served = open_detector(settings=Settings(backend="openvino", precision=precision))
    assert ("OpenVINO" in served.description, "PyTorch" in eager.description) == (True, True)
    rgb = skimage.data.stereo_motorcycle()[0][:, ::-1]
    for picture in (rgb, rgb[:, 150:500]):
        found = served.detect(picture)
        confident = [each for each in eager.detect(picture) if each.score > 0.9]
        assert confident
        for expected in confident:
            alike = box_array(each for each in found if each.label == expected.label)
            assert box_iou(box_array([expected]), alike).max() > least_iou


def test_its_class_names_are_the_models_own(eager):
    """The model also names COCO's unannotated classes, which it never learnt."""
    assert len(VOCABULARIES["coco91"]) == 80
    assert VOCABULARIES["coco91"].items() <= eager._labels.items()


@pytest.mark.parametrize(
    ("size", "resized"),
    [
        *[((640, 480), (640, 480)), ((1920, 1080), (800, 450)), ((600, 800), (480, 640))],
        *[((1, 1), (480, 480)), ((4000, 2), (800, 32))],
    ],
)
def test_any_picture_fits_the_networks_limits(detector, size, resized):
    picture = np.zeros((*size[::-1], 3), np.uint8)
    assert detector_input(picture).shape[1::-1] == resized
    if min(size) < 32:
        assert all(0 <= each.box[0] <= each.box[2] <= size[0] for each in detector.detect(picture))


def test_a_repeated_box_is_dropped_only_within_its_class():
    shares = np.float32([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.55], [0, 0, 0.5, 0.5], [0.6, 0, 1.2, 1]])
    labels, scores = ["cup", "cup", "vase", "cup"], np.float32([0.8, 0.9, 0.7, 0.75])
    found = to_detections(labels, scores, shares, np.zeros((20, 10, 3)), 0)
    assert [(each.label, round(each.box[2]), round(each.box[3])) for each in found] == [
        ("cup", 5, 11),
        ("cup", 10, 20),
        ("vase", 5, 10),
    ]


@pytest.mark.parametrize(
    ("name", "factor", "cause"),
    [("boxes", 1.1, "finds 0 of"), ("scores", 0.5, "finds 0 of"), ("boxes", np.nan, "NaN")],
)
def test_a_runtime_that_gets_the_test_card_wrong_is_refused(monkeypatch, name, factor, cause):
    run = OpenVinoExecutable.run

    def spoilt(*arguments):
        outputs = run(*arguments)
        return outputs | {name: outputs[name] * factor}

    monkeypatch.setattr(OpenVinoExecutable, "run", spoilt)
    with pytest.raises(BackendError, match=f"FP32 is refused.*{cause}"):
        open_detector(settings=Settings(backend="openvino", precision="fp32"))


def test_a_prepared_machine_detects_with_no_network_and_imports_nothing_heavy(detector, tmp_path):
    script = (
        "import sys, skimage.data; from vrd_depth_ros.detector import open_detector;"
        "print(open_detector().detect(skimage.data.chelsea())[0].label,"
        "*{'torch', 'transformers', 'huggingface_hub', 'onnx'} & set(sys.modules))"
    )
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "cat\n"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_is_listed_but_fails_leaves_it_on_the_cpu(monkeypatch, caplog, eager):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        detector = open_detector(settings=Settings(backend="torch"))
    assert "The detector runs on the CPU" in caplog.text
    assert detector.detect(skimage.data.coffee()) == eager.detect(skimage.data.coffee())


def test_another_architecture_loads_from_a_folder(tmp_path):
    config = transformers.YolosConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        num_detection_tokens=3,
        id2label={0: "Pallet_Jack"},
    )
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path)
    transformers.YolosImageProcessor().save_pretrained(tmp_path)
    found = open_detector(str(tmp_path), min_score=0).detect(skimage.data.coffee())
    assert {each.label for each in found} == {"pallet jack"}


def test_a_folder_without_a_model_is_named_with_the_fix(tmp_path):
    with pytest.raises(DetectorError, match=f"{tmp_path}.*object detection model"):
        open_detector(str(tmp_path))
