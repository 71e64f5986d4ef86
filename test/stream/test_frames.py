from dataclasses import replace

import numpy as np
import pytest

from support import inputs
from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.frame import checked_frame
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.frames import FrameReader
from vrd_depth_ros.stream.health import Health

RGB = np.zeros((480, 640, 3), np.uint8)
RAMP = np.arange(1024, dtype=np.uint16).reshape(32, 32)
STALE = Calibration(640, 480, (277, 0, 160, 0, 277, 120, 0, 0, 1))


class Reader:
    def __init__(self):
        self.health = Health()
        self.frames = FrameReader(self.health)

    def read(self, image=None, calibration=None, depth=None, **settings):
        image = image or inputs.raw(RGB, "rgb8")
        return self.frames.read(image, calibration, depth, False, Settings(**settings))

    def grey(self, pixels):
        return self.read(inputs.raw(pixels, "mono16"))[0].rgb[..., 0]

    @property
    def problems(self):
        return {each.key: each.message for each in self.health.history()}


def test_brightness_does_not_follow_the_brightest_pixel():
    reader, lamp = Reader(), RAMP.copy()
    lamp[-4:] = 1024
    np.testing.assert_array_equal(reader.grey(RAMP), RAMP >> 2)
    np.testing.assert_array_equal(reader.grey(lamp), np.minimum(lamp >> 2, 255))
    np.testing.assert_array_equal(reader.grey(RAMP >> 3), RAMP >> 5)


def test_a_dark_start_does_not_leave_the_picture_white():
    reader = Reader()
    reader.grey(RAMP >> 4)
    np.testing.assert_array_equal(reader.grey(RAMP << 2), RAMP >> 2)
    np.testing.assert_array_equal(reader.grey(RAMP), RAMP >> 4)


def test_an_impossible_calibration_is_missing_and_an_unlikely_one_is_named():
    reader = Reader()
    frame, fitted = reader.read(calibration=STALE)
    assert (frame.camera, fitted) == (None, None)
    assert "about 320x240" in reader.problems["bad_camera_info"]
    frame, _ = reader.read(calibration=replace(STALE, k=(900, 0, 160, 0, 900, 120, 0, 0, 1)))
    assert frame.camera.fx == 900
    assert "about 320x240" in reader.problems["doubtful_camera_info"]
    assert list(checked_frame(0, "", RGB, frame.camera)[1]) == ["doubtful_camera_info"]


@pytest.mark.parametrize(
    ("value", "unit", "metres", "problem"),
    [
        (np.uint16(1400), 0.001, 1.4, None),
        (np.uint16(14000), 0.001, 14, "sensor_depth_implausible"),
        (np.uint16(14000), 0.0001, 1.4, None),
        (np.uint16(3584), 1 / 256, 14, None),
        (np.uint16(2), 0.001, 0.002, "sensor_depth_implausible"),
        (np.float32(14), 0.0001, 14, None),
        (np.float32(1400), 0.001, 1400, "sensor_depth_implausible"),
        (np.uint16(0), 0.001, None, "sensor_depth_empty"),
        (np.float32("nan"), 0.001, None, "sensor_depth_empty"),
    ],
)
def test_sensor_depth_takes_its_unit_in_the_stream_and_in_python(value, unit, metres, problem):
    reader, stored = Reader(), np.full((48, 64), value)
    message = inputs.raw(stored, "16UC1" if stored.dtype == np.uint16 else "32FC1")
    streamed = reader.read(depth=message, sensor_depth_unit=unit)[0], reader.problems
    for frame, problems in (streamed, checked_frame(0, "", RGB, None, stored, unit)):
        depth = frame.sensor_depth
        assert (None if depth is None else depth[0, 0]) == pytest.approx(metres)
        assert list(problems) == ([problem] if problem else [])


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("h264", r"H\.264 video.*isaac_ros_h264_decoder"),
        ("rgb8; hevc", "HEVC video.*ffmpeg"),
        ("zstd", "'zstd'.*image_transport republish"),
    ],
)
def test_another_codec_is_named_with_the_way_to_convert(form, cause):
    with pytest.raises(InputError, match=cause):
        Reader().read(inputs.packed(b"\0\0\0\1" + bytes(60), form))
