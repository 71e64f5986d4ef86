"""A camera in a rendered room, whose views go into a world."""

import math
from dataclasses import replace

import numpy as np

from vrd_depth_ros.evaluation.world.faults import FaultyCamera
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.evaluation.world.room import Room
from vrd_depth_ros.world.world import World

SECOND = 10**9
TABLE, CUP, CHAIR = range(3)


def small_room():
    """A table with a cup, and a chair to the left of them as seen from HOME."""
    room = Room()
    room.place("dining table", 5, 4, math.pi / 2)
    room.place("cup", 4.8, 3.8, on=TABLE)
    room.place("chair", 5, 5.3, math.pi)
    return room


def eye(x, y, yaw=0.0, height=1.3, down=18.0):
    """The optical frame; the angles are degrees."""
    return planar(x, y, math.radians(yaw), height, math.radians(down)) @ OPTICAL


def facing(x, y, target):
    return eye(x, y, math.degrees(math.atan2(target[1] - y, target[0] - x)))


HOME, AWAY = eye(2.4, 4.3), eye(2.4, 4.3, 180)


def only(view, keep):
    """The view with the detections whose labels pass."""
    at = [index for index, label in enumerate(view.labels) if keep(label)]
    arrays = ("scores", "boxes", "depths", "depth_stddevs", "sizes", "headings", "surfaces")
    return replace(
        view,
        labels=tuple(view.labels[index] for index in at),
        relations=view.relations[at][:, at],
        **{name: getattr(view, name)[at] for name in arrays},
    )


def withheld(view):
    """The view with no metres."""
    nothing = {name: getattr(view, name) * math.nan for name in ("depths", "sizes", "headings")}
    return replace(view, depth_map=None, **nothing)


class Stage:
    """The detector makes no mistakes but those that a test's `edit` gives it."""

    def __init__(self, room=None, measured=True, rate=2, world=None):
        self.room, self.world = room or small_room(), World("map") if world is None else world
        self.camera = FaultyCamera("camera", 0, measured, faults=False)
        self.stamp, self.rate = 1000 * SECOND, rate

    def views(self, pose, frames=4):
        view = self.camera.look(self.room, pose, 0, 1 / self.rate)
        for _ in range(frames):
            self.stamp += round(SECOND / self.rate)
            yield replace(view, stamp_ns=self.stamp, pose=pose)

    def look(self, pose=HOME, frames=4, edit=lambda view: view, believed=None, odom=None):
        for view in self.views(pose, frames):
            self.world.update(edit(view), believed, odom)
        return self

    def labels(self):
        return sorted(each.label for each in self.world.graph().objects)

    def ids(self):
        return {each.label: each.id for each in self.world.graph().objects}

    def error(self, index, frame=None):
        """Metres from a thing to the nearest object of its label."""
        thing = self.room.things[index]
        true = ((np.eye(4) if frame is None else frame) @ (*thing.position, 1))[:3]
        return min(math.dist(each.object.position, true) for each in self.world.find(thing.label))
