"""The world: views go in, and objects, relations and answers come out."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from vrd_depth_ros.camera.frame import checked_pose
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Indices, Reals
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.world import fusion, questions
from vrd_depth_ros.world.absence import count_misses
from vrd_depth_ros.world.association import associate
from vrd_depth_ros.world.cameras import Cameras, Moment
from vrd_depth_ros.world.describing import LIKELY, whole_graph
from vrd_depth_ros.world.duplicates import Duplicates
from vrd_depth_ros.world.existence import Existence
from vrd_depth_ros.world.files import WorldFile, read_world, unused_id, world_to_json
from vrd_depth_ros.world.graph import Answer, Found, WorldGraph
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.links import update_links
from vrd_depth_ros.world.recognition import Recognition
from vrd_depth_ros.world.relocalisation import Relocalisation
from vrd_depth_ros.world.restoring import restore
from vrd_depth_ros.world.sightings import Expected, Sightings
from vrd_depth_ros.world.view import View

_TIDY_SECONDS, _PRUNE_SECONDS = 1.0, 60.0


class World:
    """Remembers each real object once, from the views of any number of cameras.

    Its frame stands still, and has z up. One thread at a time uses a world.

        world = World()
        world.update(model.process(rgb, detections, camera=camera, pose=pose, stamp_ns=now).view)
        for found in world.find("cup"):
            print(found.sentence())
    """

    def __init__(self, frame_id: str = "world") -> None:
        self.frame_id = frame_id
        self.viewpoint: Reals | None = None
        """Where the camera of the last view was."""
        self._existence = Existence()
        self.clear()

    def __len__(self) -> int:
        """The number of confirmed objects."""
        return int(self._store.table["shown"].sum())

    def clear(self) -> None:
        """Forget every object. Their ids are not given again."""
        self._store, self._cameras = Landmarks(), Cameras()
        self._duplicates, self._relocalisation = Duplicates(), Relocalisation()
        self._recognition = Recognition(self._store)
        self._tidied = self._pruned = 0.0

    def update(
        self, view: View, pose: ArrayLike | None = None, odom: ArrayLike | None = None
    ) -> list[str]:
        """Fuse a view, and return the ids of the confirmed objects that it shows.

        `pose` is the [4, 4] optical frame, by default the view's own. With `odom`, the latest pose
        of the odometry's frame in the world, `pose` is in that frame, and `odom` may jump.
        """
        pose = view.pose if pose is None else pose
        if pose is None or view.camera is None:
            raise InputError(
                "The world needs each view's pose and intrinsics. Pass `pose` and `camera` to "
                "`process`."
            )
        placed = checked_pose(pose)
        correction = None if odom is None else checked_pose(odom, "odom")
        store, before = self._store, self._cameras.last_pose(view.frame_id)
        now = self._cameras.advance(view.frame_id, view.stamp_ns, placed)
        if correction is not None:
            if self._relocalisation.correct(store, correction, placed, before, now):
                self._recognition.jumped(store)
            placed = correction @ placed
        self.viewpoint = placed[:3, 3].copy()
        rows = self._fuse(view, view.camera, placed, now) if now.weight else np.zeros(0, np.intp)
        if now.clock - self._tidied >= _TIDY_SECONDS:
            self._tidy(now.clock)
        return [store.ids[row] for row in rows[store.table["shown"][rows]].tolist()]

    def move(self, frame_id: str, pose: Pose) -> None:
        """Express everything in another frame, given the present frame's pose in that one."""
        rows = self._store.table["serial"].nonzero()[0]
        self._store.move(rows, np.broadcast_to(pose, (len(rows), 4, 4)))
        self.frame_id, self._relocalisation = frame_id, Relocalisation()
        if self.viewpoint is not None:
            self.viewpoint = pose[:3, :3] @ self.viewpoint + pose[:3, 3]

    def graph(self) -> WorldGraph:
        """Return the confirmed objects, and the relations between them that are likely."""
        return whole_graph(self._store, self.frame_id)

    def ids(self) -> list[str]:
        """Return the ids of the confirmed objects."""
        return [self._store.ids[row] for row in self._store.table["shown"].nonzero()[0].tolist()]

    def query(
        self,
        subject: str = "*",
        predicate: str = "*",
        target: str = "*",
        min_score: float = LIKELY,
        *,
        viewpoint: ArrayLike | None = None,
        since_ns: int | None = None,
        until_ns: int | None = None,
    ) -> Answer:
        """Return the matches of a pattern such as ("cup", "on", "*"), the surest first.

        Left, right, in front and behind are as seen from `viewpoint`, by default the last camera.
        With `since_ns` and `until_ns`, only objects that were last seen between them count.
        """
        pattern, eye = (subject, predicate, target), self._eye(viewpoint)
        period = since_ns, until_ns
        return questions.query(self._store, self.frame_id, pattern, min_score, eye, period)

    def find(
        self,
        pattern: str,
        limit: int = questions.MAX_MATCHES,
        *,
        viewpoint: ArrayLike | None = None,
        since_ns: int | None = None,
        until_ns: int | None = None,
    ) -> list[Found]:
        """Return the objects of a label, `id 7` or `*`, the nearest first; `limit=0` gives all."""
        period = since_ns, until_ns
        return questions.find(self._store, pattern, self._eye(viewpoint), max(limit, 0), period)

    def to_json(self) -> str:
        """Return the world as its file holds it."""
        return world_to_json(self.graph(), self._existence.next_id)

    def save(self, path: str | Path) -> None:
        """Write the world atomically. Nothing but a sound world file is ever replaced."""
        file = WorldFile(Path(path))
        file.read()
        file.write(self.to_json())

    @classmethod
    def load(cls, path: str | Path) -> "World":
        """Return the world in a file."""
        return cls.of(*read_world(Path(path).expanduser()))

    @classmethod
    def of(cls, graph: WorldGraph, next_id: int = 1) -> "World":
        """Return a world that remembers a graph."""
        world = cls(graph.frame_id)
        restore(world._store, graph)
        world._recognition = Recognition(world._store)
        world._existence.next_id = unused_id((each.id for each in graph.objects), next_id)
        return world

    def _eye(self, viewpoint: ArrayLike | None) -> Reals | None:
        if viewpoint is None:
            return self.viewpoint
        eye = np.asarray(viewpoint, np.float64)
        if eye.shape != (3,) or not math.isfinite(eye.sum()):
            raise InputError(f"viewpoint must be x, y and z in the world, not {viewpoint!r:.80}.")
        return eye

    def _fuse(self, view: View, camera: Camera, pose: Pose, now: Moment) -> Indices:
        """Run the steps of an update, and return the rows that the view shows."""
        store, seen = self._store, Sightings(view, camera)
        self._relocalisation.check(store, seen, pose, now)
        expected = Expected(store, seen, view, camera, pose, now)
        matches = associate(seen, expected)
        # The known objects have measured the error of scale that all of the view's depths share.
        seen.places[:, 2] -= matches.scale * seen.has_depth
        alike = seen.codes[matches.sightings] == expected.part["codes"][matches.objects, 0]
        self._recognition.note(expected.part["serial"][matches.objects[alike]])
        missed = expected.in_picture & ~self._recognition.spared(expected.part)
        missed[matches.objects] = False
        going = count_misses(
            store, expected, missed.nonzero()[0], view, camera, pose, matches.scale, now
        )
        at, rows = matches.sightings, expected.rows[matches.objects]
        twins = self._duplicates.find(seen, expected, matches, now.weight)
        # A second box within an object's own, at its depth, is a part of it.
        within = matches.fits.take(matches.objects, axis=1) & seen.nested.take(at, axis=1)
        new = (~within.any(axis=1) & (seen.has_depth | ~seen.is_cut)).nonzero()[0]
        if len(new):
            rows = np.concatenate([rows, fusion.start(store, seen, new, view, pose, now)])
            at = np.concatenate([at, new])
        if not len(rows):
            return rows
        part, index = fusion.fuse(store, rows, seen, at, view, pose, now), seen.indices[at]
        if view.judges_relations:
            relations = view.relations.take(index, axis=0).take(index, axis=1)
            update_links(store, rows, part, relations, now.weight)
        store.put(rows, part)
        self._existence.confirm(store, rows, part, going)
        for pair in twins:
            self._duplicates.merge(store, pair)
        return rows

    def _tidy(self, clock: float) -> None:
        store, self._tidied = self._store, clock
        self._existence.tidy(store, clock)
        if clock - self._pruned >= _PRUNE_SECONDS:
            self._pruned = clock
            self._duplicates.keep_only(set(store.table["serial"].tolist()))
            used = np.unique(store.table["codes"]).tolist()
            store.names = {code: store.names[code] for code in used if code}
