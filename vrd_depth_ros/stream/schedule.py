"""What a stream works on next, and which encoded frames keep their slots."""

import statistics
from collections import deque
from collections.abc import Callable
from itertools import pairwise

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.slots import Pair, Shot

MAX_BACKLOG = 16
BUSY = 0.7
"""The share of our time, asked for by detections, above which only the newest are served."""
RECENT = 8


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


class Schedule:
    """Orders the work.

    Lossless, everything is served in order. Live, images with detections go first, depth takes
    the newest image, and neither starves the other.
    """

    def __init__(self, slots: int, health: Health, lossless: bool) -> None:
        self.depth_wanted = True
        self._health = health
        self._lossless = lossless
        self._ring: list[Shot | None] = [None] * slots
        self._shots: deque[Shot] = deque()
        self._pairs: deque[Pair] = deque()
        self._depth_limit, self._graph_limit = RateLimit(0.1), RateLimit(0.25)
        self._turns = self._served_turn = 0
        # Graphs since the last depth, and older images encoded since the newest was.
        self._graphs = self._catch_ups = 0
        self._serials: deque[int] = deque(maxlen=RECENT)
        self._arrivals: deque[int] = deque(maxlen=MAX_BACKLOG)
        self._costs: deque[int] = deque([0], maxlen=RECENT)

    def add_shot(self, shot: Shot, max_rate: float) -> None:
        """Queue an image for depth."""
        if not self._depth_limit.admit(shot.tick_ns, max_rate):
            self._health.drop("image_over_max_rate")
            return
        self._turns += 1
        shot.turn = self._turns
        if self.depth_wanted or self._every_frame_detected():
            self._shots.append(shot)
        else:
            self._shots.clear()
            self._served_turn = shot.turn

    def add_pair(self, pair: Pair, max_rate: float) -> None:
        """Queue a detection message for its graph."""
        shot = pair.shot
        follows = bool(self._serials) and shot.serial == self._serials[-1] + 1
        self._serials.append(shot.serial)
        # When every image has detections, the limit picks those that depth has picked already.
        if (follows and shot.turn is None) or not self._graph_limit.admit(shot.tick_ns, max_rate):
            self._health.drop("detections_over_max_rate")
            return
        self._arrivals.append(pair.arrived_ns)
        self._pairs.append(pair)

    def restart(self, cause: str) -> None:
        """Drop the queued work."""
        self._health.drop(f"image_{cause}", count=self._turns - self._served_turn)
        self._health.drop(f"detections_{cause}", count=len(self._pairs))
        self._served_turn = self._turns
        self._shots.clear()
        self._pairs.clear()

    def peek(self) -> Shot | Pair | None:
        """Drop what newer work has superseded, and return the next job."""
        if not self._lossless:
            while len(self._shots) > 1 and self._shots[1].ready:
                self._shots.popleft()
            self._thin_pairs()
        shot = self._shots[0] if self._shots and self._shots[0].ready else None
        pair = self._pairs[0] if self._pairs and self._pairs[0].shot.ready else None
        if pair is None:
            return shot
        if self._lossless:
            return shot if self._gives_depth(pair.shot) else pair
        if shot and self._depth_is_due(pair):
            return shot
        return pair.shot if self._gives_depth(pair.shot) else pair

    def take(self) -> Shot | Pair | None:
        """Remove and return the next job."""
        job = self.peek()
        if isinstance(job, Pair):
            self._pairs.popleft()
            self._graphs += 1
            self._catch_ups += job.shot.encoded is None
            # The detector has passed older images, so their pictures need not stay in memory.
            self._free(lambda holder: holder.serial < job.shot.serial)
        elif job and job.turn:
            if self.depth_wanted:
                self._health.drop("image_skipped", count=job.turn - self._served_turn - 1)
            self._served_turn, self._graphs = job.turn, 0
            self._catch_ups = (
                self._catch_ups + 1 if self._shots and job is not self._shots[0] else 0
            )
            while self._shots and not self._gives_depth(self._shots[0]):
                self._shots.popleft()
        return job

    def claim_slot(self, shot: Shot, most: int) -> int:
        """Give an image a slot, evicting the oldest so that at most `most` are taken."""
        self._free(lambda holder: holder.expired)
        serials = sorted(holder.serial for holder in self._ring if holder)
        excess = len(serials) + 1 - min(most, len(self._ring))
        if excess > 0:
            self._free(lambda holder: holder.serial <= serials[excess - 1], spare_paired=False)
        slot = self._ring.index(None)
        self._ring[slot] = shot
        return slot

    def record(self, shot: Shot, encoded: EncodedFrame, cost_ns: int) -> None:
        """Keep an image's encoding, and how long a graph takes that has to start with one."""
        shot.encoded, shot.visited = encoded, True
        self._costs.append(cost_ns)

    def _free(self, doomed: Callable[[Shot], bool], spare_paired: bool = True) -> None:
        spared = {pair.shot for pair in self._pairs} if spare_paired else set()
        for slot, holder in enumerate(self._ring):
            if holder and doomed(holder) and holder not in spared:
                holder.encoded = self._ring[slot] = None

    def _depth_is_due(self, pair: Pair) -> bool:
        if pair.shot.encoded:
            return self._graphs >= MAX_BACKLOG
        return self._catch_ups >= (1 if self._load() > BUSY else 3)

    def _gives_depth(self, shot: Shot) -> bool:
        return shot.turn is not None and shot.turn > self._served_turn

    def _every_frame_detected(self) -> bool:
        serials = self._serials
        return len(serials) == RECENT and 0 < serials[-1] - serials[0] <= RECENT

    def _load(self) -> float:
        """Return the share of our time that a graph for every detection message would take."""
        if len(self._arrivals) < RECENT:
            return 0.0
        # Medians, so that neither a short burst nor a stall changes the verdict.
        interval = statistics.median_high(late - early for early, late in pairwise(self._arrivals))
        return statistics.median_low(self._costs) / max(interval, 1)

    def _thin_pairs(self) -> None:
        ready = [pair for pair in self._pairs if pair.shot.ready]
        keep = ready[-MAX_BACKLOG:]
        if not all(pair.shot.encoded for pair in keep) and (load := self._load()) > BUSY:
            newest = ready[-1].shot
            # Encoded images cost little. One that lost its slot keeps graphs coming when all do.
            evicted = [pair for pair in keep if pair.shot.visited and not pair.shot.encoded]
            keep = [pair for pair in keep if pair.shot.encoded] + evicted[-1:]
            # Going back for a skipped image is waste if the next detections find theirs encoded.
            overtaken = not self._gives_depth(newest) and any(
                holder and holder.serial > newest.serial for holder in self._ring
            )
            if not (load > 1 and overtaken and self._every_frame_detected()):
                keep.append(ready[-1])
        for pair in ready:
            if pair not in keep:
                self._pairs.remove(pair)
                self._health.drop("detections_skipped")
