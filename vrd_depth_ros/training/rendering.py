"""Depth pictures of made-up rooms, with each thing's box."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.camera.transforms import OPTICAL_AXES
from vrd_depth_ros.core.arrays import Floats, Indices, Reals
from vrd_depth_ros.training import ray_casting
from vrd_depth_ros.training.furnishing import Room, Thing

_SIZE = (192, 144)
_FEWEST_PIXELS = 14
FLOOR, WALL = -1, -2


@dataclass(frozen=True, eq=False)
class Rendering:
    """A view of a room."""

    camera: Camera
    up: Floats
    depth: Floats
    shown: Indices
    """Each pixel's index into `things`, or `FLOOR` or `WALL`."""
    things: list[Thing]
    boxes: dict[int, Floats]
    """Of the things that are plainly in view, as shares of the image."""


def render(room: Room, random: np.random.Generator) -> Rendering:
    """Look at one thing, from a room's distance or close above it."""
    borne = [each for each in room.things if each.bearers() and each.low[2] < 1.2]
    choice = borne if borne and random.random() < 0.75 else room.furniture
    piece = choice[random.integers(len(choice))]
    aim = np.array([*random.uniform(piece.low[:2], piece.high[:2]), min(piece.high[2], 1.1)])
    close = random.random() < 0.3
    distance = random.uniform(0.6, 1.3) if close else random.uniform(1.5, 3.8)
    rise = (
        np.radians(random.uniform(15, 75))
        if close
        else np.arcsin((random.uniform(0.4, 1.8) - aim[2]) / distance)
    )
    heading = np.radians(random.uniform(45, 150))
    ahead = np.array(
        [np.cos(heading) * np.cos(rise), np.sin(heading) * np.cos(rise), -np.sin(rise)]
    )
    angles = heading, rise + random.normal(0.03, 0.08), random.normal(0, 0.06)
    turn = Rotation.from_euler("ZYX", angles).as_matrix() @ OPTICAL_AXES
    camera = Camera.pinhole(*_SIZE, _SIZE[0] / 2 / np.tan(np.radians(random.uniform(48, 88)) / 2))
    depth, shown = cast(room.things, camera, turn, aim - distance * ahead)
    counts = np.bincount(shown[shown >= 0], minlength=len(room.things))
    boxes = {
        index: normalise_boxes(np.array([at[1].start, at[0].start, at[1].stop, at[0].stop]), _SIZE)
        for index, at in enumerate(find_objects(np.maximum(shown + 1, 0)))
        if at and counts[index] >= _FEWEST_PIXELS
    }
    return Rendering(camera, turn[2].astype(np.float32), depth, shown, room.things, boxes)


def cast(things: list[Thing], camera: Camera, turn: Reals, eye: Reals) -> tuple[Floats, Indices]:
    """Return the depth and the thing of each pixel, for an optical frame turned so at `eye`."""
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1)
    rays = np.ascontiguousarray((camera.rays(pixels) @ turn.T).transpose(2, 0, 1), np.float32)
    rays[rays == 0] = 1e-9
    ends = np.where(rays * np.reshape((-1, 1, -1), (3, 1, 1)) > 0, -eye[:, None, None] / rays, 12)
    ends[ends <= 0] = 12
    depth = np.minimum(ends.min(axis=0), 12).astype(np.float32)
    shown = np.where(ends[2] <= np.minimum(depth + 1e-4, 11), FLOOR, WALL)
    solids, owners = [], []
    for index, thing in enumerate(things):
        middle, spin = (thing.low + thing.high) / 2, Rotation.from_euler("z", thing.yaw).as_matrix()
        for low, high in thing.blocks:
            centre = middle + spin @ ((low + high) / 2 - middle)
            solids.append(ray_casting.Solid("box", centre, np.maximum(high - low, 1e-6) / 2, spin))
            owners.append(index)
    pose = np.eye(4)
    pose[:3] = np.column_stack([turn, eye])
    reach, solid = ray_casting.cast(solids, camera, pose)
    return np.minimum(reach, depth), np.where(reach < depth, np.array([*owners, 0])[solid], shown)


def waves(random: np.random.Generator, shape: tuple[int, ...], cells: int) -> Floats:
    """Return smooth noise of about unit deviation, with so many bumps across."""
    coarse = random.normal(size=(cells, cells * 4 // 3)).astype(np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC))


def as_predicted(rendering: Rendering, random: np.random.Generator) -> Floats:
    """Return the depth as a network might see it: soft, and with each thing a little misplaced."""
    offsets = random.normal(0, 0.015, len(rendering.things) + 2).astype(np.float32)
    logs = np.log(rendering.depth) + offsets[rendering.shown]
    return np.exp(cv2.GaussianBlur(logs, (0, 0), random.uniform(0.7, 2.2)))


def bent(depth: Floats, random: np.random.Generator, amount: float) -> Floats:
    """Return a prediction with the errors of an unfamiliar room; `amount` 1 is about 6%."""
    logs = np.log(depth)
    errors = 0.04 * waves(random, depth.shape, 3) + 0.018 * waves(random, depth.shape, 8)
    errors += random.normal(-0.04, 0.08) * (logs - logs.mean())
    return np.asarray(depth * np.exp(amount * errors), np.float32)
