import math

import cv2
import numpy as np
import pytest

from vrd_depth_ros.detections.box_mapping import map_boxes, misfit
from vrd_depth_ros.settings import Settings


def detector_input(image, mapping, width, height):
    """Prepare a picture as detectors do, by really resizing, padding and cropping it."""
    if mapping == "stretch":
        return cv2.resize(image, (width, height))
    scale = (max if mapping == "crop" else min)(width / image.shape[1], height / image.shape[0])
    scaled = cv2.resize(image, None, fx=scale, fy=scale)
    top, left = abs(height - scaled.shape[0]) // 2, abs(width - scaled.shape[1]) // 2
    if mapping == "crop":
        return scaled[top : top + height, left : left + width]
    top, left = (top, left) if mapping == "letterbox" else (0, 0)
    return np.pad(scaled, ((top, height), (left, width)))[:height, :width]


@pytest.mark.parametrize("mapping", ["stretch", "letterbox", "letterbox_top_left", "crop"])
def test_a_box_found_in_the_detectors_input_maps_back_to_the_object(mapping):
    random = np.random.default_rng(5)
    for _ in range(50):
        size, canvas = random.integers(300, 700, 2), random.integers(400, 640, 2)
        box = np.concatenate([size // 2 - random.integers(9, 80, 2), size // 2 + 40])
        image = np.zeros(size[::-1], np.uint8)
        image[box[1] : box[3], box[0] : box[2]] = 255
        seen = detector_input(image, mapping, *canvas.tolist()) > 127
        x, y, width, height = cv2.boundingRect(seen.astype(np.uint8))
        normalized = bool(random.integers(2))
        found = np.array([[x + width / 2, y + height / 2, width, height, 0]])
        found[0, :4] /= np.tile(canvas, 2) if normalized else 1
        settings = Settings(
            box_mapping=mapping,
            detector_width=canvas[0],
            detector_height=canvas[1],
            normalized_boxes=normalized,
        )
        mapped = map_boxes(found, tuple(size), settings)
        np.testing.assert_allclose(mapped[0], box, atol=2)
        assert misfit(mapped, tuple(size), settings) == ""


def test_a_rotated_box_is_enclosed():
    random = np.random.default_rng(6)
    for x, y, width, height, theta in random.uniform(
        (0, 0, 1, 1, -7), (640, 480, 99, 99, 7), (99, 5)
    ):
        corners = cv2.boxPoints(((x, y), (width, height), math.degrees(theta)))
        mapped = map_boxes(np.array([[x, y, width, height, theta]]), (640, 480), Settings())
        np.testing.assert_allclose(mapped[0], [*corners.min(0), *corners.max(0)], atol=1e-3)


def test_turning_gives_no_area_to_an_empty_or_unknown_box():
    given = np.array([[9, 9, 0, 8, 0.7], [9, 9, np.inf, 8, 0], [9, 9, 8, 8, np.nan]])
    empty, *unknown = map_boxes(given, (640, 480), Settings())
    assert empty[0] == empty[2]
    assert not np.isfinite(unknown).all(axis=1).any()


@pytest.mark.parametrize(
    ("boxes", "settings", "advice"),
    [
        ([[300, 500, 400, 630], [10, 10, 50, 50]], {}, "box_mapping"),
        ([[100, 100, 200, 200]], {"normalized_boxes": True}, "normalized_boxes:=false"),
        ([[0.1, 0.1, 0.9, 0.9]], {"box_mapping": "letterbox"}, "normalized_boxes:=true"),
        ([[-30, 400, 90, 520], [0, 0, 640, 480]], {}, ""),
        ([[700, 0, 720, 20], *[[0, 0, 50, 50]] * 3], {}, ""),
    ],
)
def test_only_a_plain_misfit_raises_a_warning(boxes, settings, advice):
    low, high = np.hsplit(np.array(boxes, float), 2)
    centred = np.hstack([(low + high) / 2, high - low, np.zeros((len(boxes), 1))])
    values = Settings(**settings)
    warning = misfit(map_boxes(centred, (640, 480), values), (640, 480), values)
    assert advice in warning and bool(advice) == bool(warning)
