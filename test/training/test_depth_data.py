"""Labels must stay true through rendering, warping and scaling."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from support.datasets import make_scene
from support.training import refusal, train
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.datasets import Scene, read_dataset
from vrd_depth_ros.datasets.masks import Instance
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.networks.base import Depth
from vrd_depth_ros.training.depth_loss import depth_loss
from vrd_depth_ros.training.photos import Photo, boxed_photo, label_of, read_photos
from vrd_depth_ros.training.ray_casting import Solid, render
from vrd_depth_ros.training.samples import OTHER_DOUBT, ROOM_DOUBT, Sample, Worth
from vrd_depth_ros.training.textured_scenes import rendered
from vrd_depth_ros.training.views import view_of

MANIFEST = open_bundle().manifest
FOCAL = MANIFEST.depth.focal
CAMERA = Camera.pinhole(161, 121, 100)


def seen(shape, distance=3.0, hollow=False):
    grey = np.full((4, 4, 3), 200, np.float32)
    # The camera looks down the solid's axis, at its top.
    turned = np.diag([1.0, -1, -1])
    solid = Solid(shape, np.array([0, 0, distance]), np.ones(3), turned, grey, 1, hollow)
    return render([solid], CAMERA, np.eye(4), np.array([0, 0, -1.0]))


@pytest.mark.parametrize(
    ("shape", "area"), [("box", 100**2), ("cylinder", np.pi * 50**2), ("ellipsoid", np.pi * 1250)]
)
def test_a_solid_is_rendered_at_its_distance_and_size(shape, area):
    rgb, depth = seen(shape)
    assert depth[60, 80] == pytest.approx(2)
    assert np.count_nonzero(depth) == pytest.approx(area, rel=0.03)
    assert (rgb.any(axis=2) == (depth > 0)).all()


def test_a_hollow_solid_shows_its_bottom():
    assert seen("cylinder", hollow=True)[1][60, 80] == pytest.approx(4)


@pytest.fixture
def photos(tmp_path, motorcycle):
    cup = {"label": "cup", "polygons": [[50, 40, 90, 40, 90, 100, 50, 100]]}
    for number in range(3):
        write_picture(tmp_path / f"{number}.png", motorcycle.rgb[number * 50 :][:240, :320])
    (tmp_path / "instances.json").write_text(json.dumps({"1": [cup], "2": [cup]}))
    return tmp_path


def test_rendered_scenes_are_seeded_and_have_depth_nearly_everywhere(photos):
    source = rendered(sorted(photos.glob("*.png")), FOCAL)
    first, again, other = (source.draw(np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.rgb == again.rgb).all() and (first.rgb != other.rgb).any()
    assert (first.depth > 0).mean() > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_a_views_depth_follows_how_large_things_look(seed):
    """A disc's area in the picture, times its squared canonical depth, is the same in any view."""
    rgb = cv2.circle(np.zeros((480, 640, 3), np.uint8), (320, 240), 30, (255, 255, 255), -1)
    depth = np.where(rgb[..., 0] > 0, 2, 0).astype(np.float32)
    image, label = view_of(
        Sample(rgb, depth, Worth(1, 1, 1)), np.random.default_rng(seed), MANIFEST
    )
    brightness = cv2.resize(image, label.shape[::-1]).mean(axis=2)
    if not label.any():
        assert brightness.max() < 50, "A view without the disc's depth must not show the disc."
        return
    assert brightness[label > 0].mean() > 5 * brightness[label == 0].mean()
    assert np.square(label).mean() == pytest.approx(np.square(depth).mean(), rel=0.1)


def test_a_cup_gives_a_photograph_its_metres_whatever_the_teacher_says(photos):
    photo = read_photos(photos)[1]
    rgb, shape = np.zeros((240, 320, 3), np.uint8), np.full((24, 32), 7, np.float32)
    depth, worth = label_of(photo, rgb, shape, FOCAL, None)
    assert depth == pytest.approx(0.11 * FOCAL * np.sqrt(240 * 320) / 60, rel=1e-3)
    assert worth.doubt == OTHER_DOUBT and worth.scale < 1


def test_a_labelled_box_gives_metres_from_its_middle_although_the_file_is_smaller():
    scene = Scene("a", "a", "a", (640, 480), ("bottle",), np.float32([[200, 120, 280, 360]]))
    shape = np.full((120, 160), 9, np.float32)
    shape[40:80, 54:67] = 3
    depth, _ = label_of(boxed_photo(scene), np.zeros((240, 320, 3), np.uint8), shape, FOCAL, None)
    assert depth[60, 60] == pytest.approx(0.21 * FOCAL * np.sqrt(480 * 640) / 240, rel=1e-3)


def test_a_wide_room_takes_its_metres_from_its_middle():
    rgb, photo = np.zeros((240, 320, 3), np.uint8), Photo(make_scene([]))
    depth, worth = label_of(photo, rgb, None, FOCAL, lambda crop: np.full((9, 9), 3, np.float32))
    assert depth[60, 80] == pytest.approx(5) and depth[0, 0] == 0
    assert (worth.shape, worth.doubt) == (0, ROOM_DOUBT)
    sofa = replace(photo, instances=[Instance("sofa", [[5, 5, 90, 5, 90, 90]])])
    assert label_of(sofa, rgb, None, FOCAL, None) is None


def test_an_edge_a_pixel_out_of_place_is_better_than_a_blur():
    columns = torch.arange(64.0).expand(1, 32, 64)
    truth, worth = 1 + 0.2 * (columns > 32), torch.tensor([[1, 1, 1, 0.2]])
    shifted, blurred = 1 + 0.2 * (columns > 33), 1 + 0.2 * ((columns - 32.5) / 1.5).sigmoid()
    losses = [depth_loss(Depth(m, torch.ones(1, 2)), truth, worth) for m in (shifted, blurred)]
    assert losses[0] < losses[1]


def test_a_label_without_a_scale_does_not_move_the_scale():
    truth, worth = 1 + torch.rand(1, 16, 16), torch.tensor([[0, 1, 1, np.nan]])
    near, far = (depth_loss(Depth(k * truth, torch.ones(1, 2)), truth, worth) for k in (1, 5))
    assert float(near) == pytest.approx(float(far), abs=1e-4)


def test_photographs_are_learnt_from_and_recorded(fast, frames, photos, labelled, monkeypatch):
    # The real teacher has a test of its own.
    ramp = {"depth": torch.linspace(1, 3, 24)[:, None].expand(24, 32)}
    monkeypatch.setattr("vrd_depth_ros.training.teacher.Teacher._predict", lambda *_: ramp)
    words = ("depth", "--from", fast, "--data", frames, "--out", photos / "out", "--steps", 2)
    assert "holds no picture" in refusal(*words, "--pictures", fast)
    train(*words, "--pictures", photos, "--labelled", labelled, "--teach", 3, "--views", 16)
    bundle = open_bundle(photos / "out")
    assert bundle.manifest.training_data[-2].dataset == read_dataset(labelled, "train").kind
    assert (
        bundle.manifest.training_data[-1].dataset,
        len(bundle.seen - open_bundle(fast).seen),
    ) == (
        "photos",
        3,
    )
