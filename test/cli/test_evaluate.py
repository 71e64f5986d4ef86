import json
import shutil

import pytest
from typer.testing import CliRunner

from support.datasets import floor_scenes, write_motorcycle, write_sgdet, write_voc, write_vrd
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.model.bundle import open_bundle


def invoke(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)])


@pytest.fixture
def evaluate(tmp_path):
    def run(*arguments):
        path = tmp_path / "results/figures.json"
        result = invoke(*arguments, "--json", path)
        assert result.exit_code == 0, result.output or result.exception
        return json.loads(path.read_text())

    return run


def test_depth_and_order_of_an_rgbd_folder(evaluate, tmp_path, motorcycle):
    data = write_motorcycle(tmp_path / "rgbd", motorcycle)
    depth = evaluate("depth", "--data", data, "--grey", "-p", "outdoor_check:=false")
    assert (depth["frames"], depth["model"]) == (1, "default")
    assert 0 < depth["abs_rel"] < 1
    coloured = evaluate("depth", "--data", data, "-p", "outdoor_check:=false")
    assert 0 < coloured["abs_rel"] != depth["abs_rel"]
    order = evaluate("order", "--data", data)
    hits = sum(row[row["truth"]] for row in order["confusion"])
    assert order["accuracy"] == pytest.approx(100 * hits / 30)


def test_a_predicate_that_the_model_lacks_is_a_miss(evaluate, tmp_path):
    figures = evaluate("relations", "--data", write_sgdet(tmp_path / "mine"))
    assert {row["predicate"]: row["R@100"] for row in figures["predicates"]}["docked at"] == 0


def test_annotated_pairs_take_zero_shot_triples_from_the_training_split(evaluate, tmp_path):
    figures = evaluate("relations", "--data", write_vrd(tmp_path / "vrd"), "--annotated-pairs")
    assert (figures["rows"], figures["zero-shot rows"]) == (2, 1)


def test_a_split_that_the_bundle_saw_is_refused(tmp_path):
    data = write_sgdet(tmp_path / "mine")
    bundle = tmp_path / "bundle"
    bundle.mkdir()
    shutil.copy(open_bundle().folder / "manifest.json", bundle)
    (bundle / "relations.seen.txt").write_text(read_dataset(data).scenes[0].key)
    moved = shutil.move(data, tmp_path / "renamed")
    result = invoke("relations", "--data", moved, "-p", f"model:={bundle}")
    assert result.exit_code == 1
    assert "was trained on 1 of the 1 scenes" in result.output
    assert "overlaps" in invoke("relations", "--data", moved, "--baseline", moved).output


def test_a_dataset_without_the_needed_truth_is_explained(tmp_path):
    result = invoke("depth", "--data", write_sgdet(tmp_path))
    assert result.exit_code == 1
    assert "No scene of this split has a depth map" in result.output


def test_the_study_of_voc_files_is_the_same_on_two_processes(evaluate, tmp_path):
    rows = ["image,object,depth"]
    for scene in floor_scenes(12):
        write_voc(tmp_path / "voc", scene.name, zip(scene.labels, scene.boxes, strict=True))
        rows += [f"{scene.name},{n},{20 * d:.0f}" for n, d in enumerate(scene.object_depths)]
    (tmp_path / "voc/depths.csv").write_text("\n".join(rows))
    options = ("--data", tmp_path / "voc", "--classifier", "logistic regression", "--threshold", 2)
    study = evaluate("study", *options, "--jobs", 1)
    assert study["accuracy_in_five_folds"][0]["logistic regression"] > 80
    assert "pictures are missing" in study["predicted_depth"]
    assert study == evaluate("study", *options, "--jobs", 2)


def test_the_frequency_baseline_gives_its_known_figures(evaluate, data_dir):
    vrd = data_dir / "vrd"
    given = evaluate("relations", "--data", vrd, "--annotated-pairs", "--baseline", vrd)
    assert (given["rows"], given["zero-shot rows"]) == (7638, 1169)
    names = [f"{kind}k=all R@{k}" for kind in ("", "zero-shot ") for k in (50, 100)]
    figures = [given[name] for name in (*names, "k=1 R@50")]
    assert figures == pytest.approx([85.22, 92.89, 39.69, 68.52, 50.86], abs=0.2)
    found = evaluate("relations", "--data", vrd, "--baseline", f"{vrd}:train,fit")
    figures = [found[name] for name in ("R@20", "R@50", "mR@50")]
    assert figures == pytest.approx([43.7, 49.6, 12.2], abs=0.3)
