"""Lasting ids for surfaces, and steady relations to them."""

from collections.abc import Collection
from dataclasses import replace

from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.detections.detection import Detection, box_array
from vrd_depth_ros.graph.scene_graph import Relation, SceneGraph, SceneObject
from vrd_depth_ros.perception.surfaces import FLOOR
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tracking.association import Association
from vrd_depth_ros.tracking.smoothing import Smoother


class SurfaceTracker:
    """Does for a graph's surfaces what the tracker does for its objects."""

    def __init__(self) -> None:
        self._association, self._smoother = Association(), Smoother()

    def reset(self) -> None:
        """Forget the surfaces and their relations."""
        self._association.reset()
        self.forget_relations()

    def forget_relations(self) -> None:
        """Let the next frame's relations through as they are."""
        self._smoother.reset()

    def named(
        self, graph: SceneGraph, size: tuple[int, int], elapsed: float, settings: Settings
    ) -> SceneGraph:
        """Return a frame's graph with lasting ids for its surfaces; the floor keeps its own."""
        found = [Detection(s.label, 1.0, s.box, s.id * (s.label == FLOOR)) for s in graph.surfaces]
        boxes = normalise_boxes(box_array(found), size)
        names = self._association.update(found, boxes, elapsed, settings.track_memory)
        ids = tuple(map(_surface_id, names))
        surfaces = tuple(map(SceneObject.with_id, graph.surfaces, ids))
        return replace(
            graph, surfaces=surfaces, evidence=(replace(graph.evidence[-1], surface_ids=ids),)
        )

    def steadied(
        self,
        named: SceneGraph,
        steady: SceneGraph,
        elapsed: float,
        tracked: Collection[str],
        settings: Settings,
    ) -> SceneGraph:
        """Give the steady graph of a frame the steady version of that frame's surface relations."""
        count = len(named.objects)
        # The smoother knows only objects, so the surfaces go through it as further objects.
        resting = tuple(
            _between(r, r.subject_index, count + r.object_index) for r in named.surface_relations
        )
        known = {*tracked, *map(_surface_id, self._association.ids)}
        flat = replace(named, objects=named.things, relations=resting, surfaces=())
        flat = self._smoother.update(flat, elapsed, known, settings)
        objects = {each.id: place for place, each in enumerate(steady.objects)}
        surfaces, relations = {each.id: each for each in named.surfaces}, []
        for each in flat.relations:
            subject, surface = flat.objects[each.subject_index], flat.objects[each.object_index]
            if subject.id in objects:
                if surface.id not in surfaces:  # It was missed, and is held without metres.
                    surfaces[surface.id] = SceneObject(
                        surface.id, surface.label, 1.0, -1, surface.box
                    )
                ends = objects[subject.id], list(surfaces).index(surface.id)
                relations.append(_between(each, *ends))
        return replace(
            steady, surfaces=tuple(surfaces.values()), surface_relations=tuple(relations)
        )


def _between(relation: Relation, subject: int, target: int) -> Relation:
    return Relation(subject, relation.predicate, target, relation.score, relation.confidence)


def _surface_id(name: str) -> str:
    return name if name.startswith(FLOOR) else f"surface {name.removeprefix('v')}"
