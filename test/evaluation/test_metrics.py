import json
import math

import numpy as np
import pytest

from support.datasets import make_scene, write_pixels
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall, phrases_of
from vrd_depth_ros.evaluation.box_depths import box_depths
from vrd_depth_ros.evaluation.depth_metrics import (
    DepthMetrics,
    OrderAccuracy,
    edge_f1,
    scored_depth,
)
from vrd_depth_ros.evaluation.matching import Words, inclusive_iou, match_objects, renumber
from vrd_depth_ros.evaluation.recall import Recall, gain
from vrd_depth_ros.evaluation.reliability import Reliability
from vrd_depth_ros.evaluation.report import Report

ON, NEAR, FILLER = (0, "on", 1), (1, "near", 0), (2, "by", 3)


@pytest.mark.parametrize("keep_images", [True, False])
def test_recall_counts_distinct_triples_and_averages_over_images(keep_images):
    recall = Recall(keep_images)
    assert recall.add([ON, ON, NEAR], [ON, *[FILLER] * 19, NEAR]) == 100
    recall.add([ON], [NEAR])
    assert math.isnan(recall.add([], [ON]))
    assert (recall.at(20), recall.at(50)) == (25, 50)
    assert recall.per_predicate(50) == {"near": 100, "on": 50}
    assert (recall.mean_at(20), recall.mean_at(50)) == (25, 75)
    assert len(recall.images) == 2 * keep_images


def test_gain_is_paired_and_counts_only_the_chosen_predicates():
    better, worse = Recall(), Recall()
    for number in range(100):
        better.add([ON, NEAR], [ON] * (number < 60))
        worse.add([ON, NEAR], [ON] * (number < 40) + [NEAR])
    points, low, high = gain(better, worse, 50, {"on"})
    assert points == 20
    assert (low, high) == pytest.approx((12, 28), abs=1.5)


def test_overlap_counts_the_last_pixel():
    assert inclusive_iou(np.float32([[0, 0, 1, 1]]), np.float32([[0, 0, 1, 0]])) == 0.5


def test_objects_match_one_to_one_by_label_and_overlap():
    box, shifted, far = [0, 0, 99, 99], [10, 0, 109, 99], [300, 0, 399, 99]
    labels, boxes = ["cup", "Cup", "bowl", "bowl"], np.float32([shifted, box, box, far])
    matches = match_objects(labels, boxes, ["bowl", "cup"], np.float32([far, box]))
    assert matches == [-1, 1, -1, 0]
    assert renumber([(0, "on", 3), (1, "on", 3)], matches) == [(-1, "on", 0), (1, "on", 0)]
    assert match_objects([], np.float32([]), ["cup"], np.float32([box])) == []


def test_annotated_recall_is_pooled_and_each_prediction_matches_once():
    scene = make_scene(["cup", "desk"], relations=(ON, ON, (0, "near", 1), NEAR))
    trained = phrases_of([make_scene(["cup", "desk"], relations=(ON,))])
    recall = AnnotatedRecall(("on", "near"), trained)
    recall.add(scene, np.broadcast_to(np.float32([0.6, 0.4]), (2, 2, 2)))
    assert (recall.at(50), recall.at(50, "k=1")) == (75, 25)
    assert (recall.at(50, "zero-shot k=all"), recall.at(50, "zero-shot k=1")) == (100, 0)
    assert recall.per_predicate(50) == {"near": 100, "on": 50}


def test_an_annotated_row_is_matched_by_an_overlapping_box_of_its_class():
    boxes = [[0, 0, 99, 99], [5, 0, 104, 99], [0, 100, 200, 200]]
    scene = make_scene(["cup", "cup", "desk"], boxes, ((0, "on", 2), (1, "near", 2)))
    scores = np.zeros((3, 3, 2), np.float32)
    scores[0, 2, 1] = scores[1, 2, 0] = 1
    recall = AnnotatedRecall(("on", "near"))
    recall.add(scene, scores)
    assert recall.at(50, "k=1") == 100


def test_depth_errors_are_averaged_per_image_without_alignment():
    metrics = DepthMetrics()
    metrics.add(np.float32([[3, 9, 9]]), np.float32([[2, np.nan, 0]]))
    metrics.add(np.full((2, 2), 1.1, np.float32), np.ones((8, 8), np.float32))
    assert metrics.add(np.float32([[1]]), np.float32([[np.nan]])) is None
    figures = metrics.metrics()
    assert (metrics.count, metrics.withheld, figures["delta1"], figures["delta2"]) == (2, 0, 0.5, 1)
    assert (figures["abs_rel"], figures["rmse"]) == pytest.approx((0.3, 0.55))


def test_withheld_pixels_and_frames_and_missing_frames_are_wrong():
    metrics, truth = DepthMetrics(), np.float32([[2, 2, 2, 2]])
    assert metrics.add(np.float32([[2, 2, 2, np.nan]]), truth)["delta3"] == 0.75
    metrics.add(truth * np.nan, truth)
    metrics.missing = 1
    assert (metrics.count, metrics.withheld) == (1, 1)
    deltas = dict.fromkeys(("delta1", "delta2", "delta3"), 0.25)
    assert metrics.metrics() == pytest.approx(
        deltas | {"abs_rel": 0.75, "rmse": 5 / 3, "log10": 0.75}
    )


@pytest.mark.parametrize(
    ("true", "said", "found"),
    [
        ((0, "beside", 1), (0, "next to", 1), True),
        ((0, "beside", 1), (1, "next to", 0), True),
        ((0, "underneath", 1), (0, "under", 1), True),
        ((0, "underneath", 1), (1, "on", 0), True),
        ((0, "on", 1), (0, "sit on", 1), True),
        ((0, "sitting on", 1), (0, "on", 1), False),
        ((0, "on", 1), (1, "on", 0), False),
    ],
)
def test_true_words_are_read_as_queries_read_them_except_on_benchmarks(true, said, found):
    predicates = ("on", "sit on", "under", "next to", "beside")
    assert Recall().add([true], [said], Words(predicates, exact=False)) == 100 * found
    assert Recall().add([true], [said], Words(predicates, exact=True)) == 0


def test_depth_outside_the_scored_region_is_left_out(tmp_path):
    write_pixels(tmp_path / "d.png", np.full((480, 640), 1500, np.uint16))
    scene = make_scene([], depth_file=tmp_path / "d.png", scored_region=(41, 45, 601, 471))
    rows, columns = np.nonzero(np.isfinite(scored_depth(scene)))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (45, 470, 41, 600)


def test_order_accuracy():
    accuracy = OrderAccuracy()
    accuracy.add(np.array([0, 0, 2, 1]), np.array([0, 0, 2, 2]))
    figures = accuracy.metrics()
    assert (figures["accuracy"], figures["recall_behind"]) == (75, 50)


def test_radial_weights_favour_the_middle_of_a_box():
    depth = np.full((48, 64), 5, np.float32)
    depth[10:30, 10:30] = 1
    scene = make_scene("ab", [[0, 0, 400, 400], [700, 500, 700, 500]])
    assert box_depths(scene, depth).tolist() == [4, 5]
    assert 2.5 < box_depths(scene, depth, radial=True)[0] < 3.5
    depth[depth == 5] = np.nan
    np.testing.assert_array_equal(box_depths(scene, depth, radial=True), [1, np.nan])


def test_reliability_compares_scores_with_the_annotated_share():
    reliability = Reliability()
    for truth in ([ON], [ON], [ON], [FILLER]):
        reliability.add(truth, [(ON, 0.75), (NEAR, 0.25)])
    assert [row["annotated"] for row in reliability.by_score()] == [0, 75]
    assert reliability.error() == 12.5
    rows = {row["threshold"]: row for row in reliability.by_threshold()}
    assert (rows[0.2]["precision"], rows[0.3]["precision"], rows[0.3]["recall"]) == (37.5, 75, 75)


def test_a_report_writes_an_unknown_number_as_null():
    report = Report({"accuracy": math.nan}, {"by_class": [{"name": "cup", "share": 1 / 3}]})
    assert json.loads(report.to_json())["accuracy"] is None
    assert "| cup  | 0.33  |" in report.to_text()


def test_edges_count_where_they_are_sharp_and_near_the_true_ones():
    def step(at, width):
        ramp = np.clip((np.arange(320) - at) / width + 0.5, 0, 1)
        return np.tile(2 + 0.4 * ramp, (240, 1)).astype(np.float32)

    truth = step(100.5, 1)
    assert edge_f1(3 * step(102.5, 1), truth) == 1
    assert edge_f1(step(110.5, 1), truth) == edge_f1(step(100.5, 20), truth) == 0
    assert np.isnan(edge_f1(truth, np.ones_like(truth)))
