import numpy as np
import pytest

from vrd_depth_ros.detections.detection import box_iou
from vrd_depth_ros.drawing.colours import colour_depth, colour_of
from vrd_depth_ros.drawing.overlay import _Canvas, draw_overlay
from vrd_depth_ros.graph.scene_graph import Relation, SceneGraph, SceneObject


def crowd(width, height, label="bottle"):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 0.8, (20, 2))
    boxes = np.hstack([corners, corners + random.uniform(0.05, 0.2, (20, 2))])
    objects = tuple(
        SceneObject(str(index), label, 0.9, index, tuple(box), 1.5)
        for index, box in enumerate(boxes * (width, height, width, height))
    )
    relations = tuple(Relation(index, "next to", index + 1, 0.5) for index in range(19))
    return SceneGraph(0, "camera", objects, relations)


@pytest.mark.parametrize("size", [(640, 480), (1080, 1920), (8, 6)])
@pytest.mark.parametrize("label", ["", "茶碗\n\0" * 60], ids=["unknown", "awkward"])
def test_the_overlay_is_drawn_on_a_copy(size, label):
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    drawn = draw_overlay(picture, crowd(*size, label))
    assert drawn.shape == picture.shape
    assert drawn.any()
    assert not picture.any()
    assert not draw_overlay(picture, SceneGraph(0, "camera")).any()


def test_twenty_objects_names_stay_inside_the_picture_and_apart():
    canvas = _Canvas(np.zeros((480, 640, 3), np.uint8), crowd(640, 480).objects)
    for item in crowd(640, 480).objects:
        canvas.name(item, "")
    tags = np.float32([tag.corners for tag in canvas._tags])
    assert ((tags >= 0) & (tags <= (640, 480, 640, 480))).all()
    assert np.triu(box_iou(tags, tags), 1).max() < 0.02


def test_names_do_not_hide_small_objects():
    boxes = [
        (200 + 34 * x, 200 + 34 * y, 228 + 34 * x, 228 + 34 * y) for x in range(3) for y in range(2)
    ]
    objects = tuple(SceneObject(str(n), "cup", 0.9, n, box, 1.5) for n, box in enumerate(boxes))
    canvas = _Canvas(np.zeros((480, 640, 3), np.uint8), objects)
    for item in objects:
        canvas.name(item, "")
    assert not box_iou(np.float32([tag.corners for tag in canvas._tags]), np.float32(boxes)).any()


def test_a_box_has_the_colour_of_its_id():
    item = SceneObject("7", "cup", 0.9, 0, (100, 100, 200, 200))
    drawn = draw_overlay(np.zeros((480, 640, 3), np.uint8), SceneGraph(0, "camera", (item,)))
    assert tuple(drawn[150, 100]) == colour_of("7")
    assert len({colour_of(name) for name in [*map(str, range(20)), "left cup"]}) == 21


def test_near_is_red_far_is_blue_and_unknown_is_black():
    near, far, unknown = colour_depth(np.float32([[1, 5, np.nan]]))[0]
    assert (near.argmax(), far.argmax(), unknown.max()) == (0, 2, 0)
    assert not colour_depth(np.full((2, 2), np.nan, np.float32)).any()
