"""The first paper's stages and experiments, on small networks."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from support.datasets import make_scene
from support.training import CLASSES, PREDICATES, refusal, same_weights, train, weights
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.tensorrt.build import Library
from vrd_depth_ros.camera.pictures import read_picture
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall, annotated_pairs
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.networks.model import load_networks
from vrd_depth_ros.networks.paper.laina import DepthNetwork
from vrd_depth_ros.papers.depth_relations import fusion
from vrd_depth_ros.papers.depth_relations.depth_maps import destinations
from vrd_depth_ros.papers.depth_relations.pairs import Pairs
from vrd_depth_ros.papers.depth_relations.tables import TABLE_1, TABLE_2, largest_changes
from vrd_depth_ros.training.corpus import Corpus
from vrd_depth_ros.training.narrow_start import NARROWING, widen
from vrd_depth_ros.training.recipe import Schedule
from vrd_depth_ros.training.schedules import published_schedule


def test_the_schedules_are_the_published_ones():
    assert published_schedule("extractor", 4000) == Schedule(2000, 16, 1e-4, 0, anneal=False)
    assert published_schedule("relations", 4000) == Schedule(1500, 16, 1e-4, 0, anneal=False)


def test_one_command_gives_both_tables_and_the_plot(study):
    tables = json.loads((study / "tables.json").read_text())
    assert [row["Model"] for row in tables["table_1"]] == list(TABLE_1.values())
    assert [row["Depth extractor"] for row in tables["table_2"]] == list(TABLE_2.values())
    assert tables["rows"] == 8
    best = {row["Model"]: row["k=1 R@50"] for row in tables["table_1"]}
    assert best["Class-pair frequency"] == best["ComplEx"] == 100
    assert read_picture(study / "changes.png").std() > 10
    assert not same_weights(study / "alexnet", study / "alexnet-rgb", "extractor")


def test_repeating_it_trains_nothing_and_prints_the_same(study, study_words):
    before = (study / "tables.json").read_text()
    printed = train(*study_words, "--out", study)
    assert "Table 1" in printed and "Training" not in printed
    assert (study / "tables.json").read_text() == before


def test_other_settings_do_not_reuse_its_folder(study, study_words):
    assert "other data or settings" in refusal(*study_words, "--out", study, "--seed", 1)


def test_it_is_not_scored_on_its_training_data(study_words, labelled, tmp_path):
    assert "overlaps" in refusal(*study_words, "--out", tmp_path, "--scored", f"{labelled}:train")


def test_the_separate_stages_give_its_weights(study, paper, labelled, tmp_path):
    data = ("--data", labelled, "--out", tmp_path)
    train("extractor", "--from", study / "depth", *data, "--steps", 8)
    train("relations", "--from", tmp_path, *data, "--steps", 12)
    assert same_weights(tmp_path, paper, "extractor")
    assert same_weights(tmp_path, paper, "relations")


def test_cached_cues_score_as_the_whole_network_does(paper, labelled):
    bundle, dataset = open_bundle(paper), read_dataset(labelled, "test")
    networks = load_networks(bundle)
    corpus = Corpus([dataset], bundle.manifest, networks.image)
    pairs, scene = Pairs(dataset.scenes, corpus, networks.relations), dataset.scenes[2]
    whole = networks.relations.logits(corpus.batch([scene]).scenes).predicates[0]
    cached = networks.relations.head(pairs.cues([scene], annotated_pairs))
    assert torch.allclose(cached, whole[[0, 0], [2, 1]], atol=0.02)


@pytest.mark.parametrize("cues", ["class", "depth,location"])
def test_any_subset_of_cues_is_a_bundle(paper, labelled, tmp_path, cues):
    words = ("relations", "--from", paper, "--data", labelled, "--out", tmp_path, "--cues", cues)
    assert "--fresh" in refusal(*words)
    train(*words, "--fresh")
    networks = load_networks(open_bundle(tmp_path))
    assert set(networks.relations.head.cues) == set(cues.split(","))
    assert (tmp_path / "extractor.safetensors").exists() == ("depth" in cues)


def test_relatedness_leaves_the_published_layers_alone(paper, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(fusion, "_relatedness_loss", lambda *_: 0)
    train(
        "relations",
        "--from",
        paper,
        "--fresh",
        "--data",
        labelled,
        "--out",
        tmp_path,
        "--steps",
        12,
    )
    ours, published = weights(paper, "relations"), weights(tmp_path, "relations")
    changed = {name for name in ours if not torch.equal(ours[name], published[name])}
    assert changed == {"related.weight", "related.bias"}


def test_a_new_extractor_never_serves_the_old_fusion(paper, labelled, tmp_path):
    copy = shutil.copytree(paper, tmp_path / "copy")
    words = ("extractor", "--from", copy, "--data", labelled, "--steps", 1)
    assert "would spoil the relations weights" in refusal(*words, "--out", copy)
    train(*words, "--out", tmp_path / "new")
    assert not (tmp_path / "new/relations.safetensors").exists()
    stages = [entry.stage for entry in open_bundle(tmp_path / "new").manifest.training_data]
    assert stages == ["depth", "extractor"]


def test_stages_out_of_order_or_of_the_other_preset_are_explained(study, fast, labelled, tmp_path):
    data = ("--data", labelled, "--out", tmp_path)
    assert "vrd-depth train extractor" in refusal("relations", "--from", study / "depth", *data)
    assert "has no order weights" in refusal("order", "--from", study / "depth", *data)
    assert "--new paper" in refusal("extractor", "--from", fast, *data)
    assert "alexnet-rgb" in refusal("extractor", "--from", study / "depth", *data, "--kind", "x")


def test_the_plot_shows_the_tenth_of_predicates_that_moves_most():
    names = [f"p{n}" for n in range(20)]
    before = AnnotatedRecall(names, ranks={"k=all": [("p0", 0), ("p1", 99), ("p1", 0), ("p2", 0)]})
    after = AnnotatedRecall(names, ranks={"k=all": [("p0", 99), ("p1", 0), ("p1", 0), ("p2", 0)]})
    assert list(largest_changes(before, after).items()) == [("p0", -100), ("p1", 50)]


def test_an_interval_weighs_images_by_their_rows_and_pairs_them_with_the_baselines():
    def recall(*ranks):
        rows = [("on", rank) for rank in ranks] * 30
        return AnnotatedRecall(["on"], ranks={"k=all": rows}, rows_per_image=[3, 1] * 30)

    mean, low, high = recall(0, 0, 0, 99).interval(50)
    assert 60 < low < mean == 75 < high < 90
    assert recall(0, 0, 0, 99).interval(50, recall(0, 0, 0, 99)) == (0, 0, 0)
    assert recall(0, 0, 0, 99).interval(50, recall(0, 99, 99, 0))[0] == pytest.approx(25)


def test_widening_the_decoder_keeps_its_depth_and_parts_the_copies(paper):
    network = DepthNetwork(open_bundle(paper).manifest.pretrained["image"])
    published = {name: value.shape for name, value in network.state_dict().items()}
    network.new_decoder(NARROWING)
    maps = torch.randn(2, network.encoder.num_features, 3, 4)
    for _ in range(30):
        network.train().decode(maps)
    narrow = network.eval().decode(maps)
    widen(network)
    assert {name: value.shape for name, value in network.state_dict().items()} == published
    assert (network.eval().decode(maps) - narrow).abs().max() < 0.01 * narrow.std()
    assert not torch.equal(*network.metres[1].weight[0, :2])


def test_depth_maps_are_written_for_a_whole_dataset(paper, labelled, tmp_path):
    words = ("depth-maps", "--data", f"{labelled}:test", "--out", tmp_path)
    train(*words, "-p", f"model:={paper}", "-p", "backend:=torch")
    maps = [cv2.imread(str(tmp_path / f"test{n}.png"), cv2.IMREAD_UNCHANGED) for n in range(4)]
    assert {(each.shape, each.dtype.name) for each in maps} == {((120, 160), "uint16")}
    assert 1000 < np.min(maps) < np.max(maps) < 10_000
    assert "not an empty folder" in refusal(*words)


def test_pictures_of_one_name_get_their_own_depth_maps(tmp_path):
    names = ("a/1.jpg", "b/1.jpg", "b/1.png")
    scenes = [make_scene([], picture=tmp_path / name) for name in names]
    assert len(set(destinations(scenes, tmp_path / "out").values())) == 3


def test_the_exported_bundle_scores_as_in_the_tables(study, paper, labelled, tmp_path):
    words = ["evaluate", "relations", "--annotated-pairs", "--data", labelled]
    words += ["--json", tmp_path / "scores.json", "-p", f"model:={paper}", "-p", "precision:=fp32"]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    scores = json.loads((tmp_path / "scores.json").read_text())
    row = json.loads((study / "tables.json").read_text())["table_2"][0]
    assert scores["k=1 R@50"] == row["k=1 R@50"]


@pytest.mark.parametrize(("network", "precision"), [("image", "fp16"), ("relations", "fp32")])
def test_tensorrt_builds_its_graphs(paper, network, precision):
    library = Library(pytest.importorskip("tensorrt_rtx"))
    path = Graphs(open_bundle(paper)).graph(network, precision).path()
    assert len(library.build(path, network, for_this_gpu=False)) > path.stat().st_size / 4


@pytest.mark.ros
def test_it_runs_in_the_node(paper, motorcycle, ros_env):
    from support.live import Robot, metres_of, running_node

    with running_node(f"model:={paper}", "min_relation_score:=0.0"), Robot() as robot:
        stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
        graph, depth = robot.output("scene_graph", stamp), robot.output("depth/image", stamp)
    assert open_bundle(paper).manifest.options["classes"] == sorted(CLASSES)
    assert len(graph.relations) == 30 and len(graph.depth_order) == 15
    assert {relation.predicate for relation in graph.relations} <= set(PREDICATES)
    assert 1 < np.median(metres_of(depth)) < 10
