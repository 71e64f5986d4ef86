"""A scene with PyTorch's results for it, which every runtime must reproduce before it serves."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.model.runner import LABEL_WIDTH

TOLERANCES = {"fp32": 0.003, "fp16": 0.01, "bf16": 0.04, "int8": 0.10}
"""The largest accepted value of each field of `Deviation`."""
UNSTATED = np.zeros((1, 2), np.float32)
"""The `deviation` of a graph from release 0.1.0, which has no such output."""


@dataclass(frozen=True)
class Reference:
    """The networks' inputs and outputs for one picture, in FP32 on the CPU."""

    image: Pixels
    boxes: Floats
    labels: Floats
    aspect: Floats
    depth: Floats
    features: Floats
    outdoor: Floats
    deviation: Floats
    related: Floats
    predicates: Floats
    order: Floats
    image_flops: Floats
    """[1]: the image network's multiplications and additions for one frame."""

    def relation_inputs(self) -> dict[str, Floats]:
        """Return the relation network's inputs, without padding."""
        names = ("features", "depth", "boxes", "labels", "aspect")
        present = np.ones(len(self.boxes), np.float32)
        return {name: getattr(self, name) for name in names} | {"present": present}

    def save(self, path: Path) -> None:
        """Write a safetensors file."""
        save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Reference":
        """Read what `save` wrote."""
        arrays: dict[str, Any] = {"deviation": UNSTATED} | load_file(path)
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Deviation:
    """How far a runtime's results are from the reference."""

    depth: float
    """The mean relative difference over the depth map."""
    scores: float
    """The mean probability that moved to another answer, in the worst of the other outputs."""

    def __str__(self) -> str:
        return f"depth differs from PyTorch's by {self.depth:.2%} and scores by {self.scores:.4f}"


def verify(outputs: Mapping[str, Floats], reference: Reference, precision: str) -> Deviation:
    """Measure both networks' outputs for the reference scene, and refuse those out of tolerance."""
    for name, values in outputs.items():
        if values.shape != getattr(reference, name).shape:
            raise BackendError(f"`{name}` has the wrong shape, {values.shape}")
        if not np.isfinite(values).all():
            raise BackendError(f"`{name}` holds NaN or infinity")
    error = {name: np.abs(values - getattr(reference, name)) for name, values in outputs.items()}
    pairs = ~np.eye(len(reference.boxes), dtype=bool)
    moved = (
        error["outdoor"] / 3,  # One number, with no mean to steady it.
        error.get("deviation", UNSTATED),
        error["related"][pairs],
        error["predicates"][pairs].sum(-1) / 2,
        error["order"][pairs].sum(-1) / 2,
    )
    deviation = Deviation(
        depth=float(np.mean(error["depth"] / np.maximum(reference.depth, 1e-3))),
        scores=max(float(np.mean(part)) for part in moved),
    )
    if max(deviation.depth, deviation.scores) > TOLERANCES[precision]:
        raise BackendError(f"{deviation}, where {TOLERANCES[precision]} is allowed")
    return deviation


def made_up_objects(count: int) -> dict[str, Any]:
    """Return seeded `boxes`, as shares of the image, and `labels`, as unit vectors."""
    random = np.random.default_rng(count)
    sizes = random.uniform(0.05, 0.6, (count, 2))
    corners = random.uniform(0, 1 - sizes)
    labels = random.standard_normal((count, LABEL_WIDTH), np.float32)
    return {
        "boxes": np.hstack([corners, corners + sizes]).astype(np.float32),
        "labels": labels / np.linalg.norm(labels, axis=1, keepdims=True),
    }
