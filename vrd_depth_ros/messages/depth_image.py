"""A depth camera's Image or compressedDepth to metres (REP 117 and 118)."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.calibration import same_shape
from vrd_depth_ros.camera.sensor_depth import to_metres
from vrd_depth_ros.camera.transforms import frame_name
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.pixels import decompress, is_compressed, payload, raw_pixels
from vrd_depth_ros.messages.rvl import decode_rvl

_DTYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_QUANTISATION = struct.Struct("<iff")
_SUPPORTED = "Supported: 16UC1 in millimetres and 32FC1 in metres, raw or as compressedDepth."
_ALIGNED_TOPIC = (
    "Use the driver's depth aligned to the colour image, such as RealSense's "
    "aligned_depth_to_color/image_raw (align_depth.enable:=true), or register it with "
    "depth_image_proc."
)


def decode_depth(message: Any) -> Floats:
    """Return [height, width] metres with NaN holes, taking 16-bit steps for millimetres."""
    return to_metres(stored_depth(message))


def stored_depth(message: Any) -> NDArray[Any]:
    """Return [height, width] as the sensor gave it: 16-bit steps, or floating-point metres."""
    if is_compressed(message):
        return _decompress(message)
    dtype = _DTYPES.get(message.encoding.strip().lower())
    if dtype is None:
        raise InputError(f"Its encoding {message.encoding[:40]!r} is not depth. {_SUPPORTED}")
    return raw_pixels(message, dtype, 1)[..., 0]


def require_aligned(depth_header: Any, image_header: Any) -> None:
    """Refuse depth that was measured from another viewpoint than the image."""
    depth, image = frame_name(depth_header.frame_id), frame_name(image_header.frame_id)
    if depth and image and depth != image:
        raise InputError(
            f"The depth is in frame {depth!r} and the image in {image!r}, so their pixels do not "
            f"correspond. {_ALIGNED_TOPIC}"
        )


def require_same_view(depth: NDArray[Any], size: tuple[int, int]) -> None:
    """Refuse depth that cannot be a scaled copy of the view of an image of this size."""
    height, width = depth.shape
    if not same_shape((width, height), size):
        raise InputError(
            f"The depth has {width}x{height} pixels and the image {size[0]}x{size[1]}, another "
            f"shape, so their pixels do not correspond. {_ALIGNED_TOPIC}"
        )


def _decompress(message: Any) -> NDArray[Any]:
    """Return millimetres, or metres for 32FC1, which is stored as quantised inverse depth."""
    form, data = message.format.lower(), payload(message)
    has_header = "compresseddepth" in form
    body = data[_QUANTISATION.size :] if has_header else data
    is_rvl = "compresseddepth rvl" in form
    codes = decode_rvl(body)[..., None] if is_rvl else decompress(body, form)
    inverse = form.startswith("32fc1")
    if codes.dtype != np.uint16 or codes.shape[2] != 1 or (inverse and not has_header):
        raise InputError(f"Its format {message.format[:60]!r} holds no distances. {_SUPPORTED}")
    if not inverse:
        return codes[..., 0]
    values = codes[..., 0].astype(np.float32)
    _, numerator, offset = _QUANTISATION.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, numerator / (values - offset), 0)
