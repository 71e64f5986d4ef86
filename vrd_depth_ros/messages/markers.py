"""A scene graph as rviz markers: boxes, names and labelled arrows."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.drawing.colours import colour_of
from vrd_depth_ros.graph.scene_graph import SceneGraph, SceneObject
from vrd_depth_ros.messages.scene_graph import box_of, placed_objects
from vrd_depth_ros.messages.sensor_outputs import Make, point_message, pose_message

ARROW, CUBE, LINE_LIST, TEXT = 0, 1, 5, 9
DELETE_ALL = 3

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGE_ENDS = [end for a in range(8) for bit in (1, 2, 4) if not a & bit for end in (a, a | bit)]
# Sizes are shares of the distance, so that a tabletop and a hall are equally legible.
_LINE, _NAME_HEIGHT, _PREDICATE_HEIGHT = 0.002, 0.024, 0.022
# Words move along the line of sight to this share of their distance, out of the point cloud.
_FORWARD = 0.93
WHITE = (255, 255, 255)


def markers_message(
    make: Make, header: Any, graph: SceneGraph, lifetime: float = 0.0, rotation: int = 0
) -> Any:
    """Return a MarkerArray that replaces all earlier markers, and lapses after `lifetime` s."""
    pen = Pen(make, header, lifetime)
    up = np.array(UP[rotation], float)
    placed = placed_objects(graph)
    markers = [pen.clear()]
    for item in placed.values():
        markers += _object_markers(pen, item, up)
    predicates = defaultdict(list)
    for each in graph.relations:
        if each.subject_index in placed and each.object_index in placed:
            predicates[each.subject_index, each.object_index].append(each.predicate)
    for (subject, target), names in predicates.items():
        markers += _relation_markers(pen, placed[subject], ", ".join(names), placed[target])
    return make("visualization_msgs/msg/MarkerArray", markers=markers)


class Pen:
    """Numbers the markers of one array, and gives them their common fields."""

    def __init__(self, make: Make, header: Any, lifetime: float) -> None:
        sec, nanosec = divmod(round(lifetime * SECOND), SECOND)
        duration = make("builtin_interfaces/msg/Duration", sec=sec, nanosec=nanosec)
        self._make = make
        self._common = {"header": header, "lifetime": duration}
        self._ids = itertools.count()

    def clear(self) -> Any:
        # Deleting everything, rather than what was last drawn, survives lost messages and restarts.
        header = self._common["header"]
        return self._make("visualization_msgs/msg/Marker", header=header, action=DELETE_ALL)

    def points(self, rows: Any) -> list[Any]:
        return [point_message(self._make, row) for row in rows.tolist()]

    def draw(
        self,
        group: str,
        kind: int,
        at: Any,
        scale: Any,
        rgb: Any,
        alpha: float = 1.0,
        turn: Any = (0, 0, 0, 1),
        **fields: Any,
    ) -> Any:
        red, green, blue = (channel / 255 for channel in rgb)
        return self._make(
            "visualization_msgs/msg/Marker",
            ns=group,
            id=next(self._ids),
            type=kind,
            pose=pose_message(self._make, at, turn),
            scale=point_message(self._make, scale, "Vector3"),
            color=self._make("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=alpha),
            **self._common,
            **fields,
        )

    def write(
        self, group: str, text: str, at: Any, height: float, rgb: Any, alpha: float = 1.0
    ) -> Any:
        # rviz2 reads scale.x as the width of a space, which is otherwise about a metre.
        return self.draw(group, TEXT, at, (0.3 * height, 0, height), rgb, alpha, text=text)


def _object_markers(pen: Pen, item: SceneObject, up: Any) -> Iterator[Any]:
    colour, distance = colour_of(item.id), item.position[2]
    box = box_of(item)
    corners = pen.points(Rotation.from_quat(box.orientation).apply(_CORNERS * box.size))
    edges = [corners[end] for end in _EDGE_ENDS]
    yield pen.draw("boxes", LINE_LIST, box.centre, (_LINE * distance, 0, 0), colour, points=edges)
    height = _NAME_HEIGHT * distance
    above_front_edge = up * (abs(up @ item.size) / 2 + height) - (0, 0, item.size[2] / 2)
    yield pen.write(
        "names", item.name, _FORWARD * (above_front_edge + item.position), height, colour
    )


def _relation_markers(
    pen: Pen, subject: SceneObject, predicate: str, target: SceneObject
) -> Iterator[Any]:
    ends = np.array([_front_of(subject), _front_of(target)])
    distance, length = ends[:, 2].mean(), np.linalg.norm(ends[1] - ends[0])
    shaft = 2 * _LINE * distance
    if length > shaft:
        scale = (shaft, 4 * shaft, min(8 * shaft, length / 2))
        colour = colour_of(subject.id)
        yield pen.draw("arrows", ARROW, (0, 0, 0), scale, colour, points=pen.points(ends))
    # Nearer the subject, clear of the words of the opposite relation.
    at = 0.65 * ends[0] + 0.35 * ends[1]
    at *= _FORWARD * ends[:, 2].min() / at[2]
    yield pen.write("predicates", predicate, at, _PREDICATE_HEIGHT * at[2], WHITE)


def _front_of(item: SceneObject) -> Any:
    """Return the point on the line of sight to an object that its own points cannot hide."""
    return np.multiply(item.position, max(1 - item.size[2] / 2 / item.position[2], 0.5))
