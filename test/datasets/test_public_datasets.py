import numpy as np
import pytest

from vrd_depth_ros.datasets import read_dataset


@pytest.mark.parametrize(
    ("folder", "split", "kind", "scenes", "relations", "pairs"),
    [
        ("vrd", "train", "vrd", 4000, 30355, 0),
        ("vrd", "test", "vrd", 1000, 7638, 0),
        ("vrd", "check", "vrd", 175, 1469, 0),
        ("nyu", "train", "nyu", 795, 0, 65806),
        ("nyu", "test", "nyu", 654, 0, 60762),
        ("robot", "train", "robot", 437, 6277, 0),
        ("robot", "test", "robot", 200, 1773, 0),
        ("2.5vrd", "test", "2.5vrd", 1790, 0, 19642),
        ("vg_sample", None, "vg_sample", 4408, 41324, 0),
        ("kitchen", None, "rgbd", 90, 0, 0),
        ("voc2008", None, "voc", 20, 0, 0),
    ],
)
def test_every_record_is_read(data_dir, folder, split, kind, scenes, relations, pairs):
    dataset = read_dataset(data_dir / folder, split)
    assert dataset.kind == kind
    assert len({scene.key for scene in dataset.scenes}) == len(dataset.scenes) == scenes
    assert sum(len(scene.relations) for scene in dataset.scenes) == relations
    assert sum(len(scene.order) for scene in dataset.scenes) == pairs


@pytest.mark.parametrize("group", ["group_0", "group_2", "group_8"])
def test_in_front_means_nearer_the_camera_in_each_robot_group(data_dir, group):
    lower = [
        scene.boxes[subject, 3] > scene.boxes[target, 3]
        for scene in read_dataset(data_dir / "robot", group).scenes
        for subject, predicate, target in scene.relations
        if predicate == "in the front of"
    ]
    assert sum(lower) > 0.8 * len(lower) > 100


@pytest.mark.filterwarnings("error")
def test_no_real_camera_or_depth_map_is_doubted(data_dir):
    listed = sorted(data_dir.rglob("camera-intrinsics.txt"))
    assert listed
    for path in listed:
        scene = read_dataset(path.parent).scenes[0]
        assert scene.camera.fx == float(path.read_text().split()[0])
        assert np.nanmin(scene.depth()) > 0
