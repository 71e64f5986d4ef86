"""The queues of a stream: messages go in, and come out as jobs."""

import math
from collections.abc import Callable
from typing import Any

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import SECOND, nanoseconds
from vrd_depth_ros.messages.detections import checksum
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.image import check_image
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import BufferedImage, ImageBuffer
from vrd_depth_ros.stream.camera_identity import CameraIdentity
from vrd_depth_ros.stream.companions import COMPANIONS, CompanionTopic
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.monitor import check_silence
from vrd_depth_ros.stream.pairing import Pairing
from vrd_depth_ros.stream.schedule import GraphJob, Schedule

SEVERAL_DETECTORS = "several_detectors"
SEVERAL_DETECTORS_FIX = (
    "Each message gets its own graph, so objects and answers will flicker. Merge the detectors' "
    "boxes into one message for each image, or give each detector its own topic and node."
)


class Intake:
    """Buffers images, finds what belongs to each, and queues the work with a schedule.

    It decodes nothing, so every call is quick. Its caller locks it.
    """

    def __init__(
        self, schedule: Schedule, settings: Callable[[], Settings], health: Health
    ) -> None:
        self.buffer = ImageBuffer()
        self.camera = CameraIdentity(health)
        self.companions = {name: CompanionTopic(name) for name in COMPANIONS}
        self.companions["camera_info"].expected = True
        self._pairing = Pairing(self.buffer, settings, health)
        self._schedule, self._settings, self._health = schedule, settings, health
        self._last: BufferedImage | None = None
        self._epoch = self._last_ns = self._image_gap_ns = 0
        self._first_image_ns: int | None = None
        """When the first image since the stream was last reset came."""
        self._unpaired_since: int | None = None

    def add_image(self, message: Any, now_ns: int, self_detected: bool = False) -> None:
        """Queue an image, or refuse it from its header. One `self_detected` gets a graph too."""
        image, settings = BufferedImage(message, stamp_ns(message.header), now_ns), self._settings()
        try:
            check_image(message)
        except InputError as error:
            self.refuse(image, error)
            return
        followed = self.camera.frame_id
        if not self.camera.admit_image(message, now_ns):
            return
        if last := self._last:
            if followed and followed != self.camera.frame_id:
                self.restart("before_reset")
            elif self.buffer.jumps_back(image.stamp_ns):
                self._jump(last.stamp_ns - image.stamp_ns)
            elapsed, self._image_gap_ns = image.stamp_ns - last.stamp_ns, now_ns - self._last_ns
            image.serial = last.serial + 1
            image.tick_ns = last.tick_ns + (elapsed if elapsed > 0 else self._image_gap_ns)
        if self._first_image_ns is None:
            self._first_image_ns = now_ns
        image.epoch, self._last, self._last_ns = self._epoch, image, now_ns
        image.arrived_ns = self._companion_time(now_ns)
        for topic in self.companions.values():
            topic.add_image(image)
        self._schedule.add_image(image, settings.max_rate)
        self._queue(self._pairing.image_added(self.buffer.add(image)))
        if self_detected and image.number:
            self._schedule.add_graph(GraphJob(image, None, now_ns), max_rate=0)
        self.buffer.expire(nanoseconds(settings.pairing_window))

    def add_detections(self, message: Any, now_ns: int) -> None:
        """Queue a detection message."""
        if self.camera.admit("detections", message, self._settings()):
            if self._unpaired_since is None:
                self._unpaired_since = now_ns
            self._queue(self._pairing.add_detections(message, now_ns, self._memory_limit() / 4))

    def add_companion(self, topic: str, message: Any, now_ns: int) -> None:
        """Keep a message of one of `COMPANIONS`."""
        # Depth in another frame is refused when it is read, with advice of its own.
        if topic != "camera_info" or self.camera.admit(topic, message, self._settings()):
            self.companions[topic].add_message(
                message, self._companion_time(now_ns), self._memory_limit() / 4
            )

    def advance(self, now_ns: int, through: float = -1) -> None:
        """End the waits that are over, and those of the images up to the serial `through`."""
        for topic in self.companions.values():
            topic.advance(self._companion_time(now_ns), self._settings(), through)

    def fit_memory(self, now_ns: int) -> None:
        """Let go of what does not fit in the schedule's limit."""
        if (limit := self._memory_limit()) < math.inf:
            limit -= self._pairing.held_bytes + sum(t.held_bytes for t in self.companions.values())
            while impatient := self.buffer.fit(limit):
                self.advance(now_ns, through=impatient.serial)

    def refuse(self, image: BufferedImage, error: InputError) -> None:
        """Count an image that cannot be decoded, and say why."""
        image.broken = True
        self.buffer.note_gone(image.stamp_ns, "detections_of_bad_image")
        self._health.drop("bad_image", f"An image was dropped. {error}")

    def flush(self, now_ns: int) -> None:
        """End every wait."""
        self.advance(now_ns, through=math.inf)
        self._queue(self._pairing.flush())

    def restart(self, cause: str) -> None:
        """Start a new stretch of time, with new tracks."""
        self._epoch += 1
        if cause == "before_reset":
            self._first_image_ns = None
        self.advance(0, through=math.inf)
        self._pairing.restart()
        self._schedule.restart(cause)
        while self.buffer.images:
            self.buffer.release_oldest("detections_before_time_jump")

    def check(self, now_ns: int) -> None:
        """Report inputs that have stopped, and detections that find no image."""
        if self._first_image_ns is None:
            return
        if self._unpaired_since is not None and now_ns - self._unpaired_since > 2 * SECOND:
            self._pairing.explain()
        running = (now_ns - self._first_image_ns) / SECOND
        check_silence(self._health, self._image_gap_ns / SECOND, running)

    def _companion_time(self, now_ns: int) -> int:
        return self._schedule.companion_clock(now_ns, self._last.tick_ns if self._last else 0)

    def _memory_limit(self) -> float:
        return self._schedule.memory_limit(self._settings())

    def _jump(self, distance_ns: int) -> None:
        self._health.warn(
            "time_jump",
            f"Time jumped back by {distance_ns / SECOND:.3f} s, so queues and tracks start again. "
            "If no bag looped and no simulator was reset, check that only one camera publishes on "
            "the image topic.",
        )
        self.restart("before_time_jump")

    def _queue(self, jobs: list[GraphJob]) -> None:
        settings = self._settings()
        for job in jobs:
            # Detections that came before the first image could not be checked then.
            if not self.camera.admit("detections", job.message, settings):
                continue
            own_stamp = stamp_ns(job.message.header) == job.image.stamp_ns != 0
            boxes = checksum(job.message)
            if (
                job.image.detected not in (None, boxes)
                and own_stamp
                and settings.pairing == "stamp"
            ):
                said = "Several detection messages have one image's stamp, as from two detectors."
                self._health.warn(SEVERAL_DETECTORS, f"{said} {SEVERAL_DETECTORS_FIX}")
            self._schedule.add_graph(job, settings.max_rate)
            self._unpaired_since, job.image.detected = None, boxes
