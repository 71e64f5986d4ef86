"""The queues of a stream: messages go in, and come out as jobs."""

from typing import Any

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.image import check_image, is_view
from vrd_depth_ros.model.runner import SLOTS
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.companions import Companions
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.pairing import MEGABYTE, Pairing
from vrd_depth_ros.stream.schedule import Schedule
from vrd_depth_ros.stream.slots import Pair, Shot

SILENCE = 3.0
"""Seconds without a message after which a topic counts as stopped."""


class Intake:
    """Pairing, waiting and scheduling together. It decodes nothing, and its caller locks it."""

    def __init__(self, settings: Settings, health: Health, lossless: bool) -> None:
        self.pairing = Pairing(settings, health, lossless)
        self.companions = Companions(settings, health, lossless)
        self.schedule = Schedule(SLOTS, health, lossless)
        self._settings = settings
        self._health = health
        self._lossless = lossless
        self._last: Shot | None = None
        self._epoch = 0
        self._image_gap = 0.0
        self._unpaired_since: int | None = None
        self._first_image_ns = 0

    def configure(self, settings: Settings) -> None:
        """Use these settings from now on."""
        self._settings = self.pairing.settings = self.companions.settings = settings

    def add_image(self, message: Any, now_ns: int, self_detected: bool) -> None:
        """Queue an image, or refuse it from its header."""
        shot = Shot(message, stamp_ns(message.header), len(message.data), now_ns)
        try:
            check_image(message)
        except InputError as error:
            self.refuse(shot, error)
            return
        if last := self._last:
            if self.pairing.jumps_back(shot.stamp_ns):
                self._jump(last.stamp_ns - shot.stamp_ns)
                self.companions.rewind(shot.stamp_ns)
            elapsed = shot.stamp_ns - last.stamp_ns
            shot.serial = last.serial + 1
            shot.tick_ns = last.tick_ns + (elapsed if elapsed > 0 else now_ns - last.arrived_ns)
            self._image_gap = (now_ns - last.arrived_ns) / SECOND
        else:
            self._first_image_ns = now_ns
        shot.epoch, self._last = self._epoch, shot
        self.companions.add_image(shot)
        self.schedule.add_shot(shot, self._settings.max_rate)
        self._queue(self.pairing.add_image(shot))
        if self_detected and shot.turn:
            self.schedule.add_pair(Pair(shot, None, now_ns), max_rate=0)

    def add_detections(self, message: Any, now_ns: int) -> None:
        """Queue a detection message."""
        if self._unpaired_since is None:
            self._unpaired_since = now_ns
        self._queue(self.pairing.add_detections(message, stamp_ns(message.header), now_ns))

    def claim_slot(self, shot: Shot, frame: Frame) -> int:
        """Return a slot for an image. Decoded copies may add a quarter to `pairing_memory`."""
        copies = 0 if is_view(shot.message) else frame.rgb.nbytes
        copies += 0 if frame.sensor_depth is None else frame.sensor_depth.nbytes
        budget = self._settings.pairing_memory * MEGABYTE // 4
        return self.schedule.claim_slot(shot, most=max(budget // max(copies, 1), 2))

    def refuse(self, shot: Shot, error: InputError) -> None:
        """Count an image that cannot be decoded, and say why."""
        shot.broken = True
        self.pairing.add_broken(shot.stamp_ns)
        self._health.drop("bad_image", f"An image was dropped. {error}")

    def flush(self) -> None:
        """End every wait."""
        self.companions.flush()
        self._queue(self.pairing.flush())

    def restart(self, cause: str) -> None:
        """Start a new stretch of time; only a lossless stream still serves the old one's work."""
        self._epoch += 1
        self.companions.flush()
        self.pairing.restart()
        if not self._lossless:
            self.schedule.restart(cause)

    def check(self, now_ns: int) -> None:
        """Report inputs that have stopped, and detections that find no image."""
        images, detections = self._health.silence("image"), self._health.silence("detections")
        if images is None:
            return
        if self._unpaired_since is not None and now_ns - self._unpaired_since > 2 * SECOND:
            self.pairing.explain()
        if self._stopped(images):
            message = f"The last image came {images:.0f} s ago. Check the camera's driver."
            self._health.warn("no_images", message)
            return
        self._health.resolve("no_images")
        if self._last and now_ns - self._first_image_ns > SILENCE * SECOND:
            if detections is None or self._stopped(detections):
                since = "yet" if detections is None else f"for {detections:.0f} s"
                self._health.warn(
                    "no_detections",
                    f"No detections have arrived {since}, so there is depth but no scene graph. "
                    "Check that the detector runs, and remap detections to its topic.",
                )
            else:
                self._health.resolve("no_detections")

    def _stopped(self, silence: float) -> bool:
        return silence > max(SILENCE, 2 * min(self._image_gap, 30))

    def _jump(self, distance_ns: int) -> None:
        self._health.warn(
            "time_jump",
            f"Time jumped back by {distance_ns / SECOND:.3f} s, so queues and tracks start again. "
            "If no bag looped and no simulator was reset, check that only one camera publishes on "
            "the image topic.",
        )
        self.restart("before_time_jump")

    def _queue(self, pairs: list[Pair]) -> None:
        for pair in pairs:
            self._unpaired_since = None
            self.schedule.add_pair(pair, self._settings.max_rate)
