"""Random views of samples: other lenses, shapes, rolls, colours and sharpness."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.training.samples import Sample, Source

WHOLE_SHARE, WIDE_SHARE = 0.35, 0.15
"""Of views that keep the camera's own field of view, and of those that show more than it."""
LONGEST_ZOOM, WIDEST_ZOOM = 2.2, 1.9
GREY_SHARE, BLURRED_SHARE = 0.12, 0.15
MARGIN = 0.97
"""Most views use no more of the frame than this, as some datasets' pictures have a border."""


class Views(NamedTuple):
    """A batch of views."""

    images: Tensor
    """[B, H, W, 3] bytes, as an image network takes them."""
    depth: Tensor
    """[B, h, w] metres for the canonical lens; 0 where unknown."""
    worth: Tensor
    """[B, 4]: the fields of each label's `Worth`."""


def draw_views(
    sources: Sequence[Source], random: np.random.Generator, count: int, manifest: Manifest
) -> Views:
    """Return views of randomly chosen samples, at the sizes of a bundle's image network."""
    weights = np.array([source.weight for source in sources], float)
    chosen = random.choice(len(sources), count, p=weights / weights.sum())

    def draw(source: int, seed: int) -> tuple[Pixels, Floats, Floats]:
        own = np.random.default_rng(seed)
        sample = sources[source].draw(own)
        return *view_of(sample, own, manifest), np.array(sample.worth, np.float32)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        views = pool.map(draw, chosen, random.integers(2**62, size=count))
        return Views(*(torch.from_numpy(np.stack(part)) for part in zip(*views, strict=True)))


def view_of(
    sample: Sample, random: np.random.Generator, manifest: Manifest
) -> tuple[Pixels, Floats]:
    """Return a sample as another camera would see it, with the depth that goes with that."""
    follows_lens = manifest.depth.focal is not None
    height, width = sample.rgb.shape[:2]
    kind = 0.0 if sample.whole else random.random()
    places = _places(
        random,
        kind,
        manifest.depth.size,
        width / height,
        manifest.preset == "fast" and follows_lens,
    )
    margin = 1.0 if np.abs(places).max() < 1 and random.random() < 0.4 else MARGIN
    # What lies beyond the frame is its mirror image, and has no label.
    inside = (np.abs(places) < 1).all(axis=2)
    folded = (np.abs((places - 1) % 4 - 2) - 1) * np.float32(margin)

    def sampled(image: np.ndarray, at: np.ndarray, method: int) -> np.ndarray:
        pixels = (at + 1) * np.array(image.shape[1::-1], np.float32) / 2 - 0.5
        return cv2.remap(image, pixels, None, method, borderMode=cv2.BORDER_REPLICATE)

    depth = sampled(sample.depth, folded, cv2.INTER_NEAREST) * inside
    if follows_lens:
        # Where a lens magnifies more, things look as if they were nearer.
        down, across = np.gradient(places * margin, axis=(0, 1))
        area = np.abs(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0])
        depth = depth * np.sqrt(area * inside.size) / 2
    doubled = cv2.resize(folded, [2 * side for side in manifest.input_size])
    rgb = sampled(sample.rgb, doubled, cv2.INTER_LINEAR)
    rgb = cv2.resize(rgb, manifest.input_size, interpolation=cv2.INTER_AREA)
    return _recoloured(_blurred(rgb, random), random), depth.astype(np.float32)


def _places(
    random: np.random.Generator,
    kind: float,
    size: tuple[int, int],
    aspect: float,
    any_lens: bool,
) -> Floats:
    """Return, for each pixel of a view, its [x, y] in the frame, whose sides are at -1 and 1.

    `kind`, from 0 to 1, chooses between the whole frame, a part of it and more than it.
    """
    x, y = np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in size))
    x = x * random.choice([-1, 1])
    if kind < WHOLE_SHARE:
        return np.dstack([x, y]).astype(np.float32)
    wide = any_lens and kind > 1 - WIDE_SHARE
    # Wide and portrait cameras are stretched to the network's shape, as such windows are here.
    shape = random.choice([4 / 3] * 5 + [16 / 9] * 3 + [1, 0.75, 3]) if any_lens else aspect
    sides = np.array([shape / aspect, 1]) * np.exp(random.normal(0, 0.03, 2))
    sides /= sides.max()
    if wide:
        sides *= WIDEST_ZOOM ** random.random()
    else:
        sides /= (LONGEST_ZOOM if any_lens else 1.5) ** random.random() ** 2
    if any_lens and random.random() < (0.5 if wide else 0.08):
        bend, radii = random.uniform(0.1, 0.7), ((x * shape) ** 2 + y**2) / (shape**2 + 1)
        barrel = (1 + bend * radii) / (1 + bend / 2)
        x, y = x * barrel, y * barrel
    roll = random.normal(0, 0.25 if random.random() < 0.2 else 0.03)
    x, y = x * sides[0] * aspect, y * sides[1]
    x, y = (x * np.cos(roll) - y * np.sin(roll)) / aspect, x * np.sin(roll) + y * np.cos(roll)
    shift = np.maximum(1 - sides, 0) * random.uniform(-1, 1, 2)
    return np.asarray(np.dstack([x, y]) + shift, np.float32)


def _blurred(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() > BLURRED_SHARE:
        return rgb
    if random.random() < 0.5:
        return cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 2.2))
    streak, angle = np.zeros((13, 13), np.float32), random.uniform(0, np.pi)
    reach = np.rint(random.uniform(1, 6) * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    cv2.line(streak, (6 - reach).tolist(), (6 + reach).tolist(), (1.0,))
    return cv2.filter2D(rgb, -1, streak / streak.sum())


def _recoloured(rgb: np.ndarray, random: np.random.Generator) -> Pixels:
    def around_one(spread: float, channels: int = 1) -> Floats:
        return np.exp(random.uniform(-spread, spread, channels)).astype(np.float32)

    curve = np.linspace(0, 1, 256, dtype=np.float32)[:, None] ** around_one(0.3)
    levels = cv2.LUT(rgb, (255 * curve * around_one(0.25) * around_one(0.08, 3))[:, None])
    colour = around_one(0.4) * (random.random() > GREY_SHARE)
    levels = cv2.transform(levels, colour * np.eye(3) + (1 - colour) / 3)
    noise = random.standard_normal((*rgb.shape[:2], 1), np.float32) * 1.2 * around_one(1.5)
    return np.asarray(np.clip(levels + noise, 0, 255).round(), np.uint8)
