import struct
from contextlib import suppress

import numpy as np
import pytest

from support import inputs
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.rvl import decode_rvl

VALUES = np.array([[0, 250, 1234], [65535, 1, 0]], np.uint16)
# From the encoder of compressed_depth_image_transport.
ENCODED = bytes.fromhex("0300000002000000ee78ce143bbfb93a0031ffff")


def test_the_transports_own_bytes_are_read():
    np.testing.assert_array_equal(decode_rvl(memoryview(ENCODED)), VALUES)
    assert inputs.rvl(VALUES) == ENCODED


def test_any_values_and_holes_come_back():
    random = np.random.default_rng(0)
    for _ in range(200):
        shape = random.integers(1, 20, 2)
        values = random.integers(0, 2 ** random.integers(1, 17), shape, np.uint16)
        values[random.random(shape) < random.uniform(-0.2, 1.2)] = 0
        np.testing.assert_array_equal(decode_rvl(memoryview(inputs.rvl(values))), values)


@pytest.mark.parametrize(
    "data",
    [
        ENCODED[:5],
        ENCODED[:-1],
        ENCODED[:-4],
        ENCODED[:8] + bytes(400),
        ENCODED[:8] + b"\xff" * 400,
        struct.pack("<II", 2, 2) + ENCODED[8:],
        struct.pack("<II", 4, 2) + ENCODED[8:],
    ],
)
def test_damage_is_named(data):
    with pytest.raises(InputError, match="corrupt or truncated"):
        decode_rvl(memoryview(data))


def test_noise_gives_an_image_or_an_input_error():
    random = np.random.default_rng(0)
    for _ in range(300):
        with suppress(InputError):
            data = ENCODED[:8] + random.bytes(4 * random.integers(1, 5))
            assert decode_rvl(memoryview(data)).shape == VALUES.shape


def test_an_image_past_the_limit_is_refused_before_decoding():
    with pytest.raises(InputError, match="megapixels"):
        decode_rvl(memoryview(struct.pack("<II", 10_000, 10_000) + ENCODED[8:]))


def test_far_more_data_than_its_size_can_hold_is_refused():
    with pytest.raises(InputError, match="corrupt"):
        decode_rvl(memoryview(inputs.rvl(np.ones((4, 4), np.uint16)) + bytes(1000)))
