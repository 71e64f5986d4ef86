"""Made-up scenes with exact depth, from viewpoints that datasets of rooms lack.

They are cluttered tables, bins and shelves from close by and at any pitch, and floors from as low
as a small robot's camera, through lenses of up to 120 degrees.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.pictures import read_picture
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.training.cache import file_identity
from vrd_depth_ros.training.ray_casting import Solid, render
from vrd_depth_ros.training.samples import OTHER_DOUBT, ROOM_DOUBT, Sample, Source, Worth

_SIZE = (400, 300)
_TABLE_SHARE = 0.55
_LOOKING_DOWN = 0.35
"""Of the views of a floor, those aimed at one thing on it."""
_TABLE_HEIGHT = 0.75


def rendered(pictures: Sequence[Path], focal: float) -> Source:
    """Return a source of scenes whose surfaces are patches of some pictures."""

    def draw(random: np.random.Generator) -> Sample:
        chosen = random.integers(len(pictures), size=4)
        stage = _Stage(random, [read_picture(pictures[number]) for number in chosen])
        on_table = random.random() < _TABLE_SHARE
        angle = math.radians(random.uniform(45, 85 if on_table else 120))
        fx = _SIZE[0] / 2 / math.tan(angle / 2)
        camera = Camera.pinhole(*_SIZE, fx, fx * random.choice([1, 1, 4 / 3]))  # 4:3 or 16:9.
        pose = stage.set_table() if on_table else stage.set_floor()
        light = random.normal((0, -0.3, 1), 0.6)
        rgb, metres = render(stage.solids, camera, pose, light / np.linalg.norm(light))
        worth = Worth(0.3, 1.0, 1.0, OTHER_DOUBT if on_table else ROOM_DOUBT)
        return Sample(rgb, metres * np.float32(focal / camera.lens), worth, whole=True)

    return Source(draw, 1.0, (__name__, [file_identity(path) for path in pictures]))


class _Stage:
    """Collects the solids of one scene. The camera looks along y."""

    def __init__(self, random: np.random.Generator, pictures: list[np.ndarray]) -> None:
        self.random, self.pictures = random, pictures
        self.solids: list[Solid] = []

    def set_table(self) -> Pose:
        """Put things on a table, in a bin or on shelves; return the camera's pose."""
        random, top = self.random, _TABLE_HEIGHT
        self._room(random.uniform(1.6, 4, 2))
        half, yaw, kind = random.uniform(0.3, 0.9, 2), random.normal(0, 0.4), random.random()
        self._add("box", (0, 0, top - 0.04), (*half, 0.02), yaw, busy=0.7)
        if random.random() < 0.5:
            wall = half[1] * np.array([-math.sin(yaw), math.cos(yaw), 0])
            self._add("box", wall * random.uniform(0.8, 1.2), (3, 0.01, 1.4), yaw, busy=0.35)
        if random.random() < 0.3:
            self._add("box", (0, 0, top), (*random.uniform(0.15, 0.35, 2), 0.002), yaw)
        pitch, spread = random.uniform(12, 88), np.minimum(half, 0.5) * 0.85
        if kind < 0.15:
            spread, pitch = random.uniform(0.13, 0.25, 2), random.uniform(45, 88)
            self._add("box", (0, 0, top), (*(spread + 0.06), 0.09), yaw / 3, hollow=True)
        elif kind < 0.3:
            spread, pitch = np.array([0.5, 0.12]), random.uniform(-5, 30)
            self._add("box", (0, 0.22, top - 0.6), (0.65, 0.01, 0.8), 0)
            for level in (top - 0.35, top + 0.35):
                self._add("box", (0, 0, level - 0.02), (0.65, 0.2, 0.01), 0)
                self._clutter(random.integers(2, 7), spread, level, 0.05)
        self._clutter(random.integers(3, 18), spread, top + 0.004, random.uniform(0.035, 0.07))
        distance, pitch = random.uniform(0.4, 1.2), math.radians(pitch)
        place = (random.normal(0, 0.1), -distance * math.cos(pitch), distance * math.sin(pitch))
        return self._camera(np.add(place, (0, 0, top + 0.05)), pitch)

    def set_floor(self) -> Pose:
        """Furnish a room or a corridor; return the camera's pose."""
        random = self.random
        half = np.array([random.uniform(1, 4), random.uniform(2, 6)])
        self._room(half)
        self._clutter(random.integers(3, 10), half * (0.9, 0.6), 0, 0.28)
        for place in random.uniform(-0.6, 0.6, (random.integers(1, 5), 2)) * half:
            sides, height = random.uniform(0.2, 0.6, 2), random.uniform(0.4, 0.9)
            self._add("box", (*place, height), (*sides, 0.02), 0)
            top = self.solids[-1]
            leg = np.array([0.02, 0.02, height / 2])
            for corner in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                centre = np.append(place + (sides - 0.03) * corner, height / 2)
                self.solids.append(replace(top, centre=centre, half_size=leg))
        height = random.triangular(0.15, 1.4, 1.7)
        if random.random() < _LOOKING_DOWN:
            # Without these, a thing on a plain surface would always be a small one on a table.
            thing, away = self.solids[2].centre, random.uniform(0.8, 2.2)
            place = np.array([thing[0], max(thing[1] - away, -0.95 * half[1]), height])
            return self._camera(place, math.atan2(height - thing[2], thing[1] - place[1]))
        place = np.array([random.uniform(-0.5, 0.5), -0.9 * half[1], height])
        return self._camera(place, math.radians(random.normal(16 * height, 10)))

    def _room(self, half: np.ndarray) -> None:
        self._add("box", (0, 0, -0.01), (*half, 1.45), 0, busy=0.35, hollow=True)
        self._add("box", (0, 0, -0.02), (*half, 0.01), 0, busy=0.6)

    def _clutter(self, count: Any, spread: np.ndarray, level: float, size: float) -> None:
        random = self.random
        for place in random.uniform(-1, 1, (count, 2)) * spread:
            shape = random.choice(["box"] * 5 + ["cylinder"] * 4 + ["ellipsoid"] * 2)
            half = size * np.exp(random.normal(0, 0.45, 3))
            if shape == "cylinder":
                half[:2], thin = 0.75 * half[0], random.random() < 0.25
                half *= (0.2, 0.2, 2) if thin else (1, 1, 1.2)
            hollow = shape == "cylinder" and random.random() < 0.35
            self._add(shape, (*place, level), half, random.uniform(0, math.pi), hollow=hollow)
            solid = self.solids[-1]
            if random.random() < 0.2:
                tilt = Rotation.from_rotvec((random.uniform(0.2, 1.6), 0, 0)).as_matrix()
                self.solids[-1] = replace(solid, rotation=solid.rotation @ tilt)
            elif random.random() < 0.25:
                above = (*place, level + 2 * half[2])
                self._add(shape, above, half * random.uniform(0.35, 0.9), random.uniform(0, 3))

    def _add(
        self, shape: Any, foot: Any, half: Any, yaw: float, busy: float = 1.0, hollow: bool = False
    ) -> None:
        half, texture = np.array(half, float), self._texture(busy)
        texels = len(texture) / half.max() * self.random.uniform(0.4, 1.5)
        rotation = Rotation.from_rotvec((0, 0, yaw)).as_matrix()
        centre = np.add(foot, (0, 0, half[2]))
        self.solids.append(Solid(shape, centre, half, rotation, texture, texels, hollow))

    def _texture(self, busy: float) -> Floats:
        random = self.random
        picture = self.pictures[random.integers(len(self.pictures))]
        side = max(int(min(picture.shape[:2]) * random.uniform(0.08, 0.5)), 1)
        top, left = (random.integers(n - side + 1) for n in picture.shape[:2])
        patch = cv2.resize(picture[top : top + side, left : left + side], (64, 64))
        plain = random.uniform(60, 255) + random.normal(0, 45 * busy, 3)
        share = busy * random.random()
        return np.asarray(share * patch + (1 - share) * plain, np.float32)

    def _camera(self, place: np.ndarray, pitch: float) -> Pose:
        angles = (self.random.normal(0, 0.15), -math.pi / 2 - pitch, self.random.normal(0, 0.05))
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("ZXZ", angles).as_matrix(), place
        return pose
