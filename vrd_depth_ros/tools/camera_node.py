"""The executable `vrd_camera_node`: plays photographs, a video or a webcam as a camera."""

import math
import time
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

from vrd_depth_ros.camera.calibration_files import read_calibration
from vrd_depth_ros.messages.sensor_outputs import camera_info_message, header_message, image_message
from vrd_depth_ros.messages.transforms import TF_MESSAGE, transform_message
from vrd_depth_ros.nodes.fixed_parameter import fixed_parameter
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.nodes.running import forward_log, run_node, steady_timer
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.settings.parameter import Parameter
from vrd_depth_ros.tools.camera_sources import Picture, open_source

NAME = "vrd_camera"
SOURCE = Parameter("source", "", "A video, picture, folder or webcam; empty for the samples.")
CALIBRATION = Parameter("calibration", "", "A camera_calibration YAML file for the source.")
FRAME_ID = Parameter("frame_id", "camera", "The images' frame.")
HOLD = Parameter("hold", 5.0, "Seconds for each photograph; 0 waits for ~/next.", (0, 86_400))
SUBSCRIBERS = Parameter("subscribers", 0, "The nodes to wait for before playing.", (0, 100))
PHOTOGRAPH_RATE = 2.0
# DDS may report a subscription before it knows whose it is.
_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"


def count_listeners(node: Node, topic: str) -> int:
    """Return how many nodes subscribe to a topic; each may do so more than once."""
    known = (e for e in node.get_subscriptions_info_by_topic(topic) if e.node_name != _UNKNOWN_NODE)
    return len({(each.node_namespace, each.node_name) for each in known})


class CameraNode(Node):
    """Publishes a source at its own rate, repeating each photograph, and exits at its end."""

    def __init__(self) -> None:
        super().__init__(NAME)
        forward_log(self)
        source = open_source(fixed_parameter(self, SOURCE))
        calibration = fixed_parameter(self, CALIBRATION)
        hold = fixed_parameter(self, HOLD) or math.inf
        self._calibration = read_calibration(calibration) if calibration else None
        self._frame_id = fixed_parameter(self, FRAME_ID)
        self._awaited = fixed_parameter(self, SUBSCRIBERS)
        self._pictures = source.pictures
        self._hold = 0.0 if source.rate else hold
        self._picture: Picture | None = None
        self._due = math.inf if self._hold == math.inf else 0.0
        self._images = self.create_publisher(Image, "image", 5)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 5)
        self._tf = self.create_publisher(message_class(TF_MESSAGE), "/tf", 5)
        self.create_service(Trigger, "~/next", self._on_next)
        steady_timer(self, 1 / (source.rate or PHOTOGRAPH_RATE), self._on_timer)

    def _advance(self) -> None:
        self._picture = next(self._pictures, None)
        self._due = time.monotonic() + self._hold

    def _on_next(self, _: Any, response: Any) -> Any:
        self._advance()
        response.success = self._picture is not None
        response.message = self._picture.name if self._picture else "There are no more pictures."
        return response

    def _on_timer(self) -> None:
        if self._awaited:
            if count_listeners(self, self._images.topic_name) < self._awaited:
                return
            self._awaited = 0
        if time.monotonic() >= self._due:
            self._advance()
            if self._picture is None:
                raise SystemExit(0)
        if self._picture is not None:
            now = self.get_clock().now().nanoseconds
            header = header_message(make_message, now, self._frame_id)
            if ground := self._picture.ground:
                edge = (Settings.ground_frame, self._frame_id, ground.camera_pose())
                self._tf.publish(transform_message(make_message, now, *edge))
            if camera := self._calibration or self._picture.camera:
                self._infos.publish(camera_info_message(make_message, header, camera))
            self._images.publish(image_message(make_message, header, self._picture.rgb))


def main() -> None:
    """Run the node until its source ends, or Ctrl-C."""
    run_node(CameraNode)


if __name__ == "__main__":
    main()
