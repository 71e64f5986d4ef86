"""The life of a node's process: start, spin, and a clean exit."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from vrd_depth_ros.core.errors import InputError, VrdDepthError
from vrd_depth_ros.nodes.dds_profile import prefer_large_messages
from vrd_depth_ros.nodes.spinning import serve_messages

# Python sees a signal only when the wait for messages returns.
_SIGNAL_CHECK_SECONDS = 0.25


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """Create a timer that also fires while simulated time stands still."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class _StopRequest:
    """Ctrl-C or SIGTERM: interrupts a slow start, but lets a running callback finish."""

    def __init__(self) -> None:
        self.made = False
        self.interrupts = True
        self._raised_at = -math.inf
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.made = True
        # `ros2 launch` echoes the first signal at once. A later one means that it was swallowed.
        if self.interrupts and time.monotonic() - self._raised_at > 1:
            self._raised_at = time.monotonic()
            raise KeyboardInterrupt


def _start_ros(args: list[str] | None) -> None:
    prefer_large_messages()
    try:
        # rclpy's own handlers end the context at once, under threads that still publish.
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(
            f"ROS cannot start: {error}. Check the arguments after --ros-args and the parameter "
            "file. In a list, quote words such as 'on', which YAML reads as true."
        ) from error


class _RosLog(logging.Handler):
    """Passes this package's Python log to the node's."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows each call site one severity.
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def forward_log(node: Node) -> None:
    """Send what the layers below the nodes log, such as an engine build, to this node's log."""
    logger = logging.getLogger("vrd_depth_ros")
    logger.handlers = [_RosLog(node)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def run_node(create: Callable[[], Node], args: list[str] | None = None) -> None:
    """Spin a node until Ctrl-C; a `VrdDepthError` becomes one log line and exit status 1."""
    stop = _StopRequest()
    with ExitStack() as cleanup:
        try:
            _start_ros(args)
            cleanup.callback(rclpy.try_shutdown)
            node = create()
            cleanup.callback(node.destroy_node)
            stop.interrupts = False
            steady_timer(node, _SIGNAL_CHECK_SECONDS, lambda: None)
            executor = SingleThreadedExecutor()
            # Left to the garbage collector, it may free a handle twice.
            cleanup.callback(executor.shutdown)
            executor.add_node(node)
            while rclpy.ok() and not stop.made:
                serve_messages(node, executor)
        except KeyboardInterrupt:
            pass
        except VrdDepthError as error:
            get_logger("vrd_depth_ros").fatal(str(error))
            raise SystemExit(1) from None
        except Exception:
            # Some libraries turn an interrupt into an error of their own.
            if not (stop.made and stop.interrupts):
                raise
        finally:
            # `ros2 launch` repeats the terminal's signal, which would kill the exiting interpreter.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
