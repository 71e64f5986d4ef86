"""The level surfaces that no detection names: the floor, a counter, a shelf seen from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats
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
_MOST = 8
_MIN_CELLS = 10
_LEVEL = 0.87
"""The cosine of the most that a surface may lean."""
_BAND = 0.12
"""The share of the camera's height by which two parts of one surface may differ."""
_BELOW_TABLES = 1.1
"""Metres under the camera, beyond which the lowest surface is the floor if nothing else tells."""
_CHECKS = (np.arange(24) + 0.5) / 24


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The floor first if it is in view, and then the largest."""

    labels: list[str]
    boxes: Floats
    pixels: OwnPixels


def find_surfaces(
    geometry: FrameGeometry, up: Floats, boxes: Floats, objects: OwnPixels
) -> Surfaces | None:
    """Return the level regions below the camera that are not mostly one detected object's."""
    drops, facing = -(geometry.points @ up), geometry.normals @ up
    if geometry.kinds is not None:
        level = geometry.kinds[..., 0] + geometry.kinds[..., 1]
        # Predicted depth rounds a narrow top off, and the features still know it.
        facing = facing + (0.1 if geometry.is_measured else 0.4) * (level - 0.4)
    flat = (facing > _LEVEL) & (drops > 0.04 * geometry.points[..., 2])
    count, regions = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)
    cells = np.bincount(regions.ravel(), minlength=count)
    large = [n for n in np.argsort(-cells)[: 2 * _MOST].tolist() if n and cells[n] >= _MIN_CELLS]
    if not large:
        return None
    masks = (regions.ravel() == np.array(large)[:, None]).astype(np.float32)
    heights = masks @ drops.ravel() / cells[large]
    floors = heights > (1 - _BAND) * heights.max()
    if geometry.kinds is None:
        floors &= heights > _BELOW_TABLES
    else:
        looks = masks @ geometry.kinds[..., 0].ravel() / cells[large]
        floors = (looks > 0.7) | (floors & (looks > 0.35))
    labels = [FLOOR] * bool(floors.any()) + [SURFACE] * int((~floors).sum())
    masks = np.vstack([masks[floors].sum(axis=0)] * bool(floors.any()) + [masks[~floors]])

    columns, rows = (each.ravel()[draw(masks, _CHECKS) % masks.shape[1]] for each in grid_places())
    everyone = np.arange(len(boxes))[:, None, None]
    owned = ownership(boxes, objects.own, everyone, columns, rows).mean(axis=2).max(axis=0)
    kept = np.flatnonzero(owned < np.where(np.array(labels) == FLOOR, 0.7, 0.45))[:_MOST]
    if not len(kept):
        return None
    return _described(
        geometry, up, [labels[each] for each in kept], masks[kept].reshape(-1, *GRID[::-1])
    )


def ownership(boxes: Floats, own: Floats, which: np.ndarray, xs: Floats, ys: Floats) -> Floats:
    """Return the chance that places show the objects `which`; all three broadcast together."""
    x0, y0, x1, y1 = boxes.T[:, which]
    across, down = (xs - x0) / (x1 - x0 + 1e-9), (ys - y0) / (y1 - y0 + 1e-9)
    within = (np.abs(across - 0.5) < 0.5) & (np.abs(down - 0.5) < 0.5)
    column, row = ((each * within * (SIDE - 1e-3)).astype(np.intp) for each in (across, down))
    return np.asarray(own.ravel()[(which * SIDE + row) * SIDE + column] * within)


def _described(geometry: FrameGeometry, up: Floats, labels: list[str], masks: Floats) -> Surfaces:
    bounds = np.array([cv2.boundingRect(mask.astype(np.uint8)) for mask in masks], np.float32)
    # The cells at a surface's edge are not level, so it is a little larger than its mask.
    corners = np.hstack([bounds[:, :2] - 0.5, bounds[:, :2] + bounds[:, 2:] + 0.5]) / (GRID * 2)
    boxes = np.clip(corners, 0, 1).astype(np.float32)
    columns, rows = (each[:, INSIDE] for each in sample_places(boxes))
    which = np.arange(len(masks), dtype=np.float32)[:, None]
    own = sample(masks.reshape(-1, GRID[0]), columns, (which + rows) / len(masks))
    depths = sample(geometry.depth, columns, rows)
    # At an edge, a cell also holds what lies beyond the surface.
    drops = -(geometry.rays(columns, rows) @ up) * depths
    usual = quantiles_of(drops, own)[:, 9:10]
    own *= np.abs(drops - usual) < _BAND * np.abs(usual) + geometry.shape_error * 0.3 * depths
    measured = np.full(len(masks), geometry.is_measured)
    pixels = OwnPixels(columns, rows, depths, own, measured, quantiles_of(depths, own))
    return Surfaces(labels, boxes, pixels)
