"""A rendered frame as a real detector and real depth would give it to the world."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Reals
from vrd_depth_ros.detector import DEFAULT_MIN_SCORE
from vrd_depth_ros.evaluation.world.room import SIZES, Room, Thing, outline_of
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR
from vrd_depth_ros.world.view import LASTING, SURFACES, View

CAMERA = Camera.pinhole(640, 480, 560)
_RENDERED = CAMERA.resized(160, 120)
_MISTAKEN_FOR = {
    "chair": "couch",
    "couch": "chair",
    "cup": "bowl",
    "bowl": "cup",
    "bottle": "vase",
    "tv": "laptop",
    "laptop": "keyboard",
    "microwave": "oven",
    "backpack": "handbag",
    "dining table": "bench",
    "sink": "bowl",
}
_SIDES, _MOST_THINGS = 6, 256
_LEAST_LOGIT = math.log(DEFAULT_MIN_SCORE / (1 - DEFAULT_MIN_SCORE))
_SCALE_ERROR, _SHAPE_ERROR, _OBJECT_ERROR = 0.13, 0.08, 0.06
"""Of predicted depth, in logs: a whole frame's, a region's, and an object's own from one side."""


@dataclass(frozen=True)
class _Box:
    label: str
    logit: float
    box: Reals
    owner: int


class FaultyCamera:
    """One camera with its detector and its depth, whose faults last and depend on the viewpoint.

    The detector flickers, is poor at some objects from some sides, swaps like labels, doubles,
    halves and joins boxes, and sees things that are not there. Predicted depth has an error of
    scale that wanders over seconds, and errors of shape; a sensor's has holes and a range.
    `faults=False` leaves all that out.
    """

    def __init__(self, name: str, seed: int, measured: bool, faults: bool = True) -> None:
        self._name, self._measured, self._faults = name, measured, faults
        random = self._random = np.random.default_rng(seed)
        self._hard = random.random(_MOST_THINGS) < 0.25
        self._ease = random.normal(0, 0.9, (_MOST_THINGS, 1))
        self._ease = self._ease + random.normal(0, 1.0, (_MOST_THINGS, _SIDES))
        self._confusion = random.beta(0.4, 3.5, (_MOST_THINGS, _SIDES))
        self._bias = random.normal(0, _OBJECT_ERROR, (_MOST_THINGS, _SIDES))
        self._flicker, self._shape = random.normal(size=_MOST_THINGS), random.normal(size=(3, 4))
        self._scale, self._steady_scale = random.normal(), random.normal(0, 0.06)
        self._phantoms: list[tuple[float, _Box]] = []

    def look(self, room: Room, pose: Pose, stamp_ns: int, seconds: float) -> View:
        """Return the view from a pose, so many seconds after this camera's last."""
        random = self._random
        self._flicker = self._wander(self._flicker, seconds / 0.7)
        self._shape = self._wander(self._shape, seconds / 1.5)
        self._scale = float(self._wander(np.array(self._scale), seconds / 4))
        depth, owners = room.render(_RENDERED, pose)
        ways = np.array([thing.position for thing in room.things]).reshape(-1, 3) - pose[:3, 3]
        sides = (np.arctan2(ways[:, 1], ways[:, 0]) / math.tau % 1 * _SIDES).astype(int) % _SIDES
        boxes = self._detect(room, pose, owners, sides)
        boxes = self._spoil(boxes, seconds) if self._faults else boxes
        sensed = self._sense(depth, owners, sides)
        count, error = len(boxes), SENSOR_ERROR if self._measured else math.hypot(0.1, 0.12)
        depths, spreads = np.full((2, count), math.nan, np.float32)
        sizes, headings = np.full((2, count, 3), math.nan, np.float32)
        relations = random.uniform(0, 0.15, (count, count, len(LASTING))).astype(np.float32)
        surfaces = np.zeros((count, len(SURFACES)), np.float32)
        for index, each in enumerate(boxes):
            depths[index], spreads[index] = self._measure(each, sensed, owners)
            if each.owner < 0:
                continue
            thing = room.things[each.owner]
            ratio = depths[index] / np.median(depth[owners == each.owner])
            sizes[index] = np.exp(self._noise(0.15, 3)) * thing.size * ratio
            yaw = thing.yaw + self._noise(0.15, 1)[0]
            headings[index] = np.array([math.cos(yaw), math.sin(yaw), 0]) @ pose[:3, :3]
            sure = random.uniform(0.6, 1) if random.random() > 0.15 * self._faults else 0.2
            relations[index, [0 <= other.owner == thing.support for other in boxes], 0] = sure
            on_furniture = thing.support >= 0 and not room.things[thing.support].label
            surfaces[index] = sure * (thing.position[2] <= thing.size[2] / 2), sure * on_furniture
        if self._faults:
            relations[random.random(relations.shape) < 0.01] = 0.8
        return View(
            stamp_ns,
            self._name,
            CAMERA,
            tuple(each.label for each in boxes),
            np.array([1 / (1 + math.exp(-each.logit)) for each in boxes], np.float32),
            np.array([each.box * 4 for each in boxes], np.float32).reshape(-1, 4),
            depths,
            np.hypot(error, 0.5 * spreads / depths),
            sizes,
            headings,
            relations,
            surfaces,
            np.asarray(cv2.resize(sensed, (96, 72), interpolation=cv2.INTER_NEAREST_EXACT)),
            error,
            SENSOR_ERROR if self._measured else 0.12,
        )

    def _wander(self, state: Reals, time: float) -> Reals:
        kept = math.exp(-time)
        return kept * state + math.sqrt(1 - kept**2) * self._random.normal(size=state.shape)

    def _noise(self, deviation: float, count: int) -> Reals:
        return self._random.normal(0, deviation * self._faults, count)

    def _detect(self, room: Room, pose: Pose, owners: Indices, sides: Indices) -> list[_Box]:
        """Return a box for each thing that is plain enough to be detected from this side."""
        random, found = self._random, []
        for index in np.unique(owners[owners >= 0]).tolist():
            thing = room.things[index]
            rows, columns = (owners == index).nonzero()
            box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], float)
            logit = _plainness(thing, box, pose) - 4.2 * (not thing.label)
            logit += self._faults * (self._ease[index, sides[index]] + 1.2 * self._flicker[index])
            if self._faults and thing.label and self._hard[index] and max(thing.size) < 0.65:
                logit -= 2.8
            label = thing.label or (thing.resembles if self._faults else "")
            if label and logit > _LEAST_LOGIT:
                mistaken = random.random() < self._confusion[index, sides[index]] * self._faults
                other = _MISTAKEN_FOR.get(label, label)
                found.append(_Box(other if mistaken else label, logit - mistaken, box, index))
        return found

    def _spoil(self, found: list[_Box], seconds: float) -> list[_Box]:
        """Halve, double, join and shake some boxes, and add false ones that last a moment."""
        random, boxes = self._random, list[_Box]()
        for each in found:
            chance, box = random.random(), each.box.copy()
            if chance < 0.14:
                part, side = box.copy(), random.integers(4)
                part[side] += random.uniform(0.25, 0.55) * (box[side - 2] - box[side])
                if chance < 0.07:
                    boxes.append(_Box(each.label, _LEAST_LOGIT + random.random(), part, each.owner))
                else:
                    box = part
            elif chance < 0.19:
                label = _MISTAKEN_FOR.get(each.label, each.label)
                boxes.append(_Box(label, _LEAST_LOGIT + random.random(), box, each.owner))
            elif chance < 0.25 and boxes and boxes[-1].label == each.label:
                pair = np.stack([box, boxes[-1].box])
                if (pair[:, :2].max(axis=0) < pair[:, 2:].min(axis=0) + 2).all():
                    boxes.pop()
                    box = np.concatenate([pair[:, :2].min(axis=0), pair[:, 2:].max(axis=0)])
            boxes.append(_Box(each.label, max(each.logit, _LEAST_LOGIT), box, each.owner))
        self._phantoms = [(left - seconds, each) for left, each in self._phantoms if left > seconds]
        for _ in range(random.poisson(seconds)):
            corner, size = random.uniform(0, (130, 95)), random.uniform(6, 40, 2)
            box = np.concatenate([corner, corner + size])
            label = str(random.choice(list(SIZES)))
            phantom = _Box(label, _LEAST_LOGIT + random.exponential(0.6), box, -1)
            self._phantoms.append((random.uniform(0.1, 0.8), phantom))
        return [self._jitter(each) for each in (*boxes, *(each for _, each in self._phantoms))]

    def _jitter(self, each: _Box) -> _Box:
        box = each.box + self._noise(0.035, 4) * np.tile(each.box[2:] - each.box[:2], 2)
        limits = np.array([0, 0, *_RENDERED.size])
        box = np.where(each.box == limits, limits, np.clip(box, 0, _RENDERED.size * 2))
        return _Box(each.label, each.logit, box, each.owner)

    def _sense(self, depth: Floats, owners: Indices, sides: Indices) -> Floats:
        if not self._faults:
            return depth
        if self._measured:
            holes = cv2.resize(self._random.random((15, 20)), _RENDERED.size) < 0.15
            noisy = depth * np.exp(self._random.normal(0, 0.008, depth.shape))
            return np.where(holes | (depth > 6), math.nan, noisy).astype(np.float32)
        own = np.append(self._bias[np.arange(len(sides)), sides], 0)[owners]
        logs = cv2.GaussianBlur(np.log(depth) + own, (0, 0), 1.2)
        logs += _SHAPE_ERROR * cv2.resize(self._shape, _RENDERED.size)
        squeeze = -0.1 * (logs - np.median(logs))
        scale = _SCALE_ERROR * self._scale + self._steady_scale
        return np.asarray(np.exp(logs + squeeze + scale), np.float32)

    def _measure(self, each: _Box, depth: Floats, owners: Indices) -> tuple[float, float]:
        """Return the median and spread of a box's own pixels, or now and then of all of them."""
        x0, y0, x1, y1 = (each.box + np.array([0, 0, 0.99, 0.99])).astype(int)
        pixels, own = depth[y0:y1, x0:x1], owners[y0:y1, x0:x1] == each.owner
        careless = each.owner < 0 or self._random.random() < 0.1 * self._faults
        values = pixels.ravel() if careless else pixels[own]
        if np.isfinite(values).sum() <= 0.2 * len(values):
            return math.nan, math.nan
        low, middle, high = np.percentile(values[np.isfinite(values)], (25, 50, 75))
        return middle, high - low


def _plainness(thing: Thing, box: Reals, pose: Pose) -> float:
    """Return a detector's logit for a thing, which falls as it gets small, hidden or cut off."""
    whole = outline_of(thing, _RENDERED, pose)
    area = float(np.prod(box[2:] - box[:2]))
    share = 0.0 if whole is None else area / float(np.prod(whole[2:] - whole[:2]))
    return 3.6 + 2.0 * math.log(min(share / 0.6, 1) + 0.03) + 1.6 * math.log(min(area / 70, 1))
