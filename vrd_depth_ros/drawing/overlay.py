"""A graph drawn over its picture: named boxes, and arrows for the best relations."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.detections.detection import box_iou
from vrd_depth_ros.drawing.colours import Colour, colour_of
from vrd_depth_ros.graph.scene_graph import Relation, SceneGraph, SceneObject

_MAX_ARROWS = 10
_CROWD = 12  # With more objects, lines and text get smaller, and names lose their distance.
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_DARK: Colour = (20, 20, 20)
_LONGEST_TEXT = 24
_SMALL = 25  # Squares of a tag's height: a box with less area is one that a tag could hide.

Point = tuple[float, float]


@dataclass(frozen=True)
class _Tag:
    text: str
    corners: tuple[int, int, int, int]
    ink: Colour
    paper: Colour


def draw_overlay(rgb: Pixels, graph: SceneGraph) -> Pixels:
    """Return a copy of the picture with the graph on it. An arrow has its subject's colour."""
    canvas = _Canvas(rgb, graph.objects)
    arrows = _best_per_pair(graph.relations, _MAX_ARROWS)
    resting = {
        r.subject_index: graph.surfaces[r.object_index].label for r in graph.surface_relations
    }
    for item in graph.objects:
        canvas.box(item)
    # Small boxes have the fewest places for a name, so they choose first.
    for place, item in sorted(
        enumerate(graph.objects), key=lambda e: math.dist(e[1].box[:2], e[1].box[2:])
    ):
        canvas.name(item, resting.get(place, ""))
    for arrow in arrows:
        subject, target = graph.objects[arrow.subject_index], graph.objects[arrow.object_index]
        canvas.arrow(subject, arrow.predicate, target)
    if len(arrows) < len(graph.relations):
        canvas.note(f"best {len(arrows)} of {len(graph.relations)} relations")
    return canvas.finish()


def _best_per_pair(relations: tuple[Relation, ...], limit: int) -> list[Relation]:
    best: dict[frozenset[int], Relation] = {}
    for relation in relations:
        best.setdefault(frozenset((relation.subject_index, relation.object_index)), relation)
    return list(best.values())[:limit]


class _Canvas:
    """Draws lines at once and text last, each tag where it hides the least of the others and of
    the small objects.
    """

    def __init__(self, rgb: Pixels, objects: tuple[SceneObject, ...]) -> None:
        self._picture = rgb.copy()
        self._crowded = crowded = len(objects) > _CROWD
        self._height, self._width = rgb.shape[:2]
        self._unit = max(math.sqrt(self._width * self._height) / 560, 0.8)
        self._line = round(1.6 * self._unit)
        self._stroke = max(round(0.9 * self._unit), 1)
        self._scale = self._unit * (0.4 if crowded else 0.48)
        (_, self._ascent), descent = cv2.getTextSize("Ag", _FONT, self._scale, self._stroke)
        self._margin = round(2 * self._unit)
        self._tag_height = self._ascent + descent + self._margin
        self._tags: list[_Tag] = []
        boxes = np.array([each.box for each in objects], np.float32).reshape(-1, 4)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        self._small = self._taken = boxes[areas < _SMALL * self._tag_height**2]

    def box(self, item: SceneObject) -> None:
        x0, y0, x1, y1 = map(round, item.box)
        width = self._line // 2 if self._crowded or item.detection_index < 0 else self._line
        cv2.rectangle(self._picture, (x0, y0), (x1 - 1, y1 - 1), colour_of(item.id), max(width, 1))

    def name(self, item: SceneObject, surface: str) -> None:
        text = _shorten(item.name) + (surface and f" on {_shorten(surface)}")
        if not (self._crowded or math.isnan(item.depth)):
            text += f" ({item.depth:.1f} m)"
        x0, y0, x1, y1 = item.box
        across, down = self._tag_width(text) / 2, self._tag_height / 2
        rows = (y0 - down, y0 + down, y1 + down, y1 - down, y0 - 3 * down, y0 + 3 * down)
        places = [(x, y) for y in rows for x in (x0 + across, x1 - across)]
        places += [(x, y) for y in rows for x in (x1 + across, x0 - across)]
        places += [((x0 + x1) / 2, y) for n in (3, 5, 7, 9) for y in (y0 - n * down, y1 + n * down)]
        left, top, right, bottom = self._tag(text, places, _DARK, colour_of(item.id)).corners
        # A name that had to stand off is tied to its box.
        near = (min(max((x0 + x1) / 2, left), right), min(max((y0 + y1) / 2, top), bottom))
        edge = (min(max(near[0], x0), x1), min(max(near[1], y0), y1))
        if math.dist(near, edge) > down:
            ends = [(round(x), round(y)) for x, y in (near, edge)]
            cv2.line(self._picture, ends[0], ends[1], colour_of(item.id), self._stroke, cv2.LINE_AA)

    def arrow(self, subject: SceneObject, predicate: str, target: SceneObject) -> None:
        start, end = _centre(subject), _centre(target)
        if math.dist(start, end) < 5 * self._tag_height:
            start, end = _spread(subject, target)
        length = max(math.dist(start, end), 1.0)
        # The head stops short of the object's dot, so that heads from several sides stay apart.
        reach = max(1 - 7 * self._unit / length, 0.5)
        head = (start[0] + reach * (end[0] - start[0]), start[1] + reach * (end[1] - start[1]))
        tail, point, dot = ((round(x), round(y)) for x, y in (start, head, end))
        colour, tip = colour_of(subject.id), min(10 * self._unit / length, 0.5)
        for ink, width in ((_DARK, self._line + 2), (colour, self._line)):
            cv2.arrowedLine(self._picture, tail, point, ink, width, cv2.LINE_AA, 0, tip)
        for centre, item in ((tail, subject), (dot, target)):
            if min(np.subtract(item.box[2:], item.box[:2])) < 12 * self._line:
                continue  # A dot would cover it.
            for ink, radius in ((_DARK, 2 * self._line + 1), (colour_of(item.id), 2 * self._line)):
                cv2.circle(self._picture, centre, radius, ink, cv2.FILLED, cv2.LINE_AA)
        self._reserve(np.array([*end, *end]) + 6 * self._unit * np.array([-1, -1, 1, 1]))
        places = [
            (start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1]) + aside)
            for aside in (step * self._tag_height for step in (0, -1, 1, -2, 2))
            for share in (0.5, 0.38, 0.62, 0.26, 0.74, 0.12)
        ]
        self._tag(_shorten(predicate), places, colour, _DARK)

    def note(self, text: str) -> None:
        corners = [(x, y) for y in (self._height, 0) for x in (self._width, 0)]
        self._tag(text, corners, (230, 230, 230), _DARK)

    def finish(self) -> Pixels:
        for tag in self._tags:
            x0, y0, x1, y1 = tag.corners
            cv2.rectangle(self._picture, (x0, y0), (x1 - 1, y1 - 1), tag.paper, cv2.FILLED)
            origin = (x0 + self._margin, y0 + self._ascent + self._margin // 2)
            style = (_FONT, self._scale, tag.ink, self._stroke, cv2.LINE_AA)
            cv2.putText(self._picture, tag.text, origin, *style)
        return self._picture

    def _tag_width(self, text: str) -> int:
        return cv2.getTextSize(text, _FONT, self._scale, self._stroke)[0][0] + 2 * self._margin

    def _tag(self, text: str, centres: list[Point], ink: Colour, paper: Colour) -> _Tag:
        size = np.array([self._tag_width(text), self._tag_height])
        room = np.maximum((self._width, self._height) - size, 0)
        low = np.clip(np.array(centres) - size / 2, 0, room).round()
        options = np.hstack([low, low + size]).astype(np.float32)
        hidden = box_iou(options, self._taken).sum(axis=1) + box_iou(options, self._small).sum(
            axis=1
        )
        best = options[hidden.argmin()]
        self._reserve(best)
        x0, y0, x1, y1 = map(int, best)
        self._tags.append(_Tag(text, (x0, y0, x1, y1), ink, paper))
        return self._tags[-1]

    def _reserve(self, corners: Floats) -> None:
        self._taken = np.vstack([self._taken, corners.astype(np.float32)])


def _centre(item: SceneObject) -> Point:
    x0, y0, x1, y1 = item.box
    return (x0 + x1) / 2, (y0 + y1) / 2


def _spread(subject: SceneObject, target: SceneObject) -> tuple[Point, Point]:
    """Return the ends of a longer arrow between close centres, each still inside its box."""
    (x0, y0), (x1, y1) = _centre(subject), _centre(target)
    angle = math.atan2(y1 - y0, x1 - x0)

    def pushed(item: SceneObject, sign: int) -> Point:
        (x, y), (left, top, right, bottom) = _centre(item), item.box
        reach = 0.3 * sign
        return (
            x + reach * (right - left) * math.cos(angle),
            y + reach * (bottom - top) * math.sin(angle),
        )

    return pushed(subject, -1), pushed(target, 1)


def _shorten(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 8]}..{text[-6:]}"
