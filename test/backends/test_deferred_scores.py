"""A crowd on OpenVINO, whose pairs are scored only as they are needed."""

import shutil
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from support.furnished import CAMERA, furnished
from vrd_depth_ros.api import Detection, Settings, open_pipeline
from vrd_depth_ros.backends.deferred_scores import DeferredScores, PairLayers, read_pair_layers
from vrd_depth_ros.backends.openvino.crowds import without_pair_layers
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.graph.query import ask
from vrd_depth_ros.graph.ranking import true_relations
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.bundle import Bundle, open_bundle

COUNT = 70
NAMES = ("book", "cup", "person", "hat", "chair", "laptop", "bottle", "plant", "bag", "lamp")


def crowd():
    rgb, depth, detections = furnished()
    random = np.random.default_rng(0)
    corners = random.uniform(0, np.subtract(CAMERA.size, 40), (COUNT - len(detections), 2))
    boxes = np.hstack([corners, corners + random.uniform(10, 70, corners.shape)]).tolist()
    more = [Detection(NAMES[n % len(NAMES)], 0.9, tuple(box)) for n, box in enumerate(boxes)]
    return Frame(0, "camera", rgb, CAMERA, depth), [*detections, *more]


@pytest.fixture(scope="module")
def pipeline():
    with closing(open_pipeline(Settings(backend="openvino"), slots=1)) as opened:
        yield opened


@pytest.fixture(scope="module")
def observe(pipeline):
    frame, detections = crowd()
    encoded = pipeline.encode(frame)

    def graph(**settings):
        pipeline.settings = Settings(**settings)
        return pipeline.observe(encoded, detections).graph

    return graph


@pytest.fixture(scope="module")
def whole(observe):
    """The same graph, with every pair's scores in plain arrays."""
    graph = observe()
    [evidence] = graph.evidence
    assert isinstance(evidence.scores, DeferredScores)
    return replace(
        graph, evidence=(replace(evidence, scores=PairScores(**asdict(evidence.scores))),)
    )


@pytest.fixture
def scored(monkeypatch):
    """How many pairs went through the pair layers in each call."""
    counts, chances = [], PairLayers.chances

    def counted(self, cues, roles):
        counts.append(len(cues))
        return chances(self, cues, roles)

    monkeypatch.setattr(PairLayers, "chances", counted)
    return counts


def numbers(relations):
    return {
        (r.subject_index, r.predicate, r.object_index, part): getattr(r, part)
        for r in relations
        for part in ("score", "confidence")
    }


def test_most_pairs_are_skipped_and_none_is_scored_twice(observe, scored):
    graph = observe()
    assert 0 < sum(scored) < COUNT**2 / 3
    scored.clear()
    assert ask(graph, "*", "on", "*")
    assert sum(scored) < COUNT
    assert ask(graph, "*", "look", "*", 0.0)
    assert sum(scored) > COUNT**2 / 2
    scored.clear()
    assert ask(graph)
    assert not scored


@pytest.mark.parametrize(
    "settings",
    [{}, {"predicates": ("behind", "look"), "min_relation_score": 0.02}, {"max_relations": 1000}],
    ids=str,
)
def test_the_graph_is_what_all_pairs_would_give(observe, whole, settings):
    labels = [each.label for each in whole.objects]
    expected = true_relations(whole.evidence[0], labels, Settings(**settings))
    assert expected
    assert numbers(observe(**settings).relations) == pytest.approx(numbers(expected), abs=1e-5)


@pytest.mark.parametrize("predicate", ["*", "behind", "next to", "wear", "held by", "look"])
def test_a_query_about_any_pair_gets_the_whole_networks_answer(observe, whole, predicate):
    found, expected = (ask(each, "*", predicate, "*", 0.01) for each in (observe(), whole))
    assert expected
    assert numbers(found) == pytest.approx(numbers(expected), abs=1e-5)


def test_a_graph_still_answers_when_its_model_is_closed(whole):
    frame, detections = crowd()
    with closing(open_pipeline(Settings(backend="openvino"), slots=1)) as other:
        graph = other.observe(other.encode(frame), detections).graph
    found, expected = (ask(each, "person", "look", "*", 0.0) for each in (graph, whole))
    assert numbers(found) == pytest.approx(numbers(expected), abs=1e-5)


def test_other_bundles_keep_their_pair_layers_in_the_runtime(tmp_path):
    default = open_bundle()
    assert read_pair_layers(default)
    assert not read_pair_layers(
        replace(default, manifest=replace(default.manifest, preset="paper"))
    )
    shutil.copy(default.folder / "relations.safetensors", tmp_path)
    assert not read_pair_layers(Bundle(tmp_path, default.manifest))


def test_a_graph_without_those_layers_stays_whole():
    given = ops.parameter([1], np.float32)
    model = ov.Model(ops.relu(given), [given])
    assert without_pair_layers(model) is model
