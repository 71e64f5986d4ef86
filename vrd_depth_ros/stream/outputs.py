"""The output topics, and the messages that a result puts on them."""

from collections.abc import Container, Iterator
from typing import Any

from vrd_depth_ros.camera.point_cloud import point_cloud
from vrd_depth_ros.drawing.overlay import draw_overlay
from vrd_depth_ros.messages.markers import markers_message
from vrd_depth_ros.messages.scene_graph import detections_3d_message, graph_message
from vrd_depth_ros.messages.sensor_outputs import (
    Make,
    camera_info_message,
    header_message,
    image_message,
    points_message,
)
from vrd_depth_ros.messages.view import VIEW, view_message
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.world.view import view_of

TOPICS = {
    "depth/image": "sensor_msgs/msg/Image",
    "depth/camera_info": "sensor_msgs/msg/CameraInfo",
    "points": "sensor_msgs/msg/PointCloud2",
    "scene_graph": "vrd_depth_ros/msg/SceneGraph",
    "detections_3d": "vision_msgs/msg/Detection3DArray",
    "view": VIEW,
    "markers": "visualization_msgs/msg/MarkerArray",
    "overlay": "sensor_msgs/msg/Image",
}
DEPTH_TOPICS = ("depth/image", "depth/camera_info", "points")
PICTURE_TOPICS = ("points", "overlay")
"""Those that show the camera's own pixels."""


def output_messages(
    make: Make, result: DepthResult | GraphResult, wanted: Container[str], settings: Settings
) -> Iterator[tuple[str, Any]]:
    """Yield each wanted topic with its message, the most urgent first; others cost nothing."""
    encoded, frame = result.encoded, result.encoded.frame
    header = header_message(make, frame.stamp_ns, frame.frame_id)
    if isinstance(result, DepthResult):
        if "depth/image" in wanted:
            yield "depth/image", image_message(make, header, encoded.depth)
        if "depth/camera_info" in wanted and result.calibration is not None:
            yield "depth/camera_info", camera_info_message(make, header, result.calibration)
        if "points" in wanted:
            points = point_cloud(frame, encoded.depth, settings.point_stride)
            if points is not None:
                yield "points", points_message(make, header, points)
        return
    graph, rotation = result.graph, settings.image_rotation
    if "scene_graph" in wanted:
        yield "scene_graph", graph_message(make, graph)
    if "detections_3d" in wanted:
        yield "detections_3d", detections_3d_message(make, header, graph)
    if "view" in wanted:
        yield "view", view_message(make, view_of(result.observation))
    if "markers" in wanted:
        yield "markers", markers_message(make, header, graph, settings.query_max_age, rotation)
    if "overlay" in wanted:
        yield "overlay", image_message(make, header, draw_overlay(frame.full_rgb(), graph))
