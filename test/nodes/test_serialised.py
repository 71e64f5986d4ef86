"""Detections that come fast are decoded only if they are served."""

import pytest

from support.rig import START, Rig, numbered_boxes, numbered_image
from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.detections import Undecoded
from vrd_depth_ros.nodes import serialised

pytestmark = pytest.mark.ros
KIND = "vision_msgs/msg/Detection2DArray"


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(serialised.time, "monotonic", lambda: 0.0)
    rig = Rig()
    rig.read = serialised.DetectionDecoder(rig.stream.health, KIND)
    for _ in range(20):
        rig.read(wire(0))
    return rig


def wire(number, **options):
    return bytes(typestore().serialize_cdr(numbered_boxes(number, START), KIND, **options))


@pytest.mark.parametrize("little_endian", [True, False])
def test_the_header_is_read_at_once_and_the_boxes_for_the_graph(rig, little_endian):
    message = rig.read(wire(7, little_endian=little_endian))
    assert isinstance(message, Undecoded)
    assert message.header == numbered_boxes(7, START).header
    rig.serve(("image", numbered_image(7, START)), ("detections", message))
    assert rig.paired() == [7]


def test_a_fault_in_the_header_or_after_it_is_counted_and_gives_no_graph(rig):
    assert [rig.read(wire(7)[:length]) for length in (0, 10, 18)] == [None] * 3
    rig.serve(("image", numbered_image(7, START)), ("detections", rig.read(wire(7)[:100])))
    assert (rig.graphs, rig.drops) == ([], {"bad_detections": 4})


def test_a_second_detector_is_noticed(rig):
    rig.serve(("image", numbered_image(7, START)), *[("detections", rig.read(wire(7)))] * 2)
    assert not rig.problems
    rig.serve(("detections", rig.read(wire(8))))
    assert "several_detectors" in rig.problems
