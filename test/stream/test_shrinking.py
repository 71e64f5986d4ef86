"""Large images wait for their detections as small ones, and give the same results."""

import gc
import weakref

import cv2
import numpy as np
import pytest

from support import inputs
from support.rig import MS, START, Rig, camera, detector, numbered_boxes
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.image import ENCODINGS, decode_image
from vrd_depth_ros.stream.outputs import output_messages

LARGE = (320, 240)


def noise(stamp, encoding):
    kind, channels, _, (_, rows) = ENCODINGS[encoding]
    shape = (LARGE[1] * 3 // 2 if rows == 2 else LARGE[1], LARGE[0], channels)
    pixels = np.random.default_rng(0).integers(0, np.iinfo(kind).max, shape).astype(kind)
    message = inputs.raw(pixels, encoding, stamp)
    message.height = LARGE[1]
    return message


def late_graph(encoding, pictures_wanted, **settings):
    """Return what the network saw of a skipped image whose detections came late, and the result."""
    rig, seen = Rig(**settings), []
    rig.stream.pictures_wanted, rig.stream.schedule.depth_wanted = pictures_wanted, False
    encode = rig.encode
    rig.encode = lambda image, slot: (seen.append(image), encode(image, slot))[1]
    rig.offer("camera_info", inputs.camera_info(LARGE, 300))
    images = [("image", noise(START + n * 33 * MS, encoding)) for n in range(4)]
    result = rig.serve(*images, ("detections", numbered_boxes(0, START)))
    return seen[0], result


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "mono16", "bayer_rggb8", "yuyv", "nv12"])
def test_the_network_and_the_graph_are_the_same(encoding, rotation):
    (whole, expected), (small, found) = (
        late_graph(encoding, wanted, image_rotation=rotation) for wanted in (True, False)
    )
    assert found.encoded.frame.rgb.nbytes < expected.encoded.frame.rgb.nbytes / 50
    np.testing.assert_array_equal(small, whole)
    np.testing.assert_array_equal(found.encoded.depth, expected.encoded.depth)
    assert repr(found.graph.objects) == repr(expected.graph.objects)


def test_an_overlay_has_the_images_own_pixels_or_for_a_new_subscriber_at_least_its_size():
    whole, small = (late_graph("rgb8", wanted)[1] for wanted in (True, False))
    np.testing.assert_array_equal(whole.encoded.frame.rgb, decode_image(noise(START, "rgb8")))
    ((_, overlay),) = output_messages(make_message, small, ["overlay"], Rig().pipeline.settings)
    assert (overlay.width, overlay.height) == LARGE


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8"])
@pytest.mark.parametrize("encode_ms", [5, 100])
def test_a_slow_detector_gets_its_graphs_in_the_memory_of_a_few_images(encoding, encode_ms):
    rig = Rig(encode_ms=encode_ms, pairing_memory=2)
    rig.stream.pictures_wanted = False
    events = camera(range(80), size=LARGE, encoding=encoding) + detector([3, 20, 30], 1300)
    held = [weakref.ref(message.data) for _, topic, message in events if topic == "image"]
    assert rig.play(events).paired() == [3, 20, 30]
    events.clear()
    rig.results.clear()
    gc.collect()
    assert sum(each() is not None for each in held) <= 3


def test_a_compressed_image_stays_and_its_decoded_copy_shrinks():
    rig, rgb = Rig(), cv2.resize(decode_image(noise(0, "rgb8"))[:3, :4], LARGE)
    rig.stream.pictures_wanted = False
    for n in range(4):
        rig.serve(("image", inputs.compressed(rgb, START + n * 33 * MS, "png")))
    frame = rig.serve(("detections", numbered_boxes(0, START))).encoded.frame
    assert (len(rig.encodes), frame.size, frame.rgb.shape) == (4, LARGE, (24, 32, 3))
