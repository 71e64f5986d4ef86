"""What a stream works on next: one policy for a robot, and one for a bag."""

import math
import statistics
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.buffer import BufferedImage, ImageBuffer
from vrd_depth_ros.stream.health import Health

MAX_BACKLOG = 16
BUSY = 0.8
"""The node is busy if a graph for every detection message would take this much of its time."""
REGULAR = 0.85
"""The detector has a stride if this many of its recent steps are equal."""
STARVED = 12
"""Frame times after which an output that has had nothing goes first."""


@dataclass(frozen=True, eq=False, slots=True)
class GraphJob:
    """A detection message and its own image. The job of making depth is just the image."""

    image: BufferedImage
    message: Any
    arrived_ns: int
    """When the later of the two came."""


class RateLimit:
    """Lets events through at a mean rate, forgiving a little jitter."""

    def __init__(self, slack: float) -> None:
        self._slack = slack
        self._due: float | None = None

    def admit(self, tick_ns: int, rate: float) -> bool:
        """Tell whether an event at this time may pass; a rate of 0 passes all."""
        if rate <= 0:
            self._due = None
            return True
        period = SECOND / rate
        due = tick_ns if self._due is None else self._due
        if tick_ns < due - self._slack * period:
            return False
        self._due = max(due, tick_ns) + period
        return True


class Schedule(ABC):
    """The queues of images and of graph jobs, thinned to `max_rate`. Its caller locks it.

    A subclass is a policy: it says what time it is, how much may be held, and what comes next.
    Work is chosen only in `take`, so a message that comes during a job cannot undo that job.
    """

    def __init__(self, health: Health, clock: Callable[[], int]) -> None:
        self.depth_wanted = True
        self.costs: dict[str, deque[int]] = {n: deque(maxlen=9) for n in ("encode", "relate")}
        """The nanoseconds that the last few steps of each kind took."""
        self._health, self._clock = health, clock
        self._images: deque[BufferedImage] = deque()
        self._graphs: deque[GraphJob] = deque()
        self._depth_limit, self._graph_limit = RateLimit(0.1), RateLimit(0.25)
        self._admitted = self._served = 0
        self._last_detected = -2

    @abstractmethod
    def now(self, recorded_ns: int = 0) -> int:
        """Return the stream's time; a bag's player passes each message's recorded time."""

    @abstractmethod
    def waited(self, since_ns: int) -> int:
        """Return the part of a result's latency that went by before its work began."""

    @abstractmethod
    def companion_clock(self, now_ns: int, tick_ns: int) -> int:
        """Return the time on which waits for companions run, given the newest image's tick."""

    @abstractmethod
    def memory_limit(self, settings: Settings) -> float:
        """Return the bytes that the stream may hold."""

    @abstractmethod
    def take(self, settings: Settings) -> BufferedImage | GraphJob | None:
        """Remove and return the next job, if one is ready."""

    @abstractmethod
    def restart(self, cause: str) -> None:
        """Deal with the queued work when the stream starts over."""

    @property
    def frame_ns(self) -> int:
        """What depth and a graph take together; medians, so that one stall changes nothing."""
        return sum(statistics.median_low(each) for each in self.costs.values() if each)

    def add_image(self, image: BufferedImage, max_rate: float) -> None:
        """Queue an image for depth."""
        if self._depth_limit.admit(image.tick_ns, max_rate):
            image.number = self._admitted = self._admitted + 1
            self._images.append(image)
        else:
            self._health.drop("image_over_max_rate")

    def add_graph(self, job: GraphJob, max_rate: float) -> None:
        """Queue a detection message for its graph."""
        image = job.image
        follows, self._last_detected = image.serial == self._last_detected + 1, image.serial
        # When every image has detections, the limit picks those that depth has picked already.
        if (follows and not image.number) or not self._graph_limit.admit(image.tick_ns, max_rate):
            self._health.drop("detections_over_max_rate")
        else:
            image.jobs += 1
            self._graphs.append(job)

    def _remove(self, job: GraphJob, cause: str = "") -> GraphJob:
        self._graphs.remove(job)
        job.image.jobs -= 1
        if cause:
            self._health.drop(cause)
        return job


class ReplaySchedule(Schedule):
    """Serves everything, in order, by the bag's clock: an image's depth, and then its graphs."""

    _recorded_ns = 0

    def now(self, recorded_ns: int = 0) -> int:
        self._recorded_ns = max(self._recorded_ns, recorded_ns)
        return self._recorded_ns

    def waited(self, since_ns: int) -> int:
        return 0

    def companion_clock(self, now_ns: int, tick_ns: int) -> int:
        """Follow the stamps, so that it does not matter how slowly the bag was recorded."""
        return tick_ns

    def memory_limit(self, settings: Settings) -> float:
        return math.inf

    def take(self, settings: Settings) -> BufferedImage | GraphJob | None:
        image = self._images[0] if self._images else None
        job = self._graphs[0] if self._graphs else None
        if job and not job.image.awaited and not (image and image.serial <= job.image.serial):
            return self._remove(job)
        return self._images.popleft() if image and not image.awaited else None

    def restart(self, cause: str) -> None:
        """Keep it all."""


class LiveSchedule(Schedule):
    """Serves as much as the processor can, and the newest.

    While there is time for every detection message, each gets its graph in turn, and the time
    left goes to the depth of the newest image. When there is not, the node is *busy*, and encodes
    only images that will give a graph too. If the detector takes every Nth image, that is the
    newest of those, so its depth is fresh and its graph follows when its detections come. If the
    detector keeps no such stride, or nobody wants depth, it is the newest image whose detections
    have come. Whatever happens, an output that has had nothing for twelve frame times goes next.
    """

    def __init__(self, health: Health, clock: Callable[[], int]) -> None:
        super().__init__(health, clock)
        self._detected: deque[tuple[int, int]] = deque(maxlen=21)
        """The serial and the tick of each image that lately got detections."""
        self._stride = self._detected_ns = self._depth_ns = self._graph_ns = 0
        self._related = -1
        """The image of the last graph. More detections of it do not hold up depth."""

    def now(self, recorded_ns: int = 0) -> int:
        return self._clock()

    def waited(self, since_ns: int) -> int:
        return self._clock() - since_ns

    def companion_clock(self, now_ns: int, tick_ns: int) -> int:
        return now_ns

    def memory_limit(self, settings: Settings) -> float:
        return settings.pairing_memory * 2**20

    def add_image(self, image: BufferedImage, max_rate: float) -> None:
        super().add_image(image, max_rate)
        self._prune()

    def add_graph(self, job: GraphJob, max_rate: float) -> None:
        if job.image.detected is None:
            self._detected.append((job.image.serial, job.image.tick_ns))
            self._detected_ns = self.now()
            steps = Counter(late[0] - early[0] for early, late in pairwise(self._detected))
            step, count = steps.most_common(1)[0] if steps else (0, 0)
            regular = count >= max(REGULAR * steps.total(), 2) and step > 0
            self._stride = step if regular and (step == 1 or not max_rate) else 0
        for earlier in [each for each in self._graphs if each.image is job.image]:
            self._remove(earlier, "detections_skipped")
        super().add_graph(job, max_rate)

    def restart(self, cause: str) -> None:
        self._health.drop(f"image_{cause}", count=self._admitted - self._served)
        self._served = self._admitted
        for job in list(self._graphs):
            self._remove(job, f"detections_{cause}")
        self._images.clear()
        self._detected.clear()
        self._stride = 0

    def take(self, settings: Settings) -> BufferedImage | GraphJob | None:
        now, frame = self.now(), self.frame_ns
        busy = self._is_busy(now, frame, settings.max_rate)
        self._prune()
        images = [image for image in self._images if not image.awaited]
        expected = next(filter(self._is_expected, images), None)
        fresh = expected or (images[-1] if images and self.depth_wanted else None)
        graphs = [job for job in self._graphs if not job.image.awaited]
        encoded = next((job for job in graphs if job.image.encoded), None)
        ahead = busy and self._stride and self.depth_wanted

        depth_starved = busy and now - STARVED * frame > self._depth_ns <= self._graph_ns
        repeats = encoded and encoded.image.serial == self._related
        if fresh and self.depth_wanted and (depth_starved or repeats):
            return self._take_depth(fresh)
        if ahead and not encoded and now - self._graph_ns <= STARVED * frame:
            # Going back for a skipped image would cost a fresh one its turn.
            for job in [job for job in graphs if not job.image.was_encoded]:
                if not self._gives_depth(job.image):
                    self._remove(job, "detections_skipped")
                elif not expected:
                    continue
                graphs.remove(job)
        if not graphs:
            image = fresh if not busy else expected if ahead else None
            return image and self._take_depth(image)
        job = (encoded or graphs[-1]) if busy else graphs[-MAX_BACKLOG:][0]
        for passed in graphs[: graphs.index(job)]:
            self._remove(passed, "detections_skipped")
        if self._gives_depth(job.image) and not job.image.encoded:
            return self._take_depth(job.image)
        self._graph_ns, self._related = now, job.image.serial
        return self._remove(job)

    def _is_busy(self, now_ns: int, frame_ns: float, max_rate: float) -> bool:
        if len(self._detected) < MAX_BACKLOG // 2:  # A short burst is served whole.
            return False
        period = (self._detected[-1][1] - self._detected[0][1]) / (len(self._detected) - 1)
        period = max(period, SECOND / max_rate if max_rate else 0)
        silence = now_ns - self._detected_ns
        if silence > 3 * period + SECOND:
            self._detected.clear()
            self._stride = 0
        return frame_ns > BUSY * period and silence < 3 * frame_ns

    def _gives_depth(self, image: BufferedImage) -> bool:
        return (image.number or 0) > self._served

    def _is_expected(self, image: BufferedImage) -> bool:
        """Tell whether the detector's stride lands on an image."""
        return bool(self._stride) and (image.serial - self._detected[-1][0]) % self._stride == 0

    def _prune(self) -> None:
        """Forget what can never be served, so that it holds no memory."""
        for job in [job for job in self._graphs if job.image.released == ImageBuffer.PAST_MEMORY]:
            self._remove(job, "detections_skipped")
        fresh = list(filter(self._gives_depth, self._images))
        ready = [each for each in fresh if not each.awaited]
        expected = [each for each in ready if self._is_expected(each) and not each.released]
        keep = (*expected[-1:], *ready[-1:])
        self._images = deque(each for each in fresh if each.awaited or each in keep)

    def _take_depth(self, image: BufferedImage) -> BufferedImage:
        number = image.number or 0
        if self.depth_wanted:
            self._health.drop("image_skipped", count=number - self._served - 1)
        self._served, self._depth_ns = number, self.now()
        return image
