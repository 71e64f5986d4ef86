"""A long run of 1080p at 30 Hz with faults mixed in: `python -m vrd_depth_ros.nodes.soak`."""

import random
import time
from collections import Counter, defaultdict, deque
from contextlib import ExitStack
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from rclpy.qos import qos_profile_sensor_data
from skimage.data import stereo_motorcycle
from tqdm import tqdm

from vrd_depth_ros.cli.options import Params
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.messages.transforms import TF_MESSAGE, transform_message
from vrd_depth_ros.nodes.ros_types import make_message
from vrd_depth_ros.nodes.worker import FAILED
from vrd_depth_ros.tools.benchmark.live import OUTPUTS, LiveNode, Scene, input_publishers, live_node
from vrd_depth_ros.tools.probe import NodeProcess, Probe

RATE = 30
SIZE = (1920, 1080)
FAULTS = ("broken frames", "detector stall", "publisher restart", "time jump", "map jump")
FAULT_FRAMES = 5 * RATE
# The detector answers one frame in six, 300 ms late.
DETECTOR_STRIDE, DETECTOR_LAG = 6, 9
MEMORY_GROWTH, LATENCY_FRAMES = 0.05, 3
ROUND_SECONDS = len(FAULTS) * FAULT_FRAMES // RATE
LONGEST_SILENCE = 10.0
"""Seconds without an output. The detector's stall accounts for three."""


class FaultyRobot:
    """A camera, a detector and a localiser that go wrong every five seconds."""

    def __init__(self, scene: Scene) -> None:
        self.sent: dict[tuple[str, int], float] = {}
        """When the input behind each (output, stamp) was sent."""
        self.faults: Counter[str] = Counter()
        self._scene = scene
        self._random = random.Random(0)
        self._stamp = 10**6 * SECOND
        self._due: deque[tuple[int, int]] = deque()
        self._broken_until = self._stalled_until = 0
        self._poses = {
            ("map", "odom"): planar(0, 0),
            ("odom", "camera"): planar(0, 0, z=1) @ OPTICAL,
        }
        self._running = ExitStack()
        self._restart()

    def close(self) -> None:
        """Leave the ROS graph."""
        self._running.close()

    def tick(self, frame: int) -> None:
        """Send one frame, and the detections that are due."""
        if frame and frame % FAULT_FRAMES == 0:
            self._start_fault(FAULTS[self.faults.total() % len(FAULTS)], frame)
        self._stamp += SECOND // RATE
        for edge, pose in self._poses.items():
            self._tf.publish(transform_message(make_message, self._stamp, *edge, pose))
        self._send("camera_info", self._stamp)
        if frame < self._broken_until and frame % 2:
            self._publishers["image"].publish(self._broken_image())
        else:
            self.sent["depth/image", self._stamp] = self._send("image", self._stamp)
            if frame % DETECTOR_STRIDE == 0 and frame >= self._stalled_until:
                self._due.append((frame + DETECTOR_LAG, self._stamp))
        while self._due and self._due[0][0] <= frame:
            stamp = self._due.popleft()[1]
            self.sent["scene_graph", stamp] = self._send("detections", stamp)

    def _send(self, topic: str, stamp: int) -> float:
        start = time.perf_counter()
        self._publishers[topic].publish(self._scene.stamped(topic, stamp))
        return start

    def _start_fault(self, fault: str, frame: int) -> None:
        self.faults[fault] += 1
        if fault == "broken frames":
            self._broken_until = frame + RATE
        elif fault == "detector stall":
            self._stalled_until = frame + 3 * RATE
        elif fault == "publisher restart":
            self._restart()
        elif fault == "map jump":
            self._poses["map", "odom"] = planar(*(self._random.uniform(-3, 3) for _ in range(3)))
        else:
            direction = (-1) ** self.faults[fault]
            self._stamp += direction * self._random.randrange(10 * SECOND, 100 * SECOND)
            self._due.clear()

    def _restart(self) -> None:
        self._running.close()
        self._due.clear()
        best_effort = self.faults["publisher restart"] % 2
        probe = self._running.enter_context(Probe())
        self._publishers = input_publishers(probe, qos_profile_sensor_data if best_effort else 5)
        self._tf = probe.publisher("/tf", TF_MESSAGE)

    def _broken_image(self) -> Any:
        sound = {"width": 64, "height": 48, "step": 192, "encoding": "rgb8"}
        harm: Any = self._random.choice(
            [{"step": 100}, {"height": 480}, {"width": 0}, {"encoding": "?"}]
        )
        header = self._scene.stamped("image", self._stamp).header
        data = np.zeros(48 * 192, np.uint8)
        return make_message("sensor_msgs/msg/Image", header=header, data=data, **{**sound, **harm})


def _run(nodes: dict[str, NodeProcess], robot: FaultyRobot, frames: int) -> dict[str, list[float]]:
    """Play the frames in real time, and return each node's memory once a second."""
    memory, due = defaultdict(list), time.perf_counter()
    for frame in tqdm(range(frames), unit="frame", disable=None):
        time.sleep(max(0.0, due - time.perf_counter()))
        robot.tick(frame)
        # A camera that was held up does not catch up in a burst.
        due = max(due + 1 / RATE, time.perf_counter())
        for name, node in nodes.items() if frame % RATE == 0 else ():
            if node.process.poll() is not None:
                raise SystemExit(f"FAIL the {name} exited. Its log:\n{node.log}")
            memory[name].append(node.memory_mb())
    time.sleep(1)
    return memory


def _output_checks(node: LiveNode, robot: FaultyRobot, frame_ms: float) -> dict[str, bool]:
    latencies: dict[str, list[float]] = {output: [] for output in OUTPUTS}
    moments = {output: [min(robot.sent.values()), max(robot.sent.values())] for output in OUTPUTS}
    while not node.arrivals.empty():
        output, stamp, at = node.arrivals.get()
        if (output, stamp) in robot.sent:
            latencies[output].append((at - robot.sent[output, stamp]) * 1e3)
            moments[output].append(at)
    inputs = Counter(output for output, _ in robot.sent)
    checks = {}
    for output, samples in latencies.items():
        p50, p99 = np.percentile(samples or [np.nan], (50, 99))
        text = (
            f"{output}: {len(samples)} for {inputs[output]} inputs; latency p50 {p50:.0f} ms, "
            f"p99 {p99:.0f} ms, {p99 / frame_ms:.1f} frame times of {frame_ms:.0f} ms"
        )
        checks[text] = bool(p99 < LATENCY_FRAMES * frame_ms)
        silence = float(np.diff(sorted(moments[output])).max())
        checks[f"{output}: silent for {silence:.1f} s at most"] = silence < LONGEST_SILENCE
    return checks


def _memory_check(series: tuple[str, list[float]]) -> tuple[str, bool]:
    name, memory = series
    # Medians of a whole round of faults: the images held for the detector come and go with each.
    settled = min(60, len(memory) // 2)
    early, late = np.median(memory[settled:][:ROUND_SECONDS]), np.median(memory[-ROUND_SECONDS:])
    growth = f"the {name}'s memory: {early:.0f} MB after {settled} s, {late:.0f} MB at the end"
    return f"{growth}, {max(memory):.0f} MB at most", bool(late <= early * (1 + MEMORY_GROWTH))


def _world_checks(probe: Probe, objects: int) -> dict[str, bool]:
    found = probe.call("vrd_world/find", "vrd_depth_ros/srv/Find").objects
    ids = max((int(each.id) for each in found), default=0)
    age = min((each.age for each in found), default=np.inf)
    text = f"the world has {len(found)} objects of {objects}, with ids up to {ids}"
    return {
        text: objects / 2 < len(found) <= ids <= objects,
        f"the world last saw an object {age:.1f} s ago": age < LONGEST_SILENCE,
    }


def _ends_cleanly(node: NodeProcess) -> bool:
    """Stop a node. It survives an exception in a frame, so only its log shows one."""
    return node.stop() == 0 and not any(sign in node.log for sign in ("Traceback", FAILED))


def soak(minutes: Annotated[float, typer.Option(min=0.1)] = 10.0, params: Params = None) -> None:
    """Check that the node and the world node keep serving, with flat memory and bounded latency."""
    rgb = np.asarray(cv2.resize(stereo_motorcycle()[0], SIZE))
    corners = [(90.0 + 330 * (index % 5), 60.0 + 230 * (index // 5)) for index in range(20)]
    detections = [Detection("box", 0.9, (x, y, x + 400, y + 280)) for x, y in corners]
    with live_node(params or ()) as node, NodeProcess(node="world_node") as world:
        world.wait_until_active()  # Its start would lengthen the frame that sets the limits.
        frame_ms = float(np.median(node.round_trips(rgb, detections, 30)))
        robot = FaultyRobot(Scene(rgb, detections))
        try:
            memory = _run(
                {"node": node.process, "world node": world}, robot, round(minutes * 60 * RATE)
            )
        finally:
            robot.close()
        checks = _output_checks(node, robot, frame_ms)
        checks |= dict(map(_memory_check, memory.items()))
        checks |= _world_checks(node.probe, len(detections))
        checks["the world node failed in no view, and Ctrl-C ends it"] = _ends_cleanly(world)
        final_ms = np.median(node.round_trips(rgb, detections, 30))
        text = f"the node still serves at {final_ms:.0f} ms, failed in no frame, and Ctrl-C ends it"
        checks[text] = _ends_cleanly(node.process)
    typer.echo("Faults: " + ", ".join(f"{name} x{count}" for name, count in robot.faults.items()))
    for text, passed in checks.items():
        typer.echo(f"{'ok  ' if passed else 'FAIL'} {text}")
    raise typer.Exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    typer.run(soak)
