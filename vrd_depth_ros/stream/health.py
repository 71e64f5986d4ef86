"""Rates, latencies, drops and current problems: what diagnostics and the log say."""

import re
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vrd_depth_ros.core.stamps import SECOND

RATE_SPAN = 5 * SECOND
PROBLEM_LIFETIME = 10 * SECOND
LOG_INTERVAL = 60 * SECOND
SAMPLES = 1000
MAX_WORDINGS = 8
_NUMBER = re.compile(r"[-+]?\d[\d.]*")


@dataclass(frozen=True)
class Problem:
    """Something that is wrong, with its cause and its fix."""

    key: str
    message: str
    count: int = 1


@dataclass(frozen=True)
class Latency:
    """Percentiles of the latest samples, in milliseconds."""

    p50: float
    p90: float
    p99: float


@dataclass(frozen=True)
class HealthReport:
    """The state of a stream at one moment."""

    counts: dict[str, int]
    """Totals: `image`, `detections`, `camera_info` and `sensor_depth` in, `depth`, `graph` out."""
    rates: dict[str, float]
    """Hertz over the last five seconds, by the same names."""
    latencies: dict[str, Latency]
    """`depth` and `graph`, from last input to result; `encode` and `relate`, the work alone."""
    drops: dict[str, int]
    """Totals by cause."""
    problems: tuple[Problem, ...]
    """Those that occurred in the last ten seconds and are not resolved."""


class Health:
    """A thread-safe record of fixed size."""

    def __init__(self, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._counts: Counter[str] = Counter()
        self._drops: Counter[str] = Counter()
        self._events: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=SAMPLES))
        self._times: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=SAMPLES))
        self._problems: dict[str, Problem] = {}
        self._seen: dict[str, int] = {}
        self._wordings: defaultdict[str, dict[str, Problem]] = defaultdict(dict)
        self._logged: dict[tuple[str, str], int] = {}
        self._unlogged: dict[tuple[str, str], Problem] = {}

    def count(self, name: str) -> None:
        """Record one message in or out."""
        with self._lock:
            self._counts[name] += 1
            self._events[name].append(self._clock())

    def time(self, name: str, duration_ns: int) -> None:
        """Record how long something took."""
        with self._lock:
            self._times[name].append(duration_ns)

    def drop(self, cause: str, message: str = "", count: int = 1) -> None:
        """Count what was not served; with a message, it is a problem as well."""
        if count:
            with self._lock:
                self._drops[cause] += count
            if message:
                self.warn(cause, message)

    def warn(self, key: str, message: str) -> None:
        """Record a problem.

        It is logged when it starts, and at most once a minute. Messages that differ in more than
        their numbers are separate causes, each of which is logged.
        """
        wording = _NUMBER.sub("", message)
        with self._lock:
            now, known = self._clock(), self._wordings[key]
            if wording not in known and len(known) >= MAX_WORDINGS:
                wording = ""
            before = known.get(wording)
            problem = Problem(key, message, before.count + 1 if before else 1)
            self._problems[key] = known[wording] = problem
            if before is None or (
                now - self._logged[key, wording] >= LOG_INTERVAL and not self._is_current(key, now)
            ):
                self._unlogged[key, wording], self._logged[key, wording] = problem, now
            self._seen[key] = now

    def resolve(self, *keys: str) -> None:
        """End problems before they would lapse."""
        with self._lock:
            for key in keys:
                self._seen.pop(key, None)

    def take_log(self) -> list[Problem]:
        """Return the problems that are due in the log, each only once."""
        with self._lock:
            due, self._unlogged = self._unlogged, {}
        return list(due.values())

    def history(self) -> tuple[Problem, ...]:
        """Return every cause so far, with its latest message and how often it occurred."""
        with self._lock:
            return tuple(each for known in self._wordings.values() for each in known.values())

    def silence(self, name: str) -> float | None:
        """Return the seconds since the last message of a name, or None if there was none."""
        with self._lock:
            events = self._events.get(name)
            return (self._clock() - events[-1]) / SECOND if events else None

    def is_steady(self, name: str) -> bool:
        """Tell whether messages have come for long enough that their rate means something."""
        with self._lock:
            now = self._clock()
            ages = {(now - at) * 5 // RATE_SPAN for at in self._events.get(name, ())}
        return ages >= set(range(5))

    def rate(self, name: str) -> float:
        """Return the recent messages a second, which falls to zero when they stop."""
        with self._lock:
            now = self._clock()
            recent = [at for at in self._events.get(name, ()) if now - at <= RATE_SPAN]
        if len(recent) < 2 or recent[-1] <= recent[0]:
            return 0.0
        interval = (recent[-1] - recent[0]) / (len(recent) - 1)
        return (len(recent) - 1) * SECOND / max(recent[-1] - recent[0], now - recent[0] - interval)

    def report(self) -> HealthReport:
        """Return a copy of the present state."""
        with self._lock:
            now = self._clock()
            counts, drops = dict(self._counts), dict(self._drops)
            times = {name: list(samples) for name, samples in self._times.items()}
            current = [each for each in self._problems.values() if self._is_current(each.key, now)]
        latencies = {
            name: Latency(*(np.percentile(samples, (50, 90, 99)) / 1e6).tolist())
            for name, samples in times.items()
        }
        rates = {name: self.rate(name) for name in counts}
        return HealthReport(counts, rates, latencies, drops, tuple(current))

    def _is_current(self, key: str, now: int) -> bool:
        return key in self._seen and now - self._seen[key] <= PROBLEM_LIFETIME
