"""Rows of the table to the world graph's objects."""

import numpy as np

from vrd_depth_ros.core.arrays import Indices, Reals
from vrd_depth_ros.graph.scene_graph import Relation
from vrd_depth_ros.world.graph import WorldGraph, WorldObject
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.links import NEXT_TO, PREDICATES, read_links
from vrd_depth_ros.world.view import SURFACES

LIKELY = 0.5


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


def whole_graph(store: Landmarks, frame_id: str) -> WorldGraph:
    """Return the confirmed objects, the oldest first, and their likely relations."""
    shown = store.table["shown"].copy()
    rows = shown.nonzero()[0]
    rows = rows[np.argsort(store.table["serial"][rows])]
    index = np.zeros(len(shown), np.intp)
    index[rows] = np.arange(len(rows))
    relations = []
    for column, name in enumerate(PREDICATES):
        first, second, confidence = read_links(store, shown, shown, column, LIKELY)
        relations += [
            Relation(subject, name, target, chance, chance)
            for subject, target, chance in zip(
                index[first].tolist(), index[second].tolist(), confidence.tolist(), strict=True
            )
            if column != NEXT_TO or subject < target
        ]
    relations.sort(key=lambda each: -each.confidence)
    return WorldGraph(frame_id, tuple(describe(store, rows)), tuple(relations))
