"""Our images against a real cv_bridge, which runs in the system's Python with its own NumPy."""

import json
import os
import subprocess

import numpy as np
import pytest

from support import inputs
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.depth_image import decode_depth
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.messages.sensor_outputs import image_message

BRIDGE = """
import json, sys, cv_bridge, numpy
from sensor_msgs.msg import CompressedImage, Image
bridge = cv_bridge.CvBridge()
for line in sys.stdin:
    fields, wanted = json.loads(line)
    fields["data"] = bytes.fromhex(fields["data"])
    if "format" in fields:
        pixels = bridge.compressed_imgmsg_to_cv2(CompressedImage(**fields), wanted)
    else:
        pixels = bridge.imgmsg_to_cv2(Image(**fields), wanted)
    print(json.dumps([pixels.dtype.name, pixels.tolist()]), flush=True)
"""
FIELDS = ("format", "height", "width", "encoding", "is_bigendian", "step")
CONVERTED = [
    *(f"{name}{bits}" for name in ("rgb", "bgr", "rgba", "bgra", "mono") for bits in (8, 16)),
    *(f"bayer_{pattern}{bits}" for pattern in inputs.BAYER for bits in (8, 16)),
    "yuv422",
]


@pytest.fixture(scope="module")
def bridge():
    """Give a function that has cv_bridge read a message, in some encoding."""
    # A sourced ROS needs its paths; the development wheels would hide the system's messages.
    env = os.environ if os.environ.get("ROS_DISTRO") else {}
    python = "/usr/bin/python3"
    probe = f"{python} -c 'import cv_bridge.boost.cv_bridge_boost, sensor_msgs.msg'"
    if subprocess.run(probe, shell=True, env=env, capture_output=True).returncode:
        pytest.skip(f"needs cv_bridge in {python}: apt install python3-{{cv-bridge,sensor-msgs}}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-c", BRIDGE], env=env, **pipes) as process:

        def read(message, wanted="passthrough"):
            fields = {name: getattr(message, name) for name in FIELDS if hasattr(message, name)}
            fields["data"] = bytes(message.data).hex()
            print(json.dumps([fields, wanted]), file=process.stdin, flush=True)
            dtype, values = json.loads(process.stdout.readline())
            return np.array(values, dtype)

        yield read


@pytest.fixture(scope="module")
def rgb(motorcycle):
    return motorcycle.rgb[::10, ::10][:, :74]


@pytest.fixture(scope="module")
def metres(motorcycle):
    return motorcycle.depth[::10, ::10]


def test_it_reads_each_kind_of_image_that_we_publish(bridge, rgb, metres):
    """Colour from the camera node and the overlay, and depth; grey and millimetres in bags."""
    millimetres = np.nan_to_num(metres * 1000).astype(np.uint16)
    assert np.isnan(metres).any()
    for pixels in (rgb, rgb[:, 1:], rgb[..., 0], metres, millimetres):
        found = bridge(image_message(make_message, inputs.header(0), pixels))
        assert found.dtype == pixels.dtype
        np.testing.assert_array_equal(found, pixels)
    overlay = image_message(make_message, inputs.header(0), rgb)
    np.testing.assert_array_equal(bridge(overlay, "bgr8"), rgb[..., ::-1])


@pytest.mark.parametrize("encoding", CONVERTED)
def test_our_decoder_agrees_on_raw_images(bridge, rgb, encoding):
    message = inputs.image(rgb, encoding=encoding)
    # From 16 bits, cv_bridge rounds and we drop the low byte.
    allowed = int(encoding.endswith("16"))
    np.testing.assert_allclose(decode_image(message), bridge(message, "rgb8"), atol=allowed)


@pytest.mark.parametrize("form", ["jpeg", "png"])
def test_our_decoder_agrees_on_compressed_images(bridge, rgb, form):
    message = inputs.compressed(rgb, 0, form)
    np.testing.assert_array_equal(decode_image(message), bridge(message, "rgb8"))


@pytest.mark.parametrize("big_endian", [False, True])
def test_our_decoder_agrees_on_depth(bridge, metres, big_endian):
    floats = inputs.raw(metres, "32FC1", big_endian=big_endian)
    np.testing.assert_array_equal(decode_depth(floats), bridge(floats))
    whole = inputs.raw(np.nan_to_num(metres * 1000).astype("u2"), "16UC1", big_endian=big_endian)
    np.testing.assert_allclose(np.nan_to_num(decode_depth(whole)), bridge(whole) / 1000, rtol=1e-6)
