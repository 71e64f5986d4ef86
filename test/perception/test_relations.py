"""Relations, surfaces and boxes from exact depth, by the default confidence head."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support.furnished import CAMERA, EYE, TURN, furnished, in_room
from vrd_depth_ros.api import Detection, ModelError, Settings, open_pipeline
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.evaluation.questions import moved_depth
from vrd_depth_ros.graph.predicate_words import grounding
from vrd_depth_ros.graph.query import ask, unseen
from vrd_depth_ros.graph.ranking import rank_relations
from vrd_depth_ros.graph.scene_graph import SENSES
from vrd_depth_ros.model.bundle import Bundle, open_bundle
from vrd_depth_ros.model.heads import load_heads
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.tracking.tracker import Tracker

RGB, DEPTH, DETECTIONS = furnished()
FRAME = Frame(0, "camera", RGB, CAMERA, DEPTH)


@pytest.fixture(scope="module")
def default():
    pipeline = open_pipeline(Settings(), slots=1)
    yield pipeline
    pipeline.close()


@pytest.fixture(scope="module")
def pipeline(default):
    """Without the head that reads the picture, which here is noise."""
    return Pipeline(
        default.runner, default.manifest, Settings(), replace(default.heads, shapes=None)
    )


def observe(pipeline, detections=DETECTIONS, frame=FRAME):
    return pipeline.observe(pipeline.encode(frame), detections).graph


def holds(graph, predicate, surfaces=False):
    matches = ask(graph, "*", predicate, "*", surfaces=surfaces)
    return {
        (graph.things[m.subject_index].label, graph.things[m.object_index].label) for m in matches
    }


def test_questions_get_the_rooms_true_answers(pipeline):
    graph = observe(pipeline)
    assert holds(graph, "on") == {("cup", "table"), ("bottle", "table"), ("vase", "cabinet")}
    assert holds(graph, "in") == set()
    assert {("bag", "table"), ("table", "cup")} <= holds(graph, "under")
    assert ("cabinet", "cup") not in holds(graph, "under")
    near = holds(graph, "next to")
    assert {("cup", "bottle"), ("bottle", "cup")} <= near
    assert not near & {("cup", "table"), ("bottle", "vase"), ("bag", "cabinet")}
    assert ("vase", "cup") in holds(graph, "behind")
    assert not holds(graph, "behind") & {("cup", "vase"), ("cup", "bottle"), ("bottle", "cup")}


def test_the_topic_and_the_queries_read_one_table(pipeline):
    graph = observe(pipeline)
    assert ("cup", "on", "table") in {(s.label, p, o.label) for s, p, o, _ in graph.triples()}
    for each in graph.relations:
        ends = (f"id {graph.objects[at].id}" for at in (each.subject_index, each.object_index))
        [match] = ask(graph, next(ends), each.predicate, next(ends))
        assert match.confidence >= each.confidence >= Settings.min_confidence


@pytest.mark.parametrize("metres", [-0.7, 1, 5])
def test_a_cup_that_is_measured_elsewhere_is_not_on_the_table(pipeline, metres):
    moved = replace(FRAME, sensor_depth=moved_depth(FRAME, DETECTIONS[1].box, metres))
    on = holds(observe(pipeline, frame=moved), "on")
    assert ("cup", "table") not in on
    assert ("bottle", "table") in on


def test_what_no_detection_bears_is_on_a_surface(pipeline):
    graph = observe(pipeline, furnished("table")[2])
    assert {("cup", "surface"), ("bottle", "surface"), ("bag", "floor")} <= holds(graph, "on", True)
    assert ("cup", "floor") not in holds(graph, "on", True)
    assert holds(graph, "on") == {("vase", "cabinet")}
    [top] = {
        r.object_index
        for r in graph.surface_relations
        if graph.objects[r.subject_index].label == "cup"
    }
    assert in_room(graph.surfaces[top].box_3d.centre) == pytest.approx((2, -1.55, 0.75), abs=0.12)
    assert ask(graph, "bag", "on", "the ground")
    assert unseen(graph, "cup", "table") == ["table"]


def test_gravity_comes_from_tf_or_else_from_the_picture(pipeline):
    assert np.dot(observe(pipeline).up, TURN[2]) > np.cos(np.radians(2))
    assert np.dot(observe(pipeline, []).up, TURN[2]) > np.cos(np.radians(2))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("x", 6, degrees=True).as_matrix() @ TURN, EYE
    assert observe(pipeline, frame=replace(FRAME, pose=pose)).up == pytest.approx(pose[2, :3])


def test_a_box_stands_upright_around_its_object(pipeline):
    graph = observe(pipeline)
    box = graph.objects[2].box_3d
    assert Rotation.from_quat(box.orientation).apply((0, 0, 1)) == pytest.approx(graph.up, abs=1e-4)
    assert in_room(box.centre) == pytest.approx((1.92, -1.7, 0.875), abs=0.04)
    assert box.size == pytest.approx((0.08, 0.08, 0.25), abs=0.05)


def test_a_second_box_of_one_thing_is_merged_and_still_answers(default):
    twin = Detection("desk", 0.7, tuple(np.add(DETECTIONS[0].box, 1)))
    graph = observe(default, [*DETECTIONS, twin])
    assert [each.label for each in graph.objects] == [each.label for each in DETECTIONS]
    assert ask(graph, "cup", "on", "desk", 0.0) == ask(graph, "cup", "on", "table", 0.0) != []
    for other in (
        replace(twin, label="pizza"),
        replace(twin, track_id="7"),
        replace(twin, score=0.9),
    ):
        assert len(observe(default, [*DETECTIONS, other]).objects) == len(DETECTIONS) + 1


def test_a_tracked_surface_keeps_its_id_and_its_relations_through_a_bad_frame(pipeline):
    tracker, detections, seen = Tracker(), furnished("table")[2], []
    encoded = pipeline.encode(FRAME)
    for number, depth in enumerate((DEPTH, DEPTH, np.full_like(DEPTH, 2), DEPTH)):
        frame = replace(FRAME, stamp_ns=number * 33_000_000, sensor_depth=depth)
        graph = tracker.update(
            pipeline.observe(replace(encoded, frame=frame), detections), Settings()
        )
        seen.append(
            {
                (graph.objects[r.subject_index].id, graph.surfaces[r.object_index].id)
                for r in graph.surface_relations
            }
        )
    assert seen[0]
    assert seen == [seen[0]] * 4


@pytest.mark.parametrize("seed", range(4))
def test_any_boxes_give_a_sound_table(default, seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(-20, 300, ((1, 2, 30, 256)[seed], 2))
    boxes = np.hstack([corners, corners + np.exp(random.uniform(-2, 5.5, corners.shape))])
    detections = [
        Detection(str(random.choice(["", "book", "bed"])), 1, tuple(box)) for box in boxes
    ]
    frame = replace(
        FRAME, sensor_depth=np.where(RGB[..., 0] < 80 * seed, 0, DEPTH) if seed else None
    )
    with np.errstate(divide="raise", invalid="raise"):
        table = observe(default, detections, frame).evidence[0].confidence
    assert ((table >= 0) & (table <= 1)).all()
    borne = (table[..., SENSES.index("on")] >= 0.05) | (table[..., SENSES.index("in")] >= 0.05)
    assert not np.linalg.matrix_power(borne, len(borne)).any(), "support has a cycle"


def test_a_bundle_without_heads_keeps_its_scores_and_still_answers(default, tmp_path):
    heads = load_heads(Bundle(tmp_path, default.manifest))
    graph = observe(Pipeline(default.runner, default.manifest, Settings(), heads))
    boxes = np.float32([each.box for each in DETECTIONS])
    scores = default.score(default.encode(FRAME), [d.label for d in DETECTIONS], boxes, FRAME.size)
    own = rank_relations(scores, default.manifest.predicates, Settings())
    assert (
        [(r.predicate, r.score) for r in graph.relations]
        == [(r.predicate, r.score) for r in own]
        != []
    )
    assert holds(graph, "on") == {("cup", "table"), ("bottle", "table"), ("vase", "cabinet")}


def test_a_damaged_head_is_named(default, tmp_path):
    shutil.copy(open_bundle().folder / "shapes.safetensors", tmp_path / "confidence.safetensors")
    with pytest.raises(ModelError, match="does not hold a confidence head"):
        load_heads(Bundle(tmp_path, default.manifest))
    (tmp_path / "shapes.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match=r"shapes\.safetensors is damaged"):
        load_heads(Bundle(tmp_path, default.manifest))


@pytest.mark.parametrize("borrowed", [False, True])
def test_a_blank_picture_supports_no_physical_relation(default, borrowed):
    heads = replace(default.heads, borrowed=borrowed)
    pipeline = Pipeline(default.runner, default.manifest, Settings(), heads)
    encoded = pipeline.encode(Frame(0, "camera", np.full((480, 640, 3), 128, np.uint8)))
    boxes = [
        Detection("cup", 0.9, (300, 200, 350, 270)),
        Detection("desk", 0.9, (90, 250, 560, 470)),
    ]
    graph, guessed = (pipeline.observe(encoded, boxes, guess).graph for guess in (False, True))
    assert holds(guessed, "on") == {("cup", "desk")}
    for predicate in ("on", "in", "under", "above", "next to", "behind", "hold", "touch"):
        assert holds(graph, predicate) == set()
    assert {grounding(each.predicate).sense for each in graph.relations} <= {"", "left", "right"}
    assert (unseen(graph, "cup"), unseen(guessed, "cup")) == (["cup"], [])
    lit_again = replace(guessed, relations=(), evidence=graph.evidence * 3 + guessed.evidence)
    assert holds(lit_again, "on") == {("cup", "desk")}
