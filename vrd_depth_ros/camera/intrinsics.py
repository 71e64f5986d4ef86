"""The geometry of the camera that took one image."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import InputError

FISHEYE_MODELS = ("equidistant", "fisheye", "kannala_brandt")
_PINHOLE_COUNTS = (4, 5, 8, 12, 14)
COEFFICIENT_COUNTS = {
    "plumb_bob": _PINHOLE_COUNTS,
    "rational_polynomial": _PINHOLE_COUNTS,
    **dict.fromkeys(FISHEYE_MODELS, (4,)),
}
# OpenCV's default of five iterations is pixels off in the corners of a wide lens.
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in the image's own pixels, whose centres are at whole coordinates."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """CameraInfo's D; empty for a pinhole or a rectified image."""
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not all(map(math.isfinite, numbers)) or min(self.fx, self.fy, *self.size) <= 0:
            raise InputError(
                f"The camera is not calibrated (fx={self.fx:g}, fy={self.fy:g}, cx={self.cx:g}, "
                f"cy={self.cy:g} for {self.width}x{self.height}). Calibrate it, for example with "
                "the camera_calibration package."
            )
        counts = COEFFICIENT_COUNTS.get(self.distortion_model, ())
        if self.distortion and len(self.distortion) not in counts:
            raise InputError(
                f"The distortion model {self.distortion_model!r} with {len(self.distortion)} "
                "coefficients is not supported. Use plumb_bob (5), rational_polynomial (8) or "
                "equidistant (4), or a rectified image with image_geometry:=rectified."
            )

    @classmethod
    def pinhole(
        cls,
        width: int,
        height: int,
        fx: float,
        fy: float | None = None,
        cx: float | None = None,
        cy: float | None = None,
    ) -> "Camera":
        """Return a camera without distortion; by default with square pixels, and centred."""
        return cls(
            int(width),
            int(height),
            float(fx),
            float(fx if fy is None else fy),
            float((width - 1) / 2 if cx is None else cx),
            float((height - 1) / 2 if cy is None else cy),
        )

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.width, self.height

    @property
    def lens(self) -> float:
        """The focal length in image sizes, which resizing or stretching does not change."""
        return math.sqrt(self.fx / self.width * self.fy / self.height)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """CameraInfo's K, as [3, 3]."""
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    def resized(self, width: int, height: int) -> "Camera":
        """Return the camera of the same view, stretched to another resolution."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
        )

    def rays(self, pixels: ArrayLike) -> Floats:
        """Turn [..., 2] pixels (u, v) into [..., 3] rays (x, y, 1); ray times depth is a point."""
        points = np.asarray(pixels, dtype=np.float64)
        rays = np.ones((*points.shape[:-1], 3), dtype=np.float32)
        if self.distortion and points.size:
            rays[..., :2] = self._undistort(points.reshape(-1, 1, 2)).reshape(points.shape)
        else:
            rays[..., :2] = (points - (self.cx, self.cy)) / (self.fx, self.fy)
        return rays

    def _undistort(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        points, distortion = np.ascontiguousarray(points), np.array(self.distortion)
        if self.distortion_model in FISHEYE_MODELS:
            flat = np.asarray(cv2.fisheye.undistortPoints(points, self.matrix, distortion), float)
            # Depth along the axis cannot place a pixel that looks sideways or backwards.
            flat[np.abs(flat).max(axis=-1) > 100] = np.nan
            return flat
        # OpenCV 5 folded undistortPointsIter into undistortPoints.
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        same = np.eye(3)
        return np.asarray(
            undistort(points, self.matrix, distortion, R=same, P=same, criteria=_CONVERGED)
        )
