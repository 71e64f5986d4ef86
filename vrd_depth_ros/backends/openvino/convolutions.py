"""INT8 matrix products as 1x1 convolutions, for x86 processors without VNNI.

There, OpenVINO's INT8 products are no faster than FP32, and its INT8 convolutions twice as fast.
"""

from pathlib import Path

import openvino as ov
import openvino.opset13 as ops
from openvino.utils import replace_node

_DEQUANTISING = {"Transpose", "Multiply", "Subtract", "Convert"}
_LEVELS = 256


def needs_convolutions() -> bool:
    """Whether this processor has AVX2 but no instruction for INT8 dot products."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return "avx2" in flags and not flags & {"avx_vnni", "avx512_vnni"}


def use_convolutions(model: ov.Model) -> None:
    """Replace every product of quantised rows and quantised weights."""
    for product in model.get_ordered_ops():
        if product.get_type_name() == "MatMul":
            rows, weights = (_quantiser(value.node) for value in product.input_values())
            if rows is not None and weights is not None:
                replace_node(product, _convolution(rows, weights, list(product.shape)))


def _quantiser(node: ov.Node) -> ov.Node | None:
    while node.get_type_name() in _DEQUANTISING:
        node = node.input_value(0).node
    return node if node.get_type_name() == "FakeQuantize" else None


def _convolution(rows: ov.Node, weights: ov.Node, shape: list[int]) -> ov.Node:
    """Take the quantisers of [..., inputs] rows and of [outputs, inputs] weights."""
    values, low, high = rows.input_values()[:3]
    # The kernels keep channels last, so neither transpose moves any memory.
    column = ops.reshape(values, [1, -1, 1, list(rows.shape)[-1]], False)
    image = ops.fake_quantize(ops.transpose(column, [0, 3, 1, 2]), low, high, low, high, _LEVELS)
    values = ops.unsqueeze(weights.input_value(0), [2, 3])
    low, high = (ops.reshape(end, [-1, 1, 1, 1], False) for end in weights.input_values()[1:3])
    kernel = ops.fake_quantize(values, low, high, low, high, _LEVELS)
    convolved = ops.convolution(image, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.reshape(ops.transpose(convolved, [0, 2, 3, 1]), shape, False)
