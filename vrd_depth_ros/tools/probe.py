"""The node as other programs meet it: in its own process, over DDS."""

import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor

from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.nodes.dds_profile import prefer_large_messages
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.stream.outputs import TOPICS
from vrd_depth_ros.tools.benchmark.measuring import memory_mb

T = TypeVar("T")
TIMEOUT = 120.0
# The first start exports the model, and may build engines.
START_TIMEOUT = 900.0


class ProbeError(VrdDepthError):
    """A node that did not start or did not answer."""


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = TIMEOUT) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise ProbeError(f"Waited {timeout:g} s in vain for {what}.")
        time.sleep(0.02)
    return value


class NodeProcess:
    """`vrd_depth_node`, or another of `nodes`, as a child process, with its log kept."""

    def __init__(
        self, parameters: Iterable[str] = (), ros_args: Iterable[str] = (), node: str = "depth_node"
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        command = [sys.executable, "-m", f"vrd_depth_ros.nodes.{node}", "--ros-args", *ros_args]
        command += [word for parameter in parameters for word in ("-p", parameter)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def __enter__(self) -> "NodeProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def log(self) -> str:
        """All that it has printed."""
        return self._log.read_text(errors="replace")

    def wait_until_active(self) -> None:
        """Return when it serves; raise with its log if it exits first."""
        wait_for(
            lambda: self.process.poll() is not None or "Active:" in self.log,
            "the node to start",
            START_TIMEOUT,
        )
        if self.process.returncode is not None:
            raise ProbeError(f"The node exited with status {self.process.returncode}:\n{self.log}")

    def memory_mb(self, peak: bool = False) -> float:
        """Return its resident memory, now or at its highest."""
        return memory_mb(peak, self.process.pid)

    def stop(self, number: int = signal.SIGINT) -> int:
        """Send Ctrl-C, and return the exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


class Probe:
    """A DDS participant of its own, which spins in the background."""

    def __init__(self, namespace: str = "") -> None:
        prefer_large_messages()
        self._context = rclpy.Context()
        self._context.init(args=[])
        self.node = rclpy.create_node(
            "probe", namespace=namespace, context=self._context, enable_rosout=False
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._clients: dict[str, Any] = {}
        self._closing = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self._context.destroy()

    def publisher(self, topic: str, type_name: str, qos: Any = 10, wait: bool = True) -> Any:
        """Advertise a topic, and wait for its subscriber."""
        publisher = self.node.create_publisher(message_class(type_name), topic, qos)
        if wait:
            wait_for(publisher.get_subscription_count, f"a subscriber to {topic}")
        return publisher

    def listen(self, output: str, callback: Callable[[Any], None], raw: bool = False) -> Any:
        """Subscribe to one of the node's `TOPICS`, and return the subscription once it is heard."""
        topic = self.node.resolve_topic_name(f"vrd_depth/{output}")
        kind = message_class(TOPICS[output])
        subscription = self.node.create_subscription(kind, topic, callback, 10, raw=raw)
        wait_for(lambda: self.node.count_publishers(topic), f"a publisher of {topic}")
        return subscription

    def stop_listening(self, subscription: Any) -> None:
        """End a subscription, on the thread that may be about to read it."""
        task = self._executor.create_task(self.node.destroy_subscription, subscription)
        wait_for(task.done, "a subscription to end")

    def call(self, service: str, type_name: str, /, **fields: Any) -> Any:
        """Call one of the node's services, or another's by its path, and return the response."""
        kind = message_class(type_name)
        if service not in self._clients:
            name = service if "/" in service else f"vrd_depth/{service}"
            self._clients[service] = self.node.create_client(kind, name)
        client = self._clients[service]
        wait_for(client.service_is_ready, f"the service {service}")
        future = client.call_async(kind.Request(**fields))
        wait_for(future.done, f"an answer from {service}")
        return future.result()

    def _spin(self) -> None:
        while not self._closing:
            self._executor.spin_once(timeout_sec=0.2)
