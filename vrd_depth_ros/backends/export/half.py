"""An FP32 graph rewritten to FP16, for runtimes that take each layer's type from the graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
"""These always run in FP16: they hold nearly all of the arithmetic."""

FOLLOWERS = frozenset(
    {"Add", "AveragePool", "Concat", "DepthToSpace", "Erf", "Expand", "Flatten", "Gather"}
    | {"Identity", "MaxPool", "Mul", "Relu", "Reshape", "Resize", "Slice", "Softmax", "Split"}
    | {"Squeeze", "Transpose", "Unsqueeze", "Div"}
)
"""These run in FP16 if all that reaches them is in FP16, or constant. So a transformer's residual
stream, which can outgrow FP16, stays in FP32, as do normalisation, sums, powers and logarithms."""

_LARGEST = float(np.finfo(np.float16).max)


def write_half(source: Path, target: Path) -> None:
    """Convert an ONNX file; its inputs and outputs keep their types."""
    onnx.save(to_half(onnx.load(source)), target)


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model with FP16 products, and casts wherever the two types meet."""
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = model.graph
    rewriter = _Rewriter(graph)
    for node in graph.node:
        rewriter.add(node)
    for output in graph.output:
        rewriter.in_type(output.name, half=False)
    used = {name for node in rewriter.nodes for name in node.input}
    used.update(output.name for output in graph.output)
    constants = [numpy_helper.from_array(v, n) for n, v in rewriter.constants.items() if n in used]
    converted = helper.make_graph(rewriter.nodes, graph.name, graph.input, graph.output, constants)
    return helper.make_model(
        converted, opset_imports=model.opset_import, ir_version=model.ir_version
    )


class _Rewriter:
    """Copies nodes in order. A tensor's FP16 form has its name with a suffix."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        self._floats = {
            value.name
            for value in (*graph.input, *graph.value_info, *graph.output)
            if value.type.tensor_type.elem_type == TensorProto.FLOAT
        } | {name for name, values in self.constants.items() if values.dtype == np.float32}
        self._born_half: set[str] = set()
        self._cast: set[str] = set()

    def add(self, node: onnx.NodeProto) -> None:
        """Append a node in the type that it should run in."""
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self.constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            return
        if node.op_type == "Identity" and node.input[0] in self.constants:
            self.constants[node.output[0]] = self.constants[node.input[0]]
            return
        # Resize's other inputs are its scales, which ONNX defines as FP32.
        data = node.input[:1] if node.op_type == "Resize" else node.input
        floats = [name for name in data if name in self._floats]
        half = self._runs_in_half(node, floats)
        inputs = [self.in_type(name, half and name in floats) for name in node.input]
        if half:
            self._born_half.update(node.output)
        outputs = [_half_name(name) if half else name for name in node.output]
        copy = helper.make_node(node.op_type, inputs, outputs, node.name, domain=node.domain)
        copy.attribute.extend(node.attribute)
        self.nodes.append(copy)

    def in_type(self, name: str, half: bool) -> str:
        """Return the name of a tensor in the wanted type, casting it on first need."""
        wanted, other = (_half_name(name), name) if half else (name, _half_name(name))
        if half != (name in self._born_half) and name not in self._cast:
            self._cast.add(name)
            if name in self.constants:
                self.constants[wanted] = self.constants[name].astype(np.float16)
            else:
                to = TensorProto.FLOAT16 if half else TensorProto.FLOAT
                self.nodes.append(helper.make_node("Cast", [other], [wanted], to=to))
        return wanted

    def _runs_in_half(self, node: onnx.NodeProto, floats: list[str]) -> bool:
        fixed = [self.constants[name] for name in floats if name in self.constants]
        flowing = [name for name in floats if name not in self.constants]
        if not flowing or any(np.abs(values).max(initial=0) > _LARGEST for values in fixed):
            return False
        if node.op_type in PRODUCTS:
            return True
        if node.op_type == "Div" and node.input[1] not in self.constants:
            return False
        return node.op_type in FOLLOWERS and self._born_half.issuperset(flowing)


def _half_name(name: str) -> str:
    return f"{name}.fp16"
