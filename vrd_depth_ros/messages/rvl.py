"""RVL (Wilson 2017), the faster of compressedDepth's two formats."""

import struct

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.frame import check_size
from vrd_depth_ros.core.errors import InputError

_SIZE = struct.Struct("<II")
_MOST_DIGITS = 9
"""Enough for a run as long as the largest image."""
_MOST_BYTES = 8
"""For each pixel: twice what its difference and two run lengths can take."""


def decode_rvl(data: memoryview) -> NDArray[np.uint16]:
    """Return [height, width] values from a size, and then runs of holes and of differences."""
    if len(data) <= _SIZE.size or len(data) % 4:
        raise _corrupt(data)
    width, height = _SIZE.unpack_from(data)
    check_size(width, height)
    if len(data) > _SIZE.size + _MOST_BYTES * width * height:
        raise _corrupt(data)
    numbers = _numbers(data)
    runs: list[int] = []
    is_difference = np.ones(len(numbers), bool)
    place, left = 0, width * height
    while left > 0 and place + 2 <= len(numbers):
        holes, measured = numbers[place : place + 2].tolist()
        if not holes + measured:
            break
        runs += (holes, measured)
        is_difference[place : place + 2] = False
        place += 2 + measured
        left -= holes + measured
    if left or place > len(numbers):
        raise _corrupt(data)
    folded = numbers[:place][is_difference[:place]]
    values = np.zeros(width * height, np.uint16)
    values[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum(folded >> 1 ^ -(folded & 1))
    return values.reshape(height, width)


def _numbers(data: memoryview) -> NDArray[np.int32]:
    """Read octal numbers, lowest digit first, in which a nibble's top bit says that more follow."""
    pairs = np.frombuffer(data, "<u4", offset=_SIZE.size).byteswap().view(np.uint8)
    nibbles = np.column_stack([pairs >> 4, pairs & 15]).ravel()
    places = np.flatnonzero(np.append(True, nibbles < 8))[:-1]
    numbers: NDArray[np.int32] = (nibbles[places] & 7).astype(np.int32)
    longer = np.arange(len(places))
    for digit in range(1, _MOST_DIGITS):
        more = np.flatnonzero(nibbles[places] > 7)
        longer, places = longer[more], places[more] + 1
        numbers[longer] |= (nibbles[places] & 7).astype(np.int32) << 3 * digit
    if (nibbles[places] > 7).any():
        raise _corrupt(data)
    return numbers


def _corrupt(data: memoryview) -> InputError:
    return InputError(
        f"Its RVL data ({len(data)} bytes) is corrupt or truncated. Check the camera's driver and "
        "its link."
    )
