"""sensor_msgs/Image and CompressedImage to RGB."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.bit_depth import BitDepth
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.pixels import (
    check_compressed,
    decompress,
    is_compressed,
    payload,
    raw_pixels,
)


class Encoding(NamedTuple):
    """How pixels are laid out, and OpenCV's way from there to RGB."""

    dtype: str
    channels: int
    conversion: int | None
    block: tuple[int, int] = (1, 1)
    """The columns and rows that share one colour sample."""


_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # OpenCV names a Bayer pattern by the second and third pixels of its second row.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
ENCODINGS = {
    **{
        f"{name}{bits}": Encoding(f"u{bits // 8}", *layout)
        for name, layout in _LAYOUTS.items()
        for bits in (8, 16)
    },
    **dict.fromkeys(("uyvy", "yuv422"), Encoding("u1", 2, cv2.COLOR_YUV2RGB_UYVY, (2, 1))),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), Encoding("u1", 2, cv2.COLOR_YUV2RGB_YUY2, (2, 1))),
    "nv12": Encoding("u1", 1, cv2.COLOR_YUV2RGB_NV12, (2, 2)),
    "nv21": Encoding("u1", 1, cv2.COLOR_YUV2RGB_NV21, (2, 2)),
}
_OPENCV_ORDER = {1: "mono8", 3: "bgr8", 4: "bgra8"}
ENCODINGS |= {f"8uc{channels}": ENCODINGS[name] for channels, name in _OPENCV_ORDER.items()}
_PER_PIXEL = {conversion for name, (_, conversion) in _LAYOUTS.items() if "bayer" not in name}
"""The conversions that give the same result before resizing and after it."""


@dataclass(frozen=True, eq=False)
class ShrunkImage:
    """An rgb8 Image that stands for a larger one."""

    header: Any
    width: int
    height: int
    step: int
    data: Pixels
    full_size: tuple[int, int]
    encoding: str = "rgb8"
    is_bigendian: int = 0

    @classmethod
    def of(cls, message: Any, rgb: Pixels) -> "ShrunkImage":
        """Return a raw image's message with a smaller picture in the place of its own."""
        size = getattr(message, "full_size", (int(message.width), int(message.height)))
        height, width = rgb.shape[:2]
        return cls(message.header, width, height, 3 * width, rgb.reshape(-1), size)


def check_image(message: Any) -> None:
    """Refuse an image whose header shows that it cannot be decoded; this reads no pixels."""
    if not is_compressed(message):
        _view(message)
    elif "compresseddepth" in message.format.lower():
        raise InputError("It is compressed depth. Send it to sensor_depth, and colour to image.")
    else:
        check_compressed(payload(message), message.format)


def is_view(message: Any) -> bool:
    """Tell whether decoding an image takes no memory of its own."""
    return not is_compressed(message) and message.encoding == "rgb8"


def decode_image(
    message: Any, bit_depth: BitDepth | None = None, size: tuple[int, int] | None = None
) -> Pixels:
    """Return [height, width, 3] RGB; for rgb8 it is a view of the message, not to be written.

    Pass the same `bit_depth` with every image of a camera, to keep 16-bit images equally bright.
    With a `size`, the picture is resized to that width and height, bilinearly.
    """
    pixels, encoding = _unpack(message) if is_compressed(message) else _view(message)
    if pixels.dtype.itemsize == 2:
        pixels = (bit_depth or BitDepth()).to_eight_bits(pixels)
    if size and encoding.conversion not in _PER_PIXEL:
        pixels, encoding = _to_rgb(pixels, encoding, in_place=False), ENCODINGS["rgb8"]
    if size:
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    # A decompressed picture is ours to overwrite, which spares a full-size buffer.
    return _to_rgb(pixels, encoding, in_place=is_compressed(message) and encoding.channels == 3)


def _to_rgb(pixels: NDArray[Any], encoding: Encoding, in_place: bool) -> Pixels:
    if encoding.conversion is None:
        return pixels
    try:
        return np.asarray(cv2.cvtColor(pixels, encoding.conversion, pixels if in_place else None))
    except cv2.error as error:
        raise InputError(f"OpenCV cannot convert it to RGB ({error}). Publish rgb8.") from error


def _view(message: Any) -> tuple[NDArray[Any], Encoding]:
    name = message.encoding.strip().lower()
    encoding = ENCODINGS.get(name)
    if encoding is None:
        depth = " It looks like depth, for sensor_depth." if name in ("16uc1", "32fc1") else ""
        raise InputError(
            f"Its encoding {message.encoding[:40]!r} is not supported.{depth} Supported: "
            f"{', '.join(ENCODINGS).replace('8uc', '8UC')}, and compressed JPEG or PNG."
        )
    columns, rows = encoding.block
    if message.width % columns or message.height % rows:
        raise InputError(
            f"Its size is {message.width}x{message.height}, but {name} comes in blocks of "
            f"{columns}x{rows} pixels. Correct the size in the publisher."
        )
    return raw_pixels(message, encoding.dtype, encoding.channels, planar=rows == 2), encoding


def _unpack(message: Any) -> tuple[NDArray[Any], Encoding]:
    """A format such as `rgb8; jpeg compressed bgr8` gives the camera's and the stored encoding."""
    check_image(message)
    pixels = decompress(payload(message), message.format)
    original, _, stored = message.format.lower().partition(";")
    name = _OPENCV_ORDER[pixels.shape[2]]
    if name == "mono8" and original.startswith("bayer_") and original in ENCODINGS:
        name = original
    elif "compressed rgb" in stored:
        name = name.replace("bgr", "rgb")
    return pixels, ENCODINGS[name]
