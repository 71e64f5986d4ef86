"""The world's own clock and odometer, which only go forward, whatever the cameras' stamps do."""

import math
from dataclasses import dataclass

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.stamps import SECOND

LOOK = 0.3
"""Seconds of one camera that count as one look. Frames closer together share their faults."""
_LONGEST_GAP, _LONGEST_STEP = 2.0, 2.0
_MAX_CAMERAS = 64


@dataclass(frozen=True)
class Moment:
    """When a view was taken, and how much it counts."""

    clock: float = 0.0
    """Seconds for which the cameras have been looking."""
    travel: float = 0.0
    """Metres that they have moved."""
    weight: float = 1.0
    """From 0, for a frame that came twice, to 1 for a whole look."""
    novelty: float = 1.0
    """From 0 to 1: how far the camera has moved or turned since its last frame."""


class Cameras:
    """Keeps each camera's last frame. Cameras that run side by side do not speed up the clock."""

    def __init__(self) -> None:
        self.now = Moment()
        self._last: dict[str, tuple[int, Pose, Moment]] = {}

    def advance(self, name: str, stamp_ns: int, pose: Pose) -> Moment:
        """Return the moment of a frame, given the camera's pose in a continuous frame."""
        now = self.now
        then_ns, before, then = self._last.pop(name, (stamp_ns - SECOND, pose, now))
        seconds = (stamp_ns - then_ns) / SECOND
        # A camera that gives no stamps, or a bag that starts again.
        seconds = LOOK if seconds < 0 or stamp_ns == 0 else min(seconds, _LONGEST_GAP)
        step = min(math.dist(pose[:3, 3].tolist(), before[:3, 3].tolist()), _LONGEST_STEP)
        turn = math.dist(pose[:3, 2].tolist(), before[:3, 2].tolist())
        own = Moment(
            max(then.clock + seconds, now.clock - LOOK),
            max(then.travel + step, now.travel - LOOK),
        )
        self._last[name] = stamp_ns, pose, own
        if len(self._last) > _MAX_CAMERAS:
            del self._last[next(iter(self._last))]
        self.now = Moment(
            max(own.clock, now.clock),
            max(own.travel, now.travel),
            min(seconds / LOOK, 1.0),
            min((step + turn) / 0.05, 1.0),
        )
        return self.now

    def last_pose(self, name: str) -> Pose | None:
        """Return where a camera was at its last frame."""
        return self._last[name][1] if name in self._last else None
