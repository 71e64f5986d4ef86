"""The pipeline on the default bundle. No test depends on how well that has been trained."""

import weakref
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.scene_graph import DepthSource
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator
from vrd_depth_ros.settings import Settings

PLAIN = Settings(min_relation_score=0.0, tracking=False, outdoor_check=False)


@pytest.fixture(scope="module")
def loaded():
    with closing(open_pipeline(PLAIN, slots=2)) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(loaded):
    return Pipeline(loaded.runner, loaded.manifest, PLAIN, loaded.heads)


@pytest.fixture
def frame(motorcycle):
    camera = Camera.pinhole(741, 500, motorcycle.fx, motorcycle.fy, motorcycle.cx, motorcycle.cy)
    return Frame(5, "eye", motorcycle.rgb, camera)


def test_a_frame_gives_depth_at_its_own_size_and_a_whole_graph(pipeline, frame, motorcycle):
    encoded = pipeline.encode(frame)
    graph = pipeline.observe(encoded, motorcycle.detections).graph
    assert (graph.stamp_ns, graph.frame_id, encoded.notices) == (5, "eye", {})
    assert [each.box for each in graph.objects] == [each.box for each in motorcycle.detections]
    assert (len(graph.relations), len(graph.depth_order)) == (30, 15)
    assert all(each.position[2] == each.depth > 0 for each in graph.objects)
    full_size = weakref.ref(encoded.depth)
    assert full_size() is None, "a waiting frame must not hold its full-size map"
    assert encoded.depth.shape == (500, 741)
    assert (encoded.depth > 0).all()


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_objects_give_no_relations(pipeline, frame, motorcycle, count):
    graph = pipeline.observe(pipeline.encode(frame), motorcycle.detections[:count]).graph
    assert (len(graph.objects), graph.relations, graph.depth_order) == (count, (), ())


def test_observing_has_no_memory(pipeline, frame, motorcycle):
    pipeline.settings = replace(PLAIN, tracking=True)
    encoded = pipeline.encode(frame)
    alone = pipeline.observe(encoded, motorcycle.detections[1:]).graph
    pipeline.observe(encoded, motorcycle.detections)
    again = pipeline.observe(encoded, motorcycle.detections[1:]).graph
    assert again == alone


def test_settings_that_the_model_cannot_serve_are_refused(pipeline):
    with pytest.raises(InputError, match="no predicate 'orbit'"):
        pipeline.settings = replace(PLAIN, predicates=("orbit",))
    assert pipeline.settings == PLAIN


def test_a_slot_keeps_its_frame_while_another_is_encoded(pipeline, frame, motorcycle):
    encoded = pipeline.encode(frame, 0)
    before = pipeline.observe(encoded, motorcycle.detections).graph
    pipeline.encode(replace(frame, rgb=frame.rgb[::-1]), 1)
    assert pipeline.observe(encoded, motorcycle.detections).graph == before


def test_metres_follow_the_lens(pipeline, frame):
    longer = replace(frame.camera, fx=2 * frame.camera.fx, fy=2 * frame.camera.fy)
    depths = [pipeline.encode(replace(frame, camera=each)).depth for each in (frame.camera, longer)]
    np.testing.assert_allclose(depths[1], 2 * depths[0], rtol=1e-5)


def test_without_intrinsics_the_assumed_view_is_reported(pipeline, frame):
    notices = pipeline.encode(replace(frame, rgb=frame.rgb[:480, :640], camera=None)).notices
    half_width = (640 / 480) ** 0.5 / 2 / pipeline.manifest.depth.focal
    assert f"{np.degrees(2 * np.arctan(half_width)):.0f} degrees" in notices["no_intrinsics"]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_camera_gives_the_upright_graph_in_its_own_pixels(
    pipeline, frame, motorcycle, degrees
):
    def mounted(image):
        return np.ascontiguousarray(np.rot90(image, degrees // 90))

    def mounted_box(detection):
        mask = np.zeros((500, 741), bool)
        x0, y0, x1, y1 = map(int, detection.box)
        mask[y0:y1, x0:x1] = True
        rows, columns = np.nonzero(mounted(mask))
        return replace(detection, box=(min(columns), min(rows), max(columns) + 1, max(rows) + 1))

    upright = pipeline.encode(replace(frame, camera=None))
    expected = pipeline.observe(upright, motorcycle.detections).graph.evidence[-1]
    pipeline.settings = replace(PLAIN, image_rotation=degrees)
    turned = pipeline.encode(Frame(5, "eye", mounted(frame.rgb)))
    detections = [mounted_box(each) for each in motorcycle.detections]
    graph = pipeline.observe(turned, detections).graph
    assert np.median(np.abs(turned.depth / mounted(upright.depth) - 1)) < 0.03
    assert [each.box for each in graph.objects] == [each.box for each in detections]
    np.testing.assert_allclose(graph.evidence[-1].boxes, expected.boxes, atol=1e-6)
    np.testing.assert_allclose(
        graph.evidence[-1].scores.related, expected.scores.related, atol=0.08
    )


def test_sensor_depth_replaces_the_prediction_at_any_range(pipeline, frame, motorcycle):
    graphs = []
    for scale in (1, 0.125):
        encoded = pipeline.encode(replace(frame, sensor_depth=motorcycle.depth * scale))
        np.testing.assert_array_equal(encoded.depth, motorcycle.depth * scale)
        graphs.append(pipeline.observe(encoded, motorcycle.detections).graph)
    room, tabletop = graphs
    assert {each.depth_source for each in tabletop.objects} == {DepthSource.MEASURED}
    assert room.objects[0].depth == pytest.approx(2.4, abs=0.15)
    assert tabletop.objects[0].depth == pytest.approx(room.objects[0].depth / 8, rel=0.01)
    orders = [graph.evidence[-1].scores.order for graph in graphs]
    np.testing.assert_allclose(*orders, atol=0.01)


def test_relative_depth_is_never_metres(loaded, frame, motorcycle):
    manifest = replace(loaded.manifest, depth=replace(loaded.manifest.depth, kind="relative"))
    pipeline = Pipeline(loaded.runner, manifest, PLAIN)
    encoded = pipeline.encode(frame)
    graph = pipeline.observe(encoded, motorcycle.detections).graph
    assert np.isnan(encoded.depth).all()
    assert np.isnan([each.depth for each in graph.objects]).all()
    assert "sensor_depth" in encoded.notices["relative_depth"]
    assert graph.relations


def test_an_outdoor_frame_has_relations_and_no_metres(pipeline, motorcycle):
    from skimage.data import rocket

    outdoors = Frame(0, "eye", rocket())
    assert np.isfinite(pipeline.encode(outdoors).depth).all()
    pipeline.settings = replace(PLAIN, outdoor_check=True)
    encoded = pipeline.encode(outdoors)
    assert encoded.outdoor
    assert np.isnan(encoded.depth).all()
    assert "outdoor_check:=false" in encoded.notices["outdoor"]
    assert pipeline.observe(encoded, motorcycle.detections).graph.relations
    measured = pipeline.encode(replace(outdoors, sensor_depth=np.full((4, 6), 30, np.float32)))
    assert (measured.depth == 30).all()
    assert "outdoor" not in measured.notices


def test_a_close_up_gets_metres_only_from_a_cue(pipeline):
    from skimage.data import coffee

    pipeline.settings = replace(PLAIN, outdoor_check=True)
    close_up = Frame(0, "eye", coffee(), Camera.pinhole(600, 400, 600))
    encoded = pipeline.encode(close_up)
    assert np.isnan(encoded.depth).all() and encoded.scale.stddev > 0.3
    assert "camera_height" in encoded.notices["close_up"]
    # A few points that put the scene at half the network's guess.
    sparse = np.full_like(encoded.prediction, np.nan)
    sparse[::20, ::20] = encoded.prediction[::20, ::20] / 2
    scaled = ScaleEstimator().update(pipeline.encode(replace(close_up, sensor_depth=sparse)))
    assert np.median(scaled.depth) == pytest.approx(np.median(encoded.prediction) / 2, rel=0.1)
    assert not scaled.notices


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (np.zeros_like, "picture_blank"),
        (lambda rgb: np.full_like(rgb, 255), "picture_blank"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 12), "picture_blurred"),
        (lambda rgb: cv2.blur(rgb, (45, 1)), "picture_blurred"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 2), ""),
        (lambda rgb: rgb // 8, ""),
    ],
    ids=["black", "white", "out of focus", "motion blur", "a little soft", "dim"],
)
def test_a_picture_that_shows_no_distances_gets_no_metres(pipeline, frame, harm, cause):
    harmed = replace(frame, rgb=harm(frame.rgb))
    assert np.isfinite(pipeline.encode(harmed).depth).all()
    pipeline.settings = replace(PLAIN, outdoor_check=True)
    encoded = pipeline.encode(harmed)
    assert (encoded.fault, list(encoded.notices)) == (cause, [cause] if cause else [])
    assert np.isnan(encoded.depth).all() == bool(cause)


def test_a_scene_without_a_picture_is_scored(pipeline):
    boxes = np.float32([[10, 10, 50, 50], [0, 40, 200, 100]])
    scores = pipeline.score(None, ["cup", "table"], boxes, (200, 100))
    assert scores.predicates[0, 1].sum() == pytest.approx(1, abs=1e-3)
