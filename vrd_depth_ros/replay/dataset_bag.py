"""A labelled dataset, or a folder of RGB-D frames, as a bag with truth."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.datasets.scene import Dataset, Scene
from vrd_depth_ros.evaluation.depth_metrics import scored_depth
from vrd_depth_ros.evaluation.scenes import detections_of, frame_of, progress, require
from vrd_depth_ros.graph.scene_graph import DepthOrder, Order, Relation, SceneGraph, SceneObject
from vrd_depth_ros.messages.definitions import make_message as make
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.messages.sensor_outputs import (
    camera_info_message,
    detections_message,
    header_message,
    image_message,
)
from vrd_depth_ros.messages.transforms import transform_message
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.graph_truth import TRUTH_TOPIC
from vrd_depth_ros.replay.interrupts import stop_requests
from vrd_depth_ros.scale.ground import measured_ground
from vrd_depth_ros.settings import Settings

TRUTH_DEPTH_TOPIC = "/truth/depth"
START_NS = 1_000_000_000 * SECOND


def write_dataset_bag(
    dataset: Dataset, out: Output, rate: float, storage: str = "mcap", ground: bool = False
) -> int:
    """Write the scenes that have a picture and count them; with `ground`, its tf too."""
    scenes = require([scene for scene in dataset.scenes if scene.picture], "a picture")
    labelled = any(scene.labels for scene in scenes)
    with stop_requests() as stop, out.staged(keep_partial=True) as path:
        notes = {"dataset": dataset.kind, "split": dataset.split}
        with closing(BagWriter(path, storage, notes)) as writer:
            for number, scene in enumerate(progress(scenes)):
                if stop.is_set():
                    raise KeyboardInterrupt
                stamp_ns = START_NS + round(number * SECOND / rate)
                messages = chain(_tf(scene, stamp_ns, ground), _messages(scene, stamp_ns, labelled))
                # A microsecond apart, so that every reader gives them in this order.
                for order, (topic, message) in enumerate(messages):
                    writer.write(topic, stamp_ns + 1000 * order, message)
    return len(scenes)


def _tf(scene: Scene, stamp_ns: int, with_ground: bool) -> Iterator[tuple[str, Any]]:
    if scene.pose is not None:
        yield "/tf", transform_message(make, stamp_ns, Settings.odom_frame, "camera", scene.pose)
    camera = scene.camera if with_ground and scene.has_depth else None
    if camera and (ground := measured_ground(scene.depth(), camera)):
        # A frame has one parent, and the camera's is odom, so the ground hangs below the camera.
        below = np.asarray(np.linalg.inv(ground.camera_pose()), np.float64)
        yield "/tf", transform_message(make, stamp_ns, "camera", Settings.ground_frame, below)


def _messages(scene: Scene, stamp_ns: int, labelled: bool) -> Iterator[tuple[str, Any]]:
    frame = frame_of(scene)
    header = header_message(make, stamp_ns, frame.frame_id)
    if frame.camera:
        yield "/camera_info", camera_info_message(make, header, frame.camera)
    yield "/image", image_message(make, header, frame.rgb)
    if scene.has_depth:
        yield TRUTH_DEPTH_TOPIC, image_message(make, header, scored_depth(scene))
    if not labelled:
        return
    detections = detections_of(scene, frame.size)
    yield "/detections", detections_message(make, header, detections)
    truth = SceneGraph(
        stamp_ns,
        frame.frame_id,
        tuple(SceneObject(str(d.index), d.label, d.score, d.index, d.box) for d in detections),
        tuple(
            Relation(int(first), name, int(second), 1.0) for first, name, second in scene.relations
        ),
        tuple(
            DepthOrder(first, second, Order(order), 1.0)
            for first, second, order in scene.order.tolist()
            if first < second
        ),
    )
    yield TRUTH_TOPIC, graph_message(make, truth)
