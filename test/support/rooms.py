"""A rendered room whose depth is exact, and a network that sees its shape but not its size."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import OPTICAL_AXES
from vrd_depth_ros.perception.encoded_frame import EncodedFrame, Scale

CAMERA = Camera.pinhole(320, 240, 260)
ROOM = ((-3, -2.5, 0), (4, 2.5, 2.6))
FURNITURE = (((1.8, 0.4, 0), (2.4, 1.2, 0.9)), ((2.6, -1.5, 0), (3.2, -0.6, 1.6)))
TABLE = (((0.1, -1.2, 0), (1.6, 1.2, 0.75)),)


def pose_at(x=0.0, y=0.0, height=1.2, yaw=0.0, pitch=15.0):
    """The optical frame in the room; the angles are degrees, left and down."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZY", (yaw, pitch), degrees=True).as_matrix() @ OPTICAL_AXES
    pose[:3, 3] = (x, y, height)
    return pose


@cache
def _wallpaper():
    noise = np.random.default_rng(0).uniform(0, 255, (96, 96)).astype(np.float32)
    return cv2.resize(noise, (768, 768), interpolation=cv2.INTER_CUBIC)


def render(pose, boxes=FURNITURE, camera=CAMERA):
    """Return the picture and its depth."""
    rays = camera.rays(np.stack(np.meshgrid(*map(np.arange, camera.size)), -1)) @ pose[:3, :3].T
    origin = pose[:3, 3]
    depth = np.max([(np.subtract(end, origin)) / (rays + 1e-12) for end in ROOM], 0).min(-1)
    for box in boxes:
        low, high = np.sort([np.subtract(end, origin) / (rays + 1e-12) for end in box], 0)
        enters = low.max(-1)
        depth = np.where((enters > 0) & (enters < high.min(-1)), np.minimum(enters, depth), depth)
    flat = (origin + rays * depth[..., None]) @ np.array([[1, 0.1], [0.2, 1], [0.8, -0.7]]) * 60
    grey = cv2.remap(_wallpaper(), flat.astype(np.float32), None, 1, borderMode=cv2.BORDER_REFLECT)
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3), depth.astype(np.float32)


def encoded(rgb, prediction, camera=CAMERA, seconds=0.0, outdoor=False, rotation=0, **known):
    frame = Frame(round(seconds * 1e9), "camera", rgb, camera, **known)
    thumbnail = cv2.resize(rgb[..., 0], (64, 48), interpolation=cv2.INTER_AREA)
    small = np.ascontiguousarray(cv2.resize(prediction, None, fx=0.5, fy=0.5), np.float32)
    notices = {"outdoor": "Withheld."} if outdoor else {}
    made = EncodedFrame(frame, 0, rotation, small, not outdoor, thumbnail, outdoor, False, notices)
    return replace(made, scale=Scale(stddev=0.6), shape_error=0.3) if outdoor else made


def scale_of(result, truth):
    """Published over true metres."""
    return float(np.median(result.depth / truth))
