"""Scale from the camera's height above the ground."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Ground
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.core.arrays import Floats, Mask, Reals
from vrd_depth_ros.perception.trust import MAX_STDDEV, UNTRUSTED
from vrd_depth_ros.scale.cue import Cue, Prediction, measured_cue

_GRID = (56, 42)
_LEVEL = math.cos(math.radians(20))
"""How closely a surface's normal must point up."""
_STEEPEST = math.cos(math.radians(60))
"""Looking down more steeply than this without tf, only its look tells the ground from a wall."""
_ABOUT_LEVEL = math.cos(math.radians(12))
_BAND = 0.06
"""The relative error in height within which points are of one plane."""
_MIN_PART = 0.015
"""Of the picture, for a plane to count."""
_LOWEST_TOP = 0.3
"""Metres: nothing that could be taken for the ground is lower, such as a bed or a coffee table."""
_ABOVE_TABLES = 0.9
_FLOOR, _NO_FLOOR, _LOOKS_LEVEL = 0.2, 0.05, 0.4
"""Mean chances over a plane. In photographs, floors have over the first, and the tops of furniture
under the second; both have over the third of being level, which walls do not."""
_CLOSE_UP = 0.75
"""True over predicted depth where a table is near: the network reads those too far."""


@dataclass(frozen=True, eq=False)
class Plane:
    """A level plane, seen from above."""

    up: Reals
    height: float
    """From the plane to the camera, in the depth map's unit."""
    places: Reals
    rays: Reals
    part: float
    """Of the picture."""
    floor: float
    """The chance that it is a floor, by its look; NaN if unknown."""


def level_planes(
    depth: Floats,
    camera: Camera,
    up: Reals | None,
    rotation: int = 0,
    floor_and_top: Floats | None = None,
) -> list[Plane]:
    """Find the lowest level plane of a depth map, which may have holes, and then the largest.

    Without `up`, level is what most surfaces are that the upright camera could be looking down at.
    It may be looking straight down only at what `floor_and_top` says is no wall.
    """
    places, rays = _grid(camera)
    points = rays * cv2.resize(depth, _GRID, interpolation=cv2.INTER_NEAREST_EXACT)[..., None]
    normals = np.cross(points[2:, 1:-1] - points[:-2, 1:-1], points[1:-1, 2:] - points[1:-1, :-2])
    normals = (normals / (np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12)).reshape(-1, 3)
    known = np.isfinite(normals).all(axis=1) & np.isfinite(points[1:-1, 1:-1, 0]).ravel()
    total, fewest = len(known), _MIN_PART * len(known)
    normals = normals[known]
    looks = places * np.nan if floor_and_top is None else cv2.resize(floor_and_top, _GRID)
    places, rays, points, looks = (
        a[1:-1, 1:-1].reshape(total, -1)[known] for a in (places, rays, points, looks)
    )
    looks_level = looks.sum(axis=1) > _LOOKS_LEVEL
    guessed, image_up = up is None, np.array(UP[rotation], float)
    up = _commonest_level(normals, looks_level, image_up) if up is None else up
    # The network's planes lean a little, and all the same way.
    leaning = up
    for _ in range(2):
        level = (normals @ leaning > _LEVEL) & (rays @ up < -0.03) & (points @ leaning < 0)
        if level.sum() < fewest:
            return []
        leaning = normals[level].mean(axis=0)
        leaning /= np.linalg.norm(leaning)

    def plane_through(on_it: Mask) -> Plane | None:
        for _ in range(2):
            plane = np.linalg.lstsq(points[on_it], np.ones(on_it.sum()), rcond=None)[0]
            on_it = level & (np.abs(points @ plane - 1) < _BAND)
            if on_it.sum() < fewest:
                return None
        height = 1 / float(np.linalg.norm(plane))
        part, floor = on_it.sum() / total, looks[on_it, 0].mean()
        found = Plane(-height * plane, height, places[on_it], rays[on_it], part, floor)
        is_wall = guessed and found.up @ image_up < _STEEPEST and looks_level[on_it].mean() < 0.5
        return found if found.up @ leaning > _LEVEL and not is_wall else None

    logs = np.log(np.maximum(-(points @ leaning), 1e-6))
    seeds = (level & (np.abs(logs - peak) < _BAND) for peak in _levels(logs, level, fewest))
    return list(filter(None, map(plane_through, seeds)))


def measured_ground(metres: Floats, camera: Camera) -> Ground | None:
    """Return the lowest level plane of measured depth, to stand for what a robot would know."""
    # Averaged over each cell of the grid, so that a lidar's scattered points make surfaces too.
    known = is_distance(metres)
    weight, nearness = (
        cv2.resize(np.where(known, each, 0).astype(np.float32), _GRID, interpolation=cv2.INTER_AREA)
        for each in (1, 1 / np.where(known, metres, 1))
    )
    cells = np.asarray(weight / np.where(nearness > 0, nearness, np.nan), np.float32)
    planes = level_planes(cells, camera, None)
    return Ground(planes[0].height, planes[0].up) if planes else None


def ground_cue(prediction: Prediction, camera: Camera, ground: Ground, rotation: int) -> Cue | None:
    """Return what the ground says; None if it is out of view, or may be the top of something.

    A plane that looks like a floor is believed. Any other is doubted if the network puts it higher
    than the ground by the height of furniture. From a camera that is high enough to look down on a
    table, it is also doubted if it looks like one, or fills the view as one would.
    """

    def drops(plane: Plane) -> Reals:
        return np.maximum(-(plane.rays @ (plane.up if ground.up is None else ground.up)), 0.03)

    def seen(plane: Plane) -> float:
        return float(np.median(prediction.at(plane.places) * drops(plane)))

    planes = level_planes(prediction.depth, camera, ground.up, rotation, prediction.floor_and_top)
    if not planes:
        return None
    (plane, largest), above_tables = (planes[0], planes[-1]), ground.height > _ABOVE_TABLES
    # The ground may be a work table, with the floor in view beyond it.
    on_table = not above_tables and largest.part > 0.15 and ground.height < 1.25 * seen(largest)
    if on_table or plane.height < 1.25 * largest.height:
        plane = largest
    error = max(0.06, 0.6 * prediction.trust.shape)
    if ground.up is None:
        close_up = not above_tables and (plane.rays @ UP[rotation]).max() > 0
        if not (prediction.in_domain or close_up):
            return _from_a_level_camera(prediction, camera, ground.height, plane, rotation)
        # The plane's slope is then a guess too, which counts for more the farther away it lies.
        error += 0.04 / float(np.median(drops(plane)))
    if prediction.in_domain and not plane.floor > _FLOOR:
        if ground.height - seen(plane) > max(_LOWEST_TOP, 0.22 * ground.height):
            return None
        if above_tables and (plane.part > 0.3 or plane.floor < _NO_FLOOR):
            # A network that doubts its scale has noticed if this is a close-up, and allowed for it.
            doubted = prediction.trust.scale > MAX_STDDEV
            if ground.height > (1.25 if doubted else _CLOSE_UP) * seen(plane):
                return None
            error = max(error, 0.2)
    shape_error = 0.1 if ground.up is None else 0.0
    if plane is not largest and largest.part > 0.25:
        error, shape_error = 0.2, 0.5  # A strip of floor says little about the table before it.
    cue = measured_cue(prediction, plane.places, ground.height / drops(plane))
    return cue and cue.blurred(error, shape_error)


def _from_a_level_camera(
    prediction: Prediction, camera: Camera, height: float, plane: Plane, rotation: int
) -> Cue | None:
    """Outdoors a few degrees of slope decide the metres, and the network is off by as many.

    So its slope serves only to show that the camera is about level, and is averaged with level.
    """
    if prediction.trust.shape >= UNTRUSTED.shape or plane.up @ UP[rotation] < _ABOUT_LEVEL:
        return None
    up = plane.up + UP[rotation]
    cue = ground_cue(prediction, camera, Ground(height, up / np.linalg.norm(up)), rotation)
    return cue and cue.blurred(0.15, 0.1)


@lru_cache(maxsize=2)
def _grid(camera: Camera) -> tuple[Reals, Reals]:
    places = np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n for n in _GRID)), axis=-1)
    return places, camera.rays(places * camera.size - 0.5).astype(np.float64)


def _commonest_level(normals: Reals, looks_level: Mask, image_up: Reals) -> Reals:
    pitches = np.radians(np.arange(-10, 91, 5))
    options = np.outer(np.cos(pitches), image_up) - np.outer(np.sin(pitches), (0, 0, 1))
    may_vote = looks_level[:, None] | (np.cos(pitches) > _STEEPEST + 0.01)
    votes = (np.maximum(normals @ options.T - _LEVEL, 0) * may_vote).sum(axis=0)
    return np.asarray(options[votes.argmax()])


def _levels(logs: Reals, level: Mask, fewest: float) -> list[float]:
    """Return the lowest crowded log height, and the most crowded."""
    heights = np.sort(logs[level])
    crowds = np.searchsorted(heights, heights + _BAND) - np.searchsorted(heights, heights - _BAND)
    if crowds.max() < fewest:
        return []
    lowest = heights[crowds >= fewest][-1]
    lowest = heights[np.where(np.abs(heights - lowest) < 2.5 * _BAND, crowds, 0).argmax()]
    return list(dict.fromkeys((lowest, heights[crowds.argmax()])))
