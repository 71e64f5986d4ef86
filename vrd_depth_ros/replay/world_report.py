"""The shapes of the report's plan view and timelines, which its template draws."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.drawing.colours import colour_of
from vrd_depth_ros.replay.world import WorldReplay
from vrd_depth_ros.world.graph import WorldObject

_WIDTH, _TALLEST, _MARGIN = 1100.0, 800.0, 0.6
_LINE, _LETTER = 13.0, 6.2
"""Pixels of the plan's names."""
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def world_section(replay: WorldReplay) -> dict[str, Any]:
    """Return what the template needs, in pixels for the plan and in percent for the timelines."""
    graph = replay.feed.world.graph()
    found = {each.object.id: each for each in replay.feed.world.find("*", 0)}
    total, rows = max(replay.seconds, 1e-9), []
    for name, timeline in replay.timelines.items():
        now = found.get(name)
        support = now and now.support
        rows.append(
            {
                "name": now.object.name if now else f"{timeline.label or 'object'} #{name}",
                "place": "{:.2f}, {:.2f}, {:.2f}".format(*now.object.position) if now else "gone",
                "support": f"{now.predicate} {support.title}" if now and support else "",
                "colour": _colour(name),
                "known": _percent(timeline.known, total),
                "spans": [_percent(span, total) for span in timeline.spans],
            }
        )
    return {
        "frame": graph.frame_id,
        "count": len(graph.objects),
        "seconds": replay.seconds,
        "timelines": rows,
        "without_timeline": len(found.keys() - replay.timelines.keys()),
        **_plan(graph.objects, np.array(replay.path).reshape(-1, 2)),
    }


def _plan(objects: tuple[WorldObject, ...], path: Any) -> dict[str, Any]:
    objects = tuple(sorted(objects, key=lambda each: -each.size[0] * each.size[1]))
    corners = [_footprint(each) for each in objects]
    points = np.concatenate([path, *corners])
    low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    scale = float(min((_WIDTH, _TALLEST) / (high - low)))
    low[0] -= (_WIDTH / scale - (high - low)[0]) / 2

    def pixels(metres: Any) -> Any:
        return ((np.asarray(metres) - (low[0], high[1])) * (scale, -scale)).round(1)

    shapes, taken = [], list[tuple[float, float, float]]()
    for item, outline in zip(objects, corners, strict=True):
        (x, y), half = pixels(item.position[:2]).tolist(), _LETTER * len(item.name) / 2
        # A name moves up or down to a free line, or is left to the box's tooltip.
        lines = (y + _LINE * step for step in (0, -1, 1, -2, 2))
        free = (
            at
            for at in lines
            if not any(abs(x - a) < half + w and abs(at - b) < _LINE for a, b, w in taken)
        )
        if (line := next(free, None) if len(taken) < 300 else None) is not None:
            taken.append((x, line, half))
        shape = {"name": item.name, "colour": _colour(item.id), "corners": _listed(pixels(outline))}
        shapes.append(shape | {"x": x, "y": line})
    metres = 10 ** math.floor(math.log10(_WIDTH / scale / 3))
    return {
        "width": round(_WIDTH),
        "height": round((high - low)[1] * scale),
        "shapes": shapes,
        "path": _listed(pixels(path)),
        "ends": pixels(path[[0, -1]]).tolist(),
        "ruler": {"metres": metres, "pixels": round(metres * scale, 1)},
    }


def _footprint(item: WorldObject) -> Any:
    cos, sin = math.cos(item.yaw), math.sin(item.yaw)
    return _SQUARE * item.size[:2] @ [[cos, sin], [-sin, cos]] + item.position[:2]


def _listed(points: Any) -> str:
    return " ".join(f"{x},{y}" for x, y in points.tolist())


def _colour(name: str) -> str:
    return "#{:02x}{:02x}{:02x}".format(*(round(0.8 * each) for each in colour_of(name)))


def _percent(span: list[float], total: float) -> tuple[float, float]:
    return round(100 * span[0] / total, 2), round(max(100 * (span[1] - span[0]) / total, 0.1), 2)
