"""The world as rviz markers: boxes, names and labelled arrows, which fade with age."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.core.arrays import Reals
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.drawing.colours import colour_of
from vrd_depth_ros.messages.markers import ARROW, CUBE, WHITE, Pen
from vrd_depth_ros.messages.sensor_outputs import Make, header_message
from vrd_depth_ros.messages.world import yaw_quaternion
from vrd_depth_ros.world.graph import WorldGraph

MOST_OBJECTS, MOST_RELATIONS = 300, 300
_HALF_LIFE = 60 * SECOND
_FAINTEST, _BOX_ALPHA = 0.25, 0.6
_NAME_HEIGHT, _PREDICATE_HEIGHT, _SHAFT = 0.09, 0.06, 0.012


def world_markers(make: Make, graph: WorldGraph, now_ns: int, viewpoint: Reals | None) -> Any:
    """Return a MarkerArray of the objects nearest to a place, which replaces the one before."""
    # With no stamp, rviz places them by the latest tf, whatever its fixed frame is.
    pen, objects = Pen(make, header_message(make, 0, graph.frame_id), 0.0), graph.objects
    eye = (0, 0, 0) if viewpoint is None else viewpoint.tolist()
    nearest = sorted(range(len(objects)), key=lambda at: math.dist(objects[at].position, eye))
    markers, alphas = [pen.clear()], {}
    for index in nearest[:MOST_OBJECTS]:
        item = objects[index]
        fresh = 0.5 ** (abs(now_ns - item.last_seen_ns) / _HALF_LIFE)
        alpha = alphas[index] = _FAINTEST + (1 - _FAINTEST) * fresh
        colour, size = colour_of(item.id), np.maximum(item.size, 0.01)
        turn = yaw_quaternion(item.yaw)
        top = np.add(item.position, (0, 0, size[2] / 2 + _NAME_HEIGHT))
        markers += [
            pen.draw("boxes", CUBE, item.position, size, colour, _BOX_ALPHA * alpha, turn),
            pen.write("names", item.name, top, _NAME_HEIGHT, colour, alpha),
        ]
    drawn = [
        each for each in graph.relations if {each.subject_index, each.object_index} <= alphas.keys()
    ]
    for each in sorted(drawn, key=lambda each: each.predicate == "next to")[:MOST_RELATIONS]:
        pair = each.subject_index, each.object_index
        ends, alpha = (
            np.array([objects[at].position for at in pair]),
            min(alphas[at] for at in pair),
        )
        if (length := math.dist(*ends)) > _SHAFT:
            scale = (_SHAFT, 3 * _SHAFT, min(6 * _SHAFT, length / 2))
            colour, points = colour_of(objects[pair[0]].id), pen.points(ends)
            markers.append(
                pen.draw("arrows", ARROW, (0, 0, 0), scale, colour, alpha, points=points)
            )
        at = 0.6 * ends[0] + 0.4 * ends[1]
        markers.append(pen.write("predicates", each.predicate, at, _PREDICATE_HEIGHT, WHITE, alpha))
    return make("visualization_msgs/msg/MarkerArray", markers=markers)
