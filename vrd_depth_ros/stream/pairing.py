"""The one rule that gives each detection message its own image, or says why it has none."""

import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vrd_depth_ros.core.stamps import SECOND, nanoseconds
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import MAX_HELD, ImageBuffer, message_bytes
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.schedule import GraphJob

OFF_CLOCK = "detections_unmatched"


@dataclass(slots=True)
class _Waiting:
    message: Any
    stamp_ns: int
    arrived_ns: int
    lead_ns: int | None = None
    """Its stamp minus that of the newest image when it came."""


class Pairing:
    """Finds each detection message's image in the buffer, or keeps it until that image comes.

    Only stamps and the order of arrival decide, so a bag pairs alike at any speed. A message that
    finds no image is counted, and `health` is told the likely cause.
    """

    def __init__(
        self, buffer: ImageBuffer, settings: Callable[[], Settings], health: Health
    ) -> None:
        self._images, self._gone = buffer.images, buffer.gone
        self._settings = settings
        self._health = health
        self._waiting: deque[_Waiting] = deque()
        self._leads: deque[int] = deque(maxlen=15)
        self._outcomes: deque[bool] = deque(maxlen=10)
        self._doubt: _Waiting | None = None
        self._first_stamp = 0
        self._zero_taken = False

    @property
    def held_bytes(self) -> int:
        """The memory of the messages that await their images."""
        return sum(message_bytes(each.message) for each in self._waiting)

    def restart(self) -> None:
        """Forget the detections that awaited more images of the old time."""
        if self._images:
            early = [each for each in self._waiting if self._target(each) <= self._images.newest]
            self._health.drop("detections_before_time_jump", count=len(self._waiting) - len(early))
            self._waiting = deque(early)
        for waiting in self._waiting:
            waiting.lead_ns = None
        self._zero_taken = False

    def image_added(self, repeats: bool) -> list[GraphJob]:
        """Return the jobs that the buffer's new image completes; it may repeat a stamp."""
        if repeats:
            self._zero_taken = False
            if self._outcomes and self._settings().pairing == "stamp":
                self._health.warn(
                    "image_stamp_repeats",
                    f"Several images have the stamp {self._images.newest / SECOND:.6f} s, so "
                    "detections get the latest of them, which may not be their own. Make the "
                    "camera stamp each image, or accept this with pairing:=latest.",
                )
        elif len(self._images) == 1:
            self._first_stamp = self._images.newest
        return self._review(final=False)

    def add_detections(self, message: Any, now_ns: int, memory_limit: float) -> list[GraphJob]:
        """Return the message's job, or keep it until the next image decides its fate."""
        waiting = _Waiting(message, stamp_ns(message.header), now_ns)
        if job := self._match(waiting, final=False):
            return [job]
        self._waiting.append(waiting)
        most = min(memory_limit / max(message_bytes(message), 1), MAX_HELD)
        while len(self._waiting) > max(most, 1):
            self._waiting.popleft()
            self._health.drop("detections_without_image")
        return []

    def flush(self) -> list[GraphJob]:
        """Decide on all waiting detections, because no more images come."""
        jobs = self._review(final=True)
        self.explain()
        return jobs

    def explain(self) -> None:
        """Report the offset of detections that have found no image for some time."""
        waiting = self._waiting[-1] if self._waiting else None
        if waiting and waiting.lead_ns is not None and self._target(waiting) not in self._gone:
            self._health.warn(OFF_CLOCK, self._advice(waiting))
        elif self._doubt and not any(self._outcomes):
            self._health.warn(OFF_CLOCK, self._advice(self._doubt))
        self._doubt = None

    def _target(self, waiting: _Waiting) -> int:
        return waiting.stamp_ns - nanoseconds(self._settings().detection_offset)

    def _match(self, waiting: _Waiting, final: bool) -> GraphJob | None:
        if not self._images:
            return None
        if waiting.lead_ns is None:
            waiting.lead_ns = waiting.stamp_ns - self._images.newest
        target, tolerance = self._target(waiting), nanoseconds(self._settings().pairing_tolerance)
        if self._settings().pairing == "latest":
            target = self._images.newest
        elif waiting.stamp_ns == 0 and self._zero_taken and self._images.newest != 0:
            # A simulation's first image is stamped zero, but it does not own all unstamped boxes.
            return None
        image = self._images.nearest(target, tolerance)
        if image is None or not (final or self._images.settled(target, tolerance)):
            return None
        self._zero_taken |= waiting.stamp_ns == 0
        self._outcomes.append(True)
        if all(self._outcomes):
            self._leads.clear()
            self._health.resolve(OFF_CLOCK)
        return GraphJob(image, waiting.message, max(image.arrived_ns, waiting.arrived_ns))

    def _review(self, final: bool) -> list[GraphJob]:
        jobs = []
        window = nanoseconds(self._settings().pairing_window)
        waited, self._waiting = self._waiting, deque()
        for waiting in waited:
            if job := self._match(waiting, final):
                jobs.append(job)
            elif not final and self._may_come(self._target(waiting), window):
                self._waiting.append(waiting)
            else:
                self._give_up(waiting, window)
        return sorted(jobs, key=lambda job: job.image.stamp_ns)

    def _may_come(self, target: int, window: int) -> bool:
        return 0 < target - self._images.newest <= window

    def _give_up(self, waiting: _Waiting, window: int) -> None:
        target, lead = self._target(waiting), waiting.lead_ns
        cause = self._gone.get(target) if waiting.stamp_ns else None
        if lead is None:
            self._health.drop("detections_without_image")
        elif cause:
            self._health.drop(cause, self._late_advice(cause, lead))
        elif waiting.stamp_ns and (
            0 < self._first_stamp - target <= window or self._may_come(target, window)
        ):
            # Its image was sent before we listened, or after the input ended.
            self._doubt = waiting
            self._health.drop("detections_without_image")
        elif sum(self._outcomes) > len(self._outcomes) / 2 and abs(lead) <= window:
            self._health.drop(
                "detections_without_image",
                "Some detections are for images that never arrived here. Large best-effort images "
                "are often lost: make the camera reliable, or start it with the package's Fast "
                "DDS profile.",
            )
        else:
            self._leads.append(lead)
            self._health.drop(OFF_CLOCK, self._advice(waiting))
        self._outcomes.append(False)

    def _advice(self, waiting: _Waiting) -> str:
        lead_ns = waiting.lead_ns or 0
        offset = statistics.median_low(self._leads or [lead_ns]) / SECOND
        if waiting.stamp_ns == 0:
            return (
                f"Detections are stamped zero, an offset of {lead_ns / SECOND:+.3f} s from the "
                "images, so they are not paired. Make the detector copy the image's header, or "
                "set pairing:=latest to give them the latest image."
            )
        tolerance = max(0.6 * (self._images.interval or SECOND // 30) / SECOND, 0.001)
        return (
            f"No image has the detections' stamps, which are at an offset of {offset:+.3f} s from "
            "the newest image when they arrive. Make the detector copy the image's header and use "
            f"the same clock. To pair them as they are, set detection_offset:={offset:.3f} with "
            f"pairing_tolerance:={tolerance:.3f}, or pairing:=latest."
        )

    def _late_advice(self, cause: str, lead_ns: int) -> str:
        lag = self._settings().detection_offset - lead_ns / SECOND
        late = f"Detections are stamped {lag:.3f} s behind the newest image when they arrive"
        if cause == "detections_too_late":
            return (
                f"{late}, and their image is gone. For a slow detector, raise pairing_window "
                f"(now {self._settings().pairing_window:g} s). For one on another clock, set "
                f"detection_offset:={lead_ns / SECOND:.3f}."
            )
        if cause == ImageBuffer.PAST_MEMORY:
            return (
                f"{late}, and their image no longer fitted in memory. Raise pairing_memory (now "
                f"{self._settings().pairing_memory} MB), or send smaller or compressed images."
            )
        return ""
