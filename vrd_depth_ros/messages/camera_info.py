"""sensor_msgs/CameraInfo to a calibration."""

import re
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration

_RECTIFIED = re.compile(r"(?<![a-z])(rect(ified)?|undist(orted)?)(?![a-z])")


def calibration_from(message: Any) -> Calibration:
    """Return the message's fields as they are; `Calibration.fitted` checks them."""
    roi = message.roi
    return Calibration(
        width=int(message.width),
        height=int(message.height),
        k=tuple(map(float, message.k)),
        d=tuple(map(float, message.d)),
        distortion_model=message.distortion_model,
        r=tuple(map(float, message.r)),
        p=tuple(map(float, message.p)),
        binning=(int(message.binning_x), int(message.binning_y)),
        roi=(int(roi.x_offset), int(roi.y_offset), int(roi.width), int(roi.height)),
        rectify_roi=bool(roi.do_rectify),
    )


def is_rectified(image_geometry: str, topic: str) -> bool:
    """Apply the `image_geometry` parameter to the resolved name of the image topic."""
    if image_geometry == "auto":
        return bool(_RECTIFIED.search(topic.lower()))
    return image_geometry == "rectified"
