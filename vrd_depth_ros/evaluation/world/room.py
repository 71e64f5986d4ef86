"""A seeded office kitchen made of boxes, and its depth as a camera sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Indices, Reals
from vrd_depth_ros.graph.scene_graph import Vector

ROOM = (11.0, 8.0, 2.7)
AISLE = ((2.0, 2.0), (9.0, 2.0), (9.0, 6.0), (2.0, 6.0))
"""The corners of the way round the tables."""
SIZES: dict[str, Vector] = {
    "chair": (0.48, 0.48, 0.88),
    "dining table": (1.7, 0.9, 0.74),
    "couch": (0.9, 1.9, 0.8),
    "refrigerator": (0.7, 0.75, 1.8),
    "microwave": (0.38, 0.5, 0.3),
    "sink": (0.45, 0.6, 0.06),
    "tv": (0.08, 1.1, 0.65),
    "potted plant": (0.4, 0.4, 0.9),
    "laptop": (0.25, 0.34, 0.22),
    "cup": (0.09, 0.09, 0.11),
    "bowl": (0.17, 0.17, 0.08),
    "bottle": (0.08, 0.08, 0.26),
    "backpack": (0.25, 0.35, 0.48),
    "person": (0.3, 0.5, 1.72),
}
_LEGS = [((x, y, 0), (x + 0.08, y + 0.08, 0.5)) for x, y in product((0, 0.92), repeat=2)]
_SHAPES: dict[str, Sequence[tuple[Vector, Vector]]] = {
    "chair": [((0, 0, 0.45), (1, 1, 0.54)), ((0, 0, 0.6), (0.12, 1, 1)), *_LEGS],
    "dining table": [((0, 0, 0.93), (1, 1, 1)), *((low, (*high[:2], 1)) for low, high in _LEGS)],
    "couch": [((0, 0, 0), (1, 1, 0.5)), ((0, 0, 0), (0.25, 1, 1))],
    "laptop": [((0, 0, 0), (1, 1, 0.1)), ((0, 0, 0), (0.08, 1, 1))],
}
"""The parts of what is no plain box, as shares of its size."""
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Thing:
    """An object, or with no label a piece of furniture that the detector has no class for."""

    label: str
    position: Vector
    size: Vector
    yaw: float = 0.0
    support: int = -1
    """The index of the object that it is on."""
    resembles: str = ""
    """What a detector now and then takes an unnamed thing for."""

    @cached_property
    def turn(self) -> Reals:
        """Its axes in the room."""
        return np.asarray(Rotation.from_euler("z", self.yaw).as_matrix())

    def at(self, x: float, y: float, support: int = -1) -> "Thing":
        """Return it moved to another place, at the same height."""
        return replace(self, position=(x, y, self.position[2]), support=support)


@dataclass
class Room:
    """Things that stand between four walls."""

    things: list[Thing] = field(default_factory=list)

    def place(
        self, label: str, x: float, y: float, yaw: float = 0.0, on: int = -1, above: float = 0.0
    ) -> int:
        """Add an object on the floor, or on the thing of index `on`, and return its index."""
        size = SIZES[label]
        floor = above if on < 0 else self.things[on].position[2] + self.things[on].size[2] / 2
        self.things.append(Thing(label, (x, y, floor + size[2] / 2), size, yaw, on))
        return len(self.things) - 1

    def build(self, x: float, y: float, size: Vector, resembles: str = "") -> int:
        """Add unnamed furniture, and return its index."""
        self.things.append(Thing("", (x, y, size[2] / 2), size, resembles=resembles))
        return len(self.things) - 1

    def render(self, camera: Camera, pose: Pose) -> tuple[Floats, Indices]:
        """Return a pinhole camera's depth, and the index of the thing at each pixel, or -1."""
        pixels = np.stack(np.meshgrid(*map(np.arange, camera.size)), -1)
        rays, origin = camera.rays(pixels) @ pose[:3, :3].T + 1e-9, pose[:3, 3]
        depth = np.maximum(-origin / rays, (ROOM - origin) / rays).min(axis=2)
        owners = np.full(depth.shape, -1)
        for index, thing in enumerate(self.things):
            if (window := _window(thing, camera, pose)) is None:
                continue
            start = (origin - thing.position) @ thing.turn / thing.size + 0.5
            steps = np.moveaxis(thing.size / (rays[window] @ thing.turn), 2, 0)
            for part in _SHAPES.get(thing.label, [((0, 0, 0), (1, 1, 1))]):
                low, high = np.subtract(part, start)[:, :, None, None] * steps
                enters, leaves = (
                    np.minimum(low, high).max(axis=0),
                    np.maximum(low, high).min(axis=0),
                )
                hit = (enters > 0) & (enters < leaves) & (enters < depth[window])
                depth[window][hit], owners[window][hit] = enters[hit], index
        return depth.astype(np.float32), owners


def outline_of(thing: Thing, camera: Camera, pose: Pose) -> Reals | None:
    """Return the box in pixels of a whole thing, hidden or not; None behind the camera."""
    corners = ((_CORNERS * thing.size) @ thing.turn.T + thing.position - pose[:3, 3]) @ pose[:3, :3]
    if corners[:, 2].max() < 0.1:
        return None
    corners[:, 2] = np.maximum(corners[:, 2], 0.02)
    pixels = camera.pixels(corners) + 0.5
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])


def _window(thing: Thing, camera: Camera, pose: Pose) -> tuple[slice, slice] | None:
    if (box := outline_of(thing, camera, pose)) is None:
        return None
    x0, y0, x1, y1 = np.clip(np.add(box, (0, 0, 1, 1)), 0, camera.size * 2).astype(int)
    return (slice(y0, y1), slice(x0, x1)) if x1 > x0 and y1 > y0 else None


def office_kitchen(random: np.random.Generator) -> Room:
    """Return two tables with eight chairs, a row of six more, a counter, and what is on them."""
    room = Room()

    def near(value: float, spread: float = 0.05) -> float:
        return value + random.uniform(-spread, spread)

    for x in (near(4.1, 0.1), near(6.9, 0.1)):
        table = room.place("dining table", x, 4.0, near(0), -1)
        for along, side in product((-0.33, 0.33), (-1, 1)):
            y = 4.0 + side * near(0.6, 0.15)
            room.place("chair", near(x + along), y, near(-side * math.pi / 2, 0.35))
        spots = random.permutation(list(product((-0.6, -0.2, 0.2, 0.6), (-0.22, 0.22))))
        for label, (dx, dy) in zip(("cup", random.choice(["laptop", "bowl"])), spots, strict=False):
            room.place(str(label), x + dx, 4.0 + dy, near(0, 3), table)
    for number in range(6):
        room.place("chair", 3.0 + 0.58 * number, near(7.5), near(-math.pi / 2, 0.1))
    counter = room.build(5.0, 0.32, (5.0, 0.64, 0.9))
    spots = random.permutation(np.arange(2.9, 7.4, 0.7))
    for label, x in zip(("microwave", "sink", "bottle", "bottle", "cup"), spots, strict=False):
        room.place(label, near(x, 0.1), near(0.33), math.pi / 2, counter)
    room.place("refrigerator", near(8.1), 0.4, math.pi / 2)
    room.place("couch", 10.5, near(4.0, 0.8), math.pi)
    room.place("tv", 0.06, near(4.0, 0.8), above=1.0)
    room.place("potted plant", near(9.6, 0.3), 7.4)
    room.place("backpack", near(7.6, 0.3), 7.3, near(0, 3))
    room.build(near(1.2, 0.3), 0.4, (0.7, 0.6, 1.7), "refrigerator")
    room.build(0.35, near(6.3, 0.3), (0.5, 0.55, 0.85), "oven")
    room.build(10.6, near(1.4, 0.3), (0.35, 0.35, 0.6), "toilet")
    room.build(near(1.6, 0.3), 7.6, (0.5, 0.4, 0.5), "suitcase")
    for x, resembles in zip(spots[5:], ("bottle", "cup"), strict=False):
        room.things.append(Thing("", (x, 0.3, 1.0), (0.14, 0.14, 0.2), resembles=resembles))
    room.build(5.5, 4.0, (0.3, 0.3, 2.7))
    return room
