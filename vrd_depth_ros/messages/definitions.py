"""Message definitions for bags: vision_msgs, which rosbags lacks, and our own."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from vrd_depth_ros.core.resources import resource_dir

VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y\n",
    "Pose2D": "vision_msgs/Point2D position\nfloat64 theta\n",
    "BoundingBox2D": "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y\n",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size\n",
    "ObjectHypothesis": "string class_id\nfloat64 score\n",
    "ObjectHypothesisWithPose": (
        "vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose\n"
    ),
    **{
        f"Detection{space}": (
            "std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\n"
            f"vision_msgs/BoundingBox{space} bbox\nstring id\n"
        )
        for space in ("2D", "3D")
    },
    **{
        f"Detection{space}Array": (
            f"std_msgs/Header header\nvision_msgs/Detection{space}[] detections\n"
        )
        for space in ("2D", "3D")
    },
    "VisionClass": "uint16 class_id\nstring class_name\n",
    "LabelInfo": "std_msgs/Header header\nvision_msgs/VisionClass[] class_map\nfloat32 threshold\n",
}
"""The text of each .msg file by type name, wire-compatible with version 4 of vision_msgs."""


_NUMPY_NAMES = {"byte": "uint8", "char": "uint8"}


def register(store: Typestore, package: str, texts: Mapping[str, str]) -> None:
    """Add a package's types, given as the text of each .msg file by type name."""
    types = {}
    for name, text in texts.items():
        types.update(get_types_from_msg(text, f"{package}/msg/{name}"))
    store.register(types)


@cache
def typestore() -> Typestore:
    """Return the standard types, vision_msgs and ours; it is shared, so do not add to it."""
    store = get_typestore(Stores.ROS2_JAZZY)
    register(store, "vision_msgs", VISION_MSGS)
    own = {path.stem: path.read_text("utf-8") for path in resource_dir("msg").glob("*.msg")}
    register(store, "vrd_depth_ros", own)
    return store


def make_message(type_name: str, /, **fields: Any) -> Any:
    """Build a rosbags message as rclpy would: omitted fields default, and lists serve as arrays."""
    for name, (kind, detail) in typestore().fielddefs[type_name][1]:
        if name not in fields:
            fields[name] = _default(kind, detail)
    return make_to_send(type_name, **fields)


def make_to_send(type_name: str, /, **fields: Any) -> Any:
    """Build the same several times as fast. Its omitted parts are shared, so never change it."""
    kind, count, arrays = _layout(type_name)
    for name, dtype in arrays:
        if name in fields:
            fields[name] = np.ascontiguousarray(fields[name], dtype)
    if len(fields) < count:
        fields = _shared_defaults(type_name) | fields
    return kind(**fields)


def serialise(message: Any) -> bytes:
    """Return a rosbags message as the bytes that a publisher takes in its place."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


@cache
def _layout(type_name: str) -> tuple[Any, int, list[tuple[str, str]]]:
    """Return a type's class, its number of fields, and the name and dtype of each array."""
    fields = typestore().fielddefs[type_name][1]
    arrays = [(name, dtype) for name, shape in fields if (dtype := _array_type(*shape))]
    return typestore().types[type_name], len(fields), arrays


@cache
def _shared_defaults(type_name: str) -> dict[str, Any]:
    return dict(vars(make_message(type_name)))


def _default(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    if kind == Nodetype.ARRAY:
        return [_default(*detail[0])] * detail[1]
    if kind == Nodetype.SEQUENCE:
        return []
    # The one type in use whose .msg file gives a default, which rosbags does not keep.
    identity = {"w": 1.0} if detail == "geometry_msgs/msg/Quaternion" else {}
    return make_message(detail, **identity)


def _array_type(kind: Nodetype, detail: Any) -> str | None:
    if kind in (Nodetype.BASE, Nodetype.NAME):
        return None
    (item_kind, item), _ = detail
    if item_kind != Nodetype.BASE or item[0] == "string":
        return None
    return str(_NUMPY_NAMES.get(item[0], item[0]))
