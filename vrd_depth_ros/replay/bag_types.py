"""Turning a bag's bytes into messages, whichever ROS recorded them."""

import os
import re
import struct
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.definitions import VISION_MSGS, make_message, register, typestore
from vrd_depth_ros.replay.bag_storage import ZSTD_MAGIC, Channel, TooLargeError, unpack
from vrd_depth_ros.replay.errors import ReplayError

Decoder = Callable[[bytes], Any]

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
SCENE_GRAPH = "vrd_depth_ros/msg/SceneGraph"

_PAIR = "uint32 subject_index\nuint32 object_index\n"
_VERSION_1 = {
    "SceneGraph": "std_msgs/Header header\nSceneObject[] objects\nRelation[] relations\n"
    "DepthOrder[] depth_order\n",
    "SceneObject": "string id\nstring label\nfloat32 score\nint32 detection_index\nfloat32[4] box\n"
    "float32 depth\nuint8 depth_source\ngeometry_msgs/Point position\n"
    "geometry_msgs/Vector3 size\ngeometry_msgs/Vector3 position_stddev\n",
    "Relation": _PAIR + "string predicate\nfloat32 score\n",
    "DepthOrder": _PAIR + "uint8 order\nfloat32 score\n",
}
"""Our own messages as the first release sent them."""
_DETECTION = (
    "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\n"
    "sensor_msgs/Image source_img\n"
)
_OLD_VISION_MSGS = {
    2: VISION_MSGS
    | {
        "Detection2D": _DETECTION + "bool is_tracking\nstring tracking_id\n",
        "ObjectHypothesisWithPose": (
            "string id\nfloat64 score\ngeometry_msgs/PoseWithCovariance pose\n"
        ),
    },
    1: VISION_MSGS
    | {
        "Detection2D": _DETECTION,
        "ObjectHypothesisWithPose": "int64 id\nfloat64 score\ngeometry_msgs/Pose pose\n",
    },
}
"""Layouts by version, for bags without definitions. Version 3 has the bytes of version 4."""
VIEWER_STREAM = re.compile(r"/?device_\d+/sensor_\d+/([A-Za-z]+)_\d+(?=/)")
"""How the RealSense Viewer's topics begin."""
_MAX_DEFINITION = 50_000
_ZSTD_IMAGE = struct.Struct("<IIBII")


def type_of(channel: Channel) -> str:
    """Return a channel's type as ROS 2 spells it, or with its encoding if that is not ROS's."""
    if channel.encoding not in ("cdr", "ros1"):
        return f"{channel.type} as {channel.encoding}"
    # ROS 1's older tf library publishes the same bytes on /tf, beside tf2's.
    return _declared_type(channel).replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage")


def _declared_type(channel: Channel) -> str:
    return re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", channel.type.replace("::", "/"))


def decoder_for(channel: Channel) -> Decoder:
    """Return the function that reads a channel's messages, and raises InputError if it fails.

    Messages come in the shape of today's ROS 2, and one of the zstd transport as its Image.
    """
    type_name, ros1 = _declared_type(channel), channel.encoding == "ros1"
    try:
        stores = _stores(channel, type_name)
        for store in stores:
            store.get_msgdef(type_name)
    except (TypesysError, KeyError, ValueError, RecursionError) as error:
        raise ReplayError(
            f"The definition of {type_name}, on {channel.topic}, is damaged or incomplete "
            f"({error!s:.200}). Record the bag again, or choose another topic."
        ) from error
    # librealsense appends a float, the depth's unit, to each Image without declaring it.
    ends = (None, -4) if ros1 and type_name == IMAGE else (None,)

    def decode(raw: bytes) -> Any:
        try:
            raw = unpack(raw) if raw.startswith(ZSTD_MAGIC) and not ros1 else raw
            for store, end in product(stores, ends):
                read = store.deserialize_ros1 if ros1 else store.deserialize_cdr
                try:
                    return _modernise(
                        read(memoryview(raw)[:end], type_name), type_name, channel.topic
                    )
                except SerdeError as error:
                    cause = error
            raise cause
        except TooLargeError as error:
            raise ReplayError(f"Cannot read {channel.topic}: {error}.") from error
        # Each decompressor has errors of its own.
        except Exception as error:
            raise InputError(
                f"A message on {channel.topic} is not a valid {type_name} ({error}). The bag is "
                "damaged, or was recorded with another version of that type."
            ) from error

    return decode


def _stores(channel: Channel, type_name: str) -> list[Typestore]:
    """Return the layouts to try: the bag's own, or for a bag that has none, those it may have."""
    if definition := channel.definition.strip():
        if len(definition) > _MAX_DEFINITION or re.search(r"\[\d{5,}\]", definition):
            raise ValueError("it is far larger than any that replay reads")
        store = get_typestore(Stores.EMPTY)
        if channel.idl:
            types = {}
            for section in filter(str.strip, definition.split("=" * 80 + "\n")):
                titled = section.startswith("IDL: ")
                types.update(get_types_from_idl(section.partition("\n")[2] if titled else section))
        else:
            types = get_types_from_msg(f"{definition}\n", type_name)
        # Recorders leave out the time types, which are built into ROS 1.
        times = {
            name: fields for name, fields in typestore().fielddefs.items() if "builtin" in name
        }
        store.register(times | types)
        return [store]
    if type_name == DETECTIONS:
        return [typestore(), *(_with("vision_msgs", old) for old in _OLD_VISION_MSGS.values())]
    if type_name == SCENE_GRAPH:
        return [typestore(), _with("vrd_depth_ros", _VERSION_1)]
    if type_name in typestore().types:
        return [typestore()]
    package = type_name.partition("/")[0]
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if files := list(Path(prefix, "share", package, "msg").glob("*.msg")):
            return [_with(package, {path.stem: path.read_text("utf-8") for path in files})]
    raise ReplayError(
        f"The bag does not define {type_name}, the type of {channel.topic}. Source the "
        f"workspace that has {package}, or record with MCAP (ros2 bag record -s mcap)."
    )


def _with(package: str, texts: dict[str, str]) -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    register(store, package, texts)
    return store


def _modernise(message: Any, type_name: str, topic: str) -> Any:
    if type_name == CAMERA_INFO and hasattr(message, "K"):
        vars(message).update({name.lower(): getattr(message, name) for name in "DKRP"})
    elif type_name == DETECTIONS:
        for detection in message.detections:
            _modernise_detection(detection)
    elif type_name == COMPRESSED_IMAGE and message.format == "zstd":
        return _unpack_image(message)
    elif type_name == IMAGE and (stream := VIEWER_STREAM.match(topic)) and stream[1] == "Depth":
        # The Viewer writes one placeholder as every stream's frame, but its depth is not aligned.
        message.header.frame_id = "depth_optical_frame"
    return message


def _unpack_image(message: Any) -> Any:
    """The zstd transport puts an Image's fields before its pixels, in older releases as gzip."""
    data = message.data.tobytes()
    *values, length = _ZSTD_IMAGE.unpack_from(data)
    fields = dict(zip(("height", "width", "is_bigendian", "step"), values, strict=True))
    end = _ZSTD_IMAGE.size + length
    pixels, encoding = np.frombuffer(unpack(data[end:]), np.uint8), data[_ZSTD_IMAGE.size : end]
    return make_message(
        IMAGE, header=message.header, encoding=encoding.decode(), data=pixels, **fields
    )


def _modernise_detection(detection: Any) -> None:
    centre = detection.bbox.center
    if not hasattr(centre, "position"):
        centre.position = make_message("vision_msgs/msg/Point2D", x=centre.x, y=centre.y)
    if not hasattr(detection, "id"):
        detection.id = getattr(detection, "tracking_id", "")
    for result in detection.results:
        if not hasattr(result, "hypothesis"):
            result.hypothesis = make_message(
                "vision_msgs/msg/ObjectHypothesis", class_id=str(result.id), score=result.score
            )
