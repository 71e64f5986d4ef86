"""What the live schedule promises, for seeded robots on a simulated clock."""

import gc
import os
import weakref
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

from support import inputs
from support.rig import MS, SIZE, START, Rig, number_of, numbered_boxes, numbered_image
from vrd_depth_ros.graph.scene_graph import DepthSource
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.stream.stream import POLL

SEEDS = range(int(os.environ.get("VRD_DEPTH_SEEDS", 40)))


@dataclass
class Robot:
    """Times are milliseconds. Each topic's jitter delays its messages, but keeps their order."""

    camera_hz: float
    frame: float
    lag: float
    every: int = 1
    jitter: float = 0
    depth_every: int = 0
    depth_lag: float = 0
    depth_wanted: bool = True
    relating: float = 0.15
    detected_part: float = 1
    seed: int = 0

    @classmethod
    def random(cls, seed):
        random = np.random.default_rng(seed)
        camera_hz = float(random.choice([5, 10, 15, 30, 30, 60, random.uniform(5, 60)]))
        every = int(random.choice([1, 1, 1, 2, 3, 5, 6]))
        frame = float(np.exp(random.uniform(np.log(5), np.log(300))))
        if seed % 3 == 0:  # Where the processor only just keeps up, or only just fails to.
            frame = float(np.clip(1000 * every / camera_hz * random.uniform(0.7, 1.3), 5, 300))
        return cls(
            camera_hz,
            frame,
            lag=float(random.choice([-100, 0, 20, 300, 1400, random.uniform(-100, 1400)])),
            every=every,
            jitter=float(random.choice([0, 0.1, 0.4])) * min(1000 / camera_hz, 100),
            depth_every=int(random.choice([0, 0, 0, 1, 2, 4])),
            depth_lag=float(random.choice([-5, 5, 300])),
            depth_wanted=bool(random.random() < 0.75),
            relating=random.uniform(0.05, 0.4),
            seed=seed,
        )

    @property
    def period(self):
        return 1000 / self.camera_hz

    @property
    def cycle(self):
        """The shortest time between graphs that the detector and the processor allow."""
        return max(self.period * self.every / self.detected_part, self.frame)

    @property
    def settled(self):
        return 2 * max(self.lag, self.depth_lag) + 12 * self.cycle

    @property
    def end(self):
        return self.settled + max(40 * self.cycle, 1500)

    @cached_property
    def rig(self):
        random, events = np.random.default_rng(self.seed), []
        for n in range(int(self.end / self.period) + 20):
            at, stamp = 200 + n * self.period, START + int(n * self.period * MS)
            late = random.uniform(0, self.jitter, 3)
            events.append((at + late[0], "image", numbered_image(n, stamp)))
            if n % self.every == 0 and random.random() < self.detected_part:
                events.append((at + self.lag + late[1], "detections", numbered_boxes(n, stamp)))
            if self.depth_every and n % self.depth_every == 0:
                depth = inputs.raw(np.full(SIZE[::-1], 1300, np.uint16), "16UC1", stamp)
                events.append((at + self.depth_lag + late[2], "sensor_depth", depth))
        relate_ms = self.relating * self.frame
        rig = Rig(encode_ms=self.frame - relate_ms, relate_ms=relate_ms)
        rig.stream.schedule.depth_wanted = self.depth_wanted
        if self.depth_every:
            rig.stream.expect("sensor_depth")
        return rig.play([each for each in events if each[0] <= 200 + self.end])

    def served(self, results):
        """Return when the results came out once settled, and how old their images were then."""
        times = np.array([self.rig.finished_ms[id(each)] - 200 for each in results])
        ages = times - [number_of(each) * self.period for each in results]
        steady = (times > self.settled) & (times <= self.end)
        return times[steady], ages[steady]

    def longest_gap(self, results):
        return np.diff([self.settled, *self.served(results)[0], self.end]).max()


def check_promises(robot):
    # Sensor depth is part of a frame, so its lag counts as the detector's does. It may be stamped
    # up to the tolerance after the image, and its wait is polled.
    rig, depth_lag = robot.rig, robot.depth_lag + 20 + 1000 * POLL if robot.depth_every else 0
    assert rig.paired() == sorted(set(rig.paired()))
    times, ages = robot.served(rig.graphs)
    assert len(times) >= 0.9 * (robot.end - robot.settled) / robot.cycle
    assert ages.max() <= max(robot.lag, depth_lag, 0) + robot.jitter + 2 * robot.frame + 0.01
    if robot.depth_wanted:
        step = max(robot.period, robot.frame)
        assert robot.longest_gap(rig.depths) <= 3 * step + robot.jitter
        oldest = robot.served(rig.depths)[1].max()
        assert oldest <= max(depth_lag, 0) + robot.jitter + 3 * robot.frame
    if robot.depth_every:
        metres = [each.graph.objects[0].depth for each in rig.graphs[-len(times) :]]
        assert metres == pytest.approx([1.3] * len(metres))


@pytest.mark.parametrize("seed", SEEDS)
def test_graphs_are_plenty_and_fresh_and_depth_is_never_starved(seed):
    check_promises(Robot.random(seed))


@pytest.mark.parametrize(
    "robot",
    [
        Robot(30, 50, 20),
        Robot(30, 50, 0, every=2),
        Robot(30, 80, 20, every=2),
        Robot(60, 100, 20, every=5),
        Robot(30, 30, 1400),
        Robot(60, 17, 1400),
        Robot(60, 300, -100, depth_wanted=False),
        Robot(30, 20, 10, depth_every=2),
    ],
    ids=str,
)
def test_the_promises_hold_where_an_arrival_meets_an_encoding(robot):
    check_promises(robot)
    if robot.depth_wanted and robot.frame > robot.period * robot.every:
        with_graph = {number_of(each) for each in robot.rig.graphs}
        numbers = [
            number_of(each) for each in robot.rig.depths if number_of(each) < max(with_graph)
        ]
        assert np.mean([number in with_graph for number in numbers[-30:]]) == 1


@pytest.mark.parametrize("part", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("lag", [30, 300, 1400])
@pytest.mark.parametrize("frame", [15, 60, 150])
def test_a_detector_with_no_stride_gets_most_of_what_can_be_done(part, lag, frame):
    robot = Robot(30, frame, lag, detected_part=part, jitter=5)
    times, _ = robot.served(robot.rig.graphs)
    assert len(times) >= 0.7 * (robot.end - robot.settled) / robot.cycle
    assert robot.longest_gap(robot.rig.depths) <= 15 * max(frame, robot.period)


def test_depth_that_comes_late_is_used_from_the_first_image():
    rig = Robot(30, 20, 10, depth_every=1, depth_lag=300).rig
    assert {each.encoded.depth_source for each in rig.depths} == {DepthSource.MEASURED}


@pytest.mark.parametrize("depth_lag", [-400, 0, 300])
@pytest.mark.parametrize("encoding", ["rgb8", "bgr8"])
@pytest.mark.parametrize(("cap", "encode_ms"), [(1, 20), (8, 20), (8, 300)])
def test_the_cap_counts_all_that_is_held(cap, encode_ms, encoding, depth_lag):
    size, held, most = (160, 120), [], 0
    rig = Rig(encode_ms=encode_ms, pairing_memory=cap)
    for n in range(90):
        stamp = START + n * 33 * MS
        depth = inputs.raw(np.ones(size[::-1], np.float32), "32FC1", stamp - depth_lag * MS)
        image = numbered_image(n, stamp, size, encoding)
        held += [weakref.ref(image.data), weakref.ref(depth.data)]
        rig.play([(n * 33, "image", image), (n * 33, "sensor_depth", depth)])
        rig.play([(n * 33, "detections", numbered_boxes(n - 6, stamp - 6 * 33 * MS))])
        for frame in (each.encoded.frame for each in rig.results):
            copies = (frame.sensor_depth, frame.rgb if encoding == "bgr8" else None)
            held += [weakref.ref(each) for each in copies if each is not None]
        rig.results.clear()
        image = depth = frame = copies = None
        most = max(
            most, sum({id(each()): each().nbytes for each in held if each() is not None}.values())
        )
    gc.collect()
    assert 0 < most <= cap * 2**20
    assert len(rig.encodes) >= 0.4 * min(90, 3000 / encode_ms)


def checked(robot, **settings):
    """Return the current problems of a robot whose node looks for them once a second."""
    events = [(at, "check", None) for at in range(0, 9000, 1000)]
    for n in range(int(9000 / robot.period)):
        stamp = START + int(n * robot.period * MS)
        events.append((n * robot.period, "image", numbered_image(n, stamp)))
        events.append((n * robot.period + robot.lag, "detections", numbered_boxes(n, stamp)))
    rig = Rig(encode_ms=robot.frame - 2, **settings).play([e for e in events if e[0] < 9000])
    assert any(isinstance(each, GraphResult) for each in rig.results) or robot.lag > 1500
    return rig.problems


def test_a_low_rate_is_a_named_problem_until_max_rate_accepts_it():
    problems = checked(Robot(30, 200, 20))
    assert list(problems) == ["low_depth_rate", "low_graph_rate"]
    for words in ("graph rate is 5.0 Hz", "30.0 Hz on detections", "200 ms", "max_rate:=5"):
        assert words in problems["low_graph_rate"]
    assert checked(Robot(30, 200, 20), max_rate=5) == checked(Robot(30, 40, 1400)) == {}


def test_graphs_that_do_not_come_for_another_reason_are_named_too():
    assert "other problems" in checked(Robot(10, 20, 2000))["low_graph_rate"]
