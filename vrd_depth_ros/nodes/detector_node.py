"""The executable `vrd_detector_node`: the bundled detector on a camera topic."""

from typing import Any

from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from vrd_depth_ros.camera.bit_depth import BitDepth
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detector import DEFAULT_DETECTOR, DEFAULT_MIN_SCORE, open_detector
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.messages.sensor_outputs import detections_message
from vrd_depth_ros.nodes.fixed_parameter import fixed_parameter
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.nodes.running import forward_log, run_node
from vrd_depth_ros.nodes.subscriptions import MatchedSubscription, image_sources
from vrd_depth_ros.settings import PARAMETERS, Settings
from vrd_depth_ros.settings.parameter import Parameter

NAME = "vrd_detector"
MODEL = Parameter(
    "model",
    DEFAULT_DETECTOR,
    "A transformers detection model, by hub name or folder, or an exported bundle.",
)
MIN_SCORE = Parameter("min_score", DEFAULT_MIN_SCORE, "The lowest score to publish.", (0, 1))
RUNTIME_PARAMETERS = ("backend", "precision", "threads")


class DetectorNode(Node):
    """Publishes the detections of the newest image, with that image's header."""

    def __init__(self) -> None:
        super().__init__(NAME)
        forward_log(self)
        model = fixed_parameter(self, MODEL) or DEFAULT_DETECTOR
        min_score = fixed_parameter(self, MIN_SCORE)
        self._rotation = fixed_parameter(self, PARAMETERS["image_rotation"])
        runtime = {name: fixed_parameter(self, PARAMETERS[name]) for name in RUNTIME_PARAMETERS}
        self.get_logger().info(f"Loading {model}. A model from the hub is downloaded once.")
        self._detector = open_detector(model, min_score, Settings(**runtime))
        self._bit_depth = BitDepth()
        self._publisher = self.create_publisher(Detection2DArray, "detections", 10)
        # A queue of one skips the images that arrive while the model runs.
        self._images = MatchedSubscription(
            self, image_sources(self, "image"), self._on_image, depth=1
        )
        topic = self.resolve_topic_name("image")
        self.get_logger().info(f"Detecting objects in {topic} with {self._detector.description}.")

    def _on_image(self, message: Any) -> None:
        if not self._publisher.get_subscription_count():
            return
        try:
            rgb = decode_image(message, self._bit_depth)
        except InputError as error:
            self.get_logger().warning(f"Dropped an image: {error}", throttle_duration_sec=5.0)
            return
        found = self._detector.detect(rgb, self._rotation)
        self._publisher.publish(detections_message(make_message, message.header, found))


def main() -> None:
    """Run the node until Ctrl-C."""
    run_node(DetectorNode)


if __name__ == "__main__":
    main()
