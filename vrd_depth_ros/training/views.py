"""Random views of RGB-D frames: other lenses, shapes, colours and cameras."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.model.manifest import DepthSpec
from vrd_depth_ros.training import processes

STORED_SIZE = (640, 480)
MOST_ON_DEVICE = 1500
WHOLE_SHARE = 0.3
"""Of views that keep the camera's own field of view."""
LONGEST_ZOOM = 2.2
GREY_SHARE = 0.2
MARGIN = 0.97
"""Most views stay this far inside the frame, as some datasets' pictures have a border."""


class Views(NamedTuple):
    """A batch of views."""

    images: Tensor
    """[B, 3, H, W], 0 to 255, at twice the size that was asked for."""
    depth: Tensor
    """[B, h, w] metres for the canonical lens; 1 where not measured."""
    valid: Tensor


def shrink(images: Tensor) -> Tensor:
    """Halve views to the [B, H, W, 3] that an image network takes."""
    return functional.avg_pool2d(images, 2).permute(0, 2, 3, 1)


class Frames:
    """Pictures and their measured depth, if any, held in memory."""

    def __init__(self, scenes: Sequence[Scene], spec: DepthSpec) -> None:
        self.spec = spec
        with ThreadPoolExecutor() as pool:
            pictures, depths = zip(*pool.map(self._load, scenes), strict=True)
        self.pictures = torch.from_numpy(np.stack(pictures))
        self.depths = torch.from_numpy(np.stack(depths))
        if len(scenes) <= MOST_ON_DEVICE:
            self.pictures = self.pictures.to(processes.device())
            self.depths = self.depths.to(processes.device())

    def _load(self, scene: Scene) -> tuple[Pixels, Floats]:
        half = (STORED_SIZE[0] // 2, STORED_SIZE[1] // 2)
        depth = np.zeros(half[::-1], np.float32)
        if scene.has_depth:
            metres = cv2.resize(scene.depth(), half, interpolation=cv2.INTER_NEAREST_EXACT)
            depth = np.nan_to_num(metres) / self.spec.scale(scene.lens)
        picture = cv2.resize(scene.rgb(), STORED_SIZE, interpolation=cv2.INTER_AREA)
        return np.asarray(picture), depth

    def draw(self, random: np.random.Generator, count: int, size: tuple[int, int]) -> Views:
        """Return views of randomly chosen frames, for a network of the given input size."""
        chosen = torch.from_numpy(random.integers(len(self.pictures), size=count))
        pictures, depths = (
            part[chosen].to(processes.device()) for part in (self.pictures, self.depths)
        )
        windows = _windows(random, count, zoom=self.spec.focal is not None).to(pictures.device)

        def crop(maps: Tensor, width: int, height: int, mode: str, padding: str) -> Tensor:
            grid = functional.affine_grid(windows, [count, 1, height, width], align_corners=False)
            return functional.grid_sample(maps, grid, mode, padding, align_corners=False)

        images = crop(
            pictures.permute(0, 3, 1, 2).float(), 2 * size[0], 2 * size[1], "bilinear", "border"
        )
        depth = crop(depths[:, None], *self.spec.size, "nearest", "zeros")[:, 0]
        # A crop is a longer lens, through which things look as if they were nearer.
        area = windows[:, 0, 0] * windows[:, 1, 1] - windows[:, 0, 1] * windows[:, 1, 0]
        if self.spec.focal is not None:
            depth = depth * area.abs().sqrt()[:, None, None]
        valid = depth > 0
        return Views(_recolour(images), depth.where(valid, 1.0), valid.float())


def _windows(random: np.random.Generator, count: int, zoom: bool) -> Tensor:
    cropped = random.random(count) > WHOLE_SHARE
    scale = (LONGEST_ZOOM if zoom else 1.5) ** -(random.random(count) ** 1.5 * cropped)
    # Wide and portrait cameras are stretched to the network's shape, as narrow windows are here.
    stretch = random.choice([1, 1, 1, 1, 0.75, 0.75, 1.35, 1.8, 2.4], count) ** (cropped * zoom)
    stretch = stretch * np.exp(random.normal(0, 0.04, count) * cropped)
    sides = np.stack([scale / np.sqrt(stretch), scale * np.sqrt(stretch)], 1)
    limit = np.where(cropped | (random.random(count) < 0.4), MARGIN, 1.0)[:, None]
    sides = sides / np.maximum(sides.max(1, keepdims=True) / limit, 1)
    shift = (limit - sides) * random.uniform(-1, 1, (count, 2))
    roll = random.normal(0, 0.04, count) * cropped
    across = sides[:, 0] * random.choice([-1, 1], count)
    rows = [
        [across * np.cos(roll), -sides[:, 1] * np.sin(roll) * 0.75, shift[:, 0]],
        [across * np.sin(roll) / 0.75, sides[:, 1] * np.cos(roll), shift[:, 1]],
    ]
    return torch.from_numpy(np.array(rows, np.float32).transpose(2, 0, 1).copy())


def _recolour(images: Tensor) -> Tensor:
    def around_one(spread: float, channels: int = 1) -> Tensor:
        shape = (len(images), channels, 1, 1)
        return (spread * (2 * torch.rand(shape, device=images.device) - 1)).exp()

    images = (images / 255).clamp_min(0) ** around_one(0.3) * around_one(0.25) * around_one(0.08, 3)
    grey = images.mean(1, keepdim=True)
    coloured = torch.rand_like(grey[:, :, :1, :1]) > GREY_SHARE
    images = grey + (images - grey) * around_one(0.4) * coloured
    noise = torch.randn_like(grey) * 0.01 * around_one(1.5)
    return 255 * (images + noise).clamp(0, 1)
