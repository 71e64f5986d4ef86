"""Real engine builds, which TensorRT for RTX makes without a GPU."""

from types import SimpleNamespace

import onnx
import pytest

from support.backends import default_graphs
from vrd_depth_ros.backends import BackendError
from vrd_depth_ros.backends.tensorrt.build import Library

trt = pytest.importorskip("tensorrt_rtx")


@pytest.fixture(scope="module")
def library():
    return Library(trt)


@pytest.mark.parametrize(
    ("network", "precision"),
    [
        ("image", "fp16"),
        ("image", "fp32"),
        ("relations", "fp32"),
        ("text", "fp32"),
        ("detector", "fp16"),
    ],
)
def test_each_graph_builds(library, network, precision):
    path = default_graphs().graph(network, precision).path()
    assert len(library.build(path, network, for_this_gpu=False)) > onnx.load(path).ByteSize() / 4


@pytest.mark.parametrize("network", ["image", "detector"])
def test_the_image_is_cast_before_anything_else(network):
    """TensorRT 10 takes bytes only as a network's input, straight into a cast."""
    graph = onnx.load(default_graphs().graph(network, "fp16").path()).graph
    assert graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8
    assert {node.op_type for node in graph.node if "image" in node.input} <= {"Cast", "Shape"}


def test_a_graph_that_does_not_parse_gives_the_librarys_reason(library, tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Odd(x)}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "odd.onnx")
    with pytest.raises(BackendError, match=r"(?s)cannot parse the image graph.*Odd"):
        library.build(tmp_path / "odd.onnx", "image", for_this_gpu=False)


def test_a_release_that_is_too_old_is_named():
    with pytest.raises(BackendError, match=r"TensorRT 8.6.2 is too old.*10.3"):
        Library(SimpleNamespace(__name__="tensorrt", __version__="8.6.2"))
