from dataclasses import replace

import pytest

from vrd_depth_ros.camera.calibration import Calibration, read_camera
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.errors import InputError

D = (-0.2, 0.05, 1e-05, 0.0, 0.0)
FULL = Calibration(
    1280,
    960,
    k=(1000, 0, 640, 0, 1010, 480, 0, 0, 1),
    d=D,
    p=(900, 0, 650, -45, 0, 910, 470, 0, 0, 0, 1, 0),
)
SAVED = """image_width: 1280
image_height: 960
camera_name: left
camera_matrix:
  rows: 3
  cols: 3
  data: [1000., 0, 640,
         0, 1010, 480, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0.05, 1e-05, 0, 0]}
"""
ECHOED = """header: {frame_id: left}
height: 960
width: 1280
distortion_model: plumb_bob
D: [-0.2, 0.05, 1.0e-05, 0.0, 0.0]
K: [1000.0, 0.0, 640.0, 0.0, 1010.0, 480.0, 0.0, 0.0, 1.0]
binning_x: 0
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
"""


def intrinsics(calibration, width, height, rectified=False):
    camera = calibration.fitted(width, height, rectified).camera(rectified)
    assert camera.size == (width, height)
    return camera.fx, camera.fy, camera.cx, camera.cy


def test_a_raw_image_uses_k_with_d_and_a_rectified_one_p():
    assert FULL.camera() == Camera(1280, 960, 1000, 1010, 640, 480, D)
    assert FULL.camera(rectified=True) == Camera(1280, 960, 900, 910, 650, 470)
    assert replace(FULL, k=(0,) * 9).camera() == FULL.camera(rectified=True)
    assert replace(FULL, p=(0,) * 12).camera(True) == Camera(1280, 960, 1000, 1010, 640, 480)


def test_zero_coefficients_are_a_pinhole_unless_the_lens_is_a_fisheye():
    assert replace(FULL, d=(0,) * 5, distortion_model="").camera().distortion == ()
    fisheye = replace(FULL, d=(0,) * 5, distortion_model="Equidistant")
    assert fisheye.camera().distortion == (0, 0, 0, 0)


def test_binning_and_roi_follow_rep_104():
    assert intrinsics(replace(FULL, binning=(2, 2)), 640, 480) == (500, 505, 320, 240)
    cropped = replace(FULL, roi=(100, 60, 400, 600))
    assert intrinsics(cropped, 400, 600) == (1000, 1010, 540, 420)
    both = replace(cropped, binning=(2, 4))
    assert intrinsics(both, 200, 150) == (500, 252.5, 270, 105)
    assert both.fitted(200, 150).p == (450, 0, 275, -22.5, 0, 227.5, 102.5, 0, 0, 0, 1, 0)


def test_a_rectified_roi_is_where_the_raw_one_lands():
    shifted = (1000, 0, 660, 0, 0, 1010, 470, 0, 0, 0, 1, 0)
    calibration = replace(FULL, d=(), p=shifted, roi=(100, 60, 400, 600), rectify_roi=True)
    assert intrinsics(calibration, 400, 600, rectified=True) == (1000, 1010, 540, 420)


def test_another_resolution_is_scaled_and_another_shape_refused():
    assert intrinsics(FULL, 320, 240) == (250, 252.5, 159.625, 119.625)
    assert intrinsics(replace(FULL, width=0, height=0), 1280, 960) == (1000, 1010, 640, 480)
    with pytest.raises(InputError, match=r"1280x960.*1280x720"):
        FULL.fitted(1280, 720)


@pytest.mark.parametrize(
    "text", [SAVED, ECHOED, "\ufeff\r\n" + SAVED.upper().replace("\n", "\r\n\r\n")]
)
def test_calibration_files_as_people_save_them(tmp_path, text):
    (tmp_path / "left.yaml").write_bytes(text.encode())
    assert read_camera(tmp_path / "left.yaml", 1280, 960) == FULL.camera()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "name: value"),
        ("image_width: 640", "no camera_matrix"),
        (SAVED.replace("1010, ", ""), "8 numbers, not 9"),
        (SAVED.replace("1010", "wide"), "wide"),
        (SAVED.replace("1010", "0"), "not calibrated"),
    ],
)
def test_a_bad_calibration_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "left.yaml").write_text(text)
    with pytest.raises(InputError, match=f"left.yaml.*{cause}"):
        read_camera(tmp_path / "left.yaml", 1280, 960)
