"""Which topic plays which part, on the topic lists of real drivers."""

import struct

import numpy as np
import pytest

from support import bags, inputs
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.replay.bag_reader import open_bag
from vrd_depth_ros.replay.errors import ReplayError
from vrd_depth_ros.replay.topics import Topics, find_topics

RGB = np.zeros((4, 4, 3), np.uint8)


def colour(frame="camera"):
    return inputs.raw(RGB, "rgb8", frame_id=frame)


def depth(frame="camera"):
    return inputs.raw(np.ones((4, 4), np.uint16), "16UC1", frame_id=frame)


def info(frame="camera"):
    message = inputs.camera_info((4, 4), 4)
    message.header.frame_id = frame
    return message


@pytest.fixture
def find(tmp_path_factory):
    def run(messages, warn=pytest.fail, **asked):
        rows = [(topic, 1, message) for topic, message in messages.items()]
        with open_bag(bags.write_bag(tmp_path_factory.mktemp("topics") / "bag", rows)) as bag:
            return find_topics(bag, Topics(**asked), warn).used()

    return run


def test_a_realsense_with_a_detector(find):
    messages = {
        "/cam/infra1/image_rect_raw": inputs.raw(RGB[..., 0], "mono8", frame_id="infra1"),
        "/cam/infra1/camera_info": info("infra1"),
        "/cam/depth/image_rect_raw": depth("depth"),
        "/cam/depth/camera_info": info("depth"),
        "/cam/aligned_depth_to_color/image_raw": depth(),
        "/cam/aligned_depth_to_color/camera_info": info(),
        "/cam/color/image_raw": colour(),
        "/cam/color/image_raw/compressed": inputs.compressed(RGB),
        "/cam/color/camera_info": info(),
        "/detector/boxes": inputs.detections([]),
        "/detector/names": inputs.label_info({}),
    }
    assert find(messages) == {
        "image": "/cam/color/image_raw",
        "camera_info": "/cam/color/camera_info",
        "detections": "/detector/boxes",
        "label_info": "/detector/names",
        "truth_depth": "/cam/aligned_depth_to_color/image_raw",
    }


@pytest.mark.parametrize("node", ["/vrd_depth", "/front/perception"])
def test_a_recorded_node_s_outputs_are_neither_input_nor_truth(find, node):
    messages = {
        "/cam/raw/compressed": inputs.compressed(RGB),
        f"{node}/overlay": colour(),
        f"{node}/depth/image": depth(),
        f"{node}/depth/camera_info": info(),
        f"{node}/scene_graph": graph_message(make_message, SceneGraph(0, "camera")),
    }
    assert find(messages) == {"image": "/cam/raw/compressed"}


def test_two_cameras_need_a_choice(find):
    messages = {
        f"/{side}/{name}": make(side)
        for side in ("left", "right")
        for name, make in (("image_raw", colour), ("camera_info", info))
    }
    with pytest.raises(ReplayError, match=r"/left/image_raw, /right/image_raw.*--image-topic"):
        find(messages)
    chosen = {"image": "/right/image_raw", "camera_info": "/right/camera_info"}
    assert find(messages, image="right/image_raw") == chosen
    assert find(messages, image="/right/image_raw", camera_info="none").keys() == {"image"}


def test_another_camera_s_calibration_is_not_borrowed(find):
    assert find({"/rgb/raw": colour(), "/tof/camera_info": info("tof")}) == {"image": "/rgb/raw"}


def test_depth_is_input_only_under_the_node_s_own_name(find):
    messages = {"/image": colour(), "/sensor_depth": depth()}
    assert find(messages) == {"image": "/image", "sensor_depth": "/sensor_depth"}
    assert find(messages, sensor_depth="none")["truth_depth"] == "/sensor_depth"
    with pytest.raises(ReplayError, match="both the input and its truth"):
        find(messages, truth_depth="/sensor_depth")


def test_two_depth_topics_do_not_stop_a_run_that_did_not_ask_for_one(find):
    warnings = []
    assert find({"/rgb": colour(), "/a": depth(), "/b": depth()}, warnings.append).keys() == {
        "image"
    }
    assert "--truth-depth-topic" in warnings[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("/imag", r"has no messages in this bag.*has: /image "), ("/camera_info", "is a sensor_msgs")],
)
def test_a_wrong_topic_lists_the_candidates(find, name, cause):
    with pytest.raises(ReplayError, match=cause):
        find({"/image": colour(), "/camera_info": info()}, image=name)


def test_a_bag_without_images_lists_what_it_has(find):
    with pytest.raises(ReplayError, match=r"no camera images.*/depth "):
        find({"/depth": depth()})


def packed(form, data=b"data"):
    message = inputs.compressed(RGB)
    message.format, message.data = form, np.frombuffer(data, np.uint8)
    return message


def zstd_image(encoding):
    return packed("zstd", struct.pack("<IIBII", 0, 0, 0, 0, len(encoding)) + encoding)


THEORA = ("theora_image_transport/msg/Packet", b"video")
FFMPEG = ("ffmpeg_image_transport_msgs/msg/FFMPEGPacket", b"video")
SIBLINGS = {
    "/rgb/image": colour(),
    "/rgb/image/compressed": packed("rgb8; jpeg compressed bgr8"),
    "/rgb/image/compressedDepth": packed("", b""),
    "/rgb/image/zstd": zstd_image(b"rgb8"),
    "/rgb/image/theora": THEORA,
    "/rgb/image/ffmpeg": FFMPEG,
    "/rgb/camera_info": info(),
    "/tof/image": depth(),
    "/tof/image/compressed": packed("16UC1; jpeg compressed mono8"),
    "/tof/image/compressedDepth": packed("16UC1; compressedDepth png"),
    "/tof/image/zstd": zstd_image(b"16UC1"),
    "/tof/camera_info": info(),
}


@pytest.mark.parametrize(
    ("absent", "image", "truth"),
    [
        ((), "", ""),
        (("image",), "/compressed", "/compressedDepth"),
        (("image", "compressedDepth"), "/compressed", "/zstd"),
        (("image", "compressed", "compressedDepth"), "/zstd", "/zstd"),
    ],
)
def test_of_image_transport_s_siblings_the_best_that_works(find, absent, image, truth):
    messages = {name: each for name, each in SIBLINGS.items() if not name.endswith(absent)}
    assert find(messages) == {
        "image": f"/rgb/image{image}",
        "camera_info": "/rgb/camera_info",
        "truth_depth": f"/tof/image{truth}",
    }
    assert find(messages, image="/rgb/image", truth_depth="/tof/image") == find(messages)


@pytest.mark.parametrize("asked", ["", "/cam"])
@pytest.mark.parametrize(
    ("topic", "message", "codec"),
    [
        ("/cam/compressed", packed("h264"), "H.264"),
        ("/cam", packed("hevc"), "H.265"),
        ("/cam/ffmpeg", FFMPEG, "H.264"),
        ("/cam", ("foxglove_msgs/msg/CompressedVideo", b"video"), "H.264"),
        ("/cam/theora", THEORA, "Theora"),
    ],
)
def test_video_is_named_with_the_way_to_convert_it(find, topic, message, codec, asked):
    with pytest.raises(ReplayError, match=f"{topic} is video .*{codec}.*image_transport republish"):
        find({topic: message}, image=asked)
