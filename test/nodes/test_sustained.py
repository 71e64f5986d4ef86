"""The node in its own process, under more than one thread can serve. No time is asserted."""

import cv2
import pytest

from vrd_depth_ros.tools.benchmark.cases import HEADLINE
from vrd_depth_ros.tools.benchmark.live import live_node

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def node():
    with live_node(["threads:=1"]) as node:
        yield node


@pytest.mark.parametrize("rate", [30, 60])
def test_nine_in_ten_depth_images_get_their_graph(node, motorcycle, rate):
    rgb = cv2.resize(motorcycle.rgb, (640, 480))
    run = node.sustain(rgb, HEADLINE.detections(), rate, graphs=80)
    assert run.graphs_per_depth_image >= 0.9
    assert "Traceback" not in node.process.log
