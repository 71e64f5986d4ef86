"""The picture of the reference scene: a drawn room, with things that a detector knows."""

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Pixels

SIZE = (640, 480)
_DARK, _WHITE = (25, 22, 20), (240, 238, 230)
_SURFACES = (
    ((205, 195, 175), (0, 0, 640, 0, 640, 480, 0, 480)),  # The far wall.
    ((160, 150, 135), (0, 0, 110, 0, 110, 300, 0, 400)),  # The left wall.
    ((125, 90, 60), (110, 300, 640, 300, 640, 480, 0, 480, 0, 400)),  # The floor.
    ((95, 60, 40), (20, 60, 85, 80, 85, 323, 20, 382)),  # A door.
    ((60, 40, 28), (290, 340, 306, 340, 306, 460, 290, 460)),  # A table's legs and top.
    ((60, 40, 28), (590, 340, 606, 340, 606, 460, 590, 460)),
    ((185, 145, 95), (325, 275, 570, 275, 620, 345, 275, 345)),
    (_DARK, (425, 260, 455, 260, 475, 300, 405, 300)),  # A screen's foot, frame and picture.
    (_DARK, (355, 150, 525, 150, 525, 265, 355, 265)),
    ((70, 120, 190), (363, 158, 517, 158, 517, 255, 363, 255)),
)


def draw_test_card() -> Pixels:
    """Return the RGB picture. It has edges, flat areas and grain, as a photograph does."""
    picture = np.zeros((*SIZE[::-1], 3), np.uint8)

    def fill(colour: tuple[int, int, int], corners: object) -> None:
        cv2.fillPoly(picture, [np.array(corners).reshape(-1, 2).astype(np.int32)], colour)

    def around(x: int, y: int, radius: int, count: int, turn: float = 0) -> list[list[int]]:
        angles = (np.arange(count) + turn) * 2 * np.pi / count
        return [[round(x + radius * np.sin(a)), round(y - radius * np.cos(a))] for a in angles]

    for number, (colour, corners) in enumerate(_SURFACES):
        fill(colour, corners)
        if number == 2:
            for x in range(110, 640, 45):
                cv2.line(picture, (x, 300), (2 * x - 330, 480), (85, 60, 40), 2)
    fill(_WHITE, around(205, 150, 72, 8, 0.5))
    fill((190, 25, 30), around(205, 150, 66, 8, 0.5))
    cv2.putText(picture, "STOP", (153, 164), cv2.FONT_HERSHEY_SIMPLEX, 1.35, _WHITE, 4)
    fill(_DARK, around(570, 75, 52, 60))
    fill(_WHITE, around(570, 75, 46, 60))
    for outer, inner in zip(around(570, 75, 42, 12), around(570, 75, 35, 12), strict=True):
        cv2.line(picture, outer, inner, _DARK, 2)
    for tip in ((548, 62), (598, 56)):
        cv2.line(picture, (570, 75), tip, _DARK, 3)
    random = np.random.default_rng(0)
    light = cv2.resize(random.uniform(0.8, 1.05, (4, 5)), SIZE, interpolation=cv2.INTER_CUBIC)
    lit = cv2.GaussianBlur(picture, (3, 3), 0) * light[..., None]
    return np.asarray((lit + random.normal(0, 4, picture.shape)).clip(0, 255), np.uint8)
