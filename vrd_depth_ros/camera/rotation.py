"""Quarter turns between the camera's image and the upright one that the networks see."""

from typing import TypeVar, cast

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels

Image = TypeVar("Image", Pixels, Floats)

UP = {0: (0, -1, 0), 90: (-1, 0, 0), 180: (0, 1, 0), 270: (1, 0, 0)}
"""Up in the optical frame of a level camera, by `image_rotation`."""
_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def rotate(image: Image, degrees: int) -> Image:
    """Return an image turned clockwise; negative degrees turn it back."""
    return cast(Image, cv2.rotate(image, _CODES[degrees % 360])) if degrees else image


def rotate_size(size: tuple[int, int], degrees: int) -> tuple[int, int]:
    """Return the width and height of the turned image."""
    return (size[1], size[0]) if degrees % 180 else size


def rotate_boxes(boxes: Floats, degrees: int) -> Floats:
    """Return where boxes, given as shares of an image, are in the turned image."""
    for _ in range(degrees % 360 // 90):
        x0, y0, x1, y1 = boxes.T
        boxes = np.stack([1 - y1, x0, 1 - y0, x1], axis=1)
    return boxes


def normalise_boxes(boxes: Floats, size: tuple[int, int]) -> Floats:
    """Return boxes in pixels as shares of the image's width and height."""
    return np.asarray(boxes / np.array(size * 2, np.float32), np.float32)
