"""The FP16 graph, run in real 16-bit arithmetic by ONNX's reference evaluator."""

from dataclasses import asdict

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from safetensors.numpy import load_file
from torch.nn import functional

from support.backends import default_graphs, running
from vrd_depth_ros.backends.export.graphs import REFERENCE
from vrd_depth_ros.backends.export.half import PRODUCTS, to_half
from vrd_depth_ros.backends.reference import TOLERANCES, verify

HALF, FULL = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


def rounded(function, *arrays):
    """Sum in FP32 and round to the inputs' type, as tensor cores do."""
    given = [None if a is None else torch.from_numpy(a.astype(np.float32)) for a in arrays]
    return (function(*given).numpy().astype(arrays[0].dtype),)


class MatMul(OpRun):
    def _run(self, left, right):
        return rounded(torch.matmul, left, right)


class Erf(OpRun):
    def _run(self, values):
        return rounded(torch.erf, values)


class Conv(OpRun):
    def _run(self, maps, weight, bias=None, strides=None, pads=None, dilations=None, **_):
        layout = strides, pads[:2], dilations
        return rounded(lambda *a: functional.conv2d(*a, *layout), maps, weight, bias)


class Resize(OpRun):
    def _run(self, maps, roi=None, scales=None, sizes=None, **_):
        size = (scales * maps.shape if sizes is None else sizes).astype(int).tolist()[2:]
        return rounded(lambda given: functional.interpolate(given, size, mode="bilinear"), maps)


class MaxPool(OpRun):
    def _run(self, maps, kernel_shape=None, strides=None, pads=None, **_):
        return rounded(lambda a: functional.max_pool2d(a, kernel_shape, strides, pads[:2]), maps)


def evaluate(model, **inputs):
    evaluator = ReferenceEvaluator(model, new_ops=[MatMul, Erf, Conv, Resize, MaxPool])
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


@pytest.fixture(scope="module")
def image_graph():
    return onnx.load(default_graphs().graph("image", "fp16").path())


def test_fp16_passes_the_check_that_guards_engines(image_graph):
    reference = default_graphs().reference
    outputs = evaluate(image_graph, image=reference.image)
    with running("openvino", "fp32") as runner:
        np.copyto(runner.features(0), outputs["features"][0])
        objects = reference.boxes, reference.labels, float(reference.aspect[0])
        outputs |= asdict(runner.relate(0, outputs["depth"][0], *objects))
    found = verify(outputs, reference, "fp16")
    assert 0 < found.depth < TOLERANCES["fp16"] / 3
    assert found.scores < TOLERANCES["fp16"] / 3


def test_the_fp16_detector_keeps_the_test_cards_boxes():
    reference = load_file(default_graphs().part("detector").checked(REFERENCE))
    graph = onnx.load(default_graphs().graph("detector", "fp16").path())
    found = evaluate(graph, image=reference["image"])
    confident = reference["scores"].max(1) > 0.95
    assert confident.sum() == 3
    for name, values in found.items():
        assert 0 < np.abs(values - reference[name])[confident].max() < 0.005


def test_products_are_fp16_and_sensitive_layers_fp32(image_graph):
    graph = onnx.shape_inference.infer_shapes(image_graph, check_type=True, strict_mode=True).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}

    def types_of(kinds):
        return {types[node.output[0]] for node in graph.node if node.op_type in kinds}

    assert types_of(PRODUCTS) == {HALF}
    assert types_of({"LayerNormalization", "Exp", "Sigmoid"}) == {FULL}
    assert {types[output.name] for output in graph.output} == {FULL}


def test_values_beyond_fp16_stay_in_fp32():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[1, 2] x, float[1, 2] stream) => (float[1, 2] sum, float[1, 2] large)
        <float[2, 2] weight = {1, 0, 0, 1}, float[1] gain = {1000000}> {
            product = MatMul(x, weight)
            sum = Add(stream, product)
            large = Mul(product, gain)
        }""")
    outputs = evaluate(to_half(model), x=np.float32([[1, 2]]), stream=np.float32([[1e6, 2e6]]))
    assert outputs["sum"].tolist() == [[1000001, 2000002]]
    assert outputs["large"].tolist() == [[1e6, 2e6]]
