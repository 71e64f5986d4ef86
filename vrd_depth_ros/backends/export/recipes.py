"""Recipes: how each weight of a graph is computed from safetensors files, run with NumPy.

A recipe is JSON. `weights` lists the tensors of a weights file, each with its offset. A tensor is
a step's number and a shape, and a step is an operation with its arguments:

    {"steps": [["read", ["depth", "decoder.patches.weight"], {}],
               ["transpose", [{"step": 0, "shape": [192, 1536]}, 1, 0], {}]],
     "weights": [{"step": 1, "shape": [1536, 192], "offset": 0}]}

Nobody writes one: `recorder.py` notes what PyTorch does to the weights during an export.
"""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors import safe_open

from vrd_depth_ros.backends.cache import Entry
from vrd_depth_ros.backends.export.origins import WEIGHTS
from vrd_depth_ros.core.arrays import Floats

RECIPE = "recipe.json"
READ = "read"
KEPT = "kept.safetensors"
"""A file beside the recipe, for weights that no other file gives."""


def _bicubic(maps: Floats, size: list[int], *_: object) -> Floats:
    planes = [cv2.resize(plane, size[::-1], interpolation=cv2.INTER_CUBIC) for plane in maps[0]]
    return np.stack(planes)[None]


def _transposed(values: Floats) -> Floats:
    """Reverse the axes; OpenCV moves a large matrix several times as fast as NumPy."""
    return np.asarray(cv2.transpose(values)) if values.ndim == 2 else values.T


def _slice(values: Floats, axis: int, start: int, end: int, step: int = 1) -> Floats:
    return values.take(range(values.shape[axis])[start:end:step], axis)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "add": lambda first, second, alpha=1: first + alpha * second,
    "addmm": lambda base, left, right, beta=1, alpha=1: beta * base + alpha * (left @ right),
    "amax": lambda values, axes, keep=False: values.max(tuple(axes), keepdims=keep),
    "cat": np.concatenate,
    "div": np.divide,
    "mul": np.multiply,
    "permute": np.transpose,
    "rsqrt": lambda values: 1 / np.sqrt(values),
    "slice": _slice,
    "sqrt": np.sqrt,
    "sub": lambda first, second, alpha=1: first - alpha * second,
    "t": _transposed,
    "transpose": np.swapaxes,
    "upsample_bicubic2d": _bicubic,
}
"""By their names in PyTorch's ATen library. Copies and changes of shape need no step."""


def read_tensor(path: Path, name: str) -> Floats:
    """Return one tensor of a safetensors file, in FP32."""
    with safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name), np.float32)


def compute(steps: list[Any], files: Mapping[str, Path], value: Any) -> Any:
    """Return a tensor of a recipe, or any other argument of a step with its tensors computed."""
    if isinstance(value, list):
        return [compute(steps, files, each) for each in value]
    if not isinstance(value, dict):
        return value
    operation, arguments, options = steps[value["step"]]
    if operation == READ:
        result = read_tensor(files[arguments[0]], arguments[1])
    else:
        result = OPERATIONS[operation](*compute(steps, files, arguments), **options)
    return np.asarray(result, np.float32).reshape(value["shape"])


def fill(entry: Entry, files: Mapping[str, Path], folder: Path) -> None:
    """Copy an entry that has a recipe, with the weights in the recipe's place."""
    paths = {name: entry.checked(name) for name in entry.hashes}
    for name in paths.keys() - {RECIPE, KEPT}:
        shutil.copyfile(paths[name], folder / name)
    write_weights(json.loads(paths[RECIPE].read_bytes()), {**paths, **files}, folder / WEIGHTS)


def write_weights(recipe: Mapping[str, Any], files: Mapping[str, Path], path: Path) -> None:
    """Write a recipe's weights, holding one in memory at a time."""
    with path.open("wb") as file:
        for weight in recipe["weights"]:
            file.seek(weight["offset"])
            file.write(compute(recipe["steps"], files, weight).tobytes())
