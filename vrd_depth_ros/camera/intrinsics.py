"""The geometry of the camera that took one image."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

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
# ROS's names for the models of librealsense and Kalibr. librealsense projects with each of its
# Brown-Conrady models as plumb_bob does, but for the order of the radial and tangential steps.
_MODELS = {
    **dict.fromkeys(("", "none", "radtan", "radial_tangential", "brown_conrady"), "plumb_bob"),
    **dict.fromkeys(("inverse_brown_conrady", "modified_brown_conrady"), "plumb_bob"),
    **dict.fromkeys((*FISHEYE_MODELS, "kannala_brandt4", "equi"), "equidistant"),
}
# OpenCV's default of five iterations is pixels off in the corners of a wide lens.
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3)
_MAX_RAY_ERROR = 0.1  # Pixels between a pixel and where the lens projects its ray.
_BATCH = 1 << 14  # Rays at a time, because OpenCV adds 30 derivatives to each that it projects.
# Distances from the principal point to the farthest edge, in focal lengths.
_WIDEST = 6.0  # A pinhole view of 160 degrees.
_NARROWEST = 1e-4
_MOST_STRETCH = 4.0  # Of fx against fy, in a wide image that was squeezed to a square.
_WIDEST_CROP = 1.3  # A part of a pinhole view of 105 degrees.


def ros_model(name: str) -> str:
    """Return a distortion model's name as ROS spells it."""
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    return _MODELS.get(name, name)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in the image's own pixels, whose centres are at whole coordinates.

    Numbers that no camera could have raise `InputError`; `doubt` names those that are unlikely.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """CameraInfo's D; empty for a pinhole or a rectified image."""
    distortion_model: str = "plumb_bob"
    cropped: bool = field(default=False, compare=False)
    """The image is known to be a part of the sensor, so its principal point may lie anywhere."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion_model", ros_model(self.distortion_model))
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not all(map(math.isfinite, numbers)) or min(self.fx, self.fy, *self.size) <= 0:
            raise InputError(
                f"The camera is not calibrated ({self._numbers}). Calibrate it, for example with "
                "the camera_calibration package."
            )
        counts = COEFFICIENT_COUNTS.get(self.distortion_model, ())
        if self.distortion and len(self.distortion) not in counts:
            raise InputError(
                f"The distortion model {self.distortion_model!r} with {len(self.distortion)} "
                "coefficients is not supported. Use plumb_bob (5), rational_polynomial (8) or "
                "equidistant (4), or a rectified image with image_geometry:=rectified."
            )
        reach = max(
            max(self.cx + 0.5, self.width - 0.5 - self.cx) / self.fx,
            max(self.cy + 0.5, self.height - 0.5 - self.cy) / self.fy,
        )
        if not _NARROWEST < reach < _WIDEST or (self.cx == self.cy == 0 and not self.cropped):
            raise InputError(
                f"No camera has {self._numbers}. Give its focal lengths and principal point in "
                "pixels, for example from the camera_calibration package."
            )
        too_wide = reach > _WIDEST_CROP and self.distortion_model not in FISHEYE_MODELS
        if too_wide and self.doubt and max(self._centre) < 0.38:
            raise InputError(self.doubt)

    @property
    def doubt(self) -> str:
        """A warning if the intrinsics look mistyped or of another resolution, or else ""."""
        if not 1 / _MOST_STRETCH < self.fx / self.fy < _MOST_STRETCH:
            return f"The focal lengths in {self._numbers} are far apart. Check them for a typo."
        low, high = sorted(self._centre)
        # From 4:3 to 16:9, the two shares differ by a third.
        scaled = (high < 0.41 or low > 0.59) and 0 < high < 1.45 * low
        turned = high - low > 0.2 and math.isclose(4 * low * high, 1, rel_tol=0.05)
        turned = turned and math.isclose(2 * self.cx, self.height, rel_tol=0.1)
        if self.cropped or not (scaled or turned):
            return ""
        return (
            f"The intrinsics {self._numbers} look like those of an image of about "
            f"{2 * self.cx:.0f}x{2 * self.cy:.0f}. Give the calibration of this resolution; in "
            "Gazebo, set the camera's <lens><intrinsics>. If the image is a crop, give the whole "
            "sensor's calibration with `roi`, or in Python `cropped=True`."
        )

    @property
    def _centre(self) -> tuple[float, float]:
        return (self.cx + 0.5) / self.width, (self.cy + 0.5) / self.height

    @property
    def _numbers(self) -> str:
        return (
            f"fx={self.fx:g}, fy={self.fy:g}, cx={self.cx:g}, cy={self.cy:g} for "
            f"{self.width}x{self.height}"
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
        """Turn [..., 2] pixels (u, v) into [..., 3] rays (x, y, 1); ray times depth is a point.

        x and y are NaN where the lens model has no ray, as in corners that a calibration missed.
        """
        points = np.asarray(pixels, dtype=np.float64)
        rays = np.ones((*points.shape[:-1], 3), dtype=np.float32)
        if self.distortion and points.size:
            flat = np.ascontiguousarray(points).reshape(-1, 1, 2)
            parts = [self._undistort(flat[at : at + _BATCH]) for at in range(0, len(flat), _BATCH)]
            rays[..., :2] = np.concatenate(parts).reshape(points.shape)
        else:
            rays[..., :2] = (points - (self.cx, self.cy)) / (self.fx, self.fy)
        return rays

    def pixels(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn [N, 3] points into [N, 2] pixels; NaN for those that the lens cannot see."""
        flat = points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan)
        if not (self.distortion and len(flat)):
            return np.asarray(flat * (self.fx, self.fy) + (self.cx, self.cy))
        seen = np.linalg.norm(flat, axis=1, keepdims=True) < self._fold
        return np.where(seen, self._project(np.where(seen, flat, 0)[:, None])[:, 0], np.nan)

    def _undistort(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        distortion, same = np.array(self.distortion, float), np.eye(3)
        if self.distortion_model in FISHEYE_MODELS:
            flat = cv2.fisheye.undistortPoints(pixels, self.matrix, distortion)
        else:
            # OpenCV 5 folded undistortPointsIter into undistortPoints.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(pixels, self.matrix, distortion, R=same, P=same, criteria=_CONVERGED)
        rays = np.asarray(flat, float).reshape(pixels.shape)
        error = np.abs(self._project(rays) - pixels).max(axis=-1)
        rays[~((error < _MAX_RAY_ERROR) & (np.linalg.norm(rays, axis=-1) < self._fold))] = np.nan
        return rays

    def _project(self, rays: NDArray[np.float64]) -> NDArray[np.float64]:
        distortion, still = np.array(self.distortion, float), np.zeros(3)
        if self.distortion_model in FISHEYE_MODELS:
            pixels = cv2.fisheye.distortPoints(rays, self.matrix, distortion)
        else:
            points = np.insert(rays, 2, 1.0, axis=-1)
            pixels = cv2.projectPoints(points, still, still, self.matrix, distortion)[0]
        return np.asarray(pixels, float).reshape(rays.shape)

    @cached_property
    def _fold(self) -> float:
        """How far off the axis a ray can be before the polynomial turns back or it is sideways."""
        radii = np.tan(np.linspace(0, math.atan(100), 1000))
        columns = self._project(np.outer(radii, (1.0, 0.0)).astype(float)[:, None])[:, 0, 0]
        turns = np.flatnonzero(np.diff(columns) < 0)
        # Sound rational models have narrow poles, which are no folds.
        return float(radii[turns[0] + 1] if len(turns) and len(self.distortion) < 8 else radii[-1])
