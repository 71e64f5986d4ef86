"""The messages that cameras and detectors send, as rosbags objects."""

import struct
from functools import cache
from itertools import groupby

import cv2
import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vrd_depth_ros.messages.definitions import typestore

BAYER = ("rggb", "bggr", "gbrg", "grbg")
YOLO_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Vector2": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nVector2 size",
    "Detection": "int32 class_id\nstring class_name\nfloat64 score\nstring id\nBoundingBox2D bbox",
    "DetectionArray": "std_msgs/Header header\nDetection[] detections",
}
"""The leading fields of yolo_ros's messages; masks, keypoints and 3D boxes follow them."""


def make(name, *fields):
    package, kind = name.split("/")
    return typestore().types[f"{package}/msg/{kind}"](*fields)


def header(stamp, frame_id="camera"):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame_id)


def to_yuv(rgb):
    """BT.601 with the limited range, as cameras send it."""
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]
    return np.rint(rgb / 255 @ np.transpose(matrix) + (16, 128, 128)).astype(np.uint8)


def samples(rgb, encoding):
    """Return an image's rows of samples in an encoding, written without OpenCV."""
    height, width, _ = rgb.shape
    y, u, v = np.moveaxis(to_yuv(rgb), 2, 0)
    if encoding in ("uyvy", "yuv422", "yuyv", "yuv422_yuy2"):
        colour = np.stack([u[:, ::2], v[:, ::2]], 2).reshape(height, width)
        return np.stack([colour, y] if encoding in ("uyvy", "yuv422") else [y, colour], 2)
    if encoding in ("nv12", "nv21"):
        colour = np.stack([u, v] if encoding == "nv12" else [v, u], 2)[::2, ::2]
        return np.vstack([y, colour.reshape(height // 2, width)])
    name = encoding.rstrip("0123456789")
    if name.startswith("bayer_"):
        out = np.zeros((height, width), np.uint8)
        for place, colour in enumerate(name[6:]):
            cell = np.s_[place // 2 :: 2, place % 2 :: 2]
            out[cell] = rgb[..., "rgb".index(colour)][cell]
    elif name == "mono":
        out = np.rint(rgb @ (0.299, 0.587, 0.114)).astype(np.uint8)
    else:
        rgba = np.dstack([rgb, np.full((height, width), 255, np.uint8)])
        out = rgba[..., ["rgba".index(letter) for letter in name]]
    return out.astype(np.uint16) * 257 if encoding.endswith("16") else out


def raw(array, encoding, stamp=0, *, size=None, padding=0, big_endian=False, frame_id="camera"):
    """An Image that holds this array's samples."""
    width, height = size or array.shape[1::-1]
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder(">" if big_endian else "<"))
    rows = ordered.reshape(len(array), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0xAB)
    fields = (height, width, encoding, int(big_endian), rows.shape[1], rows.ravel())
    return make("sensor_msgs/Image", header(stamp, frame_id), *fields)


def image(rgb, stamp=0, encoding="rgb8", **layout):
    return raw(samples(rgb, encoding), encoding, stamp, size=rgb.shape[1::-1], **layout)


def packed(data, form, stamp=0):
    """A CompressedImage that holds these bytes."""
    return make("sensor_msgs/CompressedImage", header(stamp), form, np.frombuffer(data, np.uint8))


def encoded(pixels, suffix, *options):
    return cv2.imencode(suffix, np.ascontiguousarray(pixels), list(options))[1].tobytes()


def compressed(rgb, stamp=0, kind="jpeg"):
    return packed(encoded(rgb[..., ::-1], f".{kind}"), f"rgb8; {kind} compressed bgr8", stamp)


def rvl(values):
    """A size, and then uint16 values in RVL."""
    numbers, last = [], 0
    for measured, group in groupby(values.ravel().tolist(), bool):
        run = list(group)
        numbers += [0, len(run)] if measured and not numbers else [len(run)]
        for value in run if measured else []:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    nibbles = []
    for number in numbers + [0] * (not measured):
        digits = [int(digit) for digit in reversed(f"{number:o}")]
        nibbles += [8 + digit for digit in digits[:-1]] + digits[-1:]
    text = "".join(f"{nibble:x}" for nibble in nibbles) + "0" * (-len(nibbles) % 8)
    words = np.frombuffer(bytes.fromhex(text), np.uint32).byteswap()
    return struct.pack("<II", *values.shape[::-1]) + words.tobytes()


def compressed_depth(depth, stamp=0, form="png"):
    """What compressed_depth_image_transport makes of uint16 millimetres or float32 metres."""
    compress = rvl if form == "rvl" else lambda values: encoded(values, ".png")
    if depth.dtype == np.uint16:
        data = struct.pack("<iff", 0, 0, 0) + compress(depth)
        return packed(data, f"16UC1; compressedDepth {form}", stamp)
    a = 100.0 * 101.0
    b = 1 - a / 10
    with np.errstate(all="ignore"):
        codes = np.where((depth > 0) & (depth < 10), a / depth + b, 0).astype(np.uint16)
    data = struct.pack("<iff", 0, a, b) + compress(codes)
    # Releases that have only PNG do not name it.
    return packed(data, f"32FC1; compressedDepth {form}".removesuffix(" png"), stamp)


def camera_info(size, focal, stamp=0, *, d=(), model="plumb_bob", p=None, binning=0, roi=(0,) * 4):
    """A centred camera; `roi` is left, top, width and height."""
    cx, cy = size[0] / 2, size[1] / 2
    k = np.array([focal, 0, cx, 0, focal, cy, 0, 0, 1], float) * bool(focal)
    projection = np.array(p, float) if p else np.hstack([k.reshape(3, 3), np.zeros((3, 1))]).ravel()
    region = make("sensor_msgs/RegionOfInterest", roi[0], roi[1], roi[3], roi[2], False)
    lens = (model, np.array(d, float), k, np.eye(3).ravel(), projection)
    fields = (size[1], size[0], *lens, binning, binning, region)
    return make("sensor_msgs/CameraInfo", header(stamp), *fields)


@cache
def _no_pose():
    point, turn = make("geometry_msgs/Point", 0, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    pose = make("geometry_msgs/Pose", point, turn)
    return make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))


def detection(classes, box, track="", theta=0.0):
    """A Detection2D; `classes` is one class id, or a dict of them with their scores."""
    scores = {classes: 0.9} if isinstance(classes, str) else classes
    hypotheses = [make("vision_msgs/ObjectHypothesis", *each) for each in scores.items()]
    results = [make("vision_msgs/ObjectHypothesisWithPose", h, _no_pose()) for h in hypotheses]
    x0, y0, x1, y1 = box
    point = make("vision_msgs/Point2D", (x0 + x1) / 2, (y0 + y1) / 2)
    centre = make("vision_msgs/Pose2D", point, theta)
    bbox = make("vision_msgs/BoundingBox2D", centre, x1 - x0, y1 - y0)
    return make("vision_msgs/Detection2D", header(0), results, bbox, track)


def detections(items, stamp=0):
    return make("vision_msgs/Detection2DArray", header(stamp), list(items))


def label_info(names):
    classes = [make("vision_msgs/VisionClass", *each) for each in names.items()]
    return make("vision_msgs/LabelInfo", header(0), classes, 0.5)


def yolo_detections(rows, stamp=0):
    """A yolo_msgs/DetectionArray of (class index, name, track id, box) rows."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in YOLO_MSGS.items():
        store.register(get_types_from_msg(text, f"yolo_msgs/msg/{name}"))
    kinds = {name: store.types[f"yolo_msgs/msg/{name}"] for name in YOLO_MSGS}
    items = []
    for index, name, track, (x0, y0, x1, y1) in rows:
        centre = kinds["Pose2D"](kinds["Point2D"]((x0 + x1) / 2, (y0 + y1) / 2), 0.0)
        box = kinds["BoundingBox2D"](centre, kinds["Vector2"](x1 - x0, y1 - y0))
        items.append(kinds["Detection"](index, name, 0.8, track, box))
    return kinds["DetectionArray"](header(stamp), items)


def transforms(stamp, *rows):
    """A TFMessage of (parent, child, x y z and a quaternion) rows."""
    items = []
    for parent, child, numbers in rows:
        shift, turn = map(float, numbers[:3]), map(float, numbers[3:])
        parts = make("geometry_msgs/Vector3", *shift), make("geometry_msgs/Quaternion", *turn)
        transform = make("geometry_msgs/Transform", *parts)
        items.append(
            make("geometry_msgs/TransformStamped", header(stamp, parent), child, transform)
        )
    return make("tf2_msgs/TFMessage", items)
