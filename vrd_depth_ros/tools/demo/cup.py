"""The demo's last part: a camera looks at a cup, turns away, and is asked where the cup is."""

import math
import time
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from skimage import data

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.messages.sensor_outputs import camera_info_message, header_message, image_message
from vrd_depth_ros.messages.transforms import TF_MESSAGE, transform_message
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.settings.files import WORLD_NODE_NAME
from vrd_depth_ros.tools.camera_node import FRAME_ID, count_listeners
from vrd_depth_ros.tools.demo.processes import Nodes
from vrd_depth_ros.tools.demo.viewer import View, Viewer
from vrd_depth_ros.tools.probe import Probe

CAMERA = Camera.pinhole(480, 360, 520)
_HEIGHT, _DOWN, _DISTANCE = 1.1, math.radians(40), 0.5
_POSTER_PIXEL = 0.001
_FACING = planar(0, 0, 0, _HEIGHT, _DOWN) @ OPTICAL
CUP = (_FACING @ (0, -0.02, _DISTANCE, 1))[:3]
"""Where the middle of the cup's picture stands, in odom."""
_SIDESTEPS = (-0.1, -0.06, -0.02, 0.02, 0.06, 0.1)
_SECONDS_BETWEEN = 0.35


def picture_from(pose: Pose) -> Pixels:
    """Return what a camera sees of a photograph of a cup, which stands before a brick wall."""
    photograph = data.coffee()
    height, width = photograph.shape[:2]
    on_poster = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 0], [0, 0, 0]])
    on_poster = on_poster * _POSTER_PIXEL + np.outer((0, 0, _DISTANCE, 1), (0, 0, 1))
    in_camera = np.linalg.solve(pose, _FACING @ on_poster)[:3]
    wall = np.dstack([cv2.resize(data.brick(), CAMERA.size)] * 3)
    if in_camera[2, 2] > 0:
        warp = CAMERA.matrix @ in_camera
        cv2.warpPerspective(photograph, warp, CAMERA.size, wall, borderMode=cv2.BORDER_TRANSPARENT)
    return np.asarray(wall, np.uint8)


def poses() -> list[Pose]:
    """Return the optical frame in odom: stepping past the cup, facing it, and then turned away."""
    reach = _DISTANCE * math.cos(_DOWN)
    facing = [planar(0, y, -math.atan2(y, reach), _HEIGHT, _DOWN) for y in _SIDESTEPS]
    return [each @ OPTICAL for each in (*facing, planar(0, _SIDESTEPS[-1], math.pi, _HEIGHT))]


def look_and_turn(probe: Probe, nodes: Nodes, viewer: Viewer) -> Iterator[tuple[str, View]]:
    """Be the camera and its odometry, and yield the last view of the cup and the view away."""
    nodes.start("nodes.world_node", {})
    kinds = {"camera_info": "sensor_msgs/msg/CameraInfo", "image": "sensor_msgs/msg/Image"}
    out = {name: probe.publisher(name, kind) for name, kind in (kinds | {"tf": TF_MESSAGE}).items()}
    for topic, listeners in (("/tf", 2), ("/image", 2), ("/vrd_depth/view", 1)):
        count = partial(count_listeners, probe.node, topic)
        nodes.wait(lambda: count() >= listeners, f"the nodes to listen to {topic}")  # noqa: B023
    views = []
    for pose in poses():
        time.sleep(_SECONDS_BETWEEN)
        stamp, frame = time.time_ns(), str(FRAME_ID.default)
        header = header_message(make_message, stamp, frame)
        out["tf"].publish(transform_message(make_message, stamp, Settings.odom_frame, frame, pose))
        out["camera_info"].publish(camera_info_message(make_message, header, CAMERA))
        out["image"].publish(image_message(make_message, header, picture_from(pose)))
        views.append(nodes.wait(partial(viewer.take, stamp), "the graph of the moving camera"))
    yield from zip(("cup", "turned"), views[-2:], strict=True)


def ask_where(probe: Probe) -> str:
    """Return the question, the world's answer, and the truth."""
    reply = probe.call(f"{WORLD_NODE_NAME}/find", "vrd_depth_ros/srv/Find", object="cup")
    truth = "It stands at ({:.2f}, {:.2f}, {:.2f}) in odom.".format(*CUP)
    return "\n    ".join(["The camera has turned away. Where is the cup?", reply.message, truth])
