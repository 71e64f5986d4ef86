"""Clocks, percentiles, memory, and a fresh process to measure them in."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import ParamSpec, TypeVar

import numpy as np

from vrd_depth_ros.core.errors import VrdDepthError

WARM_UP = 3
"""Runs that are made, and not counted, before each series."""

P = ParamSpec("P")
T = TypeVar("T")


class BenchmarkError(VrdDepthError):
    """A measurement that could not be made."""


class Stopwatch:
    """Collects the milliseconds of named spans."""

    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Time a block."""
        start = time.perf_counter()
        yield
        self.times[name].append((time.perf_counter() - start) * 1e3)


def repeat(work: Callable[[], object], runs: int) -> list[float]:
    """Return the milliseconds of each run after the warm-up."""
    watch = Stopwatch()
    for _ in range(WARM_UP + runs):
        with watch.span("run"):
            work()
    return watch.times["run"][WARM_UP:]


def percentiles(times: Sequence[float]) -> dict[str, float]:
    """Return the columns of a series; below 100 runs, p99 is the slowest."""
    return {
        "p50_ms": float(np.median(times)),
        "p99_ms": sorted(times)[int(0.99 * len(times))],
    }


def memory_mb(peak: bool = False, process: int | str = "self") -> float:
    """Return a process's resident memory, now or at its highest."""
    # Not getrusage, whose peak a new process inherits from its parent.
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6


def isolated(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """Call a function in a new interpreter, whose memory and threads are the function's alone."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        try:
            return pool.submit(work, *arguments, **keywords).result()
        except BrokenProcessPool as error:
            raise BenchmarkError(
                "The measuring process died. If it ran out of memory, choose smaller cases."
            ) from error
