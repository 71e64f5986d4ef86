"""The tf tree, for the node and for replay, which has no tf2."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from vrd_depth_ros.core.stamps import SECOND, Timeline

Pose = NDArray[np.float64]
"""A [4, 4] matrix that takes a frame's points into another frame."""
Transform = tuple[float, ...]
"""A translation x, y, z, and then a quaternion x, y, z, w."""

HISTORY = 10 * SECOND
LOOK_AHEAD = SECOND // 5
"""How far a moving frame is extrapolated, so that nothing waits for a transform; tf2 refuses."""
MAX_FRAMES = 1000
MAX_SAMPLES = 2000
OPTICAL_AXES = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
"""The rotation of an optical frame in its camera's x-forward link (REP 103)."""


def frame_name(frame_id: str) -> str:
    """Return a frame's name without the leading slash of ROS 1, which tf2 ignores."""
    return frame_id.lstrip("/")


def is_rigid(pose: Pose) -> bool:
    """Tell whether a matrix is a rotation and a translation, but for rounding."""
    if pose.shape != (4, 4) or not np.isfinite(pose).all() or np.abs(pose[3] - (0, 0, 0, 1)).any():
        return False
    rotation = pose[:3, :3]
    orthogonal = np.abs(rotation @ rotation.T - np.eye(3)).max() <= 0.02
    return bool(orthogonal and np.linalg.det(rotation) > 0)


def stands_like_a_link(pose: Pose) -> bool:
    """Tell whether a frame, given in one with z up, has z upward and y level, as a link has.

    An optical frame stands so only if it looks straight up, or lies on its side and looks well up.
    """
    return bool(pose[2, 2] > 0.5 and abs(pose[2, 1]) < 0.2)


def transform_of(pose: Pose) -> Transform:
    """Return a pose as tf sends it."""
    return (*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist())


@dataclass
class _Edge:
    parent: str
    static: bool
    samples: Timeline[Transform] = field(default_factory=Timeline)

    def covers(self, stamp_ns: int | None) -> bool:
        if self.static or stamp_ns is None:
            return True
        return self.samples.oldest <= stamp_ns <= self.samples.newest + LOOK_AHEAD

    def at(self, stamp_ns: int | None) -> Pose:
        samples = self.samples
        stamp_ns = samples.newest if stamp_ns is None else stamp_ns
        stamps = samples.around(min(stamp_ns, samples.newest))
        before, after = np.array(samples[stamps[0]]), np.array(samples[stamps[-1]])
        # Two samples close together say little about the speed, so they are not followed far.
        fraction = min((stamp_ns - stamps[0]) / (stamps[-1] - stamps[0]), 10) if stamps[1:] else 1
        rotation = Rotation.from_quat(after[3:])
        if fraction != 1:
            back = (rotation.inv() * Rotation.from_quat(before[3:])).as_rotvec()
            rotation *= Rotation.from_rotvec((1 - fraction) * back)
        pose = np.eye(4)
        pose[:3, :3] = rotation.as_matrix()
        pose[:3, 3] = before[:3] + fraction * (after[:3] - before[:3])
        return pose


class TransformBuffer:
    """The last ten seconds of /tf and all of /tf_static, interpolated as tf2 does.

    A lookup never waits and never raises: what is unknown is None.

        buffer.add("odom", "base_link", stamp_ns, (1, 0, 0, 0, 0, 0, 1))
        pose = buffer.lookup("odom", "camera_optical_frame", stamp_ns)
    """

    def __init__(self) -> None:
        self._edges: dict[str, _Edge] = {}

    def add(
        self, parent: str, child: str, stamp_ns: int, transform: Transform, static: bool = False
    ) -> None:
        """Keep where `child` is in `parent`. What tf2 would refuse is ignored."""
        parent, child = frame_name(parent), frame_name(child)
        sound = math.isfinite(sum(transform)) and abs(math.hypot(*transform[3:]) - 1) < 0.01
        edge = self._edges.get(child)
        if not (sound and parent and child != parent and (edge or len(self._edges) < MAX_FRAMES)):
            return
        continues = edge and edge.parent == parent and not (static or edge.static)
        if not (edge and continues and stamp_ns > edge.samples.newest - SECOND):
            edge = self._edges[child] = _Edge(parent, static)
        samples = edge.samples
        samples.add(stamp_ns, transform)
        while len(samples) > MAX_SAMPLES or samples.oldest < samples.newest - HISTORY:
            samples.pop_oldest()

    def lookup(self, target: str, source: str, stamp_ns: int | None) -> Pose | None:
        """Return the pose of `source` in `target` at a time; for None, by each edge's latest."""
        if (paths := self._paths(target, source, stamp_ns)) is None:
            return None
        poses = [np.eye(4), np.eye(4)]
        for side, edges in enumerate(paths):
            for edge in edges:
                poses[side] = edge.at(stamp_ns) @ poses[side]
        return np.asarray(np.linalg.solve(*poses), np.float64)

    def reaches(self, target: str, source: str, stamp_ns: int | None) -> bool:
        """Tell whether `lookup` would give a pose."""
        return self._paths(target, source, stamp_ns) is not None

    def is_below(self, frame: str, other: str) -> bool:
        """Tell whether a frame is a child of another, or of its children."""
        return frame_name(other) in list(self._ancestors(frame_name(frame)))[1:]

    def optical_child(self, link: str) -> str:
        """Return a frame that is fixed to `link` as an optical frame is to its camera, or ""."""
        for child, edge in self._edges.items():
            pose = edge.at(edge.samples.newest) if edge.parent == frame_name(link) else None
            if pose is not None and np.allclose(pose[:3, :3], OPTICAL_AXES, atol=0.02):
                return child
        return ""

    def _paths(self, target: str, source: str, stamp_ns: int | None) -> list[list[_Edge]] | None:
        """Return the edges from each frame up to where they meet, if all are known at the time."""
        upward = [list(self._ancestors(frame_name(name))) for name in (target, source)]
        common = next((name for name in upward[1] if name in upward[0]), None)
        if common is None:
            return None
        paths = [[self._edges[name] for name in names[: names.index(common)]] for names in upward]
        return paths if all(edge.covers(stamp_ns) for path in paths for edge in path) else None

    def _ancestors(self, name: str) -> Iterator[str]:
        """Yield a frame and those above it; a loop in the tree ends the walk."""
        seen = {name}
        yield name
        while name in self._edges and (name := self._edges[name].parent) not in seen:
            seen.add(name)
            yield name
