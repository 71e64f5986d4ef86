"""The small networks that run on the host, in NumPy, after a backend has run the large ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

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
    try:
        head = {name: array.astype(np.float32) for name, array in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is damaged ({error}). Copy the whole bundle again.") from error
    if f"{part}.0.weight" not in head:
        raise ModelError(f"{path} does not hold a {part} head. Copy the whole bundle again.")
    return head


def perceptron(head: Head, name: str, rows: Any, shift: Any = 0) -> Any:
    """Pass [..., inputs] through the layers `name.0`, `name.1`, ...; `shift` adds to the first."""
    rows = rows @ head[f"{name}.0.weight"] + (head[f"{name}.0.bias"] + shift)
    layer = 1
    while f"{name}.{layer}.weight" in head:
        rows = rows.clip(min=0) @ head[f"{name}.{layer}.weight"] + head[f"{name}.{layer}.bias"]
        layer += 1
    return rows
