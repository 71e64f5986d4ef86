from dataclasses import replace

import cv2
import numpy as np
import pytest

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.calibration_files import read_camera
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
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [1000, 1010, 640, 480]
  distortion_model: radtan
  distortion_coeffs: [-0.2, 0.05, 1.0e-05, 0.0]
  resolution: [1280, 960]
  rostopic: /cam0/image_raw
"""
OPENCV_4 = """%YAML:1.0
---
image_width: 1280
image_height: 960
fisheye_model: 1
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 1000., 0., 640., 0., 1010., 480., 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 4
   cols: 1
   dt: d
   data: [ -0.2, 0.05, 1.0e-05, 0. ]
"""


def vga(fx, cx, cy, **fields):
    return Calibration(640, 480, (fx, 0, cx, 0, fx, cy, 0, 0, 1), **fields)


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
        (KALIBR + KALIBR.replace("cam0", "cam1"), "holds cam0, cam1; keep only"),
        (KALIBR.replace("pinhole", "omni"), "camera_model is omni"),
        (OPENCV_4.replace("fisheye_model: 1\n", ""), "four coefficients fit two"),
        (OPENCV_4.replace("1. ]", "1."), "OpenCV cannot read it"),
        (SAVED.replace("distortion_coefficients", "radial_distortion"), "is not read"),
        (SAVED.partition("distortion_model")[0] + "k1: -0.2", "'k1' is not read"),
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


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_what_opencv_writes_is_read(tmp_path, suffix):
    path = tmp_path / f"left{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 1280)
    storage.write("image_height", 960)
    storage.write("cameraMatrix", FULL.camera().matrix)
    storage.write("distCoeffs", np.array([D]))
    storage.write("extrinsics", np.random.default_rng(0).normal(size=(500, 6)))
    storage.release()
    assert read_camera(path, 640, 480) == FULL.camera().resized(640, 480)


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (KALIBR, "plumb_bob"),
        (f"%YAML:1.0\n{KALIBR}", "plumb_bob"),
        (KALIBR.replace("cam0:\n", "%YAML:1.0\n").replace("\n  ", "\n"), "plumb_bob"),
        (OPENCV_4.replace("distortion_coefficients", "distortion_vector"), "equidistant"),
        (KALIBR.replace("radtan", "equidistant"), "equidistant"),
        (OPENCV_4, "equidistant"),
        ("\ufeff" + OPENCV_4.replace("l: 1", "l: 0").replace("\n", "\r\n"), "plumb_bob"),
    ],
)
def test_four_coefficients_keep_their_model(tmp_path, text, model):
    (tmp_path / "left.yaml").write_bytes(text.encode())
    wanted = Camera(1280, 960, 1000, 1010, 640, 480, D[:4], model)
    assert read_camera(tmp_path / "left.yaml", 1280, 960) == wanted


@pytest.mark.parametrize(
    ("calibration", "cause"),
    [
        (vga(277, 160, 120), "about 320x240"),
        (replace(vga(615, 322, 238), width=1280, height=720), "about 644x476"),
        (vga(1, 0, 0), "No camera has fx=1"),
        (vga(0.8, 0.5, 0.5), "No camera has"),
        (vga(3.6, 320, 240), "No camera has"),
        (vga(500, 0, 0), "No camera has"),
        (vga(500, 32000, 240), "No camera has"),
        (Calibration(640, 480, (500, 0, 0, 0, 500, 0, 320, 240, 1)), "transposed"),
    ],
)
def test_what_no_camera_could_have_is_refused(calibration, cause):
    with pytest.raises(InputError, match=cause):
        calibration.fitted(calibration.width, calibration.height)


@pytest.mark.parametrize(
    ("calibration", "doubted"),
    [
        (vga(90, 320, 240), False),
        (vga(40_000, 300, 260), False),
        (vga(140, 330, 236, distortion_model="equidistant"), False),
        (vga(525, 100, 240), False),
        (vga(1000, -150, 700), False),
        (vga(1000, 160, 120), True),
        (Calibration(640, 480, (600, 0, 320, 0, 60, 240, 0, 0, 1)), True),
        (Calibration(640, 480, (400, 0, 320, 0, 900, 240, 0, 0, 1)), False),
        (vga(1050, 640, 480), True),
        (vga(500, 240, 320), True),
        (replace(vga(277, 640, 480, roi=(480, 360, 640, 480)), width=1280, height=960), False),
    ],
)
def test_real_lenses_and_crops_are_used(calibration, doubted):
    camera = calibration.fitted(640, 480).camera().resized(320, 240)
    assert (camera.fx, bool(camera.doubt)) == (calibration.k[0] / 2, doubted)


@pytest.mark.parametrize("p", [(0,) * 12, (np.nan,) * 12, tuple(np.eye(3, 4).ravel())])
def test_a_fitted_calibration_is_complete(p):
    sloppy = Calibration(1280, 960, (*FULL.k[:8], 0), r=(0,) * 9, p=p, roi=(100, 60, 400, 600))
    fitted = sloppy.fitted(400, 600)
    assert fitted.p == (1000, 0, 540, 0, 0, 1010, 420, 0, 0, 0, 1, 0)
    assert fitted.k == (1000, 0, 540, 0, 1010, 420, 0, 0, 1)
    assert (fitted.r, fitted.d) == (FULL.r, (0,) * 5)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("Brown Conrady", "plumb_bob"),
        ("Inverse Brown Conrady", "plumb_bob"),
        ("Kannala Brandt4", "equidistant"),
    ],
)
def test_librealsenses_models_take_their_ros_names(name, model):
    fitted = replace(FULL, distortion_model=name).fitted(1280, 960)
    assert (fitted.distortion_model, fitted.camera().distortion[:4]) == (model, D[:4])


def test_a_k_made_from_p_has_no_distortion():
    assert replace(FULL, k=(0,) * 9).fitted(1280, 960).camera() == FULL.camera(rectified=True)
