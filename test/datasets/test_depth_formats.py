import numpy as np
import pytest

from support.datasets import noise, write_json, write_pixels, write_voc
from vrd_depth_ros.datasets import DatasetError, read_dataset
from vrd_depth_ros.datasets.scene import BEHIND, IN_FRONT, NEUTRAL, order_from_depths


def write_pair(folder, name="1", rgb=None, depth=None):
    write_pixels(folder / f"rgb/{name}.png", noise(int(name)) if rgb is None else rgb)
    millimetres = np.full((24, 32), 1500, np.uint16)
    millimetres[0, :2] = 0, 65535
    write_pixels(folder / f"depth/{name}.png", millimetres if depth is None else depth)
    return folder


def test_depth_is_metres_with_nan_holes_and_frames_are_in_numeric_order(tmp_path):
    for name in ("10", "9"):
        write_pair(tmp_path, name)
    (tmp_path / "rgb/._9.png").write_bytes(b"a file manager's notes")
    scenes = read_dataset(tmp_path).scenes
    assert [scene.name for scene in scenes] == ["9", "10"]
    np.testing.assert_array_equal(scenes[0].depth()[0, :3], [np.nan, np.nan, 1.5])
    np.testing.assert_array_equal(scenes[0].rgb(), noise(9)[..., ::-1])
    assert scenes[0].camera is None


def test_the_flat_layout_with_floating_point_depth(tmp_path):
    write_pixels(tmp_path / "frame-0.color.jpg", noise())
    np.save(tmp_path / "frame-0.depth.npy", np.full((48, 64), 0.25))
    (tmp_path / "camera-intrinsics.txt").write_bytes(b"\xef\xbb\xbf50 0 32\r\n0 51 24\r\n0 0 1\r\n")
    (scene,) = read_dataset(tmp_path).scenes
    assert (scene.name, scene.depth().mean(), scene.camera.fy) == ("frame-0", 0.25, 51)


def test_a_calibration_file_serves_every_split_and_is_scaled(tmp_path):
    write_pair(tmp_path / "train")
    (tmp_path / "camera_info.yaml").write_text(
        "image_width: 640\nimage_height: 480\n"
        "camera_matrix: {data: [500, 0, 319.5, 0, 500, 239.5, 0, 0, 1]}\n"
    )
    assert read_dataset(tmp_path).scenes[0].camera.fx == pytest.approx(50)


def test_nyu_is_known_by_its_white_frame(tmp_path):
    rgb = noise(size=(640, 480))
    assert read_dataset(write_pair(tmp_path, "0003", rgb)).kind == "rgbd"
    rgb[[0, -1]] = rgb[:, [0, -1]] = 255
    (scene,) = read_dataset(write_pair(tmp_path, "0003", rgb)).scenes
    assert (scene.key, scene.camera.fx) == ("nyu/0003", 518.858)


def test_objects_of_unknown_depth_are_not_ordered(tmp_path):
    objects = [{"label": "a", "box": [0, 0, 9, 9], "depth": d} for d in (1.0, None, 2.0)]
    write_json(write_pair(tmp_path) / "objects.json", {"1": objects})
    assert read_dataset(tmp_path).scenes[0].order.tolist() == [[0, 2, IN_FRONT], [2, 0, BEHIND]]


@pytest.mark.parametrize(
    ("depth", "message"),
    [(np.ones((48, 64), np.uint8), "16-bit"), (np.ones((48, 48), np.uint16), "not aligned")],
)
def test_an_unusable_depth_map_is_named(tmp_path, depth, message):
    (scene,) = read_dataset(write_pair(tmp_path, depth=depth)).scenes
    with pytest.raises(DatasetError, match=rf"depth/1\.png: .*{message}"):
        scene.depth()


def test_a_missing_or_damaged_half_of_a_pair_is_named(tmp_path):
    (write_pair(tmp_path) / "rgb/1.png").write_bytes(b"")
    with pytest.raises(DatasetError, match=r"rgb/1\.png: cannot identify"):
        read_dataset(tmp_path)
    (tmp_path / "depth/1.png").unlink()
    with pytest.raises(DatasetError, match="no depth map has the name 1"):
        read_dataset(tmp_path)


def test_order_is_antisymmetric_and_neutral_within_a_tenth():
    depths = np.random.default_rng(0).uniform(1, 2, 30).astype(np.float32)
    orders = {(first, second): order for first, second, order in order_from_depths(depths)}
    assert len(orders) == 30 * 29
    for (first, second), order in orders.items():
        assert orders[second, first] == BEHIND - order
        ratio = depths[first] / depths[second]
        assert (order == NEUTRAL) == (max(ratio, 1 / ratio) <= 1.1)


def test_voc_reads_objects_but_not_their_parts(tmp_path):
    (scene,) = read_dataset(write_voc(tmp_path)).scenes
    assert scene.labels == ("cat", "sofa")
    assert scene.boxes.tolist() == [[0, 0, 100, 50], [20, 10, 300, 200]]
    assert scene.flags == (("pose left",), ("pose left", "occluded"))


def test_the_voc_devkit_layout_has_splits(tmp_path):
    for name in "ab":
        write_voc(tmp_path / "Annotations", name)
    write_pixels(tmp_path / "JPEGImages/b.jpg", noise())
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    (tmp_path / "ImageSets/Main/train.txt").write_text("b\n")
    (scene,) = read_dataset(tmp_path).scenes
    assert scene.picture.name == "b.jpg"


@pytest.mark.parametrize(
    "table",
    [
        "image,object,depth\na,0,10.5\na,1,11\n",
        "\ufeffImage;Object;Depth\r\n\r\na.jpg;1.0;11\r\n;;\r\na.jpg;0;10,5\r\n",
        'My depths\n\nlabel\tdepth\timage\tobject\nCat\t"10.5"\ta\t0\nsofa\t11\ta\t1',
    ],
)
def test_the_depth_table_as_spreadsheets_save_it(tmp_path, table):
    (write_voc(tmp_path) / "depths.csv").write_bytes(table.encode())
    (scene,) = read_dataset(tmp_path).scenes
    assert scene.object_depths.tolist() == [10.5, 11]
    assert scene.order.tolist() == [[0, 1, IN_FRONT], [1, 0, BEHIND]]


def test_a_table_in_metres_has_the_neutral_factor(tmp_path):
    (write_voc(tmp_path) / "depths.csv").write_text("image,object,metres\na,0,10.5\na,1,11\n")
    assert read_dataset(tmp_path).scenes[0].order[:, 2].tolist() == [NEUTRAL, NEUTRAL]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,2,5", "line 3: a has 2 objects, counted from 0"),
        ("z,0,5", "line 3: there is no annotation file"),
        ("a,1,5,cat", "line 3: object 1, counted from 0, is a sofa"),
        ("a,1,500", "line 3: 500 is not a rank"),
        ("a,0,6", "line 3: an earlier line"),
        ("a,1,5,5,sofa", "line 3 has more cells"),
    ],
)
def test_a_bad_row_of_the_depth_table_is_named(tmp_path, row, message):
    (write_voc(tmp_path) / "depths.csv").write_text(f"image,object,depth,label\na,0,5\n{row}\n")
    with pytest.raises(DatasetError, match=rf"depths\.csv.*{message}"):
        read_dataset(tmp_path)


def test_broken_xml_is_named(tmp_path):
    (tmp_path / "a.xml").write_text("<annotation>\n<size>")
    with pytest.raises(DatasetError, match=r"a\.xml: no element found: line 2"):
        read_dataset(tmp_path)


def test_25vrd_trains_on_validation_and_drops_unsure_pairs(tmp_path):
    (tmp_path / "class-descriptions-boxable.csv").write_text("/m/1,Cup\n")
    objects = "".join(f"i,{number},/m/1,0.25,0.5,0.5,1\n" for number in (4, 5, 6))
    (tmp_path / "within_image_objects_validation.csv").write_text(
        f"image_id,object_id,entity,xmin,xmax,ymin,ymax\n{objects}"
    )
    (tmp_path / "within_image_vrd_validation.csv").write_text(
        "image_id_1,object_id_1,image_id_2,object_id_2,distance,occlusion\n"
        "i,4,i,5,2,2\ni,4,i,6,3,0\ni,5,i,6,-1,0\n"
    )
    (scene,) = read_dataset(tmp_path, "train").scenes
    assert scene.boxes[0].tolist() == [256, 384, 512, 768]
    assert scene.order.tolist() == [[0, 1, 2], [0, 2, 1], [1, 0, 0], [2, 0, 1]]
    assert scene.flags == (("occluded",), (), ())


def test_a_transposed_matrix_is_refused_and_another_unit_is_named(tmp_path):
    write_pair(tmp_path, depth=np.full((24, 32), 14000, np.uint16))
    with pytest.warns(UserWarning, match="suggest another unit"):
        read_dataset(tmp_path).scenes[0].depth()
    (tmp_path / "camera-intrinsics.txt").write_text("50 0 0\n0 50 0\n32 24 1\n")
    with pytest.raises(DatasetError, match=r"camera-intrinsics\.txt.*transposed"):
        read_dataset(tmp_path)
