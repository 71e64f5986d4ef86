"""The node's threads, so that the executor waits for no network, and no network for a drawing."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vrd_depth_ros.stream.health import Health

FAILURE = "processing_failed"
FAILED = "A frame failed"
IDLE_SECONDS = 0.2


@contextmanager
def surviving(health: Health) -> Iterator[None]:
    """Turn an exception into a problem, so that whatever one frame does, the next is served."""
    try:
        yield
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        health.drop(
            FAILURE,
            f"{FAILED} with {type(error).__name__}: {error} ({place.filename}, "
            f"line {place.lineno}). If this goes on, run `vrd-depth doctor`.",
        )


class Worker:
    """Calls `step` on a thread of its own, again and again, until it is stopped.

    `step` waits at most `IDLE_SECONDS` for work. An exception in it is a problem in `health`, and
    the next step goes ahead.
    """

    def __init__(self, name: str, step: Callable[[], None], health: Health) -> None:
        self._step, self._health = step, health
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"vrd_depth_{name}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Return once the step in hand is done."""
        self._stopping = True
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            with surviving(self._health):
                self._step()
