"""Times the live node from outside: from messages sent to messages received."""

import queue
import struct
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.tools.benchmark.cases import input_messages
from vrd_depth_ros.tools.loopback import loopback_domain
from vrd_depth_ros.tools.probe import TIMEOUT, NodeProcess, Probe, ProbeError

OUTPUTS = ("depth/image", "scene_graph")
_WARM_UP_FRAMES = 3
_WARM_UP_SECONDS = 1.5
_ANSWER_SECONDS = 3.0
_ATTEMPTS = 10


@dataclass(frozen=True)
class Sustained:
    """What the node published for a camera and a detector that never waited for it."""

    gaps_ms: list[float]
    """Between one graph and the next."""
    ages_ms: list[float]
    """From sending an image and its detections to having their graph."""
    graphs_per_depth_image: float
    """Of the depth images, the part whose stamp has a graph too."""


class Scene:
    """The messages of one picture, built once and stamped anew for each frame."""

    def __init__(self, rgb: Pixels, detections: Sequence[Detection]) -> None:
        self.messages = input_messages(make_message, rgb, list(detections), 0)
        self._stamp = self.messages["image"].header.stamp

    def stamped(self, topic: str, stamp_ns: int) -> Any:
        """Return a topic's message with this stamp, valid until the next call."""
        self._stamp.sec, self._stamp.nanosec = divmod(stamp_ns, SECOND)
        return self.messages[topic]


def input_publishers(probe: Probe, image_qos: Any = 5) -> dict[str, Any]:
    """Advertise a camera's and a detector's topics."""
    return {
        topic: probe.publisher(topic, type_name, qos)
        for topic, type_name, qos in (
            ("camera_info", "sensor_msgs/msg/CameraInfo", 5),
            ("image", "sensor_msgs/msg/Image", image_qos),
            ("detections", "vision_msgs/msg/Detection2DArray", 10),
        )
    }


def stamp_of(serialised: bytes) -> int:
    """Return the header's stamp without the cost of decoding the rest of the message."""
    sec, nanosec = struct.unpack_from("<iI", serialised, 4)
    return int(sec * SECOND + nanosec)


class LiveNode:
    """A running node whose depth and graphs are consumed."""

    def __init__(self, process: NodeProcess, probe: Probe) -> None:
        self.process = process
        self.probe = probe
        self.arrivals: queue.SimpleQueue[tuple[str, int, float]] = queue.SimpleQueue()
        """Output, stamp and `perf_counter` time of each message received."""
        self._subscriptions: dict[str, Any] = {}
        self.listen_to(OUTPUTS)

    def listen_to(self, outputs: Collection[str]) -> None:
        """Consume these outputs and no others; the graph must be one of them."""
        for output in self._subscriptions.keys() - set(outputs):
            self.probe.stop_listening(self._subscriptions.pop(output))
        for output in set(outputs) - self._subscriptions.keys():
            self._subscriptions[output] = self._listen(output)

    def sustain(
        self, rgb: Pixels, detections: Sequence[Detection], rate: float, graphs: int
    ) -> Sustained:
        """Send frames at a fixed rate, after a warm-up, until so many graphs have come back."""
        scene, sent = Scene(rgb, detections), {}
        received: dict[str, dict[int, float]] = {output: {} for output in OUTPUTS}
        with self._camera() as publishers:
            self._round_trip(scene, publishers)
            due = time.perf_counter()
            counted, deadline = due + _WARM_UP_SECONDS, due + TIMEOUT + graphs
            while len(received["scene_graph"]) <= graphs:
                if due > deadline:
                    raise ProbeError(f"The node gives too few graphs:\n{self.process.log}")
                time.sleep(max(due - time.perf_counter(), 0))
                stamp, now = time.time_ns(), time.perf_counter()
                for topic, publisher in publishers.items():
                    publisher.publish(scene.stamped(topic, stamp))
                if now >= counted:
                    sent[stamp] = now
                due = max(due + 1 / rate, now)
                while not self.arrivals.empty():
                    output, stamp, at = self.arrivals.get()
                    if stamp in sent:
                        received[output][stamp] = at
        answered = received["scene_graph"]
        depths = [stamp for stamp in received["depth/image"] if stamp <= max(answered)]
        return Sustained(
            [1e3 * (late - early) for early, late in pairwise(answered.values())],
            [1e3 * (at - sent[stamp]) for stamp, at in answered.items()],
            sum(stamp in answered for stamp in depths) / max(len(depths), 1),
        )

    def round_trips(self, rgb: Pixels, detections: Sequence[Detection], frames: int) -> list[float]:
        """Return the milliseconds to both results of frames sent one at a time, after a warm-up."""
        scene = Scene(rgb, detections)
        with self._camera() as publishers:
            times = [self._round_trip(scene, publishers) for _ in range(_WARM_UP_FRAMES + frames)]
        return times[_WARM_UP_FRAMES:]

    @contextmanager
    def _camera(self) -> Iterator[dict[str, Any]]:
        publishers = input_publishers(self.probe)
        yield publishers
        for publisher in publishers.values():
            self.probe.node.destroy_publisher(publisher)

    def _listen(self, output: str) -> Any:
        def note(serialised: bytes) -> None:
            if output in OUTPUTS:
                self.arrivals.put((output, stamp_of(serialised), time.perf_counter()))

        return self.probe.listen(output, note, raw=True)

    def _round_trip(self, scene: Scene, publishers: dict[str, Any]) -> float:
        # A frame sent before discovery is complete gets no answer; its wait counts all the same.
        start = end = time.perf_counter()
        for _ in range(_ATTEMPTS):
            stamp = time.time_ns()
            for topic, publisher in publishers.items():
                publisher.publish(scene.stamped(topic, stamp))
            awaited = {(output, stamp) for output in OUTPUTS if output in self._subscriptions}
            try:
                while awaited:
                    output, answered, end = self.arrivals.get(timeout=_ANSWER_SECONDS)
                    awaited.discard((output, answered))
            except queue.Empty:
                continue
            return (end - start) * 1e3
        raise ProbeError(f"The node does not answer. Its log:\n{self.process.log}")


@contextmanager
def live_node(parameters: Iterable[str] = ()) -> Iterator[LiveNode]:
    """Start the node with these `NAME:=VALUE` parameters, in its own domain on loopback."""
    with ExitStack() as stack:
        stack.enter_context(loopback_domain())
        process = stack.enter_context(NodeProcess(parameters))
        process.wait_until_active()
        yield LiveNode(process, stack.enter_context(Probe()))
