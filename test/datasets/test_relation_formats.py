import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

from support.datasets import noise, write_json, write_pixels, write_sgdet, write_vrd
from vrd_depth_ros.datasets import DatasetError, read_dataset, read_spec


def save_turned(path, pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif)


def test_vrd_merges_equal_boxes_and_reorders_their_edges(tmp_path):
    pictured, empty = read_dataset(write_vrd(tmp_path), "test").scenes
    assert pictured.labels == ("person", "bike")
    assert pictured.boxes.tolist() == [[20, 10, 60, 90], [10, 50, 100, 95]]
    assert pictured.relations == ((0, "ride", 1), (1, "under", 0))
    assert (pictured.size, pictured.rgb().shape) == ((128, 96), (48, 64, 3))
    assert (empty.boxes.shape, empty.picture) == ((0, 4), None)


def test_the_official_vrd_takes_sizes_from_pictures_and_ignores_exif(tmp_path):
    (write_vrd(tmp_path) / "image_sizes.json").unlink()
    with pytest.raises(DatasetError, match="size of image t is unknown"):
        read_dataset(tmp_path)
    (tmp_path / "sg_dataset/sg_train_images").mkdir(parents=True)
    save_turned(tmp_path / "sg_dataset/sg_train_images/t.jpg", noise(), 6)
    (scene,) = read_dataset(tmp_path).scenes
    assert (scene.size, scene.rgb().shape) == ((64, 48), (48, 64, 3))


def test_vrd_is_scored_on_check_where_it_has_one(tmp_path):
    assert read_spec(str(write_vrd(tmp_path)), "test").split == "test"
    write_json(tmp_path / "pixel_splits.json", {"fit": ["b.jpg"], "check": ["a.jpg"]})
    assert [scene.name for scene in read_spec(str(tmp_path), "test").scenes] == ["a"]
    joined = read_spec(f"{tmp_path}:train,fit,test")
    assert [scene.name for scene in joined.scenes] == ["t", "b", "a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predicate": -1}, "image t, relation 0: there is no predicate with the id -1"),
        ({"subject": {"category": 0}}, "image t, relation 0: .* missing required field `bbox`"),
        ({"subject": {"category": 0, "bbox": [9, 1, 1, 9]}}, "image t: object 0's box"),
    ],
)
def test_a_bad_vrd_row_is_named(tmp_path, change, message):
    path = write_vrd(tmp_path) / "annotations_train.json"
    write_json(path, {"t.jpg": [json.loads(path.read_text())["t.jpg"][0] | change]})
    with pytest.raises(DatasetError, match=f"annotations_train.json, {message}"):
        read_dataset(tmp_path)


def test_sgdet_keeps_the_users_names_and_scales_centred_boxes(tmp_path):
    dataset = read_dataset(write_sgdet(tmp_path))
    (scene,) = dataset.scenes
    assert (dataset.kind, dataset.predicates) == ("sgdet", ("in the front of", "docked at"))
    assert scene.labels == ("pallet jack", "crate")
    assert scene.boxes.tolist() == [[5, 10, 15, 30], [30, 23, 34, 25]]
    assert scene.relations == ((0, "in the front of", 1), (1, "docked at", 0))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1)])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_sgdet_follows_exif(tmp_path, orientation, turns, suffix):
    (write_sgdet(tmp_path) / "1.jpg").unlink()
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    save_turned(tmp_path / f"1{suffix}", stored, orientation)
    (scene,) = read_dataset(tmp_path).scenes
    shown = np.rot90(stored, turns)
    assert scene.size == shown.shape[1::-1]
    np.testing.assert_allclose(scene.rgb(), shown, atol=8)


def test_sgdet_finds_the_picture_where_the_tool_opened_it(tmp_path):
    moved = tmp_path / "elsewhere.jpg"
    folder = write_sgdet(tmp_path / "output", **{"image-name": str(moved)})
    key = read_dataset(folder).scenes[0].key
    shutil.move(folder / "1.jpg", moved)
    assert read_dataset(folder).scenes[0].key == key
    moved.unlink()
    with pytest.raises(DatasetError, match=r"1\.json: its picture is missing"):
        read_dataset(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1, 7]}, "no label with the id 7"),
        ({"labels": [1]}, "1 labels for 2 boxes"),
        ({"predicates": [1]}, "1 predicates for 2 relationships"),
        ({"relationships": [[0, 1], [2, 0]]}, "names object 2, but there are 2"),
        ({"boxes_1024": [[1, 2, 3], [1, 2, 3]]}, "four numbers"),
    ],
)
def test_a_bad_sgdet_file_is_named(tmp_path, change, message):
    with pytest.raises(DatasetError, match=rf"1\.json: .*{message}"):
        read_dataset(write_sgdet(tmp_path, **change))


def test_an_ambiguous_vocabulary_is_refused(tmp_path):
    write_json(write_sgdet(tmp_path) / "labels.json", {"cup": 1, "mug": 1, "tray": 2})
    with pytest.raises(DatasetError, match=r"labels\.json: two names have the same id"):
        read_dataset(tmp_path)


def test_the_robot_datasets_test_groups_are_never_the_training_default(tmp_path):
    classes = ("book", "bottle", "box", "cube", "human", "remote")
    write_sgdet(tmp_path / "group_5", 5, classes)
    with pytest.raises(DatasetError, match="has no split 'train'"):
        read_dataset(tmp_path)
    write_sgdet(tmp_path / "group_0", 0, classes)
    assert [scene.group for scene in read_dataset(tmp_path).scenes] == ["group_0"]
    assert [scene.group for scene in read_spec(str(tmp_path), "test").scenes] == ["group_5"]


def graph_line(**changes):
    objects = [
        {"label": "Cup", "box": [1, 2, 3, 4], "depth": 1.0, "depth_source": "predicted"},
        {"label": "tray", "box": [0, 3, 9, 9], "depth": 2.0, "depth_source": "predicted"},
    ]
    relations = [{"subject_index": 0, "predicate": "stands in", "object_index": 1}]
    return json.dumps({"image": "1.png", "objects": objects, "relations": relations} | changes)


def test_json_lines_as_windows_saves_them(tmp_path):
    write_pixels(tmp_path / "1.png", noise())
    order = [{"subject_index": 0, "object_index": 1, "order": "behind"}]
    text = f"\ufeff{graph_line()}\r\n\r\n{graph_line(depth_order=order)}\r\n"
    (tmp_path / "run.jsonl").write_bytes(text.encode())
    for place in (tmp_path, tmp_path / "run.jsonl"):
        dataset = read_dataset(place)
        predicted, ordered = dataset.scenes
        assert (predicted.labels, predicted.size) == (("cup", "tray"), (64, 48))
        assert dataset.predicates == ("stands in",)
        assert predicted.order.size == 0
        assert ordered.order.tolist() == [[0, 1, 2], [1, 0, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (graph_line(image=None), 'no "image" key'),
        (graph_line(image="gone.png"), "gone.png does not exist"),
        (graph_line(objects=[]), "relation 0"),
        ("{", "Expecting"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line, message):
    write_pixels(tmp_path / "1.png", noise())
    (tmp_path / "run.jsonl").write_text(f"{graph_line()}\n{line}\n")
    with pytest.raises(DatasetError, match=rf"run\.jsonl.*line 2.*{message}"):
        read_dataset(tmp_path)


@pytest.fixture
def vg150(tmp_path):
    arrays = {
        "split": [0, 0, 2],
        "img_to_first_box": [0, -1, 2],
        "img_to_last_box": [1, -1, 3],
        "img_to_first_rel": [0, -1, 1],
        "img_to_last_rel": [0, -1, 1],
        "labels": [[1], [2], [2], [1]],
        "boxes_1024": [[100, 100, 40, 20]] * 3 + [[512, 256, 1024, 512]],
        "relationships": [[0, 1], [3, 2]],
        "predicates": [[1], [2]],
    }
    with h5py.File(tmp_path / "VG-SGG-with-attri.h5", "w") as file:
        file.update({name: np.array(values, np.int32) for name, values in arrays.items()})
    names = {"idx_to_label": {"1": "man", "2": "hat"}}
    names["idx_to_predicate"] = {"2": "wearing", "1": "has"}
    write_json(tmp_path / "VG-SGG-dicts-with-attri.json", names)
    images = [{"image_id": n, "width": 512, "height": 256} for n in (1, 1592, 2, 3)]
    write_json(tmp_path / "image_data.json", images)
    return tmp_path


def test_vg150_skips_corrupt_images_and_makes_indices_local(vg150):
    assert [scene.name for scene in read_dataset(vg150).scenes] == ["1"]
    dataset = read_dataset(vg150, "test")
    (scene,) = dataset.scenes
    assert dataset.predicates == ("has", "wearing")
    assert (scene.key, scene.labels) == ("vg/3", ("hat", "man"))
    assert scene.relations == ((1, "wearing", 0),)
    assert scene.boxes.tolist() == [[40, 45, 60, 55], [0, 0, 512, 256]]


def test_vg150_files_of_different_releases_are_refused(vg150):
    write_json(vg150 / "image_data.json", [{"image_id": 1, "width": 5, "height": 5}])
    with pytest.raises(DatasetError, match="lists 1 usable images, and the HDF5 file 3"):
        read_dataset(vg150)


def test_the_visual_genome_list_shares_keys_with_vg150_and_spelling_with_vrd(tmp_path):
    write_json(tmp_path / "objects.json", ["man", "horse"])
    write_json(tmp_path / "predicates.json", ["rid", "of"])
    objects = [{"cls": 0, "bbox": [1, 2, 30, 40]}, {"cls": 1, "bbox": [5, 20, 60, 50]}]
    record = {"objs": objects, "rels": [{"sub": 0, "obj": 1, "pred": [0, 1]}]}
    write_json(tmp_path / "data_annos_img_test.json", [["VG/3.jpg", record], ["VG/4.jpg", None]])
    (scene,) = read_dataset(tmp_path).scenes
    assert (scene.key, scene.size) == ("vg/3", (61, 51))
    assert scene.relations == ((0, "ride", 1), (0, "of", 1))


def test_a_folder_that_is_no_dataset_is_explained(tmp_path):
    with pytest.raises(DatasetError, match="does not exist"):
        read_spec(f"{tmp_path}/gone:test")
    with pytest.raises(DatasetError, match=r"holds no dataset.*Pascal VOC"):
        read_dataset(tmp_path)
    with pytest.raises(DatasetError, match=r"no split 'val'.*train, test"):
        read_spec(f"{write_vrd(tmp_path)}:val")


def test_a_colon_in_a_folders_name_is_no_split(tmp_path):
    assert len(read_spec(str(write_sgdet(tmp_path / "run 12:30"))).scenes) == 1
