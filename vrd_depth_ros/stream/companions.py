"""The one way in which an image gets the messages that belong to it, such as its CameraInfo."""

import math
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from vrd_depth_ros.core.stamps import SECOND, Timeline, nanoseconds
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import MAX_REORDERING, BufferedImage, Match, message_bytes

MAX_MESSAGES = 256

Limits = Callable[[Settings], tuple[float, float, float]]
"""A topic's tolerance, grace and longest wait, in seconds; `CompanionTopic` explains them."""

COMPANIONS: dict[str, Limits] = {
    "camera_info": lambda s: (0.02, 0.02, 0.02),
    "sensor_depth": lambda s: (s.sensor_depth_tolerance, 0.25, max(s.pairing_window, 0.25)),
    "scan": lambda s: (0.02, 0.02, 0.02),
    "truth_depth": lambda s: (s.sensor_depth_tolerance, s.pairing_window, s.pairing_window),
}
"""To add a companion, name it here. Each image then has its nearest message in `companions`."""


class CompanionTopic:
    """Gives each image, in order, the message of one topic whose stamp is nearest to its own.

    An image waits only while a message within the *tolerance* of its stamp is still to come, at
    the topic's present rate. It waits for as long as the topic keeps publishing, however late
    that runs, up to the *longest wait*. A topic that is *grace* seconds overdue has stopped, and
    holds up no more images. So a late topic is used, and a slow, latched or dead one costs
    no time.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.expected = False
        """Whether the topic is known to exist; until then, no image waits for it."""
        self.waiting: deque[BufferedImage] = deque()
        self._messages: Timeline[Any] = Timeline()
        self._stamps: deque[int] = deque(maxlen=4)
        self._due_ns: int | None = None
        self._lag_ns = self._heard_ns = 0
        self._in_step = True

    @property
    def interval(self) -> int:
        """The shortest of the last few gaps between stamps; 0 before there are two."""
        return min((late - early for early, late in pairwise(self._stamps)), default=0)

    @property
    def held_bytes(self) -> int:
        """The memory of the messages that are kept for images to come."""
        return sum(map(message_bytes, self._messages.values()))

    def add_message(self, message: Any, now_ns: int, memory_limit: float = math.inf) -> None:
        """Keep a message, and no more older ones than fit in the limit."""
        stamp, self.expected = stamp_ns(message.header), True
        if self._stamps and stamp < self._stamps[-1] - MAX_REORDERING:
            self._messages.clear()
            self._stamps.clear()
        if not self._stamps or stamp > self._stamps[-1]:
            self._stamps.append(stamp)
            # A simulation may run slower than its stamps.
            gap, self._heard_ns = now_ns - (self._heard_ns or now_ns), now_ns
            self._due_ns = now_ns + min(max(self.interval, gap), SECOND)
            own = next((image for image in self.waiting if image.stamp_ns >= stamp), None)
            self._lag_ns = now_ns - own.arrived_ns if own else 0
        self._messages.add(stamp, message)
        most = min(memory_limit / max(message_bytes(message), 1), MAX_MESSAGES)
        while len(self._messages) > max(most, 1):
            self._messages.pop_oldest()

    def add_image(self, image: BufferedImage) -> None:
        """Start an image's wait."""
        if self.expected:
            image.awaited += 1
            self.waiting.append(image)

    def advance(self, now_ns: int, settings: Settings, through: float = -1) -> None:
        """Match the images whose wait is over, and all up to the serial `through`."""
        tolerance, grace, longest = map(nanoseconds, COMPANIONS[self.name](settings))
        while self.waiting:
            image = self.waiting[0]
            if self._due_ns is None:
                self._due_ns = image.arrived_ns + longest - grace
            # By the stamps as well, for a bag whose recorded times stand still.
            overtaken = self.waiting[-1].tick_ns - image.tick_ns > longest
            patient = image.serial > through and not overtaken
            if patient and now_ns < self._deadline(image, tolerance, grace, longest):
                return
            self._match(self.waiting.popleft(), tolerance)

    def _deadline(self, image: BufferedImage, tolerance: int, grace: int, longest: int) -> float:
        """Return until when an image waits."""
        briefly = image.arrived_ns + grace if self._in_step else -math.inf
        if self._messages:
            lead, interval = image.stamp_ns - self._messages.newest, self.interval
            if lead > longest + interval or self._messages.oldest > image.stamp_ns + MAX_REORDERING:
                return briefly  # The two topics are not at the same time, as after a jump.
            if lead <= 0:
                return -math.inf
            if lead <= min(tolerance, (interval or tolerance) / 2) or lead < interval - tolerance:
                # Nothing nearer will come. Held as long as the others, the image keeps its pace.
                return image.arrived_ns + min(self._lag_ns, longest)
        return min(max(briefly, (self._due_ns or 0) + grace), image.arrived_ns + longest)

    def _match(self, image: BufferedImage, tolerance: int) -> None:
        image.awaited -= 1
        stamp = self._messages.nearest_stamp(image.stamp_ns)
        self._in_step = stamp is not None and abs(stamp - image.stamp_ns) <= tolerance
        if stamp is not None:
            image.attach(self.name, Match(self._messages[stamp], stamp - image.stamp_ns))
            while len(self._messages) > 2 and self._messages.oldest < stamp:
                self._messages.pop_oldest()
