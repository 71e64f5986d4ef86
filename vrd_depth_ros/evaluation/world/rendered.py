"""Walks of a wheeled robot through the rendered kitchen, as its tf and its cameras' views."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.transforms import OPTICAL_AXES, Pose
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.evaluation.world.faults import FaultyCamera
from vrd_depth_ros.evaluation.world.room import AISLE, Room, office_kitchen
from vrd_depth_ros.world.view import View

START_NS = 1000 * SECOND
_SPEED, _LAP = 0.3, 22.0
_CAMERAS = {"head": (1.3, 22.0), "left": (0.8, 12.0)}
"""By name: the height in metres, and degrees down. The head pans, and the other looks left."""


@dataclass(frozen=True)
class Scenario:
    """What happens on a walk."""

    cameras: int = 1
    metres: float = 29.0
    rate: float = 2.0
    moves: bool = False
    """After one lap, a cup and a chair are moved and the backpack is taken away."""
    walker: bool = False
    """A person walks about until shortly before the end."""
    jump: bool = False
    """The robot is misplaced in `map` until it relocalises, half way."""
    loop: bool = False
    """The odometry drifts four times as fast, and `map` corrects it once a lap."""


SCENARIOS = {
    "one camera": Scenario(),
    "two cameras": Scenario(cameras=2),
    "moved objects": Scenario(metres=2 * _LAP + 4, moves=True),
    "a walking person": Scenario(walker=True),
    "a jump of map": Scenario(jump=True),
    "a closed loop": Scenario(loop=True),
}


@dataclass(frozen=True, eq=False)
class Step:
    """One moment of a walk."""

    stamp_ns: int
    edges: list[tuple[str, str, Pose, bool]]
    """tf: the parent, the child, its pose, and whether that is static."""
    views: list[View]


def planar(x: float, y: float, yaw: float = 0.0, z: float = 0.0, pitch: float = 0.0) -> Pose:
    """Return the pose of an x-forward frame; the angles are radians, left and down."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("ZY", (yaw, pitch)).as_matrix(), (x, y, z)
    return pose


OPTICAL = np.eye(4)
OPTICAL[:3, :3] = OPTICAL_AXES


class Walk:
    """A seeded walk. After its steps, `room` is the truth, in the frame that tf then ends in."""

    def __init__(self, scenario: Scenario, seed: int, measured: bool) -> None:
        self.scenario, self._random = scenario, np.random.default_rng(seed)
        self.room: Room = office_kitchen(self._random)
        self.vacated: list[tuple[str, tuple[float, ...]]] = []
        """The label and former place of each object that was moved or taken."""
        names = list(_CAMERAS)[: scenario.cameras]
        self._cameras = {
            name: FaultyCamera(f"{name}_optical_frame", 2 * seed + number, measured)
            for number, name in enumerate(names)
        }

    def steps(self) -> Iterator[Step]:
        """Yield each frame's tf and views."""
        scenario, random = self.scenario, self._random
        seconds = 1 / scenario.rate
        count = round(scenario.metres / _SPEED * scenario.rate)
        route, phase = (
            _route(count, _SPEED * seconds, random.uniform(0, _LAP)),
            random.uniform(0, 7),
        )
        drift = random.normal(0, (0.004, 0.001, 0.0006)) * (4 if scenario.loop else 1)
        correction = planar(1.5, -1.0, 0.5) if scenario.jump else np.eye(4)
        odometry = before = route[0]
        person = self.room.place("person", *AISLE[0]) if scenario.walker else None
        for number, base in enumerate(route):
            time, step = number * seconds, _SPEED * seconds
            slip = drift * step + random.normal(0, (0.004, 0.002, 0.0012)) * math.sqrt(step)
            odometry, before = odometry @ np.linalg.inv(before) @ base @ planar(*slip), base
            lap_ends = number and time * _SPEED % _LAP < step
            if (scenario.jump and number == count // 2) or (scenario.loop and lap_ends):
                correction = base @ np.linalg.inv(odometry)
            if scenario.moves and lap_ends and not self.vacated:
                self._move_things()
            if person is not None:
                x, y = _route(1, 0, -1.0 * time + 5)[0][:2, 3]
                gone = number > 0.9 * count or math.dist((x, y), base[:2, 3]) < 0.6
                self.room.things[person] = self.room.things[person].at(-9 if gone else x, y)
            edges = [
                ("odom", "base_footprint", odometry, False),
                ("base_footprint", "base_link", planar(0, 0, z=0.1), True),
                *[("map", "odom", correction, False)] * (scenario.jump or scenario.loop),
            ]
            stamp_ns, views = START_NS + round(time * SECOND), []
            for name, camera in self._cameras.items():
                (height, down), panning = _CAMERAS[name], name == "head"
                pan = 1.35 * math.sin(time / 2.3 + phase) if panning else math.pi / 2
                mount = planar(0.1, 0, pan, height - 0.1, math.radians(down))
                shake = planar(0, 0, random.normal(0, 0.012), 0, random.normal(0, 0.006))
                edges += [
                    ("base_link", f"{name}_link", mount, not panning),
                    (f"{name}_link", f"{name}_optical_frame", OPTICAL, True),
                ]
                pose = base @ planar(0, 0, z=0.1) @ mount @ shake @ OPTICAL
                views.append(camera.look(self.room, pose, stamp_ns, seconds))
            yield Step(stamp_ns, edges, views)
        if person is not None:
            del self.room.things[person]

    def _move_things(self) -> None:
        things = self.room.things
        labels = [thing.label for thing in things]
        cup, bag = labels.index("cup"), labels.index("backpack")
        chair = len(labels) - 1 - labels[::-1].index("chair")
        table = len(labels) - 1 - labels[::-1].index("dining table")
        self.vacated = [(labels[index], things[index].position) for index in (cup, chair, bag)]
        things[cup] = things[cup].at(things[table].position[0] + 0.78, 4.0, table)
        things[chair] = things[chair].at(1.0, 2.5)
        things[bag] = replace(things[bag], label="", position=(-9.0, -9.0, 0.0))


def _route(count: int, step: float, start: float) -> list[Pose]:
    """Return poses along the aisle, with its corners rounded."""
    corners = np.array([*AISLE, AISLE[0]])
    marks = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    fine = np.arange(0, _LAP, 0.05)
    line = np.stack([np.interp(fine, marks, corners[:, axis]) for axis in (0, 1)])
    line = gaussian_filter1d(line, 8, mode="wrap")
    at = start + step * np.arange(count)
    here, ahead = (
        np.stack([np.interp(at + lead, fine, row, period=_LAP) for row in line])
        for lead in (0, 0.1)
    )
    return list(map(planar, *here, np.arctan2(*(ahead - here)[::-1])))
