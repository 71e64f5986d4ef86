"""Frames of a camera that moves, so that motion gives their scale and the world takes them in."""

import math
from dataclasses import replace
from itertools import count
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.messages.transforms import add_transforms, transform_message
from vrd_depth_ros.messages.view import view_from_message
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.stream.outputs import output_messages
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.stream.schedule import LiveSchedule
from vrd_depth_ros.stream.stream import Stream
from vrd_depth_ros.tools.benchmark.cases import CONSUMED, HEADLINE, input_messages
from vrd_depth_ros.tools.benchmark.measuring import WARM_UP, Stopwatch
from vrd_depth_ros.tools.benchmark.stages import message_constructor
from vrd_depth_ros.world.feed import WorldFeed
from vrd_depth_ros.world.world import World

_FRAME_NS = SECOND // 5
"""Far enough apart that motion is measured in every frame."""
_SIDESTEPS = (0, 1, 2, 3, 2, 1)
_STEP = 0.04
"""In typical depths of the scene."""


class MovingFeed:
    """Steps a camera to and fro before the scene that the network sees in a picture."""

    def __init__(self, pipeline: Pipeline, photograph: Pixels) -> None:
        self.scale_source = ""
        """That of the latest frame."""
        self._pipeline, self._make = pipeline, message_constructor()
        self._stream = Stream(pipeline, LiveSchedule)
        self.feed = WorldFeed(World(""), pipeline.settings, self._stream.health.drop)
        self._rgb, self._numbers = HEADLINE.rgb(photograph), count(1)
        camera = HEADLINE.camera()
        prediction = pipeline.encode(Frame(0, "camera", self._rgb, camera)).prediction
        depth = cv2.resize(prediction, camera.size)
        self._step = _STEP * float(np.median(depth))
        self._parallax = np.asarray(camera.fx * self._step / depth, np.float32)

    def time(self, frames: int) -> list[float]:
        """Return the milliseconds of each frame, from its messages to the world's update."""
        watch = Stopwatch()
        for _ in range(WARM_UP + frames):
            messages = self._messages(next(self._numbers))
            with watch.span("frame"):
                self._serve(messages)
        return watch.times["frame"][WARM_UP:]

    def _serve(self, messages: dict[str, Any]) -> None:
        add_transforms(self.feed.transforms, messages["tf"], static=False)
        for topic, message in messages.items():
            self._stream.offer(topic, message)
        self._stream.flush()
        wanted, settings = (*CONSUMED, "view"), self._pipeline.settings
        for result in self._stream.drain():
            outputs = dict(output_messages(self._make, result, wanted, settings))
            if isinstance(result, GraphResult):
                self.scale_source = result.graph.scale_source
                self.feed.add(view_from_message(outputs["view"]), 0)
                self.feed.advance(None)

    def _messages(self, number: int) -> dict[str, Any]:
        steps, stamp = _SIDESTEPS[number % len(_SIDESTEPS)], number * _FRAME_NS
        shift = steps * self._parallax
        columns, rows = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in shift.shape[::-1]))
        rgb = cv2.remap(
            self._rgb, columns - shift, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )

        def shifted(detection: Detection) -> Detection:
            x0, y0, x1, y1 = detection.box
            by = float(shift[math.floor((y0 + y1) / 2), math.floor((x0 + x1) / 2)])
            return replace(detection, box=(x0 + by, y0, x1 + by, y1))

        pose = planar(0, steps * self._step, z=1) @ OPTICAL
        odom = self._pipeline.settings.odom_frame
        detections = list(map(shifted, HEADLINE.detections()))
        return {
            "tf": transform_message(self._make, stamp, odom, "camera", pose),
            **input_messages(self._make, np.asarray(rgb), detections, stamp),
        }
