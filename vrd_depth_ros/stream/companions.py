"""Finds each image's CameraInfo and sensor depth, which come just before or after it."""

from collections import deque
from typing import Any

from vrd_depth_ros.camera.calibration import Calibration
from vrd_depth_ros.core.stamps import SECOND, Timeline, nanoseconds
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.pairing import MAX_REORDERING
from vrd_depth_ros.stream.slots import Shot

INFO_TOLERANCE = SECOND // 50
INFO_WAIT = SECOND // 50
DEPTH_WAIT = SECOND // 4
MAX_HELD = 64
STREAK = 3
"""Images in a row with a CameraInfo of their own, after which the next waits for one."""
PATIENCE = 30
"""Images without any sensor depth message, after which none waits for one."""


class Companions:
    """Marks images ready, in order, when what belongs to them has come or is overdue.

    Live, the waits are short and by the clock. Lossless, an image waits for the next one, and for
    sensor depth as long as for detections.
    """

    def __init__(self, settings: Settings, health: Health, lossless: bool) -> None:
        self.settings = settings
        self._health = health
        self._lossless = lossless
        self._waiting: deque[Shot] = deque()
        self._infos: Timeline[Calibration] = Timeline()
        self._latest_info: Calibration | None = None
        self._info_streak = STREAK
        self._depths: Timeline[Any] = Timeline()
        self._patience = 0
        self._depth_expected = False

    @property
    def waiting(self) -> bool:
        """Whether an image is not ready yet."""
        return bool(self._waiting)

    def add_image(self, shot: Shot) -> None:
        """Start an image's wait."""
        shot.calibration = self._latest_info
        self._waiting.append(shot)
        self._patience = max(self._patience - 1, 0)

    def add_info(self, stamp_ns: int, calibration: Calibration) -> None:
        """Keep a calibration."""
        self._latest_info = calibration
        self._keep(self._infos, stamp_ns, calibration)

    def add_depth(self, stamp_ns: int, message: Any) -> None:
        """Keep a sensor depth message, undecoded."""
        self._depth_expected, self._patience = True, PATIENCE
        self._keep(self._depths, stamp_ns, message)

    def expect_depth(self) -> None:
        """Let the first images wait for sensor depth, although none has come yet."""
        if not self._depth_expected:
            self._depth_expected, self._patience = True, PATIENCE

    def advance(self, now_ns: int) -> None:
        """Complete the images whose wait is over."""
        while self._waiting and self._may_go(self._waiting[0], now_ns):
            self._complete(self._waiting.popleft())

    def flush(self) -> None:
        """Complete every image with what has come."""
        while self._waiting:
            self._complete(self._waiting.popleft())

    def rewind(self, stamp_ns: int) -> None:
        """Forget the messages of the old time, now that images have jumped back to this stamp."""
        for timeline in (self._infos, self._depths):
            if timeline and timeline.newest > stamp_ns + MAX_REORDERING:
                timeline.clear()

    def _keep(self, timeline: Timeline[Any], stamp_ns: int, item: Any) -> None:
        if timeline and stamp_ns < timeline.newest - MAX_REORDERING:
            # Time jumped back, and this topic is the first to show it.
            if self._waiting and self._waiting[-1].stamp_ns > stamp_ns + MAX_REORDERING:
                self.flush()
            timeline.clear()
        timeline.add(stamp_ns, item)
        if len(timeline) > MAX_HELD:
            timeline.pop_oldest()

    def _may_go(self, shot: Shot, now_ns: int) -> bool:
        tolerance = nanoseconds(self.settings.sensor_depth_tolerance)
        has_depth = not self._patience or self._depths.settled(shot.stamp_ns, tolerance)
        if self._lossless:
            newest = self._waiting[-1]
            overdue = newest.tick_ns - shot.tick_ns > nanoseconds(self.settings.pairing_window)
            return newest is not shot and (has_depth or overdue)
        waited = now_ns - shot.arrived_ns
        has_info = self._info_streak < STREAK or self._infos.settled(shot.stamp_ns, INFO_TOLERANCE)
        return (has_depth or waited >= DEPTH_WAIT) and (has_info or waited >= INFO_WAIT)

    def _complete(self, shot: Shot) -> None:
        shot.ready = True
        own = self._infos.nearest(shot.stamp_ns, INFO_TOLERANCE)
        self._info_streak = self._info_streak + 1 if own else 0
        shot.calibration = own or shot.calibration or self._latest_info
        if not self._depth_expected:
            return
        tolerance = nanoseconds(self.settings.sensor_depth_tolerance)
        shot.sensor_depth = self._depths.nearest(shot.stamp_ns, tolerance)
        if shot.sensor_depth is None:
            self._health.drop("sensor_depth_missing", self._advice(shot))
        while len(self._depths) > 4 and self._depths.oldest < shot.stamp_ns - tolerance:
            self._depths.pop_oldest()

    def _advice(self, shot: Shot) -> str:
        if not (self._patience and self._depths):
            return (
                "No sensor depth arrives, so depth is predicted. Check the depth camera's driver."
            )
        ends = (self._depths.oldest, self._depths.newest)
        offset = min((end - shot.stamp_ns for end in ends), key=abs) / SECOND
        return (
            f"An image has no sensor depth within {self.settings.sensor_depth_tolerance:g} s of "
            f"its stamp (depth at hand is {offset:+.3f} s off), so its depth is predicted. "
            "Synchronise the two streams in the driver, or raise sensor_depth_tolerance."
        )
