"""Learns a recipe for the weights of ONNX graphs by watching PyTorch export them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.origins import WEIGHTS
from vrd_depth_ros.backends.export.recipes import KEPT, OPERATIONS, READ, RECIPE, compute
from vrd_depth_ros.core.arrays import Floats

SMALLEST = 16
"""Tensors with fewer values stay in the graph."""
LARGEST_GRAPH_BYTES = 5_000_000
"""Tensors that have no recipe stay there too, as long as the graph is no larger than this."""
_ALIGNMENT = 64


def _fingerprint(values: Any) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()


def merge_equal_indices(graph: onnx.GraphProto) -> None:
    """Keep one of each large table of indices, which a transformer repeats in every layer."""
    first: dict[tuple[object, ...], str] = {}
    names = {}
    for tensor in list(graph.initializer):
        if tensor.data_type == TensorProto.INT64 and np.prod(tensor.dims) >= SMALLEST:
            key = (_fingerprint(numpy_helper.to_array(tensor)), *tensor.dims)
            if first.setdefault(key, tensor.name) != tensor.name:
                names[tensor.name] = first[key]
                graph.initializer.remove(tensor)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]


class Recorder(TorchDispatchMode):
    """While it is `watching`, notes each of `OPERATIONS` whose tensors all come from the files.

    A tensor is known by its values alone, so copies, renames and changes of shape go unnoticed
    and need no step.
    """

    def __init__(self, files: Mapping[str, Path]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._files = files
        self._steps: list[Any] = []
        self._known: dict[bytes, int] = {}
        self._sizes: set[int] = set()
        self._weights: dict[int, dict[str, Any]] = {}
        self._end = 0
        self._is_watched = False
        for role, path in files.items():
            for name, tensor in load_file(path).items():
                if tensor.is_floating_point():
                    self._note(tensor.float(), [READ, [role, name], {}])

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Watch all but the ONNX exporter itself, which fails under any dispatch mode."""
        self._is_watched = True
        with self, patch("torch.onnx.export", _disable_current_modes()(torch.onnx.export)):
            yield

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if name in OPERATIONS:
            try:
                arguments = self._describe(list(args))
            except KeyError:
                return result
            self._note(result, [name, arguments, kwargs or {}])
        return result

    def strip(self, path: Path, kept: dict[str, Floats] | None = None) -> None:
        """Rewrite an ONNX file so that it finds its weights in `WEIGHTS`, beside it.

        Weights that do not come from the files are added to `kept`, if that is given. The recipe
        then reads them from a file of the name `KEPT`.
        """
        model = onnx.load(path)
        graph = model.graph
        for node in list(graph.node):
            if node.op_type == "Constant" and np.prod(node.attribute[0].t.dims) >= SMALLEST:
                graph.initializer.append(node.attribute[0].t)
                graph.initializer[-1].name = node.output[0]
                graph.node.remove(node)
        merge_equal_indices(graph)
        for tensor in graph.initializer:
            values = numpy_helper.to_array(tensor)
            if values.size < SMALLEST or values.dtype != np.float32:
                continue
            if (step := self._find(values)) is not None:
                self._move_out(tensor, step, values)
            elif kept is not None:
                step, name = len(self._steps), str(len(kept))
                kept[name] = values
                self._note(torch.tensor(values), [READ, [KEPT, name], {}])
                self._move_out(tensor, step, values)
        if kept is None and model.ByteSize() > LARGEST_GRAPH_BYTES:
            largest = max(graph.initializer, key=lambda tensor: len(tensor.raw_data))
            raise BackendError(
                f"{path.name} keeps too many weights, such as {largest.name}. They are computed "
                "with an operation that recipes lack: add it to OPERATIONS in recipes.py."
            )
        onnx.save(model, path)

    def write_recipe(self, folder: Path) -> None:
        """Write the recipe for all the graphs that were stripped, without unused steps."""
        numbers: dict[int, int] = {}
        steps: list[Any] = []

        def renumbered(value: Any) -> Any:
            if isinstance(value, list):
                return [renumbered(each) for each in value]
            if not isinstance(value, dict) or "step" not in value:
                return value
            if value["step"] not in numbers:
                steps.append(renumbered(self._steps[value["step"]]))
                numbers[value["step"]] = len(steps) - 1
            return value | {"step": numbers[value["step"]]}

        recipe = {"weights": renumbered(list(self._weights.values())), "steps": steps}
        # On one line, which git's conversion of line ends leaves alone.
        (folder / RECIPE).write_text(json.dumps(recipe, separators=(",", ":")))

    def _find(self, values: Any) -> int | None:
        """Return the step that gives an initializer; the exporter transposes linear layers'."""
        step = self._known.get(_fingerprint(values))
        if step is None and (before := self._known.get(_fingerprint(values.T))) is not None:
            tensor = {"step": before, "shape": list(values.T.shape)}
            self._note(torch.tensor(values), ["t", [tensor], {}])
            return len(self._steps) - 1
        return step

    def _note(self, tensor: torch.Tensor, step: list[Any]) -> None:
        if tensor.dtype != torch.float32 or tensor.is_meta or not tensor.numel():
            return
        fingerprint = _fingerprint(tensor.detach().numpy())
        if fingerprint not in self._known:
            self._known[fingerprint] = len(self._steps)
            self._sizes.add(tensor.numel())
            self._steps.append(step)

    def _describe(self, value: Any) -> Any:
        """Return an argument as JSON; a tensor that is not from the files is a KeyError."""
        if isinstance(value, list | tuple):
            return [self._describe(each) for each in value]
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_meta or value.numel() not in {1, *self._sizes}:
            raise KeyError
        if value.ndim == 0:
            return value.item()
        step = self._known[_fingerprint(value.detach().numpy())]
        return {"step": step, "shape": list(value.shape)}

    def _check(self, weight: dict[str, Any], values: Floats, name: str) -> None:
        error = np.abs(compute(self._steps, self._files, weight) - values).max()
        if not error <= 1e-4 * np.abs(values).max():
            raise BackendError(
                f"NumPy computes {name} {error:.2g} away from PyTorch. Mend "
                f"`{self._steps[weight['step']][0]}`, or a step before it, in recipes.py."
            )

    def _move_out(self, tensor: TensorProto, step: int, values: Any) -> None:
        if step not in self._weights:
            weight = {"step": step, "shape": list(values.shape), "offset": self._end}
            if self._is_watched:
                self._check(weight, values, tensor.name)
            self._weights[step] = weight
            self._end += -(-values.nbytes // _ALIGNMENT) * _ALIGNMENT
        onnx.external_data_helper.set_external_data(
            tensor, WEIGHTS, self._weights[step]["offset"], values.nbytes
        )
        tensor.ClearField("raw_data")
