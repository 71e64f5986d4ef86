"""The bytes of an image message as an array, checked before anything is decoded."""

import re
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.frame import check_size
from vrd_depth_ros.core.errors import InputError

_PNG_START = b"\x89PNG\r\n\x1a\n"
_JPEG_START = b"\xff\xd8"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN = 0xDA
_JPEG_END = 0xD9
_JPEG_BETWEEN_SCANS = (0xC4, 0xCC, _JPEG_SCAN, 0xDB, 0xDD, 0xFE)
_VIDEO = re.compile(r"[hx]\.?26[456]|hevc|avc|av1|vp[89]|theora|mpeg", re.IGNORECASE)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def payload(message: Any) -> memoryview:
    """Return a message's data without copying it."""
    return memoryview(message.data).cast("B") if len(message.data) else memoryview(b"")


def is_compressed(message: Any) -> bool:
    """Tell a CompressedImage from an Image."""
    return hasattr(message, "format")


def raw_pixels(message: Any, dtype: str, channels: int, planar: bool = False) -> NDArray[Any]:
    """Return a [rows, width, channels] view of an Image, in the message's byte order.

    A planar image (4:2:0) has half as many rows again, which hold its colour.
    """
    width, height, step = int(message.width), int(message.height), int(message.step)
    check_size(width, height)
    kind = np.dtype((">" if message.is_bigendian else "<") + dtype)
    data, pixel = payload(message), channels * kind.itemsize
    rows = height * 3 // 2 if planar else height
    if planar and 2 * step == 3 * width and len(data) == step * height:
        step = width  # Some drivers give the bytes of both planes, divided by the height.
    what = f"{width}x{height} {message.encoding}"
    if step < width * pixel:
        raise InputError(
            f"Its step is {step} bytes, but a row of {what} takes {width * pixel}. Correct step "
            "or encoding in the publisher."
        )
    if len(data) != step * rows:
        cause = "is truncated" if len(data) < step * rows else "does not match its step"
        raise InputError(
            f"Its data {cause}: {len(data)} bytes, where {what} with step {step} takes "
            f"{step * rows}. Correct step, height or data in the publisher."
        )
    return np.ndarray((rows, width, channels), kind, data, strides=(step, pixel, kind.itemsize))


def check_compressed(data: memoryview, form: str) -> None:
    """Refuse what is no JPEG or PNG of an allowed size, from its header alone."""
    try:
        if data[:8] == _PNG_START:
            width, height = struct.unpack_from(">II", data, 16)
        elif data[:2] == _JPEG_START:
            height, width = struct.unpack_from(">HH", data, _jpeg_segment(data, _JPEG_FRAMES) + 3)
        elif video := _VIDEO.search(form):
            raise InputError(
                f"It is {video[0].upper().replace('H26', 'H.26')} video (format {form[:40]!r}), "
                "and only JPEG, PNG and raw images are supported. Use the camera's raw or JPEG "
                "topic, or decode the video to sensor_msgs/Image first, for example with ffmpeg "
                "or, for H.264, the node of isaac_ros_h264_decoder."
            )
        else:
            raise InputError(
                f"Its {len(data)} bytes (format {form[:40]!r}) are neither JPEG nor PNG, the "
                "supported formats. If they are not corrupt, publish one of those, or convert them "
                "to raw images with `ros2 run image_transport republish`."
            )
    except struct.error as error:
        raise _corrupt(data) from error
    check_size(width, height)


def decompress(data: memoryview, form: str) -> NDArray[Any]:
    """Return a JPEG or PNG as [height, width, channels] in OpenCV's order, as it is stored."""
    check_compressed(data, form)
    try:
        if data[:2] == _JPEG_START:
            _check_scans(data)
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except (cv2.error, struct.error) as error:
        raise _corrupt(data) from error
    if pixels is None:
        raise _corrupt(data)
    return np.atleast_3d(pixels)


def _jpeg_segment(data: memoryview, markers: set[int]) -> int:
    """Return where the first header segment with one of these markers gives its length."""
    place = len(_JPEG_START)
    while found := _JPEG_MARKER.search(data, place):
        if found[0][1] in markers:
            return found.end()
        place = found.end() + int(struct.unpack_from(">H", data, found.end())[0])
    raise _corrupt(data)


def _check_scans(data: memoryview) -> None:
    """Refuse a JPEG that is cut short or holds stray markers, which OpenCV would fill with grey."""
    place = _jpeg_segment(data, {_JPEG_SCAN})
    while found := _JPEG_MARKER.search(data, place + struct.unpack_from(">H", data, place)[0]):
        if found[0][1] == _JPEG_END:
            return
        if found[0][1] not in _JPEG_BETWEEN_SCANS:
            break
        place = found.end()
    raise _corrupt(data)


def _corrupt(data: memoryview) -> InputError:
    kind = "JPEG" if data[:2] == _JPEG_START else "PNG"
    return InputError(
        f"Its {kind} data ({len(data)} bytes) is corrupt or truncated. Check the camera's driver "
        "and its link."
    )
