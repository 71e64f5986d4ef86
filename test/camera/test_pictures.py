import cv2
import numpy as np
import pytest
from PIL import Image

from vrd_depth_ros.camera.pictures import encode_picture, read_picture, write_picture
from vrd_depth_ros.camera.sensor_depth import to_metres, to_millimetres
from vrd_depth_ros.core.errors import InputError

RGB = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def test_colour_and_sixteen_bit_grey_come_back(tmp_path):
    write_picture(tmp_path / "colour.png", RGB)
    np.testing.assert_array_equal(read_picture(tmp_path / "colour.png"), RGB)
    write_picture(tmp_path / "grey.png", RGB[..., 0].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_picture(tmp_path / "grey.png"), RGB[..., [0, 0, 0]])


def test_a_picture_is_turned_as_a_viewer_turns_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "phone.png", exif=exif)
    np.testing.assert_array_equal(read_picture(tmp_path / "phone.png"), np.rot90(RGB, -1))


@pytest.mark.parametrize("content", [b"", b"text", encode_picture(RGB, ".jpg")[:1500]], ids=len)
def test_a_damaged_picture_is_refused(tmp_path, content):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read the picture .*bad\.jpg"):
        read_picture(tmp_path / "bad.jpg")


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 8000 7000 255 ")
    with pytest.raises(InputError, match=r"8000x7000 .* 50 megapixels"):
        read_picture(tmp_path / "huge.ppm")


def test_millimetres_never_wrap_around():
    stored = to_millimetres(np.float32([[1.2344, 70, np.nan, np.inf, -1]]))
    assert stored.tolist() == [[1234, 0, 0, 0, 0]]
    np.testing.assert_allclose(to_metres(np.uint16([[1234, 0, 65535]])), [[1.234, np.nan, np.nan]])


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype", "gain"),
    [
        *((name, np.uint16, gain) for name in ("a.png", "a.tif") for gain in (4, 16, 257)),
        *(("a.tiff", np.float32, gain) for gain in (1 / 255, 1, 16)),
    ],
)
def test_deep_pictures_are_as_bright_as_the_original(tmp_path, name, dtype, gain, colour):
    wanted = RGB if colour else RGB[..., [0, 0, 0]]
    stored = (wanted[..., ::-1] if colour else wanted[..., 0]).astype(dtype) * dtype(gain)
    lossless = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "tif" in name else []
    cv2.imwrite(str(tmp_path / name), stored, lossless)
    np.testing.assert_array_equal(read_picture(tmp_path / name), wanted)


@pytest.mark.parametrize("content", [b"", b"text", b"II*\0", b"II*\0\x08\0\0\0\0\0"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_damaged_tiff_is_refused(tmp_path, content):
    (tmp_path / "bad.tif").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read the picture .*bad\.tif"):
        read_picture(tmp_path / "bad.tif")
