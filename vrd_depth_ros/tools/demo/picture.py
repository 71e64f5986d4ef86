"""`make demo-picture`: the README's picture, from the two views of the stereo photograph."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import typer
from skimage import data

from vrd_depth_ros.api import Detection, Model, Result
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.drawing.colours import Colour, colour_depth, colour_of
from vrd_depth_ros.scale.ground import measured_ground
from vrd_depth_ros.tools.camera_sources import (
    BASELINE,
    DISPARITY_OFFSET,
    MOTORCYCLE_CAMERA,
    motorcycle_depth,
)
from vrd_depth_ros.world.world import World

# Model-labelled, in the left view. They stand for a detector that knows a garage's classes.
BOXES = {
    "motorcycle": (92, 75, 685, 455),
    "bench": (40, 105, 285, 310),
    "shelf": (338, 0, 722, 292),
    "box": (527, 29, 596, 100),
    "bottle": (399, 50, 419, 93),
}
_FRAMES, _ASKED = 8, "box"
_PLAN_SIZE, _PIXELS_PER_METRE, _EYE = (400, 500), 88, (170, 478)
_INSET_SIZE = (222, 150)
_PAPER, _MEASURED, _INK = (24, 26, 30), (112, 116, 124), (235, 235, 235)


def _views(metres: Floats, left_pose: Pose) -> Iterator[tuple[Pixels, list[Detection], Pose]]:
    """Yield the right view and the left in turn, as a camera that steps to and fro sees them."""
    left, right, _ = data.stereo_motorcycle()
    # The right camera's principal point lies further right; this gives both the same intrinsics.
    move = np.array([[1, 0, -DISPARITY_OFFSET], [0, 1, 0]])
    right = cv2.warpAffine(right, move, MOTORCYCLE_CAMERA.size, borderMode=cv2.BORDER_REPLICATE)
    for number in range(_FRAMES):
        aside, step, detections = 0.0 if number % 2 else BASELINE, np.eye(4), []
        step[0, 3] = aside
        for label, (x0, y0, x1, y1) in BOXES.items():
            shift = MOTORCYCLE_CAMERA.fx * aside / float(np.nanmedian(metres[y0:y1, x0:x1]))
            detections.append(Detection(label, 0.9, (max(x0 - shift, 0), y0, x1 - shift, y1)))
        yield np.asarray(right if aside else left, np.uint8), detections, left_pose @ step


def _write(picture: Pixels, text: str, at: tuple[int, int], colour: Colour = _INK) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.5
    (width, height), below = cv2.getTextSize(text, font, size, 1)
    x, y = min(at[0], picture.shape[1] - width - 4), at[1]
    cv2.rectangle(picture, (x - 2, y - height - 1), (x + width + 2, y + below), _PAPER, cv2.FILLED)
    cv2.putText(picture, text, (x, y), font, size, colour, 1, cv2.LINE_AA)


def _on_plan(points: np.ndarray) -> np.ndarray:
    """Return the pixels of points whose x is ahead of the camera, and y to its left."""
    return np.asarray(np.round(_EYE - _PIXELS_PER_METRE * points[..., 1::-1]), np.int32)


def _plan(world: World, measured: np.ndarray) -> Pixels:
    """Draw the world's boxes from above, over the points that were measured."""
    plan = np.full((*_PLAN_SIZE[::-1], 3), _PAPER, np.uint8)
    for metres in range(1, 5):
        row = _EYE[1] - metres * _PIXELS_PER_METRE
        cv2.line(plan, (0, row), (_PLAN_SIZE[0], row), (52, 54, 60))
        _write(plan, f"{metres} m", (4, row + 5), _MEASURED)
    places = _on_plan(measured[measured[:, 2] > 0.08])
    columns, rows = places[((places >= 0) & (places < _PLAN_SIZE)).all(axis=1)].T
    plan[rows, columns] = _MEASURED
    for item in world.graph().objects:
        outline = cv2.boxPoints((item.position[:2], item.size[:2], math.degrees(item.yaw)))
        corners, colour = _on_plan(outline), colour_of(item.id)
        cv2.polylines(plan, [corners], True, colour, 2, cv2.LINE_AA)
        x, y = corners[corners[:, 1].argmax()].tolist()
        _write(plan, item.label, (x - 7 * len(item.label), y + 17), colour)
    answer = world.find(_ASKED)[0].sentence().replace("), ", "),\n")
    for number, line in enumerate([f"Where is the {_ASKED}?", *answer.splitlines()]):
        _write(plan, line, (60, 352 + 22 * number))
    cv2.drawMarker(plan, _EYE, _INK, cv2.MARKER_TRIANGLE_UP, 12, 2, cv2.LINE_AA)
    _write(plan, "camera", (_EYE[0] + 14, _EYE[1] + 5))
    _write(plan, "The world graph, from above", (8, 20))
    _write(plan, "grey: measured, for comparison", (8, 42), _MEASURED)
    return plan


def _photograph(result: Result) -> Pixels:
    picture, (width, height) = result.overlay(), _INSET_SIZE
    picture[-height:, :width] = cv2.resize(
        colour_depth(result.depth), _INSET_SIZE, interpolation=cv2.INTER_AREA
    )
    _write(picture, "predicted depth", (4, len(picture) - 7))
    return picture


def readme_picture(out: Path) -> None:
    """Draw the last frame's graph and depth beside the world, and print the world's relations.

    The model gets the pictures, the boxes, and the camera's pose over the floor, but no depth.
    """
    camera, metres = MOTORCYCLE_CAMERA, motorcycle_depth()
    ground = measured_ground(metres, camera)
    assert ground, "the photograph shows its floor"
    world, left_pose = World("odom"), ground.camera_pose()
    with Model() as model:
        for second, (rgb, detections, pose) in enumerate(_views(metres, left_pose), 1):
            result = model.process(
                rgb,
                detections,
                camera=camera,
                stamp_ns=second * SECOND,
                pose=pose,
                camera_height=ground.height,
            )
            world.update(result.view)
    rows, columns = np.nonzero(np.isfinite(metres))
    points = camera.rays(np.stack([columns, rows], axis=1)) * metres[rows, columns, None]
    measured = points[::7] @ left_pose[:3, :3].T + left_pose[:3, 3]
    write_picture(out, np.hstack([_photograph(result), _plan(world, measured)]))
    typer.echo("\n".join(world.graph().sentences()))


if __name__ == "__main__":
    typer.run(readme_picture)
