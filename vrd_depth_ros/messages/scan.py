"""sensor_msgs/LaserScan."""

from typing import Any

import numpy as np

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats

LASER_SCAN = "sensor_msgs/msg/LaserScan"


def scan_points(message: Any, laser: Pose) -> Floats:
    """Return a scan's hits as [N, 3] points, in the frame in which `laser` is its own pose."""
    ranges = np.asarray(message.ranges, np.float32)
    # Drivers report no hit as 0, as NaN, as infinity, or as the limit itself.
    hits = np.flatnonzero((ranges > max(message.range_min, 0)) & (ranges < message.range_max))
    angles = message.angle_min + message.angle_increment * hits
    flat = np.column_stack([np.cos(angles), np.sin(angles)]) * ranges[hits, None]
    return np.asarray(flat @ laser[:3, :2].T + laser[:3, 3], np.float32)
