"""Picture files."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from vrd_depth_ros.camera.frame import check_size
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.files import write_atomically

Picture = Pixels | NDArray[np.uint16]


def read_picture(path: Path) -> Pixels:
    """Return a file's picture as RGB, turned as a viewer shows it."""
    try:
        with Image.open(path) as stored:
            check_size(*stored.size)
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            return np.array(picture.convert("RGB"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Cannot read the picture {path}: {error}. Give a whole JPEG, PNG or similar file."
        ) from error


def encode_picture(picture: Picture, suffix: str) -> bytes:
    """Return the bytes of a `.png` or `.jpg` file, for RGB or for one channel."""
    stored = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(suffix, stored)[1].tobytes()


def write_picture(path: Path, picture: Picture) -> None:
    """Write RGB or one channel, in the format that the file's name gives."""
    write_atomically(path, encode_picture(picture, path.suffix))
