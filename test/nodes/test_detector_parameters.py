"""The bundled detector follows the camera node's section of a parameter file."""

import pytest
import rclpy

from vrd_depth_ros.nodes.detector_node import NAME, shared_settings
from vrd_depth_ros.settings import Settings

pytestmark = pytest.mark.ros
FILE = """
/**/vrd_depth: {ros__parameters: {precision: fp32, threads: 2, model: bundle, max_rate: 5.0}}
front: {vrd_depth: {ros__parameters: {image_rotation: 180}}}
/*/rear/vrd_depth: {ros__parameters: {image_rotation: 90}}
/front/vrd_detector: {ros__parameters: {threads: 1}}
/**/other: {ros__parameters: {backend: torch}}
"""


@pytest.mark.parametrize(
    ("namespace", "rotation", "threads"), [("/", 0, 2), ("/front", 180, 1), ("/a/rear", 90, 2)]
)
def test_it_takes_its_cameras_values_unless_it_has_its_own(
    ros_env, tmp_path, namespace, rotation, threads
):
    file = tmp_path / "my robot.yaml"
    file.write_text(FILE)
    context = rclpy.Context()
    context.init(["--ros-args", "--params-file", str(file), "-p", f"camera_params_file:={file}"])
    node = rclpy.create_node(NAME, namespace=namespace, context=context)
    try:
        expected = Settings(precision="fp32", threads=threads, image_rotation=rotation)
        assert shared_settings(node) == expected
    finally:
        node.destroy_node()
        context.shutdown()
