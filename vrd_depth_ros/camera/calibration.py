"""What CameraInfo or a calibration file says, fitted to the image at hand (REP 104)."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from vrd_depth_ros.camera.intrinsics import FISHEYE_MODELS, Camera
from vrd_depth_ros.core.errors import InputError

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


def same_shape(size: tuple[float, float], other: tuple[float, float]) -> bool:
    """Tell whether two (width, height) have one aspect ratio, but for rounding."""
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=0.01)


@dataclass(frozen=True)
class Calibration:
    """The fields of sensor_msgs/CameraInfo; matrices are flat, row by row."""

    width: int
    height: int
    k: tuple[float, ...]
    d: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    r: tuple[float, ...] = IDENTITY
    p: tuple[float, ...] = (0.0,) * 12
    binning: tuple[int, int] = (1, 1)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Left, top, width and height in unbinned pixels; all zero for the whole sensor."""
    rectify_roi: bool = False

    def camera(self, rectified: bool = False) -> Camera:
        """Return K with D for a raw image, or P for a rectified one; a lone one serves both."""
        k, p = self.k, self.p
        if p[0] > 0 and (rectified or not k[0] > 0):
            return Camera(self.width, self.height, p[0], p[5], p[2], p[6])
        model = self.distortion_model.strip().lower() or "plumb_bob"
        distortion = self.d if any(self.d) else ()
        if model in FISHEYE_MODELS and not any(self.d[4:]):
            # Even with no coefficients, a fisheye lens is no pinhole.
            distortion = (*self.d, 0.0, 0.0, 0.0, 0.0)[:4]
        distortion = () if rectified else distortion
        model = model if distortion else "plumb_bob"
        return Camera(self.width, self.height, k[0], k[4], k[2], k[5], distortion, model)

    def fitted(self, width: int, height: int, rectified: bool = False) -> "Calibration":
        """Return the calibration of an image of this size, with ROI, binning and scale applied."""
        whole = self if self.width and self.height else replace(self, width=width, height=height)
        whole.camera(rectified)
        left, top, columns, rows = whole._window(rectified)
        binned = (columns // max(self.binning[0], 1), rows // max(self.binning[1], 1))
        if binned == (width, height):
            # REP 104 divides by the binning, and so do all other readers of this message.
            across, down = 1 / max(self.binning[0], 1), 1 / max(self.binning[1], 1)
            centre = 0.0
        elif same_shape(binned, (width, height)):
            across, down, centre = width / columns, height / rows, 0.5
        else:
            raise InputError(
                f"The calibration is for {binned[0]}x{binned[1]} pixels and the image has "
                f"{width}x{height}, another shape, so it may be cropped or stretched. Give the "
                "calibration of this resolution."
            )
        move = np.array(
            [
                [across, 0.0, (centre - left) * across - centre],
                [0.0, down, (centre - top) * down - centre],
                [0.0, 0.0, 1.0],
            ]
        )
        k, p = (
            tuple((move @ np.reshape(matrix, (3, -1))).ravel().tolist())
            for matrix in (self.k, self.p)
        )
        return Calibration(width, height, k, self.d, self.distortion_model, self.r, p)

    def _window(self, rectified: bool) -> tuple[int, int, int, int]:
        left, top, columns, rows = self.roi
        if not (columns and rows):
            return 0, 0, self.width, self.height
        if not (rectified and self.rectify_roi and self.p[0] > 0):
            return self.roi
        corners = [(x, y) for x in (left, left + columns) for y in (top, top + rows)]
        rotation = np.reshape(self.r if any(self.r) else IDENTITY, (3, 3))
        seen = self.camera().rays(corners) @ rotation.T @ np.reshape(self.p, (3, 4))[:, :3].T
        pixels = np.nan_to_num(seen[:, :2] / seen[:, 2:]).round(2)
        low, high = np.ceil(pixels.min(axis=0)), np.floor(pixels.max(axis=0))
        return int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])


def read_calibration(path: str | Path) -> Calibration:
    """Read a file of camera_calibration, or the output of `ros2 topic echo` for a CameraInfo."""
    try:
        # Every scalar stays text, because YAML 1.1 does not take 1e-05 for a number.
        document = next(yaml.load_all(Path(path).read_bytes(), yaml.BaseLoader), None)
        fields = _lower_keys(document)
        roi = _lower_keys(fields.get("roi", {}))
        left, top, columns, rows = (
            int(roi.get(name, 0)) for name in ("x_offset", "y_offset", "width", "height")
        )
        return Calibration(
            width=int(float(fields.get("image_width", fields.get("width", 0)))),
            height=int(float(fields.get("image_height", fields.get("height", 0)))),
            k=_matrix(fields, "camera_matrix", "k", None, 9),
            d=_matrix(fields, "distortion_coefficients", "d", (), None),
            distortion_model=str(fields.get("distortion_model", "plumb_bob")),
            r=_matrix(fields, "rectification_matrix", "r", IDENTITY, 9),
            p=_matrix(fields, "projection_matrix", "p", (0.0,) * 12, 12),
            binning=(int(fields.get("binning_x", 1)), int(fields.get("binning_y", 1))),
            roi=(left, top, columns, rows),
            rectify_roi=str(roi.get("do_rectify")).lower() == "true",
        )
    except (OSError, yaml.YAMLError, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot read the calibration {path}: {error}. Give the YAML file that "
            "camera_calibration writes, or the output of `ros2 topic echo --once` for camera_info."
        ) from error


def read_camera(path: str | Path, width: int, height: int, rectified: bool = False) -> Camera:
    """Return the camera that a calibration file gives for an image of this size."""
    calibration = read_calibration(path)
    try:
        return calibration.fitted(width, height, rectified).camera(rectified)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _lower_keys(node: object) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise ValueError("it does not hold `name: value` lines")
    return {str(key).lower(): value for key, value in node.items()}


def _matrix(
    fields: dict[str, Any],
    name: str,
    letter: str,
    default: tuple[float, ...] | None,
    count: int | None,
) -> tuple[float, ...]:
    node = fields.get(name, fields.get(letter))
    if node is None:
        if default is None:
            raise ValueError(f"it has no {name}")
        return default
    data = _lower_keys(node).get("data", ()) if isinstance(node, dict) else node
    values = tuple(float(value) for value in np.ravel(data))
    if count is not None and len(values) != count:
        raise ValueError(f"{name} has {len(values)} numbers, not {count}")
    return values
