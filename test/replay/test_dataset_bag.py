"""A dataset's bag replays to the figures of `vrd-depth evaluate`."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

from support import bags
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.camera.sensor_depth import to_millimetres
from vrd_depth_ros.datasets import read_spec


@pytest.fixture
def compare(cli, tmp_path):
    """Give the figures of `evaluate`, and those of the replay that `bag` proposes."""

    def run(data, measure, *parameters):
        made = cli("bag", "--data", data, "--out", tmp_path / "bag", "--overwrite")
        assert made.exit_code == 0, made.output
        proposed = shlex.split(made.output.splitlines()[-1])[1:]
        figures = []
        for words in (["evaluate", measure, "--data", data], proposed):
            result = cli(*words, *parameters, "--json", tmp_path / "figures")
            assert result.exit_code == 0, result.output
            figures.append(json.loads((tmp_path / "figures").read_text()))
            (tmp_path / "figures").unlink()
        return figures

    return run


def assert_same(evaluated, replayed, names):
    assert [replayed[name] for name in names] == pytest.approx([evaluated[name] for name in names])


RECALLS = ("R@20", "R@50", "R@100", "mR@20", "mR@50", "mR@100")
ERRORS = ("delta1", "abs_rel", "rmse")


def test_a_folder_of_rgbd_frames(photo, compare, tmp_path):
    folder = tmp_path / "rgbd"
    for name, flip in (("a", 1), ("b", -1)):
        write_picture(folder / f"rgb/{name}.png", photo.rgb[:, ::flip].copy())
        write_picture(
            folder / f"depth/{name}.png", to_millimetres(photo.depth[::2, :: 2 * flip].copy())
        )
    np.savetxt(
        folder / "camera-intrinsics.txt", [[photo.fx, 0, 185], [0, photo.fx, 125], [0, 0, 1]]
    )
    evaluated, replayed = compare(folder, "depth", "-p", "outdoor_check:=false")
    assert_same(evaluated, replayed, ERRORS)
    assert replayed["depth_scored"] == 2
    assert bags.read_bag(tmp_path / "bag").keys() == {"/image", "/camera_info", "/truth/depth"}


def test_corrected_graphs_with_their_pictures(photo, replay, compare, tmp_path):
    replay(bags.scene(photo, 2), "--pictures", tmp_path / "set", "-p", "tracking:=false")
    lines = tmp_path / "set/graphs.jsonl"
    graphs = list(map(json.loads, lines.read_text().splitlines()))
    graphs[0]["relations"] = graphs[0]["relations"][::3]
    graphs[1]["relations"][0]["predicate"] = "orbits"
    for each in graphs[0]["relations"]:
        each["predicate"] = f"is {each['predicate']}"
    lines.write_text("\n".join(map(json.dumps, graphs)))
    evaluated, replayed = compare(tmp_path / "set", "relations")
    assert_same(evaluated, replayed, RECALLS)
    assert 0 < replayed["R@50"] < 100


@pytest.mark.parametrize(
    ("name", "measure", "figures"),
    [("vrd", "relations", RECALLS), ("robot", "relations", RECALLS), ("nyu", "depth", ERRORS)],
)
def test_the_first_scenes_of_a_public_dataset(
    name, measure, figures, data_dir, compare, monkeypatch
):
    dataset = read_spec(str(data_dir / name), "test")
    few = replace(dataset, scenes=dataset.scenes[:8])
    monkeypatch.setattr("vrd_depth_ros.datasets.formats.read_dataset", lambda *_, **__: few)
    assert_same(*compare(data_dir / name, measure), figures)
    if name == "nyu":
        evaluated, replayed = compare(data_dir / name, "order")
        assert replayed["order_accuracy"] == pytest.approx(evaluated["accuracy"], abs=0.5)


def test_a_dataset_without_pictures_is_refused(data_dir, cli, tmp_path):
    result = cli("bag", "--data", data_dir / "vg_sample", "--out", tmp_path / "bag")
    assert (result.exit_code, "has a picture" in result.output) == (1, True)
    assert not (tmp_path / "bag").exists()
