"""A camera, a detector and listeners around a running node."""

import itertools
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.sensor_outputs import (
    camera_info_message,
    detections_message,
    header_message,
    image_message,
)
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.tools.probe import NodeProcess, Probe, wait_for

SECOND = 10**9
FRAME_ID = "camera"
# Latched, so that nothing sent during discovery is lost.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_stamps = itertools.count(1000 * SECOND + 123, 10 * SECOND)


def next_stamp():
    """Return a stamp far enough from the last one that no track carries over."""
    return next(_stamps)


def header(stamp, frame_id=FRAME_ID):
    return header_message(make_message, stamp, frame_id)


def camera_of(photo):
    height, width = photo.rgb.shape[:2]
    return Camera.pinhole(width, height, photo.fx, photo.fy, photo.cx, photo.cy)


def metres_of(message):
    return np.frombuffer(message.data, "<f4").reshape(message.height, message.width)


@contextmanager
def running_node(*parameters, ros_args=()):
    """A node that serves, and that must exit cleanly on Ctrl-C afterwards."""
    with NodeProcess(["threads:=1", *parameters], ros_args) as node:
        node.wait_until_active()
        yield node
        assert node.stop() == 0
        assert "Traceback" not in node.log


class Robot(Probe):
    """Sends inputs, and keeps every output by its stamp."""

    def __init__(self, outputs=("depth/image", "scene_graph"), namespace=""):
        super().__init__(namespace)
        self.received = defaultdict(dict)
        self.statuses = []
        self._publishers = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        for output in outputs:
            self.keep(output)

    def keep(self, output):
        self.listen(output, lambda message: self._on_output(output, message))

    def _on_output(self, output, message):
        stamped = message.markers[0] if output == "markers" else message
        self.received[output][stamp_ns(stamped.header)] = message

    def _on_diagnostics(self, message):
        name = f"{self.node.resolve_topic_name('vrd_depth')[1:]}: status"
        self.statuses += [status for status in message.status if status.name == name]

    def advertise(self, topic, type_name, qos=10):
        """Return the topic's publisher, once the node has settled on one subscription for it."""
        if topic not in self._publishers:
            publisher = self._publishers[topic] = self.publisher(topic, type_name, qos)
            name = self.node.resolve_topic_name(topic)
            wait_for(lambda: self.node.count_subscribers(name) == 1, f"the node to match {topic}")
            wait_for(publisher.get_subscription_count, f"the match of {topic}")
        return self._publishers[topic]

    def send(self, topic, message, qos=10):
        """Publish an rclpy or a rosbags message."""
        kind = type(message)
        type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        if hasattr(message, "__msgtype__"):
            type_name = message.__msgtype__
            message = bytes(typestore().serialize_cdr(message, type_name))
        self.advertise(topic, type_name, qos).publish(message)

    def send_counted(self, topic, message, qos=10, counter=None):
        """Send a message, and wait until diagnostics say that the node has one more."""
        before = self.total(counter or topic)
        self.send(topic, message, qos)
        wait_for(lambda: self.total(counter or topic) > before, f"{topic} to arrive")

    def send_camera(self, camera):
        self.send_counted(
            "camera_info", camera_info_message(make_message, header(0), camera), LATCHED
        )

    def send_image(self, stamp, rgb):
        self.send("image", image_message(make_message, header(stamp), rgb))

    def send_detections(self, stamp, detections):
        self.send("detections", detections_message(make_message, header(stamp), detections))

    def serve(self, rgb, detections, stamp=None):
        """Send a frame with its detections, and return its stamp once the graph is back."""
        stamp = stamp or next_stamp()
        self.advertise("image", "sensor_msgs/msg/Image")
        self.send_detections(stamp, detections)
        self.send_image(stamp, rgb)
        self.output("scene_graph", stamp)
        return stamp

    def serve_once_matched(self, rgb, detections):
        """Send frames until a graph comes back, from a node whose topics are new."""

        def attempt():
            stamp = next_stamp()
            self.send_detections(stamp, detections)
            self.send_image(stamp, rgb)
            time.sleep(0.2)
            return max(self.received["scene_graph"], default=0) > start

        start = next_stamp()
        wait_for(attempt, "a graph")

    def output(self, output, stamp):
        return wait_for(lambda: self.received[output].get(stamp), f"{output} stamped {stamp}")

    def values(self):
        status = wait_for(lambda: self.statuses, "diagnostics")[-1]
        return {each.key: each.value for each in status.values}

    def dropped(self, cause):
        return int(self.values().get(f"dropped: {cause}", 0))

    def total(self, name):
        return int(self.values().get(f"{name} total", 0))

    def status_with(self, text):
        """Wait for a current diagnostic that holds the text."""
        wait_for(lambda: self.statuses and text in self.statuses[-1].message, f"status {text!r}")
        return self.statuses[-1]

    def set(self, **values):
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in values.items()]
        kind = "rcl_interfaces/srv/SetParametersAtomically"
        return self.call("set_parameters_atomically", kind, parameters=parameters).result

    def transition(self, label):
        kind = "lifecycle_msgs/srv/ChangeState"
        return self.call("change_state", kind, transition=Transition(label=label)).success

    def state(self):
        return self.call("get_state", "lifecycle_msgs/srv/GetState").current_state.label

    def query(self, subject="", predicate="", target="", **fields):
        pattern = {"subject": subject, "predicate": predicate, "object": target}
        return self.call("query", "vrd_depth_ros/srv/Query", **pattern, **fields)
