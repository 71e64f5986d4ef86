"""A saved graph back to rows of the table. What the file does not hold is given plain values."""

import math
from types import SimpleNamespace

import numpy as np

from vrd_depth_ros.core.arrays import Indices
from vrd_depth_ros.world.graph import WorldGraph, WorldObject
from vrd_depth_ros.world.kinds import kind_of
from vrd_depth_ros.world.landmarks import LINKS, Landmarks, Rows
from vrd_depth_ros.world.links import PREDICATES
from vrd_depth_ros.world.view import SURFACES

_LONG_AGO = -1e9
"""The `travel` of a restored row. Being below 0 marks it as not seen in this run."""
_RESTORED_LOOKS = 20.0
_RESTORED_VIEWS = 3.0
"""A saved position or relation weighs as much as so many new views."""


def restore(store: Landmarks, graph: WorldGraph) -> None:
    """Add a saved graph's objects, as confirmed long ago and each seen from one side."""
    if not graph.objects:
        return
    rows = store.add(len(graph.objects))
    columns = zip(WorldObject._fields, zip(*graph.objects, strict=True), strict=True)
    part, saved = store.take(rows), SimpleNamespace(**dict(columns))
    for row, item in zip(rows.tolist(), graph.objects, strict=True):
        store.ids[row] = item.id
        store.names.setdefault(kind_of(item.label)[0], item.label)
    part["codes"][:, 0], part["family"] = np.array([kind_of(each) for each in saved.label]).T
    for name in ("position", "seen_from", "first_seen_ns", "last_seen_ns"):
        part[name] = getattr(saved, name)
    part["covariance"] = np.reshape(saved.covariance, (-1, 3, 3))
    length, width, part["height"] = np.transpose(saved.size)
    along = np.column_stack([np.cos(saved.yaw), np.sin(saved.yaw)])
    part["footprint"] = along[:, :, None] * along[:, None] * (length**2 - width**2)[:, None, None]
    part["footprint"] += np.eye(2) * (width**2)[:, None, None]
    across = np.hypot(length, width) / math.sqrt(2)
    part["outline"] = np.maximum(np.column_stack([across, part["height"]]), 0.02)
    part["named"] = part["shown"] = part["whole"] = True
    part["looks"] = part["support"] = part["votes"][:, 0] = part["boxed"] = _RESTORED_LOOKS
    sureness = np.clip(saved.confidence, 0.33, _RESTORED_LOOKS / (_RESTORED_LOOKS + 1))
    part["misses"] = np.maximum(_RESTORED_LOOKS * (1 / sureness - 1) - 1, 0)
    part["reliability"] = sureness
    part["surfaces"] = 0.9 * (np.array(saved.surface)[:, None] == SURFACES)
    rays = part["position"] - part["seen_from"]
    part["reach"] = np.maximum(np.linalg.norm(rays, axis=1), 2)
    part["rest"], part["walked"], part["travel"] = part["position"], -np.inf, _LONG_AGO
    part["clock"] = -10
    information = np.linalg.inv(part["covariance"])
    known = np.concatenate([information, information @ part["position"][..., None]], axis=2)
    store.fuse(rows, rays, known, np.full(len(rows), _RESTORED_VIEWS), np.ones(len(rows)))
    _restore_links(part, rows, graph)
    store.put(rows, part)


def _restore_links(part: Rows, rows: Indices, graph: WorldGraph) -> None:
    """Fill each row's slots. `next to` is kept at both ends, where the others leave room."""
    links = [(r.subject_index, r.object_index, r) for r in graph.relations]
    links.sort(key=lambda link: link[2].predicate == "next to")
    links += [(target, subject, r) for subject, target, r in links if r.predicate == "next to"]
    slots: dict[int, dict[int, int]] = {}
    for subject, target, relation in links:
        taken = slots.setdefault(subject, {})
        if (slot := taken.setdefault(target, len(taken))) < LINKS:
            at = subject, slot
            part["link_rows"][at], part["link_serials"][at] = rows[target], part["serial"][target]
            part["link_weights"][at] = _RESTORED_VIEWS
            part["links"][at][PREDICATES.index(relation.predicate)] = relation.confidence
