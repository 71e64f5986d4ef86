"""Finding out which of a bag's topics plays which part."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache

from vrd_depth_ros.camera.transforms import frame_name
from vrd_depth_ros.messages.scan import LASER_SCAN
from vrd_depth_ros.replay.bag_reader import Bag
from vrd_depth_ros.replay.bag_types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    DETECTIONS,
    IMAGE,
    VIEWER_STREAM,
)
from vrd_depth_ros.replay.errors import ReplayError

IMAGES = (IMAGE, COMPRESSED_IMAGE)
LABEL_INFO = "vision_msgs/msg/LabelInfo"
DETECTION_TYPES = (
    DETECTIONS,
    "yolo_msgs/msg/DetectionArray",
    "yolov8_msgs/msg/DetectionArray",
)
NONE = "none"
_TRANSPORTS = ("", "/compressedDepth", "/compressed", "/zstd", "/theora", "/ffmpeg", "/foxglove")
"""The suffixes of image_transport's topics, the one to prefer first."""
_VIDEO_TYPES = {
    "Packet": "Theora",
    "FFMPEGPacket": "ffmpeg packets, such as H.264",
    "CompressedVideo": "H.264 or another codec",
}
_VIDEO_FORMATS = {
    r"[hx]\.?264": "H.264",
    r"[hx]\.?265|hevc": "H.265",
    "av1": "AV1",
    "vp[89]": "VPx",
}
_NOT_COLOUR = re.compile(r"(^|[/_])(ir|infra(red)?|thermal|confidence)\d*([/_]|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Topics:
    """A topic for each part. In a request, "" asks to find it and `none` to do without."""

    image: str = ""
    camera_info: str = ""
    detections: str = ""
    label_info: str = ""
    sensor_depth: str = ""
    truth_depth: str = ""
    scan: str = ""

    def used(self) -> dict[str, str]:
        """Return the parts that have a topic."""
        return {part: topic for part, topic in asdict(self).items() if topic}


def find_topics(bag: Bag, asked: Topics, warn: Callable[[str], None]) -> Topics:
    """Check the topics that were named, and find the others where only one fits."""
    finder = _Finder(bag, asked)
    detections = finder.choose("detections", DETECTION_TYPES)
    image = finder.choose(
        "image",
        IMAGES,
        lambda topic: finder.content(topic) == "camera",
        [
            lambda topic: (
                bool(detections) and finder.frame(topic) == finder.frame(detections) != ""
            ),
            lambda topic: not _NOT_COLOUR.search(topic),
        ],
    )
    finder.refuse_video([image] if image else bag.topics)
    if not image:
        raise ReplayError(
            f"{bag.path} has no camera images to replay. It has: {describe_topics(bag)}."
        )

    def beside_image(topic: str) -> bool:
        return _namespace(topic) == _namespace(image)

    def in_image_frame(topic: str) -> bool:
        return finder.frame(topic) == finder.frame(image)

    sensor_depth = finder.choose("sensor_depth", IMAGES, _is_named("sensor_depth"))
    camera_info = finder.choose(
        "camera_info",
        (CAMERA_INFO,),
        lambda topic: beside_image(topic) or finder.frame(topic) in ("", finder.frame(image)),
        [beside_image],
    )
    label_info = finder.choose(
        "label_info",
        (LABEL_INFO,),
        preferences=[lambda topic: _namespace(topic) == _namespace(detections)],
    )
    try:
        truth_depth = finder.choose(
            "truth_depth",
            IMAGES,
            lambda topic: not sensor_depth and finder.content(topic) == "depth",
            [in_image_frame],
        )
    except ReplayError as error:
        if asked.truth_depth:
            raise
        warn(f"Depth is not scored. {error}")
        truth_depth = ""
    if truth_depth and truth_depth == sensor_depth:
        raise ReplayError(
            f"{truth_depth} cannot be both the input and its truth. Give --sensor-depth-topic "
            "none to score the predicted depth against it."
        )
    try:
        scan = finder.choose("scan", (LASER_SCAN,))
    except ReplayError as error:
        if asked.scan:
            raise
        warn(f"No scan gives the scale. {error}")
        scan = ""
    return Topics(image, camera_info, detections, label_info, sensor_depth, truth_depth, scan)


def describe_topics(bag: Bag, types: Sequence[str] = ()) -> str:
    """List a bag's topics, or those of some types, for an error message."""
    topics = [each for each in bag.topics.values() if not types or each.type in types]
    return ", ".join(f"{each.name} ({each.type})" for each in topics) or "no messages"


def resolve(bag: Bag, name: str) -> str | None:
    """Return a topic as the bag spells it, with or without the leading slash."""
    return next((each for each in bag.topics if each.lstrip("/") == name.lstrip("/")), None)


class _Finder:
    def __init__(self, bag: Bag, asked: Topics) -> None:
        self._bag, self._asked = bag, asked
        self._first = cache(bag.first)

    def frame(self, topic: str) -> str:
        return frame_name(self._first(topic).header.frame_id)

    def content(self, topic: str) -> str:
        """Return `camera`, `depth`, or "" for video and for what a transport could not encode."""
        message, form = self._first(topic), self._form(topic)
        if self._video(topic) or (hasattr(message, "format") and not len(message.data)):
            return ""
        # Infrared and thermal cameras use the two 16-bit encodings as well.
        if (
            form.startswith("32fc1")
            or (form.startswith("16uc1") and not _NOT_COLOUR.search(topic))
            or (form.startswith("mono16") and "depth" in topic.lower())
        ):
            return "" if "jpeg" in form else "depth"
        return "" if "compresseddepth" in form else "camera"

    def refuse_video(self, topics: Iterable[str]) -> None:
        for topic in topics:
            if codec := self._video(topic):
                raise ReplayError(
                    f"{topic} is video ({codec}), which replay does not decode. Play the bag "
                    "through `ros2 run image_transport republish` with that transport as its "
                    "input, or through Isaac ROS's H.264 decoder, and record the raw images."
                )

    def _video(self, topic: str) -> str:
        kind = self._bag.topics[topic].type
        if kind not in IMAGES:
            video = re.match("theora|ffmpeg|foxglove", kind)
            return _VIDEO_TYPES.get(kind.rpartition("/")[2], "") if video else ""
        form = self._form(topic)
        return next((name for spelt, name in _VIDEO_FORMATS.items() if re.search(spelt, form)), "")

    def _form(self, topic: str) -> str:
        message = self._first(topic)
        return str(message.format if hasattr(message, "format") else message.encoding).lower()

    def choose(
        self,
        part: str,
        types: Sequence[str],
        fits: Callable[[str], bool] = lambda topic: True,
        preferences: Sequence[Callable[[str], bool]] = (),
    ) -> str:
        option = f"--{part.replace('_', '-')}-topic"
        if name := getattr(self._asked, part):
            return "" if name == NONE else self._named(part, name, option, types)
        known = self._bag.topics
        siblings: dict[str, str] = {}
        for topic in sorted(known, key=lambda name: _TRANSPORTS.index(name[len(_base(name)) :])):
            # A raw topic stands for all its siblings, even where it does not fit.
            covered = _base(topic) in siblings or (topic != _base(topic) and _base(topic) in known)
            usable = not covered and known[topic].type in types and not self._is_our_output(topic)
            if usable and fits(topic):
                siblings[_base(topic)] = topic
        topics = list(siblings.values())
        for prefer in (_is_named(part), *preferences):
            if len(topics) > 1:
                topics = list(filter(prefer, topics)) or topics
        if len(topics) > 1:
            raise ReplayError(
                f"Several topics could be the {part.replace('_', ' ')}: {', '.join(topics)}. "
                f"Choose one with {option}."
            )
        return topics[0] if topics else ""

    def _named(self, part: str, name: str, option: str, types: Sequence[str]) -> str:
        found = list(filter(None, (resolve(self._bag, name + each) for each in _TRANSPORTS)))
        if not resolve(self._bag, name):
            wanted = "camera" if part == "image" else "depth"
            images = [each for each in found if self._bag.topics[each].type in IMAGES]
            found = [each for each in images if self.content(each) == wanted] or found
        topic = found[0] if found else None
        if topic and self._bag.topics[topic].type in types:
            return topic
        self.refuse_video(found[:1])
        cause = f"is a {self._bag.topics[topic].type}" if topic else "has no messages in this bag"
        raise ReplayError(
            f"{option} {name} {cause}. Of {' or '.join(types)}, the bag has: "
            f"{describe_topics(self._bag, types)}."
        )

    def _is_our_output(self, topic: str) -> bool:
        """Tell whether a node that ran during the recording published it."""
        for output in ("/depth/image", "/depth/camera_info", "/overlay"):
            if _base(topic).endswith(output):
                node = _base(topic).removesuffix(output)
                graphs = self._bag.topics.get(f"{node}/scene_graph")
                return node.endswith("/vrd_depth") or (bool(graphs) and node != "/truth")
        return False


def _base(topic: str) -> str:
    """Strip image_transport's suffix."""
    return next((topic.removesuffix(end) for end in _TRANSPORTS[1:] if topic.endswith(end)), topic)


def _namespace(topic: str) -> str:
    stream = VIEWER_STREAM.match(topic)
    return stream[0] if stream else posixpath.dirname(_base(topic))


def _is_named(part: str) -> Callable[[str], bool]:
    """Match the topic that the node subscribes to when nothing is remapped."""
    return lambda topic: _base(topic).lstrip("/") == part
