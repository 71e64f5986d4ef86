"""A real photograph in many guises, through the default model."""

from dataclasses import replace

import numpy as np
import pytest

from support import inputs
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.schedule import ReplaySchedule
from vrd_depth_ros.stream.stream import Stream

SETTINGS = Settings(tracking=False, outdoor_check=False, min_relation_score=0)


@pytest.fixture(scope="module")
def serve(motorcycle):
    pipeline = open_pipeline(SETTINGS)

    def run(image, boxes=None, **changes):
        stream = Stream(pipeline, ReplaySchedule)
        pipeline.settings = replace(SETTINGS, **changes)
        boxes = boxes or [each.box for each in motorcycle.detections]
        labels = [each.label for each in motorcycle.detections]
        stream.offer("image", image)
        stream.offer("detections", inputs.detections(map(inputs.detection, labels, boxes)))
        stream.flush()
        depth, graph = stream.drain()
        return depth.encoded.depth, graph.graph

    yield run
    pipeline.close()


@pytest.fixture(scope="module")
def rgb(motorcycle):
    return motorcycle.rgb[:, :740]


@pytest.fixture(scope="module")
def clean(serve, rgb):
    return serve(inputs.image(rgb))


def triple_scores(graph):
    scores = graph.evidence[-1].scores
    return scores.related[..., None] * scores.predicates * (1 - np.eye(6))[..., None]


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra16", "png"])
def test_a_lossless_encoding_gives_the_same_result(serve, rgb, clean, encoding):
    if encoding == "png":
        depth, graph = serve(inputs.compressed(rgb, kind="png"))
    else:
        depth, graph = serve(inputs.image(rgb, 0, encoding, padding=5, big_endian=True))
    np.testing.assert_array_equal(depth, clean[0])
    assert graph.relations == clean[1].relations != ()


@pytest.mark.parametrize("encoding", ["uyvy", "yuyv", "nv12", "nv21", "bayer_rggb8", "jpeg"])
def test_a_lossy_encoding_gives_nearly_the_same_result(serve, rgb, clean, encoding):
    image = inputs.compressed(rgb) if encoding == "jpeg" else inputs.image(rgb, 0, encoding)
    depth, graph = serve(image)
    assert np.abs(depth / clean[0] - 1).mean() < 0.08
    np.testing.assert_allclose(triple_scores(graph), triple_scores(clean[1]), atol=0.15)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_turned_camera_gives_upright_relations_in_its_own_pixels(
    serve, rgb, clean, motorcycle, rotation
):
    picture, boxes = rgb, [each.box for each in motorcycle.detections]
    for _ in range(rotation // 90):
        width = picture.shape[1]
        boxes = [(y0, width - x1, y1, width - x0) for x0, y0, x1, y1 in boxes]
        picture = np.rot90(picture)
    depth, graph = serve(inputs.image(picture), boxes, image_rotation=rotation)
    assert [each.box for each in graph.objects] == boxes
    assert np.abs(depth / np.rot90(clean[0], rotation // 90) - 1).mean() < 0.04
    np.testing.assert_allclose(triple_scores(graph), triple_scores(clean[1]), atol=0.1)


def test_letterboxed_boxes_give_the_same_graph(serve, rgb, clean, motorcycle):
    margin = (640 - 500 * 640 / 740) / 2
    boxes = [np.array(each.box) * 640 / 740 + (0, margin) * 2 for each in motorcycle.detections]
    _, graph = serve(inputs.image(rgb), boxes, box_mapping="letterbox")
    np.testing.assert_allclose(triple_scores(graph), triple_scores(clean[1]), atol=0.01)
