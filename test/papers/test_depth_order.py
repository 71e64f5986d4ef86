from dataclasses import replace

import numpy as np
import pytest

from support.datasets import floor_scenes, make_scene, noise, write_pixels
from vrd_depth_ros.datasets.scene import order_from_depths
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.papers.depth_order import features
from vrd_depth_ros.papers.depth_order.experiments import forest_baseline, run_study
from vrd_depth_ros.papers.depth_order.models import MODELS, fit_and_predict
from vrd_depth_ros.papers.depth_order.pairs import build_pairs, sample_rows, thresholds_for

TREE = ["decision tree"]


def test_geometric_features_of_a_known_pair():
    found = features.geometric(
        np.float32([[0, 0, 40, 20]]), np.float32([[20, 10, 80, 60]]), (80, 60)
    )
    expected = {
        "area": [1 / 6, 5 / 8, 1 / 6, 5 / 8],
        "overlap": [1 / 4, 1 / 24, 1 / 19, 1 / 24],
        "aspect": np.log([2, 1.2]),
        "gap": [0, 0],
        "limits": np.arcsinh([0.5, 0.5, 2, 3]),
        "area ratio": np.log([3.75, 1 / 3.75]),
        "side": [1, 0, 0, 0],
        "offset": [-30 / 80, -25 / 60],
    }
    assert len(found) == 11
    for name, values in expected.items():
        np.testing.assert_allclose(found[name][0], values, rtol=1e-5, err_msg=name)


def test_geometric_features_are_finite_and_free_of_scale():
    corners = np.sort(np.random.default_rng(0).integers(0, 4, (2, 500, 2, 2)), axis=2)
    first, second = (100 * corners.reshape(2, 500, 4)).astype(np.float32)
    assert all(np.isfinite(x).all() for x in features.geometric(first, second, (400, 300)).values())
    first[:, 2:] += 10
    second[:, 2:] += 10
    doubled = features.geometric(2 * first, 2 * second, (800, 600))
    for name, values in features.geometric(first, second, (400, 300)).items():
        np.testing.assert_allclose(values, doubled[name], atol=1e-5, err_msg=name)


def test_flags_are_derived_only_where_none_are_annotated():
    flags = ((), ("pose left", "occluded"))
    rows = features.perceptual(make_scene("ab", [[0, 0, 9, 9]] * 2, flags=flags))
    named = [{features.FLAGS[column] for column in np.flatnonzero(row)} for row in rows]
    assert named == [{"truncated", "difficult"}, {"pose left", "occluded"}]


def test_the_scene_descriptor_tells_edge_directions_apart():
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, ::4] = 255
    across, _, down, _ = features.gist(stripes)[3:7]
    assert across > 50 > down


def test_a_sample_keeps_both_directions_of_a_pair():
    chosen = sample_rows(floor_scenes(200), 300)
    assert 250 < sum(map(len, chosen)) < 350
    for rows in chosen:
        assert {(a, b) for a, b, _ in rows} == {(b, a) for a, b, _ in rows}


def test_the_sweep_follows_the_kind_of_depth():
    (scene,) = floor_scenes(1)
    sweeps = [
        [str(threshold) for threshold in thresholds_for([replace(scene, **change)])]
        for change in ({}, {"perceived_depths": True}, {"object_depths": None})
    ]
    assert sweeps == [["x1", "x1.05", "x1.1", "x1.25"], ["0", "2", "5", "10"], ["as labelled"]]


@pytest.mark.parametrize("model", MODELS)
def test_each_classifier_learns_that_larger_is_nearer(model):
    scenes = floor_scenes(150)
    pairs = build_pairs(scenes, [scene.order for scene in scenes])
    targets = pairs.targets(thresholds_for(scenes)[0])
    train, test = np.split(np.arange(len(targets)), [720])
    fit = fit_and_predict(model, pairs.blocks, targets, pairs.scene_numbers, train, test)
    assert (fit.predicted == targets[test]).mean() > 0.9
    assert all(name in fit.parameters for name in MODELS[model][1])


def test_the_study_finds_the_informative_group_and_agrees_with_true_depth(tmp_path):
    def true_depth(scene):
        depth = np.full((480, 640), 9, np.float32)
        for index in np.argsort(-scene.object_depths):
            x0, y0, x1, y1 = scene.boxes[index].astype(int)
            depth[y0 : y1 + 1, x0 : x1 + 1] = scene.object_depths[index]
        return depth

    write_pixels(tmp_path / "a.png", noise())
    scenes = [replace(scene, picture=tmp_path / "a.png") for scene in floor_scenes(40)]
    report = run_study(scenes, (), true_depth, thresholds=(1.0, 1.25), models=TREE)
    rows = report.tables["accuracy_in_five_folds"]
    assert len(rows) == 16
    for row in rows:
        assert (row["decision tree"] > 85) == ("geometric" in row["features"])
    strict, loose = report.tables["class_shares"]
    assert strict["neutral"] == 0 < loose["neutral"]
    assert report.tables["accuracy_of_predicted_depth"][0]["mean depth"] > 95
    assert report.tables["agreement_with_predicted_depth"][0]["agrees with radial depth"] > 90


def test_held_out_scenes_are_only_scored():
    reversed_scenes = [
        replace(scene, object_depths=(far := 1 / scene.object_depths), order=order_from_depths(far))
        for scene in floor_scenes(60, seed=1)
    ]
    report = run_study(floor_scenes(20), reversed_scenes, thresholds=(1.0,), models=TREE)
    assert report.tables["best_features_of_each_model"][0]["accuracy"] > 90
    assert report.tables["held_out"][0]["accuracy"] < 10
    assert forest_baseline(floor_scenes(20), reversed_scenes) < 25


@pytest.mark.parametrize(
    ("scenes", "options", "message"),
    [
        (floor_scenes(4), {}, "5 pictures or more"),
        ([make_scene("ab")], {}, "has depth order"),
        (floor_scenes(5), {"models": ["svm"]}, "Choose from decision tree"),
        (floor_scenes(5), {"thresholds": [0.1]}, "factor of 1 or more"),
    ],
)
def test_a_study_that_cannot_run_says_why(scenes, options, message):
    with pytest.raises(EvaluationError, match=message):
        run_study(scenes, **options)
