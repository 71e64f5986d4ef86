"""The commands of docs/training.md, from a user's files to a fine-tuned bundle in the node."""

import re
import shlex

import numpy as np
import pytest
from skimage import data
from typer.testing import CliRunner

from support.project import ROOT
from support.training import CLASSES, train, warehouse_scene, write_frames, write_labelled
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.model.bundle import open_bundle

pytestmark = [pytest.mark.ros, pytest.mark.usefixtures("workshop", "ros_env")]


def documented(start):
    """Return the words of the page's first command that starts so, without the program's name."""
    text = (ROOT / "docs/training.md").read_text()
    return shlex.split(re.search(rf"^vrd-depth ({start} .*)$", text, re.M)[1])


def test_labelled_pictures_teach_the_node_new_classes_and_predicates(tmp_path, monkeypatch):
    from support.live import Robot, running_node

    monkeypatch.chdir(tmp_path)
    write_labelled(tmp_path / "labelled")
    train(*documented("train relations")[1:], "--steps", 150)
    scored = CliRunner().invoke(app, documented("evaluate relations"))
    assert re.search(r"^R@20 +100\.00$", scored.output, re.M), scored.output

    rgb, boxes = warehouse_scene(np.random.default_rng(1), data.coffee())
    names = ("Pallet_Jack", *CLASSES[1:])
    detections = [Detection(name, 0.9, tuple(box)) for name, box in zip(names, boxes, strict=True)]
    with running_node("model:=my_model"), Robot() as robot:
        graph = robot.output("scene_graph", robot.serve(rgb, detections))
    triples = {(each.subject_index, each.predicate, each.object_index) for each in graph.relations}
    assert triples >= {(0, "docked at", 2), (0, "tows", 1)}
    assert set(open_bundle("my_model").manifest.predicates) > set(open_bundle().manifest.predicates)


def test_rgbd_frames_teach_the_node_their_metres(tmp_path, monkeypatch, motorcycle):
    from support.live import Robot, camera_of, metres_of, running_node

    monkeypatch.chdir(tmp_path)
    scale = 0.15  # A model of the motorcycle on a desk: nearer than the default bundle has seen.
    write_frames(tmp_path / "frames", motorcycle, scale)
    train(*documented("train depth")[1:], "--steps", 60, "--batch", 2)
    with running_node("model:=my_depth"), Robot() as robot:
        robot.send_camera(camera_of(motorcycle))
        depth = robot.output("depth/image", robot.serve(motorcycle.rgb, motorcycle.detections))
    assert np.nanmedian(metres_of(depth) / motorcycle.depth) == pytest.approx(scale, rel=0.25)
    assert open_bundle("my_depth").manifest.depth.range[0] < 0.5
