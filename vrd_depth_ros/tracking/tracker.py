"""The memory of one camera: lasting ids, and relations that do not flicker."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.graph.scene_graph import SceneGraph, SceneObject, UprightBox
from vrd_depth_ros.perception.cuts import is_cut
from vrd_depth_ros.perception.pipeline import Observation
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tracking.association import Association
from vrd_depth_ros.tracking.smoothing import Smoother
from vrd_depth_ros.tracking.surfaces import SurfaceTracker

_REORDERING = 0.25
"""Seconds by which detections may come out of order."""


class Tracker:
    """Turns one camera's observations, in the order of their stamps, into the graphs to publish.

    Objects keep their ids, and a relation is held through a brief miss. Everything is forgotten
    when time jumps back or the picture cuts to another scene.

        tracker = Tracker()
        for frame, detections in video:
            graph = tracker.update(pipeline.observe(pipeline.encode(frame), detections), settings)
    """

    def __init__(self) -> None:
        self._association = Association()
        self._smoother = Smoother()
        self._surfaces = SurfaceTracker()
        self.reset()

    def reset(self) -> None:
        """Forget the objects and their relations. Their ids are not used again."""
        self._association.reset()
        self._surfaces.reset()
        self._smoother.reset()
        self._stamp_ns: int | None = None
        self._context: object = None
        self._thumbnail: Pixels | None = None
        self._seen_from: dict[str, Pose | None] = {}

    def update(self, observation: Observation, settings: Settings) -> SceneGraph:
        """Return the steady graph; without `tracking`, the observation's own."""
        graph, pose = observation.graph, observation.encoded.frame.pose
        if not settings.tracking:
            self._context = None
            return graph
        elapsed = self._advance(observation, settings)
        ids = self._association.update(
            observation.detections, observation.boxes, elapsed, settings.track_memory
        )
        if self._association.reassigned:
            self._smoother.reset()
            self._surfaces.forget_relations()
        tracked = set(self._association.ids)
        self._seen_from = {name: self._seen_from.get(name) for name in tracked}
        self._seen_from |= dict.fromkeys(ids, pose)
        named = replace(
            graph,
            objects=tuple(map(SceneObject.with_id, graph.objects, ids)),
            evidence=(replace(graph.evidence[-1], ids=tuple(ids)),),
        )
        named = self._surfaces.named(named, observation.encoded.frame.size, elapsed, settings)
        steady = self._smoother.update(named, elapsed, tracked, settings)
        steady = self._surfaces.steadied(named, steady, elapsed, tracked, settings)
        held = [_moved(each, self._seen_from[each.id], pose) for each in steady.objects[len(ids) :]]
        return replace(steady, objects=(*named.objects, *held)) if held else steady

    def _advance(self, observation: Observation, settings: Settings) -> float:
        """Return the seconds since the last observation, forgetting what no longer applies."""
        frame, thumbnail = observation.encoded.frame, observation.encoded.thumbnail
        elapsed = 0.0 if self._stamp_ns is None else (frame.stamp_ns - self._stamp_ns) / SECOND
        context = (settings, frame.size, frame.frame_id)
        if elapsed < -max(settings.settle_time, _REORDERING) or is_cut(self._thumbnail, thumbnail):
            self.reset()
        elif (elapsed == 0 and thumbnail is not self._thumbnail) or context != self._context:
            self._smoother.reset()  # Among others, a camera whose stamps stand still.
            self._surfaces.forget_relations()
        self._context, self._thumbnail = context, thumbnail
        if elapsed >= 0 or self._stamp_ns is None:
            self._stamp_ns = frame.stamp_ns
        return max(elapsed, 0.0)


def _moved(held: SceneObject, then: Pose | None, now: Pose | None) -> SceneObject:
    """Return an undetected object as the camera now stands; with no metres unless it is ahead."""
    unplaced = SceneObject(held.id, held.label, held.score, held.detection_index, held.box)
    if then is None or now is None:
        return unplaced
    motion = np.linalg.solve(now, then)
    rotation = motion[:3, :3]
    position = rotation @ held.position + motion[:3, 3]
    if not position[2] > 0:
        return unplaced
    size = np.abs(rotation) @ held.size
    covariance = rotation @ np.reshape(held.position_covariance, (3, 3)) @ rotation.T
    box = held.box_3d and UprightBox(
        tuple((rotation @ held.box_3d.centre + motion[:3, 3]).tolist()),
        held.box_3d.size,
        tuple((Rotation.from_matrix(rotation) * Rotation(held.box_3d.orientation)).as_quat()),
    )
    return replace(
        held,
        depth=float(position[2]),
        position=tuple(position.tolist()),
        size=tuple(size.tolist()),
        position_stddev=tuple(np.sqrt(covariance.diagonal()).tolist()),
        position_covariance=tuple(covariance.ravel().tolist()),
        box_3d=box,
    )
