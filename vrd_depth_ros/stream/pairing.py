"""The one rule that gives each detection message its own image, or says why it has none."""

import statistics
from collections import deque
from dataclasses import dataclass
from typing import Any

from vrd_depth_ros.core.stamps import SECOND, Timeline, nanoseconds
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.slots import Pair, Shot

MAX_HELD = 1024
MAX_REORDERING = SECOND // 4
"""An unseen stamp this little behind the newest is a late frame, not a jump in time."""
MEGABYTE = 1 << 20
OFF_CLOCK = "detections_unmatched"


@dataclass(slots=True)
class _Waiting:
    message: Any
    stamp_ns: int
    arrived_ns: int
    lead_ns: int | None = None
    """Its stamp minus that of the newest image when it came."""


class Pairing:
    """Keeps images for late detections, and detections for late images.

    Only stamps and the order of arrival decide, so a bag pairs alike at any speed.
    """

    def __init__(self, settings: Settings, health: Health, lossless: bool = False) -> None:
        self.settings = settings
        self._health = health
        self._lossless = lossless
        self._images: Timeline[Shot] = Timeline()
        self._bytes = 0
        self._waiting: deque[_Waiting] = deque()
        self._gone: dict[int, str] = {}
        self._leads: deque[int] = deque(maxlen=15)
        self._outcomes: deque[bool] = deque(maxlen=10)
        self._doubt: _Waiting | None = None
        self._first_stamp = 0
        self._zero_taken = False

    def jumps_back(self, stamp_ns: int) -> bool:
        """Tell whether an image with this stamp means that time started again."""
        behind = self._images.newest - stamp_ns if self._images else 0
        return behind > MAX_REORDERING or (behind > 0 and stamp_ns in self._images)

    def restart(self) -> None:
        """Forget the old time's images, and the detections that awaited more of them."""
        if self._images:
            early = [each for each in self._waiting if self._target(each) <= self._images.newest]
            self._health.drop("detections_before_time_jump", count=len(self._waiting) - len(early))
            self._waiting = deque(early)
        for waiting in self._waiting:
            waiting.lead_ns = None
        while self._images:
            self._release("detections_before_time_jump")
        self._zero_taken = False

    def add_image(self, shot: Shot) -> list[Pair]:
        """Keep an image, and return the pairs that it completes."""
        if not self._images:
            self._first_stamp = shot.stamp_ns
        elif shot.stamp_ns in self._images:
            twin = self._images[shot.stamp_ns]
            twin.expired = True
            self._bytes -= twin.size_bytes
            self._zero_taken = False
            if self._outcomes and self.settings.pairing == "stamp":
                self._health.warn(
                    "image_stamp_repeats",
                    f"Several images have the stamp {shot.stamp_ns / SECOND:.6f} s, so detections "
                    "get the latest of them, which may not be their own. Make the camera stamp "
                    "each image, or accept this with pairing:=latest.",
                )
        self._images.add(shot.stamp_ns, shot)
        self._bytes += shot.size_bytes
        pairs = self._review(final=False)
        self._expire()
        return pairs

    def add_broken(self, stamp_ns: int) -> None:
        """Note an image that was refused, so that its detections raise no second alarm."""
        self._remember(stamp_ns, "detections_of_bad_image")

    def add_detections(self, message: Any, stamp_ns: int, arrived_ns: int) -> list[Pair]:
        """Return the message's pair, or keep it until the next image decides its fate."""
        waiting = _Waiting(message, stamp_ns, arrived_ns)
        if pair := self._match(waiting, final=False):
            return [pair]
        self._waiting.append(waiting)
        if len(self._waiting) > MAX_HELD:
            self._waiting.popleft()
            self._health.drop("detections_without_image")
        return []

    def flush(self) -> list[Pair]:
        """Decide on all waiting detections, because no more images come."""
        pairs = self._review(final=True)
        self.explain()
        return pairs

    def explain(self) -> None:
        """Report the offset of detections that have found no image for some time."""
        waiting = self._waiting[-1] if self._waiting else None
        if waiting and waiting.lead_ns is not None and self._target(waiting) not in self._gone:
            self._health.warn(OFF_CLOCK, self._advice(waiting))
        elif self._doubt and not any(self._outcomes):
            self._health.warn(OFF_CLOCK, self._advice(self._doubt))
        self._doubt = None

    def _target(self, waiting: _Waiting) -> int:
        return waiting.stamp_ns - nanoseconds(self.settings.detection_offset)

    def _match(self, waiting: _Waiting, final: bool) -> Pair | None:
        if not self._images:
            return None
        if waiting.lead_ns is None:
            waiting.lead_ns = waiting.stamp_ns - self._images.newest
        target, tolerance = self._target(waiting), nanoseconds(self.settings.pairing_tolerance)
        if self.settings.pairing == "latest":
            target = self._images.newest
        elif waiting.stamp_ns == 0 and self._zero_taken and self._images.newest != 0:
            # A simulation's first image is stamped zero, but it does not own all unstamped boxes.
            return None
        shot = self._images.nearest(target, tolerance)
        if shot is None or not (final or self._images.settled(target, tolerance)):
            return None
        self._zero_taken |= waiting.stamp_ns == 0
        self._outcomes.append(True)
        if all(self._outcomes):
            self._leads.clear()
            self._health.resolve(OFF_CLOCK)
        return Pair(shot, waiting.message, max(shot.arrived_ns, waiting.arrived_ns))

    def _review(self, final: bool) -> list[Pair]:
        pairs = []
        window = nanoseconds(self.settings.pairing_window)
        waited, self._waiting = self._waiting, deque()
        for waiting in waited:
            if pair := self._match(waiting, final):
                pairs.append(pair)
            elif not final and self._may_come(self._target(waiting), window):
                self._waiting.append(waiting)
            else:
                self._give_up(waiting, window)
        return sorted(pairs, key=lambda pair: pair.shot.stamp_ns)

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
        lag = self.settings.detection_offset - lead_ns / SECOND
        late = f"Detections are stamped {lag:.3f} s behind the newest image when they arrive"
        if cause == "detections_too_late":
            return (
                f"{late}, and their image is gone. For a slow detector, raise pairing_window "
                f"(now {self.settings.pairing_window:g} s). For one on another clock, set "
                f"detection_offset:={lead_ns / SECOND:.3f}."
            )
        if cause == "detections_past_memory":
            return (
                f"{late}, and their image no longer fitted in memory. Raise pairing_memory (now "
                f"{self.settings.pairing_memory} MB), or send smaller or compressed images."
            )
        return ""

    def _expire(self) -> None:
        # The image before the newest stays, however slow the camera is.
        start = self._images.newest - nanoseconds(self.settings.pairing_window)
        while len(self._images) > MAX_HELD or (
            len(self._images) > 2 and self._images.oldest < start
        ):
            self._release("detections_too_late")
        cap = self.settings.pairing_memory * MEGABYTE
        while not self._lossless and len(self._images) > 1 and self._bytes > cap:
            self._release("detections_past_memory")

    def _release(self, cause: str) -> None:
        shot = self._images.pop_oldest()
        shot.expired = True
        self._bytes -= shot.size_bytes
        self._remember(shot.stamp_ns, cause)

    def _remember(self, stamp_ns: int, cause: str) -> None:
        self._gone.pop(stamp_ns, None)
        self._gone[stamp_ns] = cause
        if len(self._gone) > MAX_HELD:
            del self._gone[next(iter(self._gone))]
