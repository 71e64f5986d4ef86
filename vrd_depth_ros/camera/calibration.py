"""What CameraInfo says, fitted to the image at hand (REP 104)."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from vrd_depth_ros.camera.intrinsics import FISHEYE_MODELS, Camera, ros_model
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
    cropped: bool = False
    """A region of interest has been folded into K and P."""

    def camera(self, rectified: bool = False) -> Camera:
        """Return K with D for a raw image, or P for a rectified one; a lone one serves both."""
        projected = self.p[0] > 0 and (rectified or not self.k[0] > 0)
        matrix = np.reshape(self.p if projected else self.k, (3, -1))
        (fx, _, cx), (_, fy, cy), last = matrix[:, :3].tolist()
        if last not in ([0, 0, 1], [0, 0, 0]):
            raise InputError(
                f"The last row of {'P' if projected else 'K'} starts {last}, not [0, 0, 1], as if "
                "it were transposed. Write it row by row: fx, 0, cx, then 0, fy, cy."
            )
        model, distortion = ros_model(self.distortion_model), self.d if any(self.d) else ()
        if model in FISHEYE_MODELS and not any(self.d[4:]):
            # Even with no coefficients, a fisheye lens is no pinhole.
            distortion = (*self.d, 0.0, 0.0, 0.0, 0.0)[:4]
        distortion = () if rectified or projected else distortion
        model = model if distortion else "plumb_bob"
        size = self.width, self.height
        cropped = self.cropped or (all(self.roi[2:]) and self.roi != (0, 0, *size))
        return Camera(*size, fx, fy, cx, cy, distortion, model, cropped)

    def fitted(self, width: int, height: int, rectified: bool = False) -> "Calibration":
        """Return the calibration of an image of this size, with ROI, binning and scale applied.

        It is fit to publish: K, P, R and the model's name are complete, and as ROS spells them.
        """
        whole = self if self.width and self.height else replace(self, width=width, height=height)
        whole = whole if self.k[0] > 0 else replace(whole, d=(), distortion_model="")
        camera = whole.camera(rectified)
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
        # The matrix that this image does not use may be unset or unsound. The other stands in.
        k, p = camera.matrix, camera.matrix @ np.eye(3, 4)
        with suppress(InputError):
            k = replace(whole, d=()).camera().matrix
        with suppress(InputError):
            p[:, :3] = whole.camera(rectified=True).matrix
            p[:2, 3] = np.nan_to_num((self.p[3], self.p[7]))
        model = ros_model(whole.distortion_model)
        return Calibration(
            width,
            height,
            k=tuple((move @ k).ravel().tolist()),
            d=(whole.d or (0.0,) * 5)[: 4 if model in FISHEYE_MODELS else None],
            distortion_model=model,
            r=self.r if any(self.r) else IDENTITY,
            p=tuple((move @ p).ravel().tolist()),
            cropped=camera.cropped,
        )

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
