"""From input messages to depth and scene graphs: the one path of the live node and of replay."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.detection import SKIP_REASONS, Detection
from vrd_depth_ros.messages.camera_info import calibration_from, is_rectified
from vrd_depth_ros.messages.detections import UNKNOWN_CLASS, DetectionReader
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.frames import FrameReader
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.intake import Intake
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.slots import Pair, Shot
from vrd_depth_ros.tracking.tracker import Tracker

POLL = 0.01
"""Seconds between looks at an image that awaits its CameraInfo or sensor depth."""


class Stream:
    """Any thread offers messages, which is cheap, and one thread steps through the work.

    Bad input never raises: it is counted and explained in `health`. A live stream serves the newest
    input. A lossless one serves all of it in order, and its time is the offers' `now_ns`. With
    `detect`, every image gets a graph from that function's detections.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        settings: Settings,
        lossless: bool = False,
        *,
        image_topic: str = "",
        detect: Callable[[Pixels], list[Detection]] | None = None,
        clock: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self.image_topic = image_topic
        self.health = Health(self._now)
        self._pipeline = pipeline
        self._settings = settings
        self._lossless = lossless
        self._detect = detect
        self._clock = clock
        self._recorded_ns = 0
        self._changed = threading.Condition()
        self._intake = Intake(settings, self.health, lossless)
        self._detections = DetectionReader(settings.labels, self.health.warn)
        self._frames = FrameReader(self.health)
        self._tracker = Tracker()
        self._notices: set[str] = set()
        self._epoch = 0
        self._relate_ns = 0
        self._woken = False

    @property
    def settings(self) -> Settings:
        """The settings in use; assigning them changes the pipeline's as well."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        with self._changed:
            self._pipeline.settings = self._settings = settings
            self._intake.configure(settings)

    @property
    def depth_wanted(self) -> bool:
        """If false, an image is encoded only when it has detections, or is sure to get some."""
        return self._intake.schedule.depth_wanted

    @depth_wanted.setter
    def depth_wanted(self, wanted: bool) -> None:
        self._intake.schedule.depth_wanted = wanted

    def offer_image(self, message: Any, now_ns: int | None = None) -> None:
        """Take an Image or CompressedImage, which must not change afterwards."""
        with self._arrival("image", now_ns) as now:
            self._intake.add_image(message, now, self_detected=self._detect is not None)

    def offer_detections(self, message: Any, now_ns: int | None = None) -> None:
        """Take a vision_msgs/Detection2DArray or a yolo_msgs/DetectionArray."""
        with self._arrival("detections", now_ns) as now:
            self._intake.add_detections(message, now)

    def offer_camera_info(self, message: Any, now_ns: int | None = None) -> None:
        """Take a CameraInfo, which holds until the next one."""
        with self._arrival("camera_info", now_ns):
            self._intake.companions.add_info(stamp_ns(message.header), calibration_from(message))

    def offer_label_info(self, message: Any, now_ns: int | None = None) -> None:
        """Take a vision_msgs/LabelInfo, which holds until the next one."""
        with self._arrival("label_info", now_ns):
            self._detections.set_label_info(message)
            self.health.resolve(UNKNOWN_CLASS)

    def offer_sensor_depth(self, message: Any, now_ns: int | None = None) -> None:
        """Take a depth Image, or a CompressedImage of compressedDepth."""
        with self._arrival("sensor_depth", now_ns):
            self._intake.companions.add_depth(stamp_ns(message.header), message)

    def expect_sensor_depth(self) -> None:
        """Let the first images wait for sensor depth, whose topic is known to exist."""
        with self._changed:
            self._intake.companions.expect_depth()

    def flush(self) -> None:
        """Say that the input has ended, so that nothing waits for more; then `drain`."""
        with self._changed:
            self._intake.flush()
            self._changed.notify_all()

    def reset(self) -> None:
        """Forget the queues of a live stream, and the tracks; calibration and labels stay."""
        with self._changed:
            self._intake.restart("before_reset")

    def check(self) -> None:
        """Look for problems that no message announces; call this about once a second."""
        with self._changed:
            self._intake.check(self._now())

    def wait(self, timeout: float) -> bool:
        """Block until `step` has work, `wake` is called or the seconds pass; true for work."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while not (ready := self._has_work()) and not self._woken:
                left = deadline - time.monotonic()
                if left <= 0:
                    break
                self._changed.wait(min(left, POLL) if self._intake.companions.waiting else left)
            self._woken = False
        return ready

    def wake(self) -> None:
        """End the present or the next `wait`."""
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def step(self) -> DepthResult | GraphResult | None:
        """Do the next piece of work; None if there is none."""
        while True:
            with self._changed:
                job = self._intake.schedule.take() if self._has_work() else None
            if job is None:
                return None
            result = self._graph(job) if isinstance(job, Pair) else self._depth(job)
            if result:
                return result

    def drain(self) -> Iterator[DepthResult | GraphResult]:
        """Step until there is no work left."""
        return iter(self.step, None)

    def _now(self) -> int:
        return self._recorded_ns if self._lossless else self._clock()

    @contextmanager
    def _arrival(self, topic: str, now_ns: int | None) -> Iterator[int]:
        with self._changed:
            self._recorded_ns = max(self._recorded_ns, now_ns or 0)
            self.health.count(topic)
            yield self._now()
            if self._has_work() or self._intake.companions.waiting:
                self._changed.notify_all()

    def _has_work(self) -> bool:
        self._intake.companions.advance(self._now())
        return self._intake.schedule.peek() is not None

    def _depth(self, shot: Shot) -> DepthResult | None:
        start = self._clock() if self._lossless else shot.arrived_ns
        encoded, calibration = self._encode(shot)
        if encoded is None:
            return None
        return DepthResult(shot.message.header, encoded, calibration, self._done("depth", start))

    def _graph(self, pair: Pair) -> GraphResult | None:
        shot, start = pair.shot, self._clock() if self._lossless else pair.arrived_ns
        encoded = shot.encoded or self._encode(shot)[0]
        if encoded is None:
            self.health.drop("detections_of_bad_image")
            return None
        if shot.epoch != self._epoch:
            self._epoch = shot.epoch
            self._tracker.reset()
        if pair.message is None and self._detect:
            detections = self._detect(encoded.frame.rgb)
            start = self._clock()
        else:
            detections = self._detections.read(pair.message, encoded.frame.size, self._settings)
        began = self._clock()
        graph = self._tracker.update(self._pipeline.observe(encoded, detections), self._settings)
        self._relate_ns = self._clock() - began
        self.health.time("relate", self._relate_ns)
        for reason, count in graph.skipped.items():
            self.health.drop(reason, f"A detection was left out: {SKIP_REASONS[reason]}.", count)
        return GraphResult(shot.message.header, encoded, graph, self._done("graph", start))

    def _encode(self, shot: Shot) -> tuple[EncodedFrame | None, Calibration | None]:
        if shot.broken:
            return None, None
        began = self._clock()
        try:
            rectified = is_rectified(self._settings.image_geometry, self.image_topic)
            frame, calibration = self._frames.read(
                shot.message, shot.calibration, shot.sensor_depth, rectified, self._settings
            )
        except InputError as error:
            with self._changed:
                self._intake.refuse(shot, error)
            return None, None
        with self._changed:
            slot = self._intake.claim_slot(shot, frame)
        encoded = self._pipeline.encode(frame, slot)
        duration = self._clock() - began
        with self._changed:
            self._intake.schedule.record(shot, encoded, duration + self._relate_ns)
        self.health.time("encode", duration)
        self.health.resolve(*(self._notices - encoded.notices.keys()))
        self._notices = set(encoded.notices)
        for key, message in encoded.notices.items():
            self.health.warn(key, message)
        return encoded, calibration

    def _done(self, output: str, start_ns: int) -> int:
        latency = self._clock() - start_ns
        self.health.count(output)
        self.health.time(output, latency)
        return latency
