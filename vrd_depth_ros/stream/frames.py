"""An image message with its CameraInfo and sensor depth, decoded to a frame."""

from functools import lru_cache

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.depth_image import decode_depth, require_aligned, require_same_view
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.slots import Shot


def read_frame(shot: Shot, rectified: bool, health: Health) -> tuple[Frame, Calibration | None]:
    """Return the frame and the calibration fitted to it.

    A bad image raises. A bad calibration or sensor depth is reported, and left out.
    """
    rgb = decode_image(shot.message)
    size = (rgb.shape[1], rgb.shape[0])
    calibration = camera = depth = None
    if shot.calibration:
        try:
            calibration, camera = _fit(shot.calibration, size, rectified)
            health.resolve("bad_camera_info")
        except InputError as error:
            health.warn("bad_camera_info", f"The CameraInfo cannot be used. {error}")
    if shot.sensor_depth is not None:
        try:
            depth = _sensor_depth(shot, size)
        except InputError as error:
            message = f"Sensor depth is refused, and depth is predicted. {error}"
            health.drop("sensor_depth_refused", message)
    return Frame(shot.stamp_ns, shot.message.header.frame_id, rgb, camera, depth), calibration


@lru_cache(maxsize=4)
def _fit(
    calibration: Calibration, size: tuple[int, int], rectified: bool
) -> tuple[Calibration, Camera]:
    fitted = calibration.fitted(*size, rectified)
    return fitted, fitted.camera(rectified)


def _sensor_depth(shot: Shot, size: tuple[int, int]) -> Floats:
    require_aligned(shot.sensor_depth.header, shot.message.header)
    depth = decode_depth(shot.sensor_depth)
    require_same_view(depth, size)
    return depth
