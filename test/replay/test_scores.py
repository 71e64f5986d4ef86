"""Scoring against true graphs and measured depth, and the verdict for a user's CI."""

import json

import numpy as np
import pytest

from support import bags, inputs
from support.bags import MS, stamp
from vrd_depth_ros.graph.json_lines import graph_from_dict
from vrd_depth_ros.graph.predicate_words import SYNONYMS
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.scene_graph import graph_message

UNTRACKED = ("-p", "tracking:=false")


def save(path, graphs):
    path.write_text("".join(json.dumps(graph) + "\n" for graph in graphs))
    return path


@pytest.fixture
def first(photo, replay):
    return replay(bags.scene(photo, 2), *UNTRACKED)


@pytest.fixture
def truth(first):
    """Frame 0 has two triples that the model gives. Frame 1 has one of them, and one it cannot."""
    graphs = json.loads(json.dumps(first.graphs))
    for graph in graphs:
        graph["relations"] = graph["relations"][:2]
    graphs[1]["relations"][1]["predicate"] = "orbits"
    return graphs


@pytest.fixture
def score(first, replay, tmp_path):
    def run(graphs, *options, code=0):
        path = save(tmp_path / "truth.jsonl", graphs)
        return replay(first.bag, "--truth", path, *UNTRACKED, *options, code=code)

    return run


def test_recall_is_averaged_over_frames_and_over_predicates(truth, score):
    metrics = score(truth).metrics
    by_predicate = {row["predicate"]: row["R@50"] for row in metrics["predicates"]}
    assert by_predicate.pop("orbits") == 0
    assert set(by_predicate.values()) == {100}
    assert metrics["R@50"] == 75
    assert metrics["mR@50"] == pytest.approx(100 * len(by_predicate) / (len(by_predicate) + 1))
    assert (metrics["truth_matched"], metrics["order_accuracy"]) == (2, 100)
    assert (metrics["model"], metrics["passed"]) == ("default", True)
    assert metrics["backend"] in ("openvino", "tensorrt", "torch")


def test_objects_match_by_label_and_overlap_not_by_place(truth, score):
    for graph in truth:
        graph["stamp_ns"] += 256
        graph["objects"].reverse()
        for each in graph["objects"]:
            each.update(label=each["label"].upper(), box=[side + 1 for side in each["box"]])
        for pair in graph["relations"] + graph["depth_order"]:
            pair.update({end: 5 - pair[end] for end in ("subject_index", "object_index")})
    metrics = score(truth[::-1]).metrics
    assert (metrics["R@50"], metrics["object_recall"], metrics["order_accuracy"]) == (75, 100, 100)
    truth[1]["objects"][truth[1]["relations"][0]["subject_index"]]["box"] = [0, 0, 3, 3]
    assert score(truth).metrics["R@50"] == 50


def test_truth_may_be_a_topic_recorded_late_or_another_bag(photo, truth, first, replay, tmp_path):
    rows = [
        ("/labelled", stamp(50), graph_message(make_message, graph_from_dict(graph)))
        for graph in truth
    ]
    together = replay(bags.scene(photo, 2) + rows, "--truth", "/labelled", *UNTRACKED)
    assert together.metrics["R@50"] == 75
    other = bags.write_bag(tmp_path / "other", rows)
    assert replay(first.bag, "--truth", other, *UNTRACKED).metrics["R@50"] == 75
    assert replay(together.bag).metrics["R@50"] is None
    assert "/labelled" in replay(together.bag, "--truth", "/labeled", code=1).output
    assert "is a sensor_msgs/msg/Image" in replay(first.bag, "--truth", "/image", code=1).output


def test_truth_as_an_editor_saves_it(truth, first, replay, tmp_path):
    path = tmp_path / "truth.jsonl"
    path.write_bytes("\r\n\r\n".join(map(json.dumps, truth)).encode("utf-8-sig"))
    assert replay(first.bag, "--truth", path, *UNTRACKED).metrics["R@50"] == 75
    path.write_text(json.dumps(truth[0]) + "\n{")
    refused = replay(first.bag, "--truth", path, code=1)
    assert "line 2" in refused.output
    assert not refused.lines.exists()


@pytest.mark.parametrize("box", [[None, 0, 9, 9], [200, 100, 30, 40]])
def test_a_true_box_that_is_none_is_refused(box, truth, score):
    truth[1]["objects"][2]["box"] = box
    assert f"at stamp_ns {stamp(1)}, object 2 has the box" in score(truth, code=1).output


def test_thresholds_set_the_exit_code(truth, score):
    assert score(truth, "--min", "r@50=75", "--max", "dropped=0").metrics["passed"]
    failed = score(truth, "--min", "R@50=75.5", "--max", "graphs=1", "--min", "delta1=0", code=1)
    assert not failed.metrics["passed"]
    assert [text[:27] for text in failed.metrics["failures"]] == [
        "R@50 is 75, below the limit",
        "delta1 was not measured, so",
        "graphs is 2, above the limi",
    ]
    for typed, cause in (("recall=5", "Choose from R@20"), ("R@50=nan", "has no number")):
        refused = score(truth, "--min", typed, code=1)
        assert cause in refused.output
        assert refused.metrics is None


def test_a_missing_graph_is_a_miss(truth, score):
    lost = [truth[0] | {"stamp_ns": stamp(number)} for number in range(10, 15)]
    run = score([truth[0], *lost], "--min", "R@50=40", code=1)
    for name in ("R@50", "mR@50", "object_recall", "order_accuracy"):
        assert run.metrics[name] == pytest.approx(100 / 6)
    assert "5 of the 6 true graphs count as missed" in run.output


def test_truth_in_other_words_scores_alike_and_unknown_words_are_named(truth, score):
    for graph in truth:
        for each in graph["objects"]:
            each["label"] = {"motorcycle": "the Motorbikes"}.get(each["label"], each["label"])
        for each in graph["relations"]:
            synonyms = (names for names in SYNONYMS.values() if each["predicate"] in names)
            each["predicate"] = "Is " + next(synonyms, [each["predicate"]])[-1]
    truth[0]["objects"].append({"label": "gizmo", "box": [0, 0, 9, 9]})
    run = score(truth)
    assert run.metrics["R@50"] == 75
    assert "the truth's 'is orbits', so" in run.output
    assert "the truth's 'gizmo', so" in run.output


def test_a_frame_that_gave_no_depth_counts_against_the_run(photo, predicted, replay):
    rows = bags.scene(photo, 4)
    rows += [("/aligned", stamp(n), inputs.raw(predicted, "32FC1", stamp(n))) for n in range(4)]
    for number in (1, 2, 3):
        rows[3 * number][2].step = 1
    metrics = replay(rows, "--min", "delta1=0.5", code=1).metrics
    assert (metrics["delta1"], metrics["depth_missing"]) == (0.25, 3)
    assert metrics["abs_rel"] == pytest.approx(0.75, abs=1e-4)


def test_truth_that_matches_nothing_fails(truth, score):
    elsewhere = [graph | {"stamp_ns": 5} for graph in truth]
    assert f"stamp_ns 5 and the graphs at {stamp(0)}" in score(elsewhere, code=1).output
    assert score([truth[0], elsewhere[1]]).metrics["truth_unmatched"] == 1
    assert "holds no graph" in score([], code=1).output
    for graph in truth:
        graph["objects"] = [each | {"label": "other"} for each in graph["objects"]]
    assert "No object matched" in score(truth, code=1).output


def test_without_truth_there_are_rates_latency_and_steadiness(photo, replay):
    rows = bags.scene(photo, 3)
    rows[-1][2].detections.clear()
    metrics = replay(rows, *UNTRACKED).metrics
    assert [metrics[f"{name}_hz"] for name in ("image", "detections", "graph")] == [10, 10, 10]
    assert 0 < metrics["graph_ms_p50"] <= metrics["graph_ms_p99"]
    assert metrics["changes_per_second"] == pytest.approx(30 / 0.2)
    assert (metrics["objects_per_graph"], metrics["R@50"], metrics["delta1"]) == (4, None, None)


@pytest.fixture
def predicted(photo, replay, tmp_path):
    replay(bags.scene(photo, 1), "--out", tmp_path / "out")
    (image,) = bags.read_bag(tmp_path / "out")["/vrd_depth/depth/image"]
    return image.data.view(np.float32).reshape(250, 370)


@pytest.mark.parametrize("lag_ms", [-20, 5, 450])
def test_each_frame_is_scored_against_its_own_measurement(lag_ms, photo, predicted, replay):
    rows = bags.scene(photo, 5)
    for number, factor in ((0, 1.0), (1, 2.0), (4, 0.5)):
        metres = predicted * np.float32(factor)
        metres[:50], metres[50:60] = 0, np.inf
        measured = inputs.raw(metres, "32FC1", stamp(number) + 3 * MS)
        rows.append(("/aligned", stamp(number) + lag_ms * MS, measured))
    run = replay(rows)
    assert run.metrics["abs_rel"] == pytest.approx((0 + 0.5 + 1) / 3, abs=1e-4)
    assert run.metrics["delta1"] == pytest.approx(1 / 3)
    assert (run.metrics["depth_scored"], run.metrics["depth_unmatched"]) == (3, 2)
    assert run.graphs[0]["objects"][0]["depth_source"] == "predicted"


def test_depth_in_another_frame_is_refused_as_truth(photo, replay):
    measured = inputs.raw(photo.depth, "32FC1", stamp(0), frame_id="depth_optical_frame")
    found = replay([*bags.scene(photo, 1), ("/depth", stamp(0), measured)])
    named = replay(found.bag, "--truth-depth-topic", "/depth", code=1)
    for run in (found, named):
        assert run.metrics["abs_rel"] is None
        assert "aligned_depth_to_color" in run.output


def test_true_depth_that_is_empty_or_in_another_unit_is_named(photo, replay):
    rows = bags.scene(photo, 3)
    for number, steps in enumerate((14_000, 0, 0)):
        depth = np.full(photo.depth.shape, steps, np.uint16)
        rows.append(("/aligned", stamp(number), inputs.raw(depth, "16UC1", stamp(number))))
    run = replay(rows)
    assert (run.metrics["depth_scored"], run.metrics["depth_unmatched"]) == (1, 2)
    assert "2 frames have no usable depth on /aligned. It holds no distances" in run.output
    assert "median is 14 m" in run.output and "sensor_depth_unit" in run.output
    assert "another unit" not in replay(run.bag, "-p", "sensor_depth_unit:=0.0001").output
