"""The four kinds of feature in section 3.2 of Cassar et al."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.datasets.scene import Scene

POSES = ("frontal", "rear", "left", "right", "unspecified")
FLAGS = ("occluded", "truncated", "difficult", *(f"pose {pose}" for pose in POSES))
EDGE_MARGIN = 0.02
SMALL_AREA = 0.01
ORIENTATIONS = 4
SCENE_CLASSES = 32


def geometric(first: Floats, second: Floats, size: tuple[int, int]) -> dict[str, Floats]:
    """Return the paper's eleven geometric features, by name, for [M, 4] boxes of pairs.

    Unbounded ratios are on a logarithmic scale, which trees ignore and the other models need.
    """
    image = np.array(size, np.float32)
    sides, other_sides = (np.maximum(box[:, 2:] - box[:, :2], 1) for box in (first, second))
    low, high = np.minimum(first, second), np.maximum(first, second)
    union_sides = np.maximum(high[:, 2:] - low[:, :2], 1)
    shared_sides = low[:, 2:] - high[:, :2]
    area, other_area, union = sides.prod(1), other_sides.prod(1), union_sides.prod(1)
    overlap = shared_sides.clip(min=0).prod(1)
    gap = np.hypot(*shared_sides.clip(max=0).T)
    offset = (first[:, :2] + first[:, 2:] - second[:, :2] - second[:, 2:]) / 2
    distance = np.hypot(*offset.T)
    sideways = np.abs(offset[:, 0]) > np.abs(offset[:, 1])
    areas = np.stack([area, other_area], 1)
    overlap_units = [areas.min(1), np.full_like(area, image.prod()), areas.sum(1), union]
    diagonal = np.full_like(area, np.hypot(*image))
    distance_units = [diagonal, np.sqrt(union), np.hypot(*union_sides.T)]
    features = {
        "area": np.hstack([areas / image.prod(), areas / union[:, None]]),
        "overlap": (overlap / overlap_units).T,
        "aspect": np.log([sides[:, 0] / sides[:, 1], other_sides[:, 0] / other_sides[:, 1]]).T,
        "centre distance": (distance / distance_units).T,
        "distance to size": np.log1p(distance / np.sqrt(areas).mean(1))[:, None],
        "gap": np.stack([gap / np.sqrt(union), gap / np.sqrt(image.prod())], 1),
        "limits": np.arcsinh((second - np.tile(first[:, :2], 2)) / np.tile(sides, 2)),
        "area ratio": np.log([areas.max(1) / areas.min(1), area / other_area]).T,
        "side": np.hstack([offset < 0, offset > 0]) & np.stack([sideways, ~sideways] * 2, 1),
        "offset": offset / image,
        "offset in union": np.hstack([offset / union_sides, offset / distance.clip(1e-6)[:, None]]),
    }
    return {name: np.asarray(columns, np.float32) for name, columns in features.items()}


def perceptual(scene: Scene) -> Floats:
    """Return [N, len(FLAGS)] flags.

    Without an annotated pose, a box at the picture's edge is truncated and a small one difficult.
    """
    rows = []
    for index, (x0, y0, x1, y1) in enumerate((scene.boxes / np.tile(scene.size, 2)).tolist()):
        flags = set(scene.flags[index] if scene.flags else ())
        if not any(flag.startswith("pose") for flag in flags):
            if min(x0, y0, 1 - x1, 1 - y1) < EDGE_MARGIN:
                flags.add("truncated")
            if (x1 - x0) * (y1 - y0) < SMALL_AREA:
                flags.add("difficult")
        rows.append([flag in flags for flag in FLAGS])
    return np.array(rows, np.float32)


def scene_descriptors(scenes: Sequence[Scene]) -> tuple[str, Floats]:
    """Describe each scene by its picture or, unless all have one, by the classes in it."""
    if all(scene.picture for scene in scenes):
        return "colour and edges by quadrant", np.array([gist(scene.rgb()) for scene in scenes])
    counts = Counter(label for scene in scenes for label in dict.fromkeys(scene.labels))
    common = [label for label, _ in counts.most_common(SCENE_CLASSES)]
    present = [[label in scene.labels for label in common] for scene in scenes]
    return "classes present", np.array(present, np.float32)


def gist(rgb: Pixels) -> Floats:
    """Return each quadrant's mean Lab colour, and its edge strength in four directions."""
    small = cv2.resize(rgb, (64, 64), interpolation=cv2.INTER_AREA)
    lab = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2Lab), np.float32)
    down, across = (np.asarray(slope) for slope in np.gradient(lab[..., 0]))
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    edges = np.abs(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles))
    quadrants = np.dstack([lab, edges]).reshape(2, 32, 2, 32, -1).mean((1, 3))
    return np.asarray(quadrants.ravel(), np.float32)
