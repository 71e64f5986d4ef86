"""What a stage keeps of the bundle that it starts from, and what it refuses."""

import shutil

import pytest
import torch

from support.training import PREDICATES, refusal, same_weights, train, weights, write_labelled
from vrd_depth_ros.datasets import read_dataset
from vrd_depth_ros.model.bundle import open_bundle


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_new_predicates_join_the_known_ones(preset, request, tmp_path):
    base, out = request.getfixturevalue(preset), tmp_path / "out"
    data = write_labelled(tmp_path / "data", ("tows", "charges"))
    train("relations", "--from", base, "--data", data, "--out", out, "--steps", 1, "--rate", 1e-12)
    assert open_bundle(out).manifest.predicates == (*PREDICATES, "charges")
    before, after = (weights(bundle, "relations")["output.weight"] for bundle in (base, out))
    assert torch.equal(after[:-1], before)
    assert same_weights(base, out, "depth")


def test_a_kept_predicate_keeps_its_weights_in_a_new_place(fast, tmp_path):
    data, out = write_labelled(tmp_path / "data", ("tows", "unloads")), tmp_path / "out"
    words = ("--first-predicates", "--steps", 1, "--rate", 1e-12)
    train("relations", "--from", fast, "--data", data, "--out", out, *words)
    assert open_bundle(out).manifest.predicates == ("tows", "unloads")
    before, after = (weights(bundle, "relations")["output.weight"] for bundle in (fast, out))
    assert torch.equal(after[-2], before[-1])


def test_a_bundle_remembers_every_scene_that_shaped_it(fast, labelled, tmp_path):
    train(
        "relations", "--from", fast, "--data", f"{labelled}:test", "--out", tmp_path, "--steps", 1
    )
    everything = {scene.key for scene in read_dataset(labelled, "all").scenes}
    assert everything <= open_bundle(tmp_path).seen
    assert not everything <= open_bundle(fast).seen


def test_held_out_scenes_are_scored_and_not_seen(fast, tmp_path):
    data, out = write_labelled(tmp_path / "data", counts=(30, 1)), tmp_path / "out"
    words = ("--fresh", "--steps", 2, "--hold-out", "2/2")
    assert "held out" in train("relations", "--from", fast, "--data", data, "--out", out, *words)
    assert not {scene.key for scene in read_dataset(data).scenes[25:]} & open_bundle(out).seen


def test_another_bundle_is_never_overwritten(fast, labelled, tmp_path):
    copy = shutil.copytree(fast, tmp_path / "copy")
    assert "already holds a bundle" in refusal(
        "order", "--from", fast, "--data", labelled, "--out", copy
    )
    assert same_weights(fast, copy, "order")


def test_a_bundle_without_a_mark_is_trained_from_but_not_in_place(fast, labelled, tmp_path):
    copy = shutil.copytree(fast, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    words = ("order", "--from", copy, "--data", labelled, "--steps", 1, "--out")
    assert "never replaced" in refusal(*words, copy)
    train(*words, tmp_path / "new")
    assert same_weights(fast, copy, "order")
    assert not same_weights(fast, tmp_path / "new", "order")


def test_training_in_place_that_fails_leaves_the_bundle(fast, labelled, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    copy = shutil.copytree(fast, tmp_path / "copy")
    monkeypatch.setattr("vrd_depth_ros.training.draft.write_manifest", full)
    words = ("order", "--from", copy, "--out", copy, "--data", labelled, "--steps", 1)
    assert "No space left" in refusal(*words)
    assert same_weights(fast, copy, "order")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("depth --new quick --data FRAMES", "Choose one of: fast, paper"),
        ("depth --new fast --size big --data FRAMES", "WIDTHxHEIGHT"),
        ("depth --new fast --size 100x100 --data FRAMES", "multiples of 14"),
        ("depth --new paper --size 32x32 --data FRAMES", "48 or more"),
        ("depth --new fast --from BUNDLE --data FRAMES", "not both"),
        ("depth --from BUNDLE --data LABELLED", "no depth maps"),
        ("depth --from BUNDLE --data FRAMES --set colour=red", "NAME=VALUE"),
        ("depth --from BUNDLE --data FRAMES --hold-out 6/5", "K/N"),
        ("order --from BUNDLE --data FRAMES", "nothing of depth order"),
        ("relations --from BUNDLE --data FRAMES", "no relations"),
        ("relations --from BUNDLE --data LABELLED --cues class,smell", "class,location"),
        ("relations --from BUNDLE --data LABELLED --hold-out 1/5", "too few for 5 folds"),
        ("relations --from BUNDLE --data LABELLED --set pair_width=8", "--fresh"),
        ("relations --from BUNDLE --data LABELLED --rate 1e30 --steps 20 --batch 2", "--rate"),
        ("relations --from BUNDLE --data nowhere", "does not exist"),
        ("relations --from LABELLED --data LABELLED", "No model bundle"),
    ],
)
def test_a_mistake_is_named_and_writes_no_bundle(words, message, fast, frames, labelled, tmp_path):
    paths = {"BUNDLE": fast, "FRAMES": frames, "LABELLED": labelled}
    assert message in refusal(*(paths.get(word, word) for word in words.split()), "--out", tmp_path)
    assert not (tmp_path / "manifest.json").exists()


def test_depth_is_not_learnt_for_an_unknown_lens(fast, frames, tmp_path):
    data = shutil.copytree(frames, tmp_path / "data", ignore=shutil.ignore_patterns("*.txt"))
    assert "no intrinsics" in refusal(
        "depth", "--from", fast, "--data", data, "--out", tmp_path / "o"
    )
