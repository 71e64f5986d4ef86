"""The worker outlives a failure, and the executor does not wait for it."""

import threading

import pytest

from support.live import Robot, next_stamp
from vrd_depth_ros.nodes.lifecycle import DepthNode
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.tools.probe import TIMEOUT, wait_for

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def robot(ros_env):
    with pytest.MonkeyPatch.context() as patch, Robot(()) as robot:
        patch.setattr("vrd_depth_ros.nodes.lifecycle.forward_log", lambda node: None)
        node = DepthNode(context=robot.node.context)
        node.autostart()
        robot.node.executor.add_node(node)
        robot.keep("depth/image")
        yield robot
        assert robot.transition("shutdown")
    node.destroy_node()


def test_services_answer_while_the_network_runs(robot, motorcycle, monkeypatch):
    encode, running, release = Pipeline.encode, threading.Event(), threading.Event()

    def held(*arguments):
        running.set()
        release.wait(TIMEOUT)
        return encode(*arguments)

    monkeypatch.setattr(Pipeline, "encode", held)
    robot.send_image(stamp := next_stamp(), motorcycle.rgb)
    assert running.wait(TIMEOUT)
    assert robot.state() == "active"
    assert robot.set(max_relations=5).successful
    assert stamp not in robot.received["depth/image"]
    release.set()
    assert robot.output("depth/image", stamp).width == 741


def test_a_failure_in_the_backend_is_an_error_and_the_next_frame_is_served(robot, motorcycle):
    def fail(*_):
        raise RuntimeError("out of device memory")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "encode", fail)
        robot.send_image(next_stamp(), motorcycle.rgb)
        status = robot.status_with("out of device memory")
    assert status.level == status.ERROR
    robot.send_image(stamp := next_stamp(), motorcycle.rgb)
    assert robot.output("depth/image", stamp).width == 741
    assert wait_for(lambda: robot.dropped("processing_failed"), "the count") == 1


def test_a_slow_drawing_holds_up_neither_depth_nor_graphs(robot, motorcycle, monkeypatch):
    drawing, release = threading.Event(), threading.Event()

    def held(rgb, graph):
        drawing.set()
        release.wait(TIMEOUT)
        return rgb

    monkeypatch.setattr("vrd_depth_ros.stream.outputs.draw_overlay", held)
    for output in ("overlay", "scene_graph"):
        robot.keep(output)
    robot.serve_once_matched(motorcycle.rgb, motorcycle.detections)
    assert drawing.wait(TIMEOUT)
    stamps = [robot.serve(motorcycle.rgb, motorcycle.detections) for _ in range(3)]
    assert all(robot.output("depth/image", stamp) for stamp in stamps)
    assert not robot.received["overlay"]
    release.set()
    robot.output("overlay", stamps[-1])
    assert stamps[0] not in robot.received["overlay"]
