"""QoS, topic and type matching, between real DDS participants."""

import subprocess
import sys

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.nodes.subscriptions import IMAGE_TYPES, MatchedSubscription, image_sources
from vrd_depth_ros.nodes.topic_check import topic_trouble
from vrd_depth_ros.tools.probe import Probe, wait_for

pytestmark = [pytest.mark.ros, pytest.mark.usefixtures("ros_env")]

IMAGE, COMPRESSED = IMAGE_TYPES
RELIABLE = QoSProfile(depth=50)
BEST_EFFORT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@pytest.fixture
def camera():
    with Probe() as probe:
        yield probe


@pytest.fixture
def listen():
    with Probe() as probe:

        def start():
            def create():
                sources = image_sources(probe.node, "image")
                return MatchedSubscription(probe.node, sources, note, depth=50)

            def note(message):
                stamps.append(stamp_ns(message.header))

            stamps = []
            task = probe.node.executor.create_task(create)
            wait_for(task.done, "the subscription")
            return task.result(), stamps

        yield start


def send(publisher, stamps, type_name=IMAGE):
    for stamp in stamps:
        publisher.publish(make_message(type_name, header=header_message(make_message, stamp, "")))


def settle(subscription, publisher, offers=1):
    wait_for(lambda: len(subscription.offers) == offers, "the publishers to be found")
    wait_for(publisher.get_subscription_count, "the match")


@pytest.mark.parametrize("camera_first", [True, False])
@pytest.mark.parametrize("qos", [RELIABLE, BEST_EFFORT], ids=["reliable", "best effort"])
def test_each_frame_arrives_once_with_the_cameras_own_reliability(
    camera, listen, qos, camera_first
):
    if camera_first:
        publisher = camera.publisher("image", IMAGE, qos, wait=False)
    subscription, stamps = listen()
    if not camera_first:
        publisher = camera.publisher("image", IMAGE, qos, wait=False)
    settle(subscription, publisher)
    send(publisher, range(20))
    wait_for(lambda: 19 in stamps, "the last frame")
    assert stamps == list(range(20))
    assert [offer.reliable for offer in subscription.offers] == [qos is RELIABLE]


@pytest.mark.parametrize("qos", [RELIABLE, BEST_EFFORT], ids=["reliable", "best effort"])
def test_frames_sent_before_the_publisher_is_noticed_arrive_once(camera, listen, monkeypatch, qos):
    monkeypatch.setattr("vrd_depth_ros.nodes.subscriptions._MATCH_SECONDS", 3600)
    subscription, stamps = listen()
    publisher = camera.publisher("image", IMAGE, qos)
    wait_for(lambda: send(publisher, [99]) or stamps, "the match on both sides")
    send(publisher, [1, 0, 0, 2])
    wait_for(lambda: 2 in stamps, "the last frame")
    assert sorted(stamp for stamp in stamps if stamp != 99) == [0, 0, 1, 2]
    assert not subscription.offers


CAMERA = """
import select, sys
from rclpy.qos import QoSProfile, ReliabilityPolicy
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.tools.probe import Probe

stamp, type_name, reliability = sys.argv[1:]
with Probe() as camera:
    qos = QoSProfile(depth=50, reliability=ReliabilityPolicy[reliability])
    publisher = camera.publisher("image", type_name, qos, wait=False)
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        header = header_message(make_message, int(stamp), "")
        publisher.publish(make_message(type_name, header=header))
"""


def test_a_camera_that_restarts_with_another_qos_and_type_is_followed(listen):
    """The camera is a process, as on a robot.

    Within one process, Fast DDS now and then never tells a new participant of an older one's
    subscriptions.
    """
    subscription, stamps = listen()
    for stamp, kind in enumerate([(IMAGE, "RELIABLE"), (COMPRESSED, "BEST_EFFORT")]):
        command = [sys.executable, "-c", CAMERA, str(stamp), *kind]
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            wait_for(lambda: len(subscription.offers) == 1, "the publisher to be found")
            wait_for(lambda stamp=stamp: stamp in stamps, "the frame")
        wait_for(lambda: not subscription.offers, "the camera to be gone")
    assert list(dict.fromkeys(stamps)) == [0, 1]


def test_a_message_latched_before_we_start_arrives(camera, listen):
    send(camera.publisher("image", IMAGE, LATCHED, wait=False), [7])
    _, stamps = listen()
    assert wait_for(lambda: stamps, "the latched message") == [7]


def test_two_publishers_of_different_reliability_are_both_heard_once(camera, listen):
    subscription, stamps = listen()
    reliable = camera.publisher("image", IMAGE, RELIABLE)
    best_effort = camera.publisher("image", IMAGE, BEST_EFFORT)
    settle(subscription, best_effort, offers=2)
    send(reliable, [1, 2])
    send(best_effort, [3, 4])
    wait_for(lambda: {2, 4} <= set(stamps), "both cameras")
    assert sorted(stamps) == [1, 2, 3, 4]


def test_the_compressed_twin_serves_only_until_the_raw_topic_appears(camera, listen):
    subscription, stamps = listen()
    compressed = camera.publisher("image/compressed", COMPRESSED, RELIABLE)
    settle(subscription, compressed)
    send(compressed, [1], COMPRESSED)
    wait_for(lambda: stamps == [1], "the compressed frame")
    camera.publisher("image", IMAGE, RELIABLE)
    wait_for(lambda: not compressed.get_subscription_count(), "the compressed topic to be left")
    assert [offer.topic for offer in subscription.offers] == ["image"]


def test_a_publisher_that_has_only_just_appeared_is_no_trouble(camera, listen, monkeypatch):
    monkeypatch.setattr("vrd_depth_ros.nodes.subscriptions._MATCH_SECONDS", 3600)
    subscription, _ = listen()
    camera.publisher("image", IMAGE, RELIABLE)
    node = subscription._node
    wait_for(lambda: node.count_publishers("image"), "the publisher to be seen")
    assert not subscription.offers
    assert topic_trouble(node, subscription, optional=False) is None
