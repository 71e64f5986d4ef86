"""An image message with its CameraInfo and sensor depth, decoded to a frame."""

from functools import lru_cache
from typing import Any

from vrd_depth_ros.camera.bit_depth import BitDepth
from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.sensor_depth import vetted_depth
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.depth_image import require_aligned, require_same_view, stored_depth
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health


class FrameReader:
    """Decodes the messages of one camera, and checks that they belong together.

    A bad image raises `InputError`. A bad calibration or sensor depth is named in `health`, and
    the frame goes on without it.
    """

    def __init__(self, health: Health) -> None:
        self._health = health
        self.bit_depth = BitDepth()

    def read(
        self,
        image: Any,
        calibration: Calibration | None,
        depth: Any,
        rectified: bool,
        settings: Settings,
    ) -> tuple[Frame, Calibration | None]:
        """Return the frame, and the calibration fitted to it; `depth` is a message or None."""
        rgb = decode_image(image, self.bit_depth)
        full_size = getattr(image, "full_size", None)
        size = full_size or (rgb.shape[1], rgb.shape[0])
        fitted = camera = metres = None
        if calibration:
            try:
                fitted, camera = _fit(calibration, size, rectified)
                self._health.resolve("bad_camera_info")
                if camera.doubt:
                    self._health.warn("doubtful_camera_info", camera.doubt)
            except InputError as error:
                self._health.warn("bad_camera_info", f"The CameraInfo cannot be used. {error}")
        if depth is not None:
            try:
                metres = self._sensor_depth(depth, image, size, settings)
            except InputError as error:
                message = f"Sensor depth is refused, and depth is predicted. {error}"
                self._health.drop("sensor_depth_refused", message)
        frame_id = settings.optical_frame or image.header.frame_id
        frame = Frame(stamp_ns(image.header), frame_id, rgb, camera, metres, full_size=full_size)
        return frame, fitted

    def _sensor_depth(
        self, depth: Any, image: Any, size: tuple[int, int], settings: Settings
    ) -> Floats | None:
        if depth.header.frame_id != settings.optical_frame:
            require_aligned(depth.header, image.header)
        stored = stored_depth(depth)
        require_same_view(stored, size)
        metres, problems = vetted_depth(stored, settings.sensor_depth_unit)
        for key, message in problems.items():
            self._health.warn(key, message)
        return metres


@lru_cache(maxsize=4)
def _fit(
    calibration: Calibration, size: tuple[int, int], rectified: bool
) -> tuple[Calibration, Camera]:
    fitted = calibration.fitted(*size, rectified)
    return fitted, fitted.camera(rectified)
