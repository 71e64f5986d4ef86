"""One camera image with what is known about it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vrd_depth_ros.camera.calibration import same_shape
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.sensor_depth import MILLIMETRE, vetted_depth
from vrd_depth_ros.camera.transforms import Pose, is_rigid
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.core.errors import InputError

MAX_PIXELS = 50_000_000


@dataclass(frozen=True, eq=False)
class Ground:
    """The floor, the road or the work table, as the robot knows it."""

    height: float
    """Metres from it to the camera."""
    up: NDArray[np.float64] | None = None
    """Its unit normal in the optical frame; None leaves that to the picture."""

    def camera_pose(self) -> Pose:
        """Return the optical frame in a z-up frame on the ground below it."""
        up = np.array((0.0, -1.0, 0.0)) if self.up is None else self.up
        forward = np.cross(up, (1, 0, 0) if abs(up[0]) < 0.9 else (0, 1, 0))
        forward /= np.linalg.norm(forward)
        pose = np.eye(4)
        pose[:3, :3], pose[2, 3] = (forward, np.cross(up, forward), up), self.height
        return pose


def ground_of(camera_height: float, in_ground: Pose | None, in_world: Pose | None) -> Ground | None:
    """Return the ground from a height, which may be 0, and the camera's poses in z-up frames."""
    height = camera_height or (0.0 if in_ground is None else float(in_ground[2, 3]))
    pose = in_world if in_ground is None else in_ground
    return Ground(height, None if pose is None else pose[2, :3]) if height >= 0.02 else None


@dataclass(frozen=True, eq=False)
class Frame:
    """An image as the camera sent it, before any `image_rotation`."""

    stamp_ns: int
    frame_id: str
    rgb: Pixels
    """[height, width, 3]. It is smaller than the image if `full_size` is set."""
    camera: Camera | None = None
    """The intrinsics of this image; None if they are unknown."""
    sensor_depth: Floats | None = None
    """Metres aligned with the image, at any resolution; 0, NaN and infinities are holes."""
    nearby_depth: Floats | None = None
    """The same, measured a little before or after an image that has no measurement of its own."""
    pose: Pose | None = None
    """The optical frame in a frame that stands still, such as `odom`; None if it is unknown."""
    ground: Ground | None = None
    points: Floats | None = None
    """[N, 3] points that a laser measured, in the optical frame."""
    full_size: tuple[int, int] | None = None
    """The image's width and height, if only a small copy of it was kept while it waited."""

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.full_size or (self.rgb.shape[1], self.rgb.shape[0])

    def full_rgb(self) -> Pixels:
        """Return the picture at the image's size, to draw on or to take colours from."""
        return np.asarray(cv2.resize(self.rgb, self.size)) if self.full_size else self.rgb


def check_size(width: int, height: int) -> None:
    """Refuse an image with no pixels, or with more than the limit."""
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(
            f"The image has {width}x{height} pixels, but must have from one pixel to "
            f"{MAX_PIXELS // 10**6} megapixels. Use another resolution."
        )


def checked_frame(
    stamp_ns: int,
    frame_id: str,
    rgb: ArrayLike,
    camera: Camera | None = None,
    sensor_depth: ArrayLike | None = None,
    depth_unit: float = MILLIMETRE,
) -> tuple[Frame, dict[str, str]]:
    """Return a frame with its own copies of a caller's arrays, and what is doubtful in them."""
    pixels = np.atleast_3d(rgb)
    if pixels.dtype != np.uint8 or np.ndim(rgb) not in (2, 3) or pixels.shape[2] not in (1, 3, 4):
        raise InputError(
            "The picture must be a uint8 array of [height, width, 3] in RGB order, or of "
            f"[height, width], not {pixels.dtype} of shape {np.shape(rgb)}."
        )
    height, width, channels = pixels.shape
    check_size(width, height)
    pixels = pixels.repeat(3, axis=2) if channels == 1 else pixels[..., :3].copy()
    metres, notices = None, dict[str, str]()
    if sensor_depth is not None:
        stored = np.asarray(sensor_depth)
        metres, notices = vetted_depth(stored, depth_unit)
        _check_shape("sensor depth", (stored.shape[1], stored.shape[0]), (width, height))
    if camera is not None:
        _check_shape("camera", camera.size, (width, height))
        notices |= {"doubtful_camera_info": camera.doubt} if camera.doubt else {}
        camera = camera.resized(width, height)
    return Frame(stamp_ns, frame_id, pixels, camera, metres), notices


def checked_pose(pose: ArrayLike, name: str = "pose") -> Pose:
    """Return a copy of a caller's pose."""
    matrix = np.array(pose, np.float64)
    if not is_rigid(matrix):
        raise InputError(
            f"{name} must be a finite 4x4 matrix: a rotation, the position in metres in its last "
            "column, and a last row of 0, 0, 0, 1."
        )
    return matrix


def with_anchors(
    frame: Frame, pose: ArrayLike | None, camera_height: float, points: ArrayLike | None
) -> Frame:
    """Return a frame with its own copies of what a caller knows of the camera's surroundings."""
    matrix = None if pose is None else checked_pose(pose)
    hits = None if points is None else np.array(points, np.float32)
    if hits is not None and hits.shape[1:] != (3,):
        raise InputError(f"points must be [N, 3] metres in the optical frame, not {hits.shape}.")
    return replace(frame, pose=matrix, ground=ground_of(camera_height, None, matrix), points=hits)


def _check_shape(name: str, size: tuple[int, int], picture: tuple[int, int]) -> None:
    if not same_shape(size, picture):
        raise InputError(
            f"The {name} has {size[0]}x{size[1]} pixels and the picture {picture[0]}x{picture[1]}, "
            f"another shape. Give the {name} that goes with this picture."
        )
