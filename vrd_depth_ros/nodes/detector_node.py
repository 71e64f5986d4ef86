"""The executable `vrd_detector_node`: the bundled detector on a camera topic."""

from dataclasses import replace
from pathlib import Path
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
from vrd_depth_ros.settings.files import NODE_NAME, values_for_node
from vrd_depth_ros.settings.parameter import Parameter

NAME = "vrd_detector"
MODEL = Parameter(
    "model",
    DEFAULT_DETECTOR,
    "A transformers detection model, by hub name or folder, or an exported bundle.",
)
MIN_SCORE = Parameter("min_score", DEFAULT_MIN_SCORE, "The lowest score to publish.", (0, 1))
CAMERA_FILE = Parameter(
    "camera_params_file",
    "",
    "The camera node's parameter file, which gives the defaults of the parameters that both have.",
)
SHARED_PARAMETERS = ("image_rotation", "backend", "precision", "threads")


def shared_settings(node: Node) -> Settings:
    """Declare the parameters that follow the camera node of this namespace, unless they are set."""
    inherited = Settings()
    if file := fixed_parameter(node, CAMERA_FILE):
        values = values_for_node(Path(file), f"{node.get_namespace().rstrip('/')}/{NODE_NAME}")
        inherited = inherited.updated({k: v for k, v in values.items() if k in SHARED_PARAMETERS})
    parameters = (replace(PARAMETERS[n], default=getattr(inherited, n)) for n in SHARED_PARAMETERS)
    return Settings(**{each.name: fixed_parameter(node, each) for each in parameters})


class DetectorNode(Node):
    """Publishes the detections of the newest image, with that image's header."""

    def __init__(self) -> None:
        super().__init__(NAME)
        forward_log(self)
        model = fixed_parameter(self, MODEL) or DEFAULT_DETECTOR
        min_score = fixed_parameter(self, MIN_SCORE)
        settings = shared_settings(self)
        self._rotation = settings.image_rotation
        self.get_logger().info(f"Loading {model}. A model from the hub is downloaded once.")
        self._detector = open_detector(model, min_score, settings)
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
