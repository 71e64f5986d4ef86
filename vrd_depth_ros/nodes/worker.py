"""The thread that runs the networks, so that the executor never waits for them."""

import threading
import time
import traceback
from collections.abc import Callable

from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.stream import Stream

FAILURE = "processing_failed"
_IDLE_SECONDS = 0.5


class Worker:
    """Steps a stream and delivers its results until it is stopped."""

    def __init__(
        self, stream: Stream, deliver: Callable[[DepthResult | GraphResult], None]
    ) -> None:
        self._stream = stream
        self._deliver = deliver
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="vrd_depth_worker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Return once the frame in hand is done."""
        self._stopping = True
        self._stream.wake()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            try:
                if self._stream.wait(_IDLE_SECONDS):
                    self._step()
            except Exception as error:  # Whatever one frame does, the next is served.
                place = traceback.extract_tb(error.__traceback__)[-1]
                self._stream.health.drop(
                    FAILURE,
                    f"A frame failed with {type(error).__name__}: {error} ({place.filename}, "
                    f"line {place.lineno}). If this goes on, run `vrd-depth doctor`.",
                )

    def _step(self) -> None:
        result = self._stream.step()
        if result is not None:
            start = time.monotonic_ns()
            self._deliver(result)
            self._stream.health.time("publish", time.monotonic_ns() - start)
