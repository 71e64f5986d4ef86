"""Depth through lenses that magnify unevenly."""

from dataclasses import replace

import numpy as np
import pytest

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.model.manifest import DepthSpec
from vrd_depth_ros.perception.lens import lens_factors

SPEC = DepthSpec("metric", (168, 128), (0.5, 10), 0.9, follows_distortion=True)
FISHEYE = Camera(640, 480, 220, 220, 319.5, 239.5, (1e-9, 0, 0, 0), "equidistant")


def test_a_pinhole_has_one_factor_and_so_has_a_bundle_that_was_not_trained_for_more():
    pinhole = Camera.pinhole(640, 480, 220)
    assert lens_factors(SPEC, pinhole, SPEC.size) == (pytest.approx(pinhole.lens / 0.9), None)
    old = replace(SPEC, follows_distortion=False)
    assert lens_factors(old, FISHEYE, SPEC.size) == lens_factors(SPEC, pinhole, SPEC.size)


def test_a_fisheyes_factors_are_its_magnification_and_end_where_it_looks_sideways():
    factors, rayless = lens_factors(SPEC, FISHEYE, SPEC.size)
    angles = (np.arange(70) + 0.5) * 640 / 168 / 220
    expected = FISHEYE.lens / 0.9 * np.cos(angles) * np.sqrt(angles / np.tan(angles))
    expected *= np.sqrt(np.maximum(np.cos(np.radians(35)) / np.cos(angles), 1))
    assert factors[64, 84:154] == pytest.approx(expected, rel=0.02)
    assert rayless[0, 0] and not rayless[64, 5:-5].any()
    assert (factors > 0).all()


def test_a_calibration_that_folds_in_the_corners_makes_no_obstacles_there():
    camera = Camera(640, 480, 500, 500, 320, 240, (-0.3, 0, 0, 0))
    factors, rayless = lens_factors(SPEC, camera, SPEC.size)
    assert rayless is None and factors.min() > 0.59 * factors[64, 84]
