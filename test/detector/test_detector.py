import numpy as np
import pytest
import skimage.data
import torch
import transformers

from vrd_depth_ros.detections.detection import box_array, box_iou
from vrd_depth_ros.detector import DetectorError, open_detector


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


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_is_listed_but_fails_leaves_it_on_the_cpu(monkeypatch, caplog, upright):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        detector = open_detector()
    assert "The detector runs on the CPU" in caplog.text
    assert detector.detect(skimage.data.coffee()) == upright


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
