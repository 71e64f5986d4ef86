"""Colours for objects and for depth."""

import colorsys
import zlib
from functools import lru_cache

import cv2
import numpy as np

from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats, Pixels

Colour = tuple[int, int, int]

_GOLDEN = 0.381966  # Steps of this share of the colour wheel keep neighbouring ids far apart.
_DIMMEST = 0.55


@lru_cache(maxsize=1024)
def colour_of(object_id: str) -> Colour:
    """Return a light RGB colour that is the same for an id in every picture, marker and run."""
    digits = object_id.removeprefix("v")
    counted = digits.isdecimal() and len(digits) < 10
    number = int(digits) if counted else zlib.crc32(object_id.encode(errors="replace"))
    hue = number * _GOLDEN % 1
    brightness = colorsys.rgb_to_yiq(*colorsys.hsv_to_rgb(hue, 1, 1))[0]
    # Blues and reds are dark when pure; they are paled until black text on them can be read.
    saturation = min((1 - _DIMMEST) / (1 - brightness), 1) * (1 - 0.17 * (number % 3))
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def colour_depth(depth: Floats) -> Pixels:
    """Return an RGB picture from red, the frame's nearest, to blue; unknown depth is black."""
    known = is_distance(depth)
    if not known.any():
        return np.zeros((*depth.shape, 3), np.uint8)
    logs = np.log(np.where(known, depth, 1))
    near, far = np.percentile(logs[known], (1, 99))
    shades = np.clip((far - logs) / max(far - near, 1e-3), 0, 1) * 225 + 15
    picture = cv2.applyColorMap(shades.astype(np.uint8), cv2.COLORMAP_TURBO)
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) * known[..., None], np.uint8)
