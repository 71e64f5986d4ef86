"""The calibration files of camera_calibration, `ros2 topic echo`, OpenCV and Kalibr."""

import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.camera.calibration import IDENTITY, Calibration
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.documents import located, parse_yaml, read_bytes

Fields = dict[str, Any]
"""Values by their keys in lower case and without underscores."""

_OF_OPENCV = re.compile(rb"%YAML:|opencv-matrix|<opencv_storage>")
_MAX_NODES = 2000
_FIX = (
    "Give the file that camera_calibration, OpenCV or Kalibr writes, or the output of "
    "`ros2 topic echo --once` for camera_info."
)


def read_calibration(path: str | Path) -> Calibration:
    """Return what a file says; `Calibration.fitted` checks it."""
    with located(f"Cannot read the calibration {path}", _FIX):
        data = read_bytes(Path(path).expanduser())
        if _OF_OPENCV.search(data):
            fields = _opencv_fields(data.decode("utf-8-sig"))
        else:
            fields = _fields(parse_yaml(data, first=True))
        cameras = [name for name in fields if re.fullmatch(r"cam\d+", name)]
        if len(cameras) > 1:
            raise ValueError(f"it holds {', '.join(cameras)}; keep only this camera's section")
        fields = _fields(fields[cameras[0]]) if cameras else fields
        return _calibration(_kalibr_fields(fields) if cameras or "intrinsics" in fields else fields)


def read_camera(path: str | Path, width: int, height: int, rectified: bool = False) -> Camera:
    """Return the camera that a calibration file gives for an image of this size."""
    calibration = read_calibration(path)
    with located(str(path)):
        return calibration.fitted(width, height, rectified).camera(rectified)


def _calibration(fields: Fields) -> Calibration:
    roi = _fields(fields.get("roi", {}))
    left, top, columns, rows = (
        int(roi.get(name, 0)) for name in ("xoffset", "yoffset", "width", "height")
    )
    k = _numbers(fields, "cameramatrix|k|mtx|intrinsicmatrix", 9)
    if not k:
        raise ValueError("it has no camera_matrix")
    width, height = _numbers(fields, "resolution|imagesize", 2) or (
        float(fields.get(f"image{side}") or fields.get(side) or 0) for side in ("width", "height")
    )
    return Calibration(
        width=int(width),
        height=int(height),
        k=k,
        d=_distortion(fields),
        distortion_model=str(fields.get("distortionmodel", "plumb_bob")),
        r=_numbers(fields, "rectificationmatrix|r", 9) or IDENTITY,
        p=_numbers(fields, "projectionmatrix|p", 12) or (0.0,) * 12,
        binning=(int(fields.get("binningx", 1)), int(fields.get("binningy", 1))),
        roi=(left, top, columns, rows),
        rectify_roi=str(roi.get("dorectify")).lower() == "true",
    )


def _opencv_fields(text: str) -> Fields:
    # OpenCV's parser recurses without a limit, and each level starts with one of these marks.
    if len(re.findall(r"[\[{<:]|-(?![\d.])", text)) > _MAX_NODES:
        raise ValueError("it is nested too deeply, or holds far more than a calibration")
    storage = cv2.FileStorage()
    try:
        storage.open(
            text.lstrip().replace("\r", "\n"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
        )
        fields = _fields(_opencv_value(storage.root()))
    except cv2.error as error:
        raise ValueError(f"OpenCV cannot read it ({str(error).strip()})") from error
    if "fisheyemodel" in fields:
        fields["distortionmodel"] = "equidistant" if fields["fisheyemodel"] else "plumb_bob"
    if "distortionmodel" not in fields and len(_distortion(fields)) == 4:
        raise ValueError(
            "four coefficients fit two lens models; add `distortion_model: equidistant` for "
            "cv2.fisheye, or else `distortion_model: plumb_bob`"
        )
    return fields


def _opencv_value(node: Any) -> Any:
    """Return plain values. Of a list, the first ones are enough to tell one that is too long."""
    if node.isMap():
        return {key: _opencv_value(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_opencv_value(node.at(place)) for place in range(min(node.size(), 20))]
    return node.string() if node.isString() else node.real()


def _kalibr_fields(fields: Fields) -> Fields:
    if (model := str(fields.get("cameramodel", "pinhole"))).strip().lower() != "pinhole":
        raise ValueError(f"its camera_model is {model:.40}; calibrate as pinhole-radtan or -equi")
    fx, fy, cx, cy = _numbers(fields, "intrinsics", 4) or (0.0,) * 4
    return fields | {"k": [fx, 0, cx, 0, fy, cy, 0, 0, 1]}


def _fields(node: object) -> Fields:
    if not isinstance(node, dict):
        raise ValueError("it does not hold `name: value` lines")
    return {re.sub(r"[\s_-]", "", key.lower()): value for key, value in node.items()}


def _distortion(fields: Fields) -> tuple[float, ...]:
    values = _numbers(fields, r"d|dist(ortion)?(coef\w*|param\w*|vec\w*)?")
    unread = [key for key in fields if re.search(r"^k1$|(?<!un)distortion$", key) and fields[key]]
    if unread and not values:
        raise ValueError(
            f"{unread[0]!r:.40} is not read; list k1, k2, p1, p2, k3 as `distortion_coefficients`"
        )
    return values


def _numbers(fields: Fields, names: str, count: int | None = None) -> tuple[float, ...]:
    """Return the flattened list or matrix under one of these names; () if there is none."""
    name = next((key for key in fields if re.fullmatch(names, key)), None)
    if name is None:
        return ()
    node = fields[name]
    data = _fields(node).get("data", ()) if isinstance(node, dict) else node
    values = tuple(float(value) for value in np.ravel(np.array(data, object)))
    if count is not None and len(values) != count:
        raise ValueError(f"{name} has {len(values)} numbers, not {count}")
    return values
