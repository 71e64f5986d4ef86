"""Rows of the table to the world graph's objects, and a saved graph back to rows."""

import math
from types import SimpleNamespace

import numpy as np

from vrd_depth_ros.core.arrays import Indices, Mask
from vrd_depth_ros.graph.scene_graph import Relation
from vrd_depth_ros.world.graph import WorldGraph, WorldObject
from vrd_depth_ros.world.kinds import kind_of
from vrd_depth_ros.world.landmarks import LINKS, Landmarks, Reals
from vrd_depth_ros.world.links import NEXT_TO, PREDICATES, read_links
from vrd_depth_ros.world.view import SURFACES

LIKELY = 0.5
Triples = tuple[Indices, Indices, Reals]
"""The rows at both ends of some relations, and their confidence."""
_LONG_AGO = -1e9
_RESTORED_LOOKS = 20.0


def describe(store: Landmarks, rows: Indices) -> list[WorldObject]:
    """Return some rows as objects."""
    part = store.take(rows)
    (xx, xy), (_, yy) = part["footprint"].transpose(1, 2, 0)
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    sizes = np.sqrt(np.abs([middle + spread, middle - spread, part["height"] ** 2])).T
    # One that is always cut by the picture's edge is at least as wide as the most that was seen.
    short = part["outline"][:, 0] / (np.hypot(sizes[:, 0], sizes[:, 1]) + 1e-9)
    sizes[:, :2] *= np.where(part["whole"][:, 0], 1, np.clip(short, 1, 3))[:, None]
    # One that was placed by its bearings alone has no box but its outline.
    sizes = np.where(part["boxed"][:, None] > 0, sizes, part["outline"][:, (0, 0, 1)])
    # A box looks the same after half a turn. Its yaw wraps at an angle that no room favours.
    yaws = ((np.arctan2(2 * xy, xx - yy) / 2 + 1) % np.pi - 1) * (spread > 1e-3 * middle)
    steadiness = part["looks"] / (part["looks"] + part["misses"] + 1)
    confidence = steadiness * part["votes"][:, 0] / part["votes"].sum(axis=1)
    surfaces = np.array([*SURFACES, ""])[
        np.column_stack([part["surfaces"], np.full(len(rows), LIKELY)]).argmax(axis=1)
    ]
    return list(
        map(
            WorldObject,
            [store.ids[row] for row in rows.tolist()],
            [store.names[code] for code in part["codes"][:, 0].tolist()],
            _tuples(part["position"]),
            _tuples(sizes),
            yaws.tolist(),
            _tuples(part["covariance"].reshape(-1, 9)),
            part["first_seen_ns"].tolist(),
            part["last_seen_ns"].tolist(),
            _tuples(part["seen_from"]),
            confidence.tolist(),
            surfaces.tolist(),
        )
    )


def _tuples(values: Reals) -> list[tuple[float, ...]]:
    return list(zip(*values.T.tolist(), strict=True))


def stored(store: Landmarks, subjects: Mask, targets: Mask, column: int, least: float) -> Triples:
    """Return one predicate's relations. `next to` holds both ways, whichever end keeps it."""
    found = read_links(store, subjects, targets, column, least)
    if column != NEXT_TO:
        return found
    same = np.array_equal(subjects, targets)
    second, first, confidence = (
        found if same else read_links(store, targets, subjects, column, least)
    )
    return strongest([found, (first, second, confidence)])


def strongest(parts: list[Triples]) -> Triples:
    """Return each pair of several lists once, with its highest confidence."""
    first, second, confidence = (np.concatenate(each) for each in zip(*parts, strict=True))
    pairs = (first << 32) + second
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    once = order[starts]
    return first[once], second[once], np.maximum.reduceat(confidence[order], starts)


def whole_graph(store: Landmarks, frame_id: str) -> WorldGraph:
    """Return the confirmed objects, the oldest first, and their likely relations."""
    shown = store.table["shown"].copy()
    rows = shown.nonzero()[0]
    rows = rows[np.argsort(store.table["serial"][rows])]
    index = np.zeros(len(shown), np.intp)
    index[rows] = np.arange(len(rows))
    relations = []
    for column, name in enumerate(PREDICATES):
        first, second, confidence = stored(store, shown, shown, column, LIKELY)
        relations += [
            Relation(subject, name, target, chance, chance)
            for subject, target, chance in zip(
                index[first].tolist(), index[second].tolist(), confidence.tolist(), strict=True
            )
            if column != NEXT_TO or subject < target
        ]
    relations.sort(key=lambda each: -each.confidence)
    return WorldGraph(frame_id, tuple(describe(store, rows)), tuple(relations))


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
    store.fuse(rows, rays, known, np.full(len(rows), 3.0), np.ones(len(rows)))
    slots: dict[int, dict[int, int]] = {}
    for each in sorted(graph.relations, key=lambda each: each.predicate == PREDICATES[NEXT_TO]):
        ends = each.subject_index, each.object_index
        for subject, target in (ends, ends[::-1])[: 1 + (each.predicate == PREDICATES[NEXT_TO])]:
            taken = slots.setdefault(subject, {})
            if (slot := taken.setdefault(target, len(taken))) < LINKS:
                at = subject, slot
                part["link_rows"][at], part["link_serials"][at] = (
                    rows[target],
                    part["serial"][target],
                )
                part["link_weights"][at] = 3
                part["links"][at][PREDICATES.index(each.predicate)] = each.confidence
    store.put(rows, part)
