"""Answers from the world: the camera node's patterns, and where a thing is."""

import math

import numpy as np
from scipy.special import ndtr

from vrd_depth_ros.core.arrays import Indices, Mask, Reals
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.predicate_words import meaning_of
from vrd_depth_ros.graph.query import ANY, id_in, is_a
from vrd_depth_ros.graph.ranking import best_first
from vrd_depth_ros.graph.scene_graph import Relation, Vector
from vrd_depth_ros.world.describing import LIKELY, describe
from vrd_depth_ros.world.graph import Answer, Found, WorldObject
from vrd_depth_ros.world.landmarks import Landmarks
from vrd_depth_ros.world.links import PREDICATES, Triples, read_links, strongest
from vrd_depth_ros.world.view import SURFACES

Period = tuple[int | None, int | None]
"""The earliest and the latest stamp at which an object was last seen; None sets no limit."""

MAX_MATCHES = 100
STANDOFF = 0.6
_WORKED_OUT = ("left of", "right of", "in front of", "behind", "above")
_WORDS = (*PREDICATES, *_WORKED_OUT)
_ON, _IN = PREDICATES.index("on"), PREDICATES.index("in")
_NEAREST = 48
"""The objects at each end of a pattern, nearest to the robot, whose directions are worked out."""
_TALLEST_STACK = 4
_CLEAR = 0.25
"""How far apart two centres must be, in their objects' sizes, for one to lie to a side."""


def choose(store: Landmarks, pattern: str, period: Period) -> Mask:
    """Return the confirmed rows that a label, `id 7` or `*` stands for."""
    table, pattern = store.table, pattern.strip()
    chosen: Mask = table["shown"].copy()
    since_ns, until_ns = period
    if since_ns is not None:
        chosen &= table["last_seen_ns"] >= since_ns
    if until_ns is not None:
        chosen &= table["last_seen_ns"] <= until_ns
    if pattern in ANY:
        return chosen
    if codes := [code for code, name in store.names.items() if is_a(name, pattern)]:
        return chosen & np.isin(table["codes"][:, 0], codes)
    name, named = id_in(pattern) or pattern, np.zeros(len(table), bool)
    if name in store.ids:
        named[store.ids.index(name)] = True
    return chosen & named


def query(
    store: Landmarks,
    frame_id: str,
    pattern: tuple[str, str, str],
    least: float,
    viewpoint: Reals | None,
    period: Period,
) -> Answer:
    """Return the `MAX_MATCHES` surest triples that fit a pattern."""
    if not 0 <= least <= 1:
        raise InputError(f"min_score must be from 0 to 1, not {least}.")
    subject, predicate, target = (word.strip() for word in pattern)
    wanted: dict[str, tuple[tuple[int, ...], tuple[int, ...]]]
    if predicate in ANY:
        wanted = {name: ((column,), ()) for column, name in enumerate(PREDICATES)}
    elif (meaning := meaning_of(predicate, _WORDS)).forward or meaning.backward:
        wanted = {meaning.name: (meaning.forward, meaning.backward)}
    else:
        raise InputError(
            f"The world has no predicate {predicate!r:.80}. It has: {', '.join(_WORDS)}. Ask the "
            "camera node for the others."
        )
    subjects, targets = choose(store, subject, period), choose(store, target, period)
    surfaces = [n for n, name in enumerate(SURFACES) if target in ANY or is_a(name, target)]
    if not subjects.any() or not (targets.any() or surfaces):
        return Answer(frame_id, unseen=(target if subjects.any() else subject) or "*")

    names, parts = [], []
    for name, (forward, backward) in wanted.items():
        found = [_pairs(store, subjects, targets, each, least, viewpoint) for each in forward]
        for each in backward:
            # The words for a direction are each other's opposites, so one way round is enough.
            if each < len(PREDICATES) or not set(forward) - set(range(len(PREDICATES))):
                second, first, chance = _pairs(store, targets, subjects, each, least, viewpoint)
                found.append((first, second, chance))
        parts.append(strongest(found) if len(found) > 1 else found[0])
        names.append(name)
        if _ON in forward:
            # An unnamed surface has no row, and stands here as -1 or -2.
            rows = subjects.nonzero()[0]
            chances = store.table["surfaces"][rows][:, surfaces]
            which, kind = (chances >= max(least, 1e-6)).nonzero()
            parts.append(
                (rows[which], -1 - np.array(surfaces, np.intp)[kind], chances[which, kind])
            )
            names.append(name)
    first, second, chances = (np.concatenate(each) for each in zip(*parts, strict=True))
    words = np.repeat(np.arange(len(parts)), [len(each[0]) for each in parts])
    best = best_first(chances.astype(np.float32), 0.0, MAX_MATCHES)
    if not (len(best) or targets.any() or store.table["surfaces"][:, surfaces].any()):
        return Answer(frame_id, unseen=target)
    ends = np.column_stack([first[best], second[best]])
    rows = np.array(list(dict.fromkeys(ends[ends >= 0].tolist())), np.intp)
    objects, index = describe(store, rows), {row: n for n, row in enumerate(rows.tolist())}
    relations = []
    for (one, other), word, chance in zip(
        ends.tolist(), words[best].tolist(), chances[best].tolist(), strict=True
    ):
        if other < 0:
            objects.append(_surface_under(objects[index[one]], SURFACES[-1 - other]))
        place = len(objects) - 1 if other < 0 else index[other]
        relations.append(Relation(index[one], names[word], place, chance, chance))
    return Answer(frame_id, tuple(objects), tuple(relations))


def _pairs(
    store: Landmarks, subjects: Mask, targets: Mask, word: int, least: float, eye: Reals | None
) -> Triples:
    """Return the pairs for which one of `_WORDS` holds: as remembered, or from their positions."""
    if word < len(PREDICATES):
        return read_links(store, subjects, targets, word, least)
    is_above = _WORDS[word] == "above"
    if eye is None and not is_above:
        raise InputError(
            f"{_WORDS[word]!r} is worked out from where the robot stands, which is not known. "
            "Publish its tf, or in Python give `viewpoint`."
        )
    first, second = (_nearest(store, each, eye)[0][:_NEAREST] for each in (subjects, targets))
    one, other = store.take(first), store.take(second)
    apart = one["position"][:, None] - other["position"]
    if eye is None or is_above:
        axes = np.broadcast_to((0.0, 0.0, 1.0), apart.shape)
    else:
        # As the robot would see the pair if it turned to face it.
        ahead = ((one["position"][:, None] + other["position"]) / 2 - eye) * (1, 1, 0)
        ahead /= np.linalg.norm(ahead, axis=2, keepdims=True) + 1e-9
        left = ahead[..., (1, 0, 2)] * (-1, 1, 0)
        axes = (left, -left, -ahead, ahead)[word - len(PREDICATES)]
    variances = ((axes @ one["covariance"]) * axes).sum(axis=2)
    variances += ((axes.swapaxes(0, 1) @ other["covariance"]).swapaxes(0, 1) * axes).sum(axis=2)
    widths, heights = np.moveaxis(one["outline"][:, None] + other["outline"], 2, 0)
    clear = _CLEAR * (heights if is_above else widths)
    chances = ndtr(((apart * axes).sum(axis=2) - clear) / np.sqrt(variances))
    if is_above:
        chances *= np.hypot(apart[..., 0], apart[..., 1]) < widths / 2
    at = ((chances >= max(least, 1e-6)) & (first[:, None] != second)).nonzero()
    return first[at[0]], second[at[1]], chances[at]


def _nearest(store: Landmarks, chosen: Mask, eye: Reals | None) -> tuple[Indices, Reals]:
    """Return rows and their distances, nearest first; with no robot, the last seen first."""
    rows = chosen.nonzero()[0]
    if eye is None:
        return rows[np.argsort(-store.table["last_seen_ns"][rows])], np.full(len(rows), math.nan)
    distances = np.linalg.norm(store.table["position"][rows] - eye, axis=1)
    order = np.argsort(distances, kind="stable")
    return rows[order], distances[order]


def _surface_under(item: WorldObject, name: str) -> WorldObject:
    """Return the patch of an unnamed surface that an object covers."""
    (x, y, z), (length, width, height) = item.position, item.size
    return item._replace(
        id=name, label=name, position=(x, y, z - height / 2), size=(length, width, 0.0), surface=""
    )


def find(
    store: Landmarks, pattern: str, viewpoint: Reals | None, limit: int, period: Period
) -> list[Found]:
    """Return the objects of a label or an id, nearest first, each with what it is on or in."""
    rows, distances = _nearest(store, choose(store, pattern, period), viewpoint)
    rows, distances = rows[: limit or None], distances[: limit or None]
    holders, inside = _holders(store)
    bases = rows
    for _ in range(_TALLEST_STACK):
        bases = holders[bases]
    needed = np.unique([rows, holders[rows], bases])
    described = dict(zip(needed.tolist(), describe(store, needed), strict=True))
    found = []
    for row, holder, base, distance in zip(
        rows.tolist(), holders[rows].tolist(), bases.tolist(), distances.tolist(), strict=True
    ):
        item, predicate, support = described[row], "", None
        if holder != row:
            predicate, support = "in" if inside[row] else "on", described[holder]
        elif item.surface:
            predicate, support = "on", _surface_under(item, item.surface)
        found.append(Found(item, distance, predicate, support, described[base]))
    return found


def _holders(store: Landmarks) -> tuple[Indices, Mask]:
    """Return for each row the one that it is on or in, or else itself, and whether it is in it."""
    shown = store.table["shown"].copy()
    holders, inside = np.arange(len(shown)), np.zeros(len(shown), bool)
    # Being in a bowl says more than being on its table, so `in` comes last, as does the surest.
    for column in (_ON, _IN):
        first, second, chances = read_links(store, shown, shown, column, LIKELY)
        order = np.argsort(chances)
        holders[first[order]], inside[first] = second[order], column == _IN
    return holders, inside


def approach(found: Found, standoff: float = STANDOFF) -> tuple[Vector, float]:
    """Return a place on the plane z = 0 from which to face an object, and the yaw that does.

    It is on the line along which the object was last seen, so nothing stood in the way there, and
    `standoff` metres clear of the object, of what it is on or in, and of what that stands on.
    """
    item = found.object
    way = np.subtract(item.seen_from, item.position)[:2]
    farthest = float(np.linalg.norm(way))
    way = way / farthest if farthest > 1e-6 else np.array([-1.0, 0.0])
    edge = 0.0
    for box in filter(None, (item, found.support, found.base)):
        cos, sin = math.cos(box.yaw), math.sin(box.yaw)
        turn = np.array([[cos, sin], [-sin, cos]])
        start, step = turn @ np.subtract(item.position, box.position)[:2], turn @ way
        walls = np.copysign(np.divide(box.size[:2], 2) + standoff, step)
        edge = max(edge, float(((walls - start) / np.where(step == 0, 1e-9, step)).min()))
    if found.base.surface == SURFACES[1]:
        edge = max(edge, farthest)  # Of a counter's edge nothing is known, but the robot was there.
    x, y = (item.position[:2] + edge * way).tolist()
    return (x, y, 0.0), math.atan2(-way[1], -way[0])
