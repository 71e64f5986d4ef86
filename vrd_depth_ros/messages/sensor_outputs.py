"""Standard ROS messages from core types, for rclpy and rosbags alike."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.detections.detection import Detection

Make = Callable[..., Any]
"""`make(type_name, **fields)` builds a message; omitted fields take their defaults."""

_ENCODINGS = {
    ("uint8", (3,)): "rgb8",
    ("uint8", ()): "mono8",
    ("uint16", ()): "16UC1",
    ("float32", ()): "32FC1",
}
_POINT_FIELD_FLOAT32 = 7


def time_message(make: Make, stamp_ns: int) -> Any:
    """Return a builtin_interfaces/Time."""
    sec, nanosec = divmod(int(stamp_ns), SECOND)
    return make("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)


def header_message(make: Make, stamp_ns: int, frame_id: str) -> Any:
    """Return a std_msgs/Header."""
    return make("std_msgs/msg/Header", stamp=time_message(make, stamp_ns), frame_id=frame_id)


def image_message(make: Make, header: Any, pixels: NDArray[Any]) -> Any:
    """Return a sensor_msgs/Image of RGB or grey bytes, uint16 millimetres or float32 metres."""
    height, width = pixels.shape[:2]
    return make(
        "sensor_msgs/msg/Image",
        header=header,
        height=height,
        width=width,
        encoding=_ENCODINGS[pixels.dtype.name, pixels.shape[2:]],
        step=pixels[0].nbytes,
        data=_bytes_of(pixels),
    )


def camera_info_message(make: Make, header: Any, camera: Camera | Calibration) -> Any:
    """Return a sensor_msgs/CameraInfo for a whole, unbinned image."""
    if isinstance(camera, Camera):
        camera = Calibration(
            camera.width,
            camera.height,
            k=tuple(camera.matrix.ravel().tolist()),
            d=camera.distortion or (0.0,) * 5,
            distortion_model=camera.distortion_model,
            p=tuple((camera.matrix @ np.eye(3, 4)).ravel().tolist()),
        )
    return make(
        "sensor_msgs/msg/CameraInfo",
        header=header,
        height=int(camera.height),
        width=int(camera.width),
        distortion_model=camera.distortion_model,
        **{name: list(map(float, getattr(camera, name))) for name in "dkrp"},
    )


def points_message(make: Make, header: Any, points: NDArray[Any]) -> Any:
    """Return a sensor_msgs/PointCloud2 of a structured array whose fields are four bytes each."""
    rows = np.atleast_2d(points)
    fields = [
        make(
            "sensor_msgs/msg/PointField",
            name=name,
            offset=layout[1],
            datatype=_POINT_FIELD_FLOAT32,
            count=1,
        )
        for name, layout in (points.dtype.fields or {}).items()
    ]
    return make(
        "sensor_msgs/msg/PointCloud2",
        header=header,
        height=rows.shape[0],
        width=rows.shape[1],
        fields=fields,
        point_step=rows.itemsize,
        row_step=rows[0].nbytes,
        data=_bytes_of(rows),
        is_dense=bool(np.isfinite(rows["z"]).all()),
    )


def detections_message(make: Make, header: Any, detections: Iterable[Detection]) -> Any:
    """Return a vision_msgs/Detection2DArray whose class ids are names."""
    messages = []
    for detection in detections:
        x0, y0, x1, y1 = map(float, detection.box)
        middle = make("vision_msgs/msg/Point2D", x=(x0 + x1) / 2, y=(y0 + y1) / 2)
        centre = make("vision_msgs/msg/Pose2D", position=middle)
        box = make("vision_msgs/msg/BoundingBox2D", center=centre, size_x=x1 - x0, size_y=y1 - y0)
        messages.append(
            make(
                "vision_msgs/msg/Detection2D",
                header=header,
                results=[hypothesis_message(make, detection.label, detection.score)],
                bbox=box,
                id=detection.track_id,
            )
        )
    return make("vision_msgs/msg/Detection2DArray", header=header, detections=messages)


def hypothesis_message(make: Make, label: str, score: float, **fields: Any) -> Any:
    """Return a vision_msgs/ObjectHypothesisWithPose."""
    hypothesis = make("vision_msgs/msg/ObjectHypothesis", class_id=label, score=float(score))
    return make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis, **fields)


def point_message(make: Make, values: Iterable[float], type_name: str = "Point") -> Any:
    """Return a geometry_msgs/Point, or a Vector3."""
    x, y, z = values
    return make(f"geometry_msgs/msg/{type_name}", x=float(x), y=float(y), z=float(z))


def pose_message(
    make: Make, position: Iterable[float], orientation: Iterable[float] = (0, 0, 0, 1)
) -> Any:
    """Return a geometry_msgs/Pose; the orientation is a quaternion x, y, z, w."""
    x, y, z, w = map(float, orientation)
    return make(
        "geometry_msgs/msg/Pose",
        position=point_message(make, position),
        orientation=make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
    )


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
