"""What becomes of the remembered objects when `map` jumps against `odom`."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Indices, Mask, Reals
from vrd_depth_ros.world.cameras import Moment
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.sightings import Sightings, project

JUMP = 0.2
"""Metres that the scene before the camera must move at once. Less is a localiser at work."""
_SCENE = np.array([[0, 0, 0, 1], [0, 0, 2.5, 1], [1, 0, 2.5, 1]], np.float64).T
_TIED = 40.0
"""Metres of travel over which odometry is trusted more than the map as it was."""
_PATIENCE = 200.0
"""Metres of travel after which a jump is no longer doubted."""
_CERTAIN = 2.5


@dataclass
class _Group:
    """Objects that took the same reading of a jump, and what speaks against it."""

    rows: Indices
    serials: Indices
    taken: Reals
    """The part of the jump that each has made, and that the other reading gives it."""
    other: Reals
    elsewhere: Reals = field(default_factory=lambda: np.zeros((0, 3)))
    """Where the other reading puts them."""
    against: float = 0.0
    witnesses: set[int] = field(default_factory=set)


class Relocalisation:
    """Carries the objects through a jump, and checks by what is seen next that it chose rightly.

    A jump has two readings. Either the robot was misplaced all along, and every object that it
    placed must jump with it. Or its odometry drifted, as before a loop is closed, and an object
    jumps only by the part of the drift that had built up when it was last seen. At first, what
    odometry ties to the robot's present place takes the first reading, and the rest the second.
    A group changes its reading when detections fit only the other one.
    """

    def __init__(self) -> None:
        self.correction: Pose | None = None
        """The latest pose of `odom` in the world."""
        self._corrected_at, self._jumped = 0.0, Moment()
        self._rotation, self._step, self._pivot = np.zeros((3, 3))
        self._groups: list[_Group] = []

    def correct(
        self, store: Landmarks, correction: Pose, pose: Pose, before: Pose | None, now: Moment
    ) -> bool:
        """Take a new pose of `odom`, and tell whether the map jumped.

        `pose` and `before` are the camera's last two poses in `odom`.
        """
        old, self.correction = self.correction, correction.copy()
        if old is None or np.abs(correction - old).max() < 1e-9:
            return False
        since, self._corrected_at = min(self._corrected_at, now.travel - 2), now.travel
        if (size := _apart(correction @ pose, old @ pose)) < JUMP:
            return False
        if before is not None:
            step = _apart(correction @ pose, old @ before)
            if step < size / 2 and step < _apart(pose, before) - 1:
                return False  # It is `odom` that jumped, as when it is reset.
        self._jumped, self._pivot = now, (old @ pose)[:3, 3]
        self._step = (correction @ pose)[:3, 3] - self._pivot
        self._rotation = Rotation.from_matrix(correction[:3, :3] @ old[:3, :3].T).as_rotvec()
        self._groups, table = [], store.table
        alive, tied = table["serial"] > 0, now.travel - table["travel"] < _TIED
        for rows, jumps in (((alive & tied).nonzero()[0], 1), ((alive & ~tied).nonzero()[0], 0)):
            if len(rows):
                drifted = np.clip((table["travel"][rows] - since) / (now.travel - since), 0, 1)
                other, taken = (drifted, np.ones(len(rows)))[:: 1 if jumps else -1]
                store.move(rows, self._between(np.zeros(len(rows)), taken))
                self._groups.append(_Group(rows, table["serial"][rows], taken, other))
                self._locate(store, self._groups[-1])
        return True

    def check(self, store: Landmarks, seen: Sightings, pose: Pose, now: Moment) -> None:
        """Weigh the two readings by a view, and move the objects that took the wrong one."""
        if now.travel - self._jumped.travel > _PATIENCE:
            self._groups = []
        table = store.table
        for group in self._groups if len(seen) else ():
            alive = table["serial"][group.rows] == group.serials
            # One that has been seen since the jump is where it should be.
            pending = alive & (table["clock"][group.rows] < self._jumped.clock)
            shown = (alive & table["shown"][group.rows]).nonzero()[0]
            codes = table["codes"][group.rows[shown], 0]
            here = _explains(seen, table["position"][group.rows[shown]], codes, pose)
            there = _explains(seen, group.elsewhere[shown], codes, pose) & pending[shown]
            agree = (here & pending[shown]).any(axis=1) & ~there.any(axis=1)
            there &= ~here.any(axis=1, keepdims=True)
            group.against += now.weight * there.any(axis=1).sum() - agree.sum()
            group.witnesses.update(shown[there.any(axis=0)].tolist())
            if group.against <= 0:
                group.against, group.witnesses = 0.0, set()
            # One object alone may have been moved.
            enough = len(group.witnesses) >= min(2, pending[shown].sum())
            if group.against >= _CERTAIN and enough:
                poses = self._between(group.taken[pending], group.other[pending])
                store.move(group.rows[pending], poses)
                group.taken, group.other, group.against = group.other, group.taken, 0.0
                self._locate(store, group)

    def _locate(self, store: Landmarks, group: _Group) -> None:
        poses = self._between(group.taken, group.other)
        turned = poses[:, :3, :3] @ store.table["position"][group.rows, :, None]
        group.elsewhere = turned[..., 0] + poses[:, :3, 3]

    def _between(self, first: Reals, second: Reals) -> Reals:
        """Return the transforms that lead from some parts of the jump to others."""
        poses = np.tile(np.eye(4), (len(first), 1, 1))
        poses[:, :3, :3] = Rotation.from_rotvec(
            np.outer(second - first, self._rotation)
        ).as_matrix()
        start, end = (self._pivot + np.outer(part, self._step) for part in (first, second))
        poses[:, :3, 3] = end - (poses[:, :3, :3] @ start[..., None])[..., 0]
        return poses


def _explains(seen: Sightings, positions: Reals, codes: Indices, pose: Pose) -> Mask:
    """Return [sightings, objects]: the label is the same, and the place nearly."""
    fits = np.zeros((len(seen), len(positions)), bool)
    local = (positions - pose[:3, 3]) @ pose[:3, :3]
    depth, side = np.exp(seen.places[:, 2].max()), np.abs(seen.places[:, :2]).max() + 0.5
    near = (local[:, 2] < 2 * depth) & (np.abs(local[:, 0]) < side * local[:, 2])
    across = 0.5 * seen.halves + 0.04
    along = 2 * np.sqrt(seen.depth_variances + seen.scale_variance) + across.max(axis=1)
    errors = np.abs(seen.places[:, None] - project(positions[near], pose)[0])
    close = (errors < np.column_stack([across, along])[:, None]).all(axis=2)
    fits[:, near] = close & (seen.codes[:, None] == codes[near])
    return fits


def _apart(first: Pose, second: Pose) -> float:
    """Return how far the scene before a camera moves between two poses."""
    return float(np.linalg.norm((first - second) @ _SCENE, axis=0).max())
