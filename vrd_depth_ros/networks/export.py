"""PyTorch modules to ONNX files."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vrd_depth_ros.networks.signatures import SIGNATURES

OPSET = 17
"""The first with LayerNormalization as one node, which TensorRT needs to keep it in FP32."""


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *_: object,
    scale: float | None = None,
    **__: object,
) -> Tensor:
    """Attend as an encoder does, with the whole scale on the queries.

    PyTorch's own export scales both queries and keys, which TensorRT before 10.8 is reported to
    compile wrongly (NVIDIA/TensorRT#4333).
    """
    scores = (query * float(scale or int(query.shape[-1]) ** -0.5)) @ key.transpose(-2, -1)
    if attn_mask is not None:
        additive = attn_mask.is_floating_point()
        scores = scores + attn_mask if additive else scores.masked_fill(~attn_mask, -torch.inf)
    return scores.softmax(-1) @ value


@torch.no_grad()
@patch("torch.nn.functional.scaled_dot_product_attention", _attention)
def write_onnx(
    module: nn.Module, network: str, example: Mapping[str, NDArray[Any]], path: Path
) -> None:
    """Trace a module on some inputs. Those that it never reads are left out of the graph."""
    signature = SIGNATURES[network]
    with warnings.catch_warnings():
        # Tracing takes a fraction of torch.export's time. What its warnings are about, a value
        # frozen into the graph, shows in the reference check, whose scene differs from the trace.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(torch.from_numpy(example[name]) for name in signature.inputs),
            str(path),
            input_names=signature.inputs,
            output_names=signature.outputs,
            dynamic_axes={
                name: {
                    axis: "length" if signature.same_length else f"length{axis}" for axis in axes
                }
                for name, axes in signature.free_axes.items()
            },
            opset_version=OPSET,
            dynamo=False,
        )
