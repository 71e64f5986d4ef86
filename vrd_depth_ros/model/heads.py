"""The small networks that run on the host, in NumPy, after a backend has run the large ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.bundle import Bundle, open_bundle

Head = Mapping[str, Any]
"""Arrays by name. In training they are tensors, which the same functions take."""


@dataclass(frozen=True, eq=False)
class Heads:
    """A bundle's weights for objects' shapes and for relations' confidence."""

    shapes: Head | None
    """Reads the image network's features; without it, depth alone finds an object's pixels."""
    confidence: Head
    borrowed: bool = False
    """The bundle has no confidence head. It uses the default one, and publishes by score alone."""


def load_heads(bundle: Bundle) -> Heads:
    """Read a bundle's heads."""
    shapes, confidence = read_head(bundle, "shapes"), read_head(bundle, "confidence")
    return Heads(shapes, confidence or borrowed_heads().confidence, confidence is None)


@cache
def borrowed_heads() -> Heads:
    """Return the heads of a bundle that has none. Confidence reads geometry, so it suits any."""
    bundle = open_bundle()
    if (confidence := read_head(bundle, "confidence")) is None:
        raise ModelError(
            f"{bundle.folder} lacks confidence.safetensors. Install the package again."
        )
    return Heads(None, confidence, borrowed=True)


def read_head(bundle: Bundle, part: str) -> Head | None:
    """Return one head; None if the bundle lacks it."""
    path = bundle.folder / f"{part}.safetensors"
    if not path.is_file():
        return None
    head = read_weights(path)
    if f"{part}.0.weight" not in head:
        raise ModelError(f"{path} does not hold a {part} head. Copy the whole bundle again.")
    return head


def read_weights(path: Path) -> Head:
    """Return a weight file's arrays, in FP32."""
    try:
        return {name: array.astype(np.float32) for name, array in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is damaged ({error}). Copy the whole bundle again.") from error


def perceptron(head: Head, name: str, inputs: Any, shift: Any) -> Any:
    """Pass [inputs, M] through the layers `name.0`, `name.1`, ..., and return [outputs, M].

    `shift` adds to the first layer's result. Examples are columns, because the layers are narrow
    and NumPy is quick only along a long last axis.
    """
    values = head[f"{name}.0.weight"].T @ inputs + head[f"{name}.0.bias"][:, None] + shift
    layer = 1
    while f"{name}.{layer}.weight" in head:
        weight, bias = head[f"{name}.{layer}.weight"], head[f"{name}.{layer}.bias"]
        values = weight.T @ relu(values) + bias[:, None]
        layer += 1
    return values


def relu(values: Any) -> Any:
    """Return an array or a tensor with zeros for its negative values."""
    return values.clip(0, math.inf)  # NumPy is twice as quick with both bounds.


def sigmoid(logits: Floats) -> Floats:
    """Return chances. On thousands of values this takes a third of the time of SciPy's `expit`."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-80, 80))))


def softmax(logits: Floats, axis: int) -> Floats:
    """Return chances that add up to 1 along an axis."""
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))
