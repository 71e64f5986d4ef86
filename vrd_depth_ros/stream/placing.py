"""What tf says of a frame: the camera's pose, the ground, and where the laser's points are."""

from dataclasses import replace

import numpy as np

from vrd_depth_ros.camera.frame import Frame, ground_of
from vrd_depth_ros.camera.transforms import TransformBuffer
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.messages.scan import scan_points
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import Match
from vrd_depth_ros.stream.health import Health

MAX_SCAN_AGE = SECOND // 4


def place(
    frame: Frame, scan: Match | None, tf: TransformBuffer, settings: Settings, health: Health
) -> Frame:
    """Return the frame with as much as tf knows by now. Nothing is waited for."""
    pose, in_ground = (
        tf.lookup(name, frame.frame_id, frame.stamp_ns)
        for name in (settings.odom_frame, settings.ground_frame)
    )
    frame = replace(frame, pose=pose, ground=ground_of(settings.camera_height, in_ground, pose))
    if scan is None or abs(scan.offset_ns) > MAX_SCAN_AGE:
        return frame
    return replace(frame, points=_points(frame, scan, tf, settings, health))


def _points(
    frame: Frame, scan: Match, tf: TransformBuffer, settings: Settings, health: Health
) -> Floats | None:
    name = scan.message.header.frame_id
    then = tf.lookup(settings.odom_frame, name, frame.stamp_ns + scan.offset_ns)
    if frame.pose is not None and then is not None:
        return scan_points(scan.message, np.asarray(np.linalg.solve(frame.pose, then), np.float64))
    if (laser := tf.lookup(frame.frame_id, name, frame.stamp_ns)) is not None:
        return scan_points(scan.message, laser)
    health.warn(
        "scan_unplaced",
        f"tf does not connect the scan's frame {name!r} with the camera's, {frame.frame_id!r}, so "
        "the scan gives no scale. Publish that transform, such as with robot_state_publisher.",
    )
    return None
