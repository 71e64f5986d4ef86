import numpy as np
import pytest

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.tools.camera_sources import open_source


def test_a_folder_plays_its_pictures_in_order_and_skips_the_rest(tmp_path):
    for name, red in (("b.PNG", 20), ("a.png", 10)):
        write_picture(tmp_path / name, np.full((4, 6, 3), (red, 0, 0), np.uint8))
    for name in ("notes.txt", "._a.png", "a0-broken.jpg"):
        (tmp_path / name).write_text("not a picture")
    source = open_source(str(tmp_path))
    assert source.rate is None
    assert [(picture.name, picture.rgb[0, 0, 0]) for picture in source.pictures] == [
        ("a", 10),
        ("b", 20),
    ]


def test_only_the_stereo_sample_has_a_calibration():
    *others, last = open_source("").pictures
    assert [picture.camera for picture in others] == [None, None]
    assert last.camera.size == last.rgb.shape[1::-1]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.mp4", "does not exist"), ("text.mp4", "gives no picture"), ("", "gives no picture")],
)
def test_a_source_without_pictures_is_refused(name, message, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(InputError, match=message):
        open_source(str(tmp_path / name))
