import cv2
import numpy as np
import pytest

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.errors import InputError


@pytest.mark.parametrize(
    ("model", "distortion", "reach"),
    [
        ("plumb_bob", (), 0.8),
        ("plumb_bob", (-0.28, 0.07, 0.001, -0.002, 0.0), 0.8),
        ("rational_polynomial", (0.5, -2.7, 0.0005, -0.0003, 1.6, 0.4, -2.5, 1.5), 0.8),
        ("equidistant", (-0.01, 0.04, -0.04, 0.007), 2.0),
        ("equidistant", (0.0, 0.0, 0.0, 0.0), 2.0),
    ],
)
def test_rays_point_back_at_what_the_lens_projected(model, distortion, reach):
    camera = Camera(640, 480, 300, 310, 322, 236, distortion, model)
    points = np.ones((200, 1, 3))
    points[..., :2] = np.random.default_rng(0).uniform(-reach, reach, (200, 1, 2))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    still = np.zeros(3)
    pixels, _ = project(points, still, still, camera.matrix, np.array(distortion or (0.0,) * 4))
    np.testing.assert_allclose(camera.rays(pixels), points, atol=1e-4)
    assert camera.rays(np.zeros((0, 2))).shape == (0, 3)


def test_resizing_keeps_the_lens_and_the_rays_of_the_edges():
    camera = Camera.pinhole(640, 480, 500, 510, 300, 250)
    small = camera.resized(160, 240)
    assert small.lens == pytest.approx(camera.lens)
    np.testing.assert_allclose(small.rays([159.5, -0.5]), camera.rays([639.5, -0.5]))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((0, 0, 0, 0), "not calibrated"),
        ((500, 500, np.nan, 240), "not calibrated"),
        ((500, 500, 320, 240, (0.1, 0.2), "double_sphere"), "'double_sphere'.*plumb_bob"),
    ],
)
def test_an_unusable_camera_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        Camera(640, 480, *fields)


@pytest.mark.parametrize(
    ("camera", "whole"),
    [
        (Camera(1536, 864, 683, 683, 765, 408, (0.135, -0.097, -0.006, -0.0045, 0)), False),
        (Camera(640, 480, 300, 300, 320, 240, (-0.4, 0.06, 0, 0, 0)), False),
        (Camera(752, 480, 414.5, 414.3, 348.8, 240.1, (-0.283, 0.0667, 9e-4, 8e-4, 0)), True),
    ],
)
def test_a_pixel_has_its_own_ray_or_none(camera, whole):
    pixels = np.mgrid[: camera.width : 8, : camera.height : 8].reshape(2, -1).T
    rays = camera.rays(pixels).astype(float)
    known = np.isfinite(rays).all(axis=1)
    still = np.zeros(3)
    seen, _ = cv2.projectPoints(
        rays[known], still, still, camera.matrix, np.array(camera.distortion)
    )
    assert np.abs(seen[:, 0] - pixels[known]).max() < 0.11
    assert np.abs(rays[known]).max() < 1.7
    assert known[np.hypot(*(pixels - (camera.cx, camera.cy)).T) < 0.6 * camera.fx].all()
    assert known.all() == whole


@pytest.mark.parametrize(
    ("name", "model"), [("Brown Conrady", "plumb_bob"), ("Kannala Brandt4", "equidistant")]
)
def test_a_camera_takes_the_drivers_name_of_its_model(name, model):
    numbers = (640, 480, 500, 500, 320, 240, (0.1, -0.05, 0, 0))
    assert Camera(*numbers, name) == Camera(*numbers, model)
