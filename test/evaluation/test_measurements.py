"""The measurements through the real pipeline, with the default bundle."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from support.datasets import write_motorcycle
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.datasets.questions import Quiz
from vrd_depth_ros.evaluation import relations
from vrd_depth_ros.evaluation.depth import measure_depth, measure_outdoor
from vrd_depth_ros.evaluation.order import measure_order
from vrd_depth_ros.evaluation.questions import measure_questions
from vrd_depth_ros.evaluation.scenes import detections_of, frame_of


@pytest.fixture(scope="module")
def pipeline():
    settings = replace(relations.RECALL_SETTINGS, outdoor_check=False)
    with closing(open_pipeline(settings, slots=1)) as opened:
        yield opened


@pytest.fixture(scope="module")
def scene(tmp_path_factory, motorcycle):
    return read_dataset(write_motorcycle(tmp_path_factory.mktemp("rgbd"), motorcycle)).scenes[0]


@pytest.fixture(scope="module")
def echoed(pipeline, scene):
    """The scene with the model's four best triples for truth."""
    best = relations.pipeline_ranker(pipeline)(scene)[:4]
    rows = tuple((each.subject_index, each.predicate, each.object_index) for each in best)
    return replace(scene, relations=rows)


def test_boxes_and_camera_follow_a_shrunk_picture(scene):
    width, height = scene.size
    larger = replace(scene, size=(2 * width, 2 * height), boxes=2 * scene.boxes)
    larger = replace(larger, camera=scene.camera.resized(*larger.size))
    frame = frame_of(larger, grey=True)
    assert frame.camera.fx == pytest.approx(scene.camera.fx)
    assert detections_of(larger, frame.size) == detections_of(scene, scene.size)
    assert (frame.rgb == frame.rgb[..., :1]).all()


def test_depth_is_scored_as_published(pipeline, scene, motorcycle):
    error = np.abs(pipeline.encode(frame_of(scene)).depth / motorcycle.depth - 1)
    figures = measure_depth(pipeline, [scene]).figures
    assert figures["abs_rel"] == pytest.approx(np.nanmean(error), abs=1e-3)


def test_zoom_shows_the_model_the_middle_with_a_camera_to_match(pipeline, scene):
    frames = []
    spy = SimpleNamespace(encode=lambda frame: frames.append(frame) or pipeline.encode(frame))
    figures = measure_depth(spy, [scene], zoom=2).figures
    whole, cropped = frames
    np.testing.assert_array_equal(cropped.rgb, whole.rgb[125:375, 185:556])
    np.testing.assert_allclose(cropped.camera.rays([0, 0]), whole.camera.rays([185, 125]))
    assert cropped.camera.lens == pytest.approx(2 * whole.camera.lens, rel=0.01)
    assert figures["zoom_mean_change"] == pytest.approx(abs(figures["zoom_ratio"] - 1))


def test_outdoor_scenes_are_known_by_their_classes(pipeline, scene):
    outside = replace(scene, labels=("sky", *scene.labels[1:]))
    figures = measure_outdoor(pipeline, [scene, outside]).figures
    assert figures == {"frames": 2, "flagged": 0, "outdoor_frames": 1, "outdoor_flagged": 0}


def test_an_object_that_the_pipeline_drops_does_not_shift_the_others(pipeline, echoed):
    shifted = replace(
        echoed,
        labels=("speck", *echoed.labels),
        boxes=np.vstack([np.zeros((1, 4), np.float32), echoed.boxes]),
        relations=(*((a + 1, name, b + 1) for a, name, b in echoed.relations), (0, "on", 1)),
    )
    report = relations.measure_all_pairs(relations.pipeline_ranker(pipeline), [shifted])
    assert report.figures["R@20"] == 80


def test_annotated_pairs_include_an_object_with_itself(pipeline, echoed):
    predicates, score = pipeline.manifest.predicates, relations.pipeline_scorer(pipeline)
    twins = replace(
        echoed,
        labels=echoed.labels[:1] * 2,
        boxes=echoed.boxes[[0, 0]],
        relations=(),
        order=echoed.order[:0],
    )
    row = (0, predicates[score(twins).predicates[0, 1].argmax()], 0)
    with_self = replace(echoed, relations=(*echoed.relations, row))
    assert relations.measure_annotated(score, predicates, [with_self]).figures["k=1 R@50"] == 100


def test_detected_boxes_are_matched_with_the_truth(pipeline, echoed):
    found = detections_of(echoed, echoed.size)
    backwards = SimpleNamespace(detect=lambda *_: [replace(d, index=-1) for d in found[::-1]])
    assert relations.measure_detected(pipeline, backwards, [echoed]).figures["R@50"] == 100
    renamed = SimpleNamespace(detect=lambda *_: [replace(d, label="thing") for d in found])
    figures = relations.measure_detected(pipeline, renamed, [echoed]).figures
    assert (figures["reachable"], figures["any-label reachable"]) == (0, 100)
    blind = SimpleNamespace(detect=lambda *_: [])
    assert relations.measure_detected(pipeline, blind, [echoed]).figures["any-label R@50"] == 0


def test_the_detector_is_told_how_the_picture_is_turned(pipeline, echoed, monkeypatch):
    monkeypatch.setattr(pipeline, "settings", replace(pipeline.settings, image_rotation=180))
    told = []
    spy = SimpleNamespace(detect=lambda _, rotation=0: told.append(rotation) or [])
    relations.measure_detected(pipeline, spy, [echoed])
    measure_questions(pipeline, [Quiz(echoed, ())], spy)
    assert told == [180, 180]


def test_a_picture_with_no_listed_objects_asks_nothing(pipeline, scene):
    empty = replace(scene, labels=(), boxes=scene.boxes[:0], order=scene.order[:0])
    detector = SimpleNamespace(detect=lambda *_: detections_of(scene, scene.size))
    assert measure_questions(pipeline, [Quiz(empty, ())], detector).figures["questions"] == 0


def test_order_is_scored_as_published(pipeline, scene):
    frame = frame_of(scene)
    graph = pipeline.observe(pipeline.encode(frame), detections_of(scene, frame.size)).graph
    truth = {(first, second): order for first, second, order in scene.order}
    hits = [truth[row.subject_index, row.object_index] == row.order for row in graph.depth_order]
    figures = measure_order(pipeline, [scene]).figures
    assert figures["accuracy"] == pytest.approx(100 * np.mean(hits))
    assert {"accuracy_without_picture", "accuracy_mean_depth"} <= set(figures)
