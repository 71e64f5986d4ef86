"""From input messages to depth and scene graphs: the one path of the live node and of replay."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.rotation import rotate_size
from vrd_depth_ros.camera.transforms import TransformBuffer
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.detection import SKIP_REASONS, Detection
from vrd_depth_ros.messages.camera_info import calibration_from, is_rectified
from vrd_depth_ros.messages.detections import UNKNOWN_CLASS, DetectionReader, decoded
from vrd_depth_ros.messages.transforms import add_transforms
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator
from vrd_depth_ros.stream.buffer import BufferedImage
from vrd_depth_ros.stream.camera_identity import NOT_OPTICAL, optical_doubt
from vrd_depth_ros.stream.depth_choice import DepthChoice
from vrd_depth_ros.stream.frames import FrameReader
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.intake import Intake
from vrd_depth_ros.stream.monitor import check_rates
from vrd_depth_ros.stream.placing import place
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.schedule import GraphJob, Schedule
from vrd_depth_ros.stream.shrinking import KEPT_WHOLE, shrink_images
from vrd_depth_ros.tracking.tracker import Tracker

POLL = 0.002
"""Seconds between looks at an image that waits for a companion."""


class Stream:
    """Any thread offers messages, which is quick, and one thread steps through the work.

    `policy` is `LiveSchedule`, which serves the newest input, or `ReplaySchedule`, which serves
    all of it. Bad input never raises: it is counted and explained in `health`. With `detect`,
    every image gets a graph from that function's detections. The settings are the pipeline's.

        stream = Stream(pipeline, ReplaySchedule)
        stream.offer("image", image, recorded_ns)
        stream.offer("detections", detections, recorded_ns)
        stream.flush()
        depth, graph = stream.drain()
    """

    def __init__(
        self,
        pipeline: Pipeline,
        policy: type[Schedule],
        *,
        image_topic: str = "",
        detect: Callable[[Pixels], list[Detection]] | None = None,
        clock: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self.health: Health = Health(lambda: self.schedule.now())
        self.schedule = policy(self.health, clock)
        self.pictures_wanted = True
        """Whether results need the image's own pixels. If not, large images wait as small ones."""
        self._pipeline, self._detect, self._clock = pipeline, detect, clock
        self._image_topic = image_topic
        self._changed = threading.Condition()
        self._intake = Intake(self.schedule, lambda: pipeline.settings, self.health)
        self._transforms = TransformBuffer()
        self._frames = FrameReader(self.health)
        self._depth_choice = DepthChoice(self._intake.companions["sensor_depth"], self.health)
        self._detections = DetectionReader(pipeline.settings.labels, self.health.warn)
        self._scale, self._tracker = ScaleEstimator(), Tracker()
        self._notices: set[str] = set()
        self._epochs = {"scale": 0, "tracker": 0}

    def offer(self, topic: str, message: Any, recorded_ns: int = 0) -> None:
        """Take a message, which must not change afterwards.

        `topic` is `image`, `detections`, `label_info`, `tf`, `tf_static` or one of `COMPANIONS`.
        """
        with self._changed:
            now = self.schedule.now(recorded_ns)
            self.health.count(topic)
            if topic in ("tf", "tf_static"):
                add_transforms(self._transforms, message, static=topic == "tf_static")
                return
            if topic == "image":
                self._intake.add_image(message, now, self_detected=self._detect is not None)
                self._shrink_images()
            elif topic == "detections":
                self._intake.add_detections(message, now)
            elif topic == "label_info":
                self._detections.set_label_info(message)
                self.health.resolve(UNKNOWN_CLASS)
            else:
                self._intake.add_companion(topic, message, now)
            self._intake.advance(now)
            self._intake.fit_memory(now)
            self._changed.notify_all()

    def expect(self, companion: str) -> None:
        """Let the first images wait for a companion whose topic is known to exist."""
        self._intake.companions[companion].expected = True

    def flush(self) -> None:
        """Say that the input has ended, so that nothing waits for more; then `drain`."""
        with self._changed:
            self._intake.flush(self.schedule.now())

    def reset(self) -> None:
        """Forget the queues of a live stream, and the tracks; calibration and labels stay."""
        with self._changed:
            self._intake.restart("before_reset")

    def check(self) -> None:
        """Look for problems that no message announces; call this about once a second."""
        with self._changed:
            self._intake.check(self.schedule.now())
            frame_ms = self.schedule.frame_ns / 1e6
        check_rates(self.health, self._pipeline.settings, self.schedule.depth_wanted, frame_ms)

    def step(self, timeout: float = 0.0) -> DepthResult | GraphResult | None:
        """Do the next piece of work; None if there is none within these seconds."""
        deadline = time.monotonic() + timeout
        while True:
            with self._changed:
                self._intake.advance(self.schedule.now())
                job = self.schedule.take(self._pipeline.settings)
                if job is None:
                    if (left := deadline - time.monotonic()) <= 0:
                        return None
                    waiting = any(each.waiting for each in self._intake.companions.values())
                    self._changed.wait(min(left, POLL) if waiting else left)
                    continue
                if isinstance(job, GraphJob):
                    encoded = job.image.encoded
                    self._intake.buffer.detector_reached(job.image)
            result = self._graph(job, encoded) if isinstance(job, GraphJob) else self._depth(job)
            if result:
                return result

    def drain(self) -> Iterator[DepthResult | GraphResult]:
        """Step until there is no work left."""
        return iter(self.step, None)

    def _shrink_images(self) -> None:
        if not (self.pictures_wanted or self._detect):
            rotation = self._pipeline.settings.image_rotation
            size = rotate_size(self._pipeline.manifest.input_size, rotation)
            images = self._intake.buffer.images.values()[:-KEPT_WHOLE]
            shrink_images(images, size, self._frames.bit_depth)

    def _depth(self, image: BufferedImage) -> DepthResult | None:
        start = self._clock() - self.schedule.waited(image.arrived_ns)
        encoded, calibration = self._encode(image)
        if encoded is None:
            return None
        latency, truth = self._done("depth", start), image.companions.get("truth_depth")
        return DepthResult(image.message.header, encoded, calibration, latency, truth)

    def _graph(self, job: GraphJob, encoded: EncodedFrame | None) -> GraphResult | None:
        image, settings = job.image, self._pipeline.settings
        start, born = (self._clock() - self.schedule.waited(e.arrived_ns) for e in (job, image))
        encoded = encoded or self._encode(image)[0]
        if encoded is None:
            self.health.drop("detections_of_bad_image")
            return None
        if image.epoch != self._epochs["tracker"]:
            self._epochs["tracker"] = image.epoch
            self._tracker.reset()
        if job.message is None and self._detect:
            detections = self._detect(encoded.frame.rgb)
            start = began = self._clock()
        else:
            began = self._clock()
            if (message := decoded(job.message)) is None:
                return None
            detections = self._detections.read(message, encoded.frame.size, settings)
        with self._changed:  # Its transform may have come since.
            frame = encoded.frame
            pose = self._transforms.lookup(settings.odom_frame, frame.frame_id, frame.stamp_ns)
        encoded = replace(encoded, frame=replace(frame, pose=pose))
        observation = self._pipeline.observe(encoded, detections)
        graph = self._tracker.update(observation, settings)
        self._spent("relate", began)
        for reason, count in graph.skipped.items():
            self.health.drop(reason, f"A detection was left out: {SKIP_REASONS[reason]}.", count)
        times = self._done("graph", start), self._clock() - born
        return GraphResult(image.message.header, encoded, graph, *times, observation)

    def _encode(self, image: BufferedImage) -> tuple[EncodedFrame | None, Calibration | None]:
        if image.broken:
            return None, None
        began = self._clock()
        try:
            frame, calibration = self._read(image)
        except InputError as error:
            with self._changed:
                self._intake.refuse(image, error)
            return None, None
        with self._changed:
            slot = self._intake.buffer.claim_slot()
            doubt = optical_doubt(
                frame.frame_id, frame.stamp_ns, self._transforms, self._pipeline.settings
            )
        if image.epoch != self._epochs["scale"]:
            self._epochs["scale"], self._scale = image.epoch, ScaleEstimator()
        encoded = self._scale.update(self._pipeline.encode(frame, slot))
        with self._changed:
            self._intake.buffer.keep_encoding(image, encoded)
            self._intake.fit_memory(self.schedule.now())
        self._spent("encode", began)
        notices = encoded.notices | ({NOT_OPTICAL: doubt} if doubt else {})
        self.health.resolve(*(self._notices - notices.keys()))
        self._notices = set(notices)
        for key, message in notices.items():
            self.health.warn(key, message)
        return encoded, calibration

    def _read(self, image: BufferedImage) -> tuple[Frame, Calibration | None]:
        settings, info = self._pipeline.settings, image.companions.get("camera_info")
        with self._changed:
            # A latched CameraInfo comes before the images, and could not be checked then.
            ours = info and self._intake.camera.admit("camera_info", info.message, settings)
            depth, is_own = self._depth_choice.choose(image, settings)
        frame, calibration = self._frames.read(
            image.message,
            calibration_from(info.message) if info and ours else None,
            depth,
            is_rectified(settings.image_geometry, self._image_topic),
            settings,
        )
        if not is_own:
            frame = replace(frame, sensor_depth=None, nearby_depth=frame.sensor_depth)
        with self._changed:
            scan = image.companions.get("scan")
            return place(frame, scan, self._transforms, settings, self.health), calibration

    def _spent(self, stage: str, began_ns: int) -> None:
        duration = self._clock() - began_ns
        self.health.time(stage, duration)
        with self._changed:
            self.schedule.costs[stage].append(duration)

    def _done(self, output: str, start_ns: int) -> int:
        latency = self._clock() - start_ns
        self.health.count(output)
        self.health.time(output, latency)
        return latency
