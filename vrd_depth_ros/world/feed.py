"""Views and tf in, a world out: the one path of the live node and of replay."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from vrd_depth_ros.camera.transforms import (
    LOOK_AHEAD,
    Pose,
    TransformBuffer,
    frame_name,
    stands_like_a_link,
)
from vrd_depth_ros.core.arrays import Reals
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.world.view import View
from vrd_depth_ros.world.world import World

MAP = "map"
NO_TF, NO_INTRINSICS = "world_without_tf", "world_without_intrinsics"
NO_METRES = "world_without_metres"
PATIENCE = 2 * SECOND
"""How long a view waits for the transform of its moment."""
_MOST_WAITING = 256
_STILL, _STILL_VIEWS = 0.05, 3
"""A camera stands still if it stays within these metres for a second, and for so many views."""


class WorldFeed:
    """Places each view by tf, and fuses it. `drop` is told of each one that cannot be, and why.

    A view is placed in `odom` at its own stamp, and `odom` in the world as it lies now, so a late
    view does not undo a correction of the map. `warn` is told of views that are fused in vain.

        add_transforms(feed.transforms, message, static=False)
        feed.add(view, now_ns)
        for view, ids in feed.advance(now_ns): ...
    """

    def __init__(
        self,
        world: World,
        settings: Settings,
        drop: Callable[[str, str], None],
        warn: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        self.world, self.transforms = world, TransformBuffer()
        self._settings, self._drop, self._warn = settings, drop, warn
        self._unmeasured: dict[str, tuple[Reals, int, int]] = {}
        """By camera with no metres: where it stands, since which stamp, and for how many views."""
        self._waiting: deque[tuple[View, int]] = deque()
        self._camera_frame = ""

    def add(self, view: View, now_ns: int) -> None:
        """Queue a view, which arrived at this time of any steady clock."""
        if view.camera is None:
            self._drop(
                NO_INTRINSICS,
                f"The camera {view.frame_id!r} has no intrinsics, so its objects cannot be placed "
                "in the world. Supply its CameraInfo.",
            )
        else:
            self._waiting.append((view, now_ns))

    def advance(self, now_ns: int | None) -> list[tuple[View, list[str]]]:
        """Fuse the views that need wait no longer, or with None all, and give the ids in each."""
        fused, waiting, self._waiting = [], self._waiting, deque()
        held: set[str] = set()
        while waiting:
            view, since_ns = entry = waiting.popleft()
            frames = self._frames(view.frame_id)
            # Where this succeeds, the pose at the stamp itself is not extrapolated.
            known = self.transforms.reaches(frames[1], view.frame_id, view.stamp_ns + LOOK_AHEAD)
            patient = now_ns is not None and 0 <= now_ns - since_ns < PATIENCE
            if patient and len(waiting) < _MOST_WAITING and (view.frame_id in held or not known):
                held.add(view.frame_id)
                self._waiting.append(entry)
            elif (ids := self._fuse(view, *frames)) is not None:
                fused.append((view, ids))
        return fused

    def clear(self) -> None:
        """Forget the world and the views that wait."""
        self._waiting.clear()
        self.world.clear()

    def viewpoint(self) -> Reals | None:
        """Return where the robot now stands in the world, or else where a camera last was."""
        for name in (self._settings.ground_frame, "base_link", self._camera_frame):
            # A ground that hangs below the camera in tf is not the robot.
            above = not self._camera_frame or not self.transforms.is_below(name, self._camera_frame)
            pose = self.transforms.lookup(self.world.frame_id, name, None) if above else None
            if name and pose is not None:
                return np.asarray(pose[:3, 3])
        return self.world.viewpoint

    def _frames(self, camera: str) -> tuple[str, str]:
        """Return the world's frame, and the frame in which the camera is looked up by stamp."""
        tf, odom = self.transforms, frame_name(self._settings.odom_frame)
        mapped = tf.reaches(MAP, camera, None) or (self.world.frame_id == MAP and len(self.world))
        world = frame_name(self._settings.world_frame) or (MAP if mapped else odom)
        return world, odom if tf.is_below(camera, odom) and tf.is_below(odom, world) else world

    def _fuse(self, view: View, frame: str, steady: str) -> list[str] | None:
        tf, world = self.transforms, self.world
        pose = tf.lookup(steady, view.frame_id, view.stamp_ns)
        if doubt := self._why_not_optical(view, pose):
            self._drop(NO_TF, doubt)
            return None
        if pose is None:
            self._drop(NO_TF, self._why_unplaced(view, frame, steady))
            return None
        if world.frame_id != frame:
            change: Pose | None = tf.lookup(frame, world.frame_id, None)
            if change is None and len(world):
                self._drop(
                    NO_TF,
                    f"The remembered objects are in the frame {world.frame_id!r}, which tf does "
                    f"not connect with {frame!r}, so nothing is added. Publish that transform, set "
                    f"world_frame:={world.frame_id}, or clear the world.",
                )
                return None
            world.move(frame, np.eye(4) if change is None else change)
        self._camera_frame = view.frame_id
        self._check_metres(view, pose[:3, 3])
        return world.update(view, pose, None if steady == frame else tf.lookup(frame, steady, None))

    def _why_not_optical(self, view: View, pose: Pose | None) -> str:
        if "optical" in view.frame_id.lower():
            return ""
        start = (
            f"tf shows that the camera's frame {view.frame_id!r} is no optical frame, so its "
            "objects would lie sideways, and nothing is added."
        )
        if child := self.transforms.optical_child(view.frame_id):
            return f"{start} Set optical_frame:={child} on the camera node."
        declared = view.rotation % 180 or self._settings.optical_frame
        if declared or pose is None or not stands_like_a_link(pose):
            return ""
        return (
            f"{start} Publish a frame with z forward, x right and y down, and set it as the camera "
            "node's optical_frame. If the camera really looks up, put 'optical' in the frame name."
        )

    def _check_metres(self, view: View, place: Reals) -> None:
        """Directions alone place nothing until the camera moves. Turning does not help."""
        name, fresh = view.frame_id, (place, view.stamp_ns, 0)
        if view.depth_map is not None or np.isfinite(view.depths).any():
            self._unmeasured.pop(name, None)
        elif view.labels:
            start, since_ns, count = self._unmeasured.get(name, fresh)
            if math.dist(start, place) > _STILL or view.stamp_ns < since_ns:
                start, since_ns, count = fresh
            self._unmeasured[name] = start, since_ns, count + 1
            lasting = view.stamp_ns - since_ns >= SECOND or not view.stamp_ns
            if lasting and count + 1 >= _STILL_VIEWS:
                self._warn(
                    NO_METRES,
                    f"The camera {name!r} has detections but no metres, and stands still, so no "
                    "new object can be placed in the world. Set the camera node's ground_frame "
                    "or camera_height, supply a scan or sensor_depth, or move the camera.",
                )

    def _why_unplaced(self, view: View, frame: str, steady: str) -> str:
        start = f"tf does not place the camera's frame {view.frame_id!r} in {frame!r}"
        if self.transforms.reaches(steady, view.frame_id, None):
            return (
                f"{start} at the time of its image, so the world learns nothing. Check that tf and "
                "the images are stamped by one clock (use_sim_time), and that the detector is "
                "under ten seconds behind."
            )
        if frame == MAP and not self._settings.world_frame:
            return (
                f"{start}, the remembered world's frame, so nothing is added. Localise the robot."
            )
        return (
            f"{start}, so the world learns nothing. Publish the robot's odometry and the camera's "
            "mounting on /tf and /tf_static, or set world_frame to the frame that stands still. "
            "For a fixed camera, one static transform is enough."
        )
