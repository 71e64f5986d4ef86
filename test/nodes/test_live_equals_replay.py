"""One bag gives the same graphs live and in replay."""

import json

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from support import inputs
from support.live import SECOND, Robot, running_node
from vrd_depth_ros.graph.json_lines import graph_to_dict
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.request import Request
from vrd_depth_ros.replay.run import replay
from vrd_depth_ros.settings.files import load_settings

pytestmark = pytest.mark.ros

SIZE = (370, 250)
PARAMETERS = ("pairing_window:=60", "min_relation_score:=0.01")


def write_bag(path, photo):
    """A panning camera, and a detector that lags, skips frames and misses objects."""
    rgb = cv2.resize(photo.rgb, SIZE, interpolation=cv2.INTER_AREA)
    bag, late = BagWriter(path), None
    bag.write("/camera_info", SECOND, inputs.camera_info(SIZE, photo.fx / 2))
    for frame in range(12):
        stamp = 2 * SECOND + frame * SECOND // 10
        bag.write("/image", stamp, inputs.image(np.roll(rgb, frame, axis=1), stamp, "bgr8"))
        if late:
            bag.write("/detections", stamp + 1, late)
        items = [
            inputs.detection(each.label, np.divide(each.box, 2) + np.tile((frame, 0), 2))
            for each in photo.detections
            if each.index != frame % 7
        ]
        late = inputs.detections(items, stamp) if frame % 4 != 2 else None
    bag.close()


def leaves(tree):
    if isinstance(tree, dict | list):
        branches = tree.values() if isinstance(tree, dict) else tree
        return [leaf for branch in branches for leaf in leaves(branch)]
    return [tree]


def test_a_bag_played_slowly_into_the_node_gives_replays_graphs(ros_env, motorcycle, tmp_path):
    bag, lines = tmp_path / "bag", tmp_path / "graphs.jsonl"
    write_bag(bag, motorcycle)
    replay(Request(bag=bag, settings=load_settings(["threads:=1", *PARAMETERS]), jsonl=lines), True)
    replayed = [json.loads(line) for line in lines.read_text().splitlines()]

    with running_node(*PARAMETERS), Robot() as robot, AnyReader([bag]) as reader:
        for connection, _, raw in reader.messages():
            topic, message = connection.topic[1:], reader.deserialize(raw, connection.msgtype)
            if topic == "camera_info":
                robot.send_counted(topic, message)
            else:
                robot.advertise(topic, connection.msgtype).publish(bytes(raw))
                answer = "depth/image" if topic == "image" else "scene_graph"
                robot.output(answer, stamp_ns(message.header))
        live = [
            graph_to_dict(graph_from_message(each))
            for each in robot.received["scene_graph"].values()
        ]

    assert len(replayed) == 8
    assert all(graph["relations"] for graph in replayed)
    assert [graph.pop("stamp_ns") for graph in live] == [
        graph.pop("stamp_ns") for graph in replayed
    ]
    assert leaves(live) == [
        pytest.approx(leaf, rel=1e-5) if isinstance(leaf, float) else leaf
        for leaf in leaves(replayed)
    ]
