"""A stream on a simulated clock, whose graphs show which image they were computed from."""

from collections import deque

import numpy as np

from support import inputs
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.model.manifest import DepthSpec, Manifest
from vrd_depth_ros.model.runner import LABEL_WIDTH, ImageOutputs
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.schedule import LiveSchedule, ReplaySchedule
from vrd_depth_ros.stream.stream import POLL, Stream

MS = 1_000_000
START = 1_700_000_000_000 * MS
SIZE = (64, 48)
BOXES = ((4, 4, 20, 20), (30, 10, 60, 40))


class Rig:
    """The real stream and pipeline on a runner that takes set times and reads a frame's number.

    An image is one colour, which spells its number, and its detections are labelled with it.
    """

    name = description = "simulated"
    warnings = ()

    def __init__(
        self, lossless=False, encode_ms=20, options=None, kind="metric", relate_ms=2, **settings
    ):
        self.now, self.encode_ms, self.relate_ms, self.lossless = 0, encode_ms, relate_ms, lossless
        self.encodes, self.results, self.related = [], [], []
        self.finished_ms = {}
        """When each result came out, by its `id`."""
        self._slots, self._events = {}, deque()
        manifest = Manifest("fast", ("on",), (16, 12), DepthSpec(kind, (16, 12), (0.7, 10), 1.0))
        self.pipeline = Pipeline(self, manifest, Settings(**settings))
        options = {"clock": lambda: self.now, **(options or {})}
        self.stream = Stream(self.pipeline, ReplaySchedule if lossless else LiveSchedule, **options)

    def encode(self, image, slot):
        self._spend(self.encode_ms)
        self._slots[slot] = int(image[0, 0, 0]) + 256 * int(image[0, 0, 1])
        self.encodes.append(self._slots[slot])
        return ImageOutputs(np.full((12, 16), 2, np.float32), 0.0)

    def relate(self, slot, depth, boxes, labels, aspect):
        self._spend(self.relate_ms)
        self.related.append(self._slots[slot])
        shapes = [(len(boxes), len(boxes), *last) for last in ((), (1,), (3,))]
        return PairScores(*(np.full(shape, 0.9, np.float32) for shape in shapes))

    def embed(self, labels):
        return np.zeros((len(labels), LABEL_WIDTH), np.float32)

    def offer(self, topic, message, at_ms=0):
        self.stream.offer(topic, message, int(at_ms * MS))

    def play(self, events):
        """Offer (milliseconds, topic, message) events on time, also while a network runs.

        The event `check` looks for problems, as the node's timer does.
        """
        self._events = deque(sorted(events, key=lambda event: event[0]))
        while self._events:
            due = int(self._events[0][0] * MS)
            if (self.lossless or self.now < due) and self._step():
                continue
            waiting = any(each.waiting for each in self.stream._intake.companions.values())
            polls = waiting and not self.lossless
            self.now = max(self.now, min(due, self.now + int(POLL * 1e9)) if polls else due)
            if self.now >= due:
                self._deliver()
        return self

    def finish(self):
        self.stream.flush()
        return self.work()

    def work(self):
        while self._step():
            pass
        return self

    def serve(self, *messages):
        """Offer (topic, message) pairs at once, and return the last result."""
        for topic, message in messages:
            self.offer(topic, message)
        return self.finish().results[-1]

    def _step(self):
        if result := self.stream.step():
            self.results.append(result)
            self.finished_ms[id(result)] = self.now / MS
        return result

    def _spend(self, milliseconds):
        """Let a network take its time. Live, messages come meanwhile, as on the executor."""
        end = self.now + int(milliseconds * MS)
        while not self.lossless and self._events and self._events[0][0] * MS <= end:
            self._deliver()
        self.now = end

    def _deliver(self):
        at_ms, topic, message = self._events.popleft()
        resume, self.now = self.now, int(at_ms * MS)
        if topic == "check":
            self.stream.check()
        else:
            self.offer(topic, message, at_ms)
        self.now = max(resume, self.now)

    @property
    def depths(self):
        return [each for each in self.results if isinstance(each, DepthResult)]

    @property
    def graphs(self):
        return [each for each in self.results if isinstance(each, GraphResult)]

    @property
    def drops(self):
        return self.stream.health.report().drops

    @property
    def problems(self):
        """Every problem so far by key, but for the missing CameraInfo of most tests."""
        history = self.stream.health.history()
        return {each.key: each.message for each in history if each.key != "no_intrinsics"}

    def paired(self):
        """Return the number of each graph's image, having checked it against its detections."""
        for number, result in zip(self.related, self.graphs, strict=True):
            assert result.graph.objects[0].label == f"frame {number}"
            assert number_of(result) == number
            assert result.graph.stamp_ns == stamp_ns(result.header)
        return self.related


def number_of(result):
    red, green, _ = result.encoded.frame.rgb[0, 0].tolist()
    return red + 256 * green


def numbered_image(number, stamp, size=SIZE, encoding="rgb8"):
    colour = np.array((number % 256, number // 256, 0), np.uint8)
    pixels = np.tile(colour if encoding == "rgb8" else colour[::-1], (size[1], size[0], 1))
    return inputs.raw(pixels, encoding, stamp)


def numbered_boxes(number, stamp):
    return inputs.detections([inputs.detection(f"frame {number}", box) for box in BOXES], stamp)


def camera(numbers, period_ms=33, start=START, at_ms=0, **picture):
    return [
        (at_ms + n * period_ms, "image", numbered_image(n, start + n * period_ms * MS, **picture))
        for n in numbers
    ]


def detector(numbers, lag_ms, period_ms=33, start=START):
    return [
        (n * period_ms + lag_ms, "detections", numbered_boxes(n, start + n * period_ms * MS))
        for n in numbers
    ]
