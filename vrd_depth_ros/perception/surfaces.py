"""The level surfaces that no detection names: the floor, a counter, a shelf seen from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.perception.frame_geometry import GRID, FrameGeometry, grid_places, sample
from vrd_depth_ros.perception.own_pixels import (
    INSIDE,
    SIDE,
    OwnPixels,
    draw,
    quantiles_of,
    sample_places,
)

FLOOR, SURFACE = "floor", "surface"
_MOST, _MIN_CELLS = 8, 10
"""The most surfaces of a frame, and the fewest cells of the grid in one."""
_LEVEL = 0.87
"""The cosine of the most that a surface may lean."""
_BAND = 0.12
"""The share of the camera's height by which two parts of one surface may differ."""
_BELOW_TABLES = 1.1
"""Metres under the camera, beyond which the lowest surface is the floor if nothing else tells."""
_CHECKS = (np.arange(24) + 0.5) / 24
_OWNED = {FLOOR: 0.7, SURFACE: 0.45}
"""A region is an object's top, and no surface, if this share of it is that object's."""


@dataclass(frozen=True, eq=False)
class Surfaces:
    """A frame's surfaces: the floor first if it is in view, and then the largest."""

    labels: list[str]
    boxes: Floats
    pixels: OwnPixels


def find_surfaces(
    geometry: FrameGeometry, up: Floats, boxes: Floats, objects: OwnPixels
) -> Surfaces | None:
    """Return the level regions below the camera that are not mostly one detected object's."""
    labels, masks = _level_regions(geometry, up)
    if not labels:
        return None
    # Check some cells of each region, evenly spread through it.
    checked = draw(masks, _CHECKS) % masks.shape[1]
    columns, rows = (each.take(checked.ravel()) for each in grid_places())
    owned = ownership(boxes, objects.own, np.arange(len(boxes))[:, None], columns, rows)
    shares = owned.reshape(len(boxes), len(labels), -1).sum(axis=2).max(axis=0) / len(_CHECKS)
    kept = [at for at, share in enumerate(shares.tolist()) if share < _OWNED[labels[at]]][:_MOST]
    if not kept:
        return None
    return _described(
        geometry, up, [labels[at] for at in kept], masks[kept].reshape(-1, *GRID[::-1])
    )


def _level_regions(geometry: FrameGeometry, up: Floats) -> tuple[list[str], Mask]:
    """Return each region's label, and its mask over the grid's cells. All floor is one region."""
    points, normals = geometry.points.reshape(-1, 3), geometry.normals.reshape(-1, 3)
    kinds = None if geometry.kinds is None else geometry.kinds.reshape(len(points), -1)
    drops, facing = points @ -up, normals @ up
    if kinds is not None:
        # Predicted depth rounds a narrow top off, and the features still know it.
        facing += (0.1 if geometry.is_measured else 0.4) * (kinds[:, 0] + kinds[:, 1] - 0.4)
    flat = (facing > _LEVEL) & (drops > 0.04 * points[:, 2])
    regions = cv2.connectedComponents(flat.view(np.uint8).reshape(GRID[::-1]), connectivity=4)[1]
    regions = regions.ravel().astype(np.intp)
    cells = np.bincount(regions)
    large = [n for n in np.argsort(-cells)[: 2 * _MOST].tolist() if n and cells[n] >= _MIN_CELLS]
    masks = regions == np.array(large, np.intp)[:, None]
    if not large:
        return [], masks
    heights = np.bincount(regions, drops)[large] / cells[large]
    floors = heights > (1 - _BAND) * heights.max()
    if kinds is None:
        floors &= heights > _BELOW_TABLES
    else:
        looks = np.bincount(regions, kinds[:, 0])[large] / cells[large]
        floors = (looks > 0.7) | (floors & (looks > 0.35))
    if not floors.any():
        return [SURFACE] * len(masks), masks
    masks = np.concatenate([masks[floors].any(axis=0, keepdims=True), masks[~floors]])
    return [FLOOR] + [SURFACE] * (len(masks) - 1), masks


def ownership(boxes: Floats, own: Floats, which: np.ndarray, xs: Floats, ys: Floats) -> Floats:
    """Return the chance that places show the objects `which`; all three broadcast together."""
    x0, y0, x1, y1 = boxes.T.take(which, axis=1)
    across, down = (xs - x0) / (x1 - x0 + 1e-9), (ys - y0) / (y1 - y0 + 1e-9)
    within = (np.maximum(np.abs(across - 0.5), np.abs(down - 0.5)) < 0.5).astype(np.float32)
    side = within * (SIDE - 1e-3)
    samples = (np.floor(down * side) * SIDE + np.floor(across * side)).astype(np.intp)
    return np.asarray(own.take(samples + which * SIDE**2) * within)


def _described(geometry: FrameGeometry, up: Floats, labels: list[str], masks: Mask) -> Surfaces:
    """Give each of the [S, rows, columns] masks a box and samples, as an object has."""
    bounds = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks], np.float32)
    # The cells at a surface's edge are not level, so it is a little larger than its mask.
    corners = np.hstack([bounds[:, :2] - 0.5, bounds[:, :2] + bounds[:, 2:] + 0.5]) / (GRID * 2)
    boxes = corners.clip(0, 1).astype(np.float32)
    columns, rows = (each.take(INSIDE, axis=1) for each in sample_places(boxes))
    which = np.arange(len(masks), dtype=np.float32)[:, None]
    own = sample(masks.reshape(-1, GRID[0]), columns, (which + rows) / len(masks))
    own = own.astype(np.float32)
    depths = sample(geometry.depth, columns, rows)
    # At an edge, a cell also holds what lies beyond the surface.
    drops = -(geometry.rays(columns, rows) @ up) * depths
    usual = quantiles_of(drops, own, np.array([0.5]))
    own *= np.abs(drops - usual) < _BAND * np.abs(usual) + geometry.shape_error * 0.3 * depths
    measured = np.full(len(masks), geometry.is_measured)
    pixels = OwnPixels(columns, rows, depths, own, measured, quantiles_of(depths, own))
    return Surfaces(labels, boxes, pixels)
