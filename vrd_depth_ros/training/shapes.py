"""Training the head that reads the features: objects' own pixels, and which patches are level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.core.arrays import Floats, Mask
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.datasets.masks import Masked
from vrd_depth_ros.evaluation.scenes import frame_of, progress
from vrd_depth_ros.model.heads import Head
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.perception.frame_geometry import (
    KINDS,
    FrameGeometry,
    geometry_of,
    patch_kinds,
    sample,
)
from vrd_depth_ros.perception.own_pixels import (
    CUES,
    INSIDE,
    Samples,
    first_pooling,
    own_cues,
    own_logits,
    sample_boxes,
)
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.heads import fit_head, new_perceptron

_LOOKS, _HIDDEN = 16, 16
_MOST_OBJECTS, _MOST_ALIKE = 12, 3
_PICTURES_A_STEP = 8
_WEAK = 0.4
"""The weight of a pixel only known to lie at its object's measured depth, or far from it."""


@dataclass(frozen=True, eq=False)
class Example:
    """One picture's boxes, sampled as at run time."""

    features: Tensor
    places: Tensor
    cues: Tensor
    labels: Tensor
    own: Tensor
    weights: Tensor
    kinds: Tensor | None
    """[patches, len(KINDS)] shares, if gravity is known."""


def masked_examples(
    pipeline: Pipeline, pictures: Sequence[Masked], random: np.random.Generator
) -> Iterator[Example]:
    """Yield an example of each picture with masks, and another with its measured depth."""
    for picture in progress(pictures):
        scene = picture.scene
        if not (found := picture.masks()):
            continue
        labels, masks = zip(*found, strict=True)
        boxes = jittered(np.array([_bounds(mask) for mask in masks], np.float32), random)
        # Crowds of people and cars would otherwise be most of the data.
        chosen = [n for n, name in enumerate(labels) if labels[:n].count(name) < _MOST_ALIKE][
            :_MOST_OBJECTS
        ]
        features, views = _views(pipeline, scene)
        kinds = None
        if scene.has_depth and labels[0] == "table":
            top = cv2.resize(masks[0].view(np.uint8), views[1].normals.shape[1::-1]) > 0
            up = np.median(views[1].normals[top], axis=0)
            up /= np.linalg.norm(up)
            kinds = _kinds(
                views[1], up, 0.75 - float(np.median(views[1].points[top] @ up)), features, 0.35
            )
        for view in views:
            samples = sample_boxes(view, boxes)
            own = np.array(
                [
                    sample(m, x, y)
                    for m, x, y in zip(masks, samples.columns, samples.rows, strict=True)
                ]
            )
            yield _example(
                features,
                samples,
                boxes,
                pipeline.embed(labels),
                own,
                samples.valid * 1.0,
                kinds,
                chosen,
            )


def measured_examples(
    pipeline: Pipeline,
    scenes: Sequence[Scene],
    gravity: Mapping[str, tuple[Floats, float]],
    random: np.random.Generator,
) -> Iterator[Example]:
    """Yield examples of RGB-D frames whose objects have a measured distance, but no mask."""
    for scene in progress(
        [s for s in scenes if s.has_depth and s.labels and s.object_depths is not None]
    ):
        features, views = _views(pipeline, scene)
        kinds = _kinds(views[1], *gravity[scene.name], features) if scene.name in gravity else None
        boxes = jittered(normalise_boxes(scene.boxes, scene.size), random)
        distance = np.asarray(scene.object_depths)[:, None]
        size = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) * distance
        samples = sample_boxes(views[random.random() < 0.3], boxes)
        off = np.abs(sample(views[1].depth, samples.columns, samples.rows) - distance)
        own, other = off < 0.15 * size + 0.02, off > 0.8 * size + 0.08
        weights = _WEAK * (0.5 * own + other) * samples.valid
        yield _example(
            features,
            samples,
            boxes,
            pipeline.embed(scene.labels),
            own,
            weights,
            kinds,
            list(range(len(boxes)))[:_MOST_OBJECTS],
        )


def train_shapes(examples: Sequence[Example], steps: int, seed: int) -> Head:
    """Return the head's weights."""
    if all(each.kinds is None for each in examples):
        raise TrainingError("No frame's gravity is known. Give --gravity for the frames of --data.")
    torch.manual_seed(seed)
    random, channels = np.random.default_rng(seed), len(examples[0].features)
    weights = new_perceptron("shapes", (CUES, _HIDDEN, 8, 1)) | {
        "looks": 0.01 * torch.randn(channels, _LOOKS),
        "pooling": torch.from_numpy(first_pooling()),
        "expected": torch.zeros(LABEL_WIDTH, 3 * _LOOKS),
        "likeness": 0.3 * torch.randn(3, _HIDDEN),
        "label": torch.zeros(LABEL_WIDTH, _HIDDEN),
        "kinds.weight": torch.zeros(channels, len(KINDS)),
        "kinds.bias": torch.zeros(len(KINDS)),
    }
    pooling = weights.pop("pooling")

    def loss(done: float) -> Tensor:
        batch = [examples[n] for n in random.integers(len(examples), size=_PICTURES_A_STEP)]
        looks, total = [], torch.zeros(())
        for each in batch:
            patches = each.features.float().permute(1, 2, 0)
            small = (patches @ weights["looks"]).permute(2, 0, 1)[None]
            large = functional.interpolate(small, scale_factor=3, mode="bilinear")
            looks.append(large[0].flatten(1).T[each.places])
            if each.kinds is not None:
                logits = patch_kinds(weights, patches.flatten(0, 1))
                total = total + functional.cross_entropy(logits, each.kinds) / len(batch)
        cues, labels, own, counted = (
            torch.cat([getattr(each, name) for each in batch]).float()
            for name in ("cues", "labels", "own", "weights")
        )
        labels = labels * (torch.rand(len(labels), 1) > 0.2)
        logits = own_logits(weights | {"pooling": pooling}, cues, torch.cat(looks), labels)
        return total + functional.binary_cross_entropy_with_logits(logits, own, counted)

    decay = {"looks": 0.5, "expected": 0.2, "label": 0.1, "kinds.weight": 1.0}
    return {**fit_head(weights, loss, steps, 4e-3, decay), "pooling": pooling.numpy()}


def jittered(boxes: Floats, random: np.random.Generator, amount: float = 0.03) -> Floats:
    """Return boxes as a detector might draw them."""
    sizes = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    moves = np.clip(random.normal(0, amount, boxes.shape), -0.3, 0.3)
    return np.clip(boxes + moves * sizes, 0, 1).astype(np.float32)


def _views(pipeline: Pipeline, scene: Scene) -> tuple[Floats, list[FrameGeometry]]:
    """Return a picture's features, and its views with predicted and with any measured depth."""
    encoded = [pipeline.encode(frame_of(scene))]
    if scene.has_depth:
        encoded.append(
            replace(encoded[0], frame=replace(encoded[0].frame, sensor_depth=scene.depth()))
        )
    return pipeline.runner.features(0), [geometry_of(each, None, None) for each in encoded]


def _bounds(mask: Mask) -> Floats:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return normalise_boxes(
        np.array([x, y, x + width, y + height], np.float32), (mask.shape[1], mask.shape[0])
    )


def _kinds(
    view: FrameGeometry, up: Floats, height: float, features: Floats, band: float = 0.15
) -> Tensor:
    """Return each patch's shares of `KINDS`, from measured depth and the camera's height."""
    facing = view.normals @ up
    level, upright = facing > 0.87, np.abs(facing) < 0.35
    floor = level & (np.abs(view.points @ up + height) < band)
    cells = np.dstack([floor, level & ~floor, upright, ~(level | upright)]).astype(np.float32)
    shares = cv2.resize(cells, features.shape[:0:-1], interpolation=cv2.INTER_AREA)
    return torch.from_numpy(shares).flatten(0, 1)


def _example(
    features: Floats,
    samples: Samples,
    boxes: Floats,
    labels: Floats,
    own: np.ndarray,
    weights: np.ndarray,
    kinds: Tensor | None,
    chosen: list[int],
) -> Example:
    rows, columns = (3 * side for side in features.shape[1:])
    places = sample(np.arange(rows * columns).reshape(rows, columns), samples.columns, samples.rows)
    arrays = own_cues(samples, boxes), labels, own[:, INSIDE], weights[:, INSIDE]
    cues, names, truth, counted = (
        torch.from_numpy(each[chosen].astype(np.float16)) for each in arrays
    )
    small = torch.from_numpy(features.astype(np.float16))
    return Example(small, torch.from_numpy(places[chosen]), cues, names, truth, counted, kinds)
