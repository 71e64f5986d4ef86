"""Picture files."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from vrd_depth_ros.camera.bit_depth import BitDepth
from vrd_depth_ros.camera.frame import check_size
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.documents import located
from vrd_depth_ros.core.files import write_atomically

Picture = Pixels | NDArray[np.uint16]
_WIDTH, _HEIGHT, _ORIENTATION = 256, 257, 274  # Tags of TIFF and EXIF.


class Header(NamedTuple):
    """What a picture file says about itself."""

    size: tuple[int, int]
    """Width and height as stored."""
    turned: bool
    """Whether a viewer shows it on its side."""
    deep: bool
    """Whether its samples have more than eight bits."""


def read_header(path: Path) -> Header:
    """Return a file's header, and refuse a picture that is too large; this reads no pixels."""
    try:
        with Image.open(path) as stored:
            # PNG's own getexif would decode every pixel.
            turned = Image.Image.getexif(stored).get(_ORIENTATION, 1) in (5, 6, 7, 8)
            header = Header(
                stored.size, turned, stored.mode[0] in "IF" or ";16" in str(stored.tile)
            )
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise
        with path.open("rb") as file:  # Pillow opens no TIFF of floating-point colour.
            tags = Image.Exif()
            try:
                tags.load_from_fp(file)
                header = Header((tags[_WIDTH], tags[_HEIGHT]), False, True)
            except (KeyError, SyntaxError, struct.error) as error:
                raise ValueError("it is damaged, or not a picture") from error
    except Image.DecompressionBombError as error:
        raise ValueError("it has far more than 50 megapixels") from error
    check_size(*header.size)
    return header


def read_samples(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> NDArray[Any]:
    """Return a file's numbers as they are stored, with colour in OpenCV's order."""
    read_header(path)
    samples = cv2.imread(str(path), flags)
    if samples is None:
        raise ValueError("it is damaged, or not a picture")
    return samples


def read_picture(path: Path, follow_exif: bool = True) -> Pixels:
    """Return a file's picture as RGB, by default turned as a viewer shows it.

    Deep samples are scaled as in a message. Floating-point ones run from 0 to 1, or are counts.
    """
    with located(f"Cannot read the picture {path}", "Give a whole JPEG, PNG or similar file."):
        if not read_header(path).deep:
            with Image.open(path) as stored:
                picture = ImageOps.exif_transpose(stored) if follow_exif else stored
                return np.array(picture.convert("RGB"))
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        samples = read_samples(path, flags | (0 if follow_exif else cv2.IMREAD_IGNORE_ORIENTATION))
        if samples.dtype.kind == "f":
            np.nan_to_num(samples, copy=False, posinf=0)
            samples *= 255 if samples.max() < 2 else 1
            np.rint(samples, out=samples)
        if samples.dtype.kind != "u":
            samples = samples.clip(0, min(65535, samples.max()))
        pixels = BitDepth().to_eight_bits(np.atleast_3d(samples))
        return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels[..., 2::-1].copy()


def encode_picture(picture: Picture, suffix: str) -> bytes:
    """Return the bytes of a `.png` or `.jpg` file, for RGB or for one channel."""
    stored = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(suffix, stored)[1].tobytes()


def write_picture(path: Path, picture: Picture) -> None:
    """Write RGB or one channel, in the format that the file's name gives."""
    write_atomically(path, encode_picture(picture, path.suffix))
