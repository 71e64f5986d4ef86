"""The rewriting for processors without VNNI, run on whichever processor this is."""

from collections import Counter
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

from support.backends import default_graphs
from vrd_depth_ros.backends.openvino.convolutions import needs_convolutions, use_convolutions
from vrd_depth_ros.backends.openvino.runtime import configuration
from vrd_depth_ros.backends.reference import TOLERANCES
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.model.runner import network_input


def rewritten(precision):
    """Return the image network, and how many more layers of each kind it now has."""
    model = ov.Core().read_model(default_graphs().graph("image", precision).path())
    before = Counter(layer.get_type_name() for layer in model.get_ops())
    use_convolutions(model)
    change = Counter(layer.get_type_name() for layer in model.get_ops())
    change.subtract(before)
    return model, change


def test_each_int8_product_becomes_a_convolution_and_depth_holds(motorcycle):
    model, change = rewritten("int8")
    assert (change["MatMul"], change["Convolution"]) == (-48, 48)
    # A photograph, since the drawn test card could be of any size.
    image = network_input(motorcycle.rgb, open_bundle().manifest.input_size)[None]
    depth, exact = (
        ov.compile_model(each, "CPU", configuration("f32", 0))(image)["depth"]
        for each in (model, rewritten("fp32")[0])
    )
    assert np.abs(depth / exact - 1).mean() < TOLERANCES["bf16"]


def test_a_float_graph_is_left_alone():
    assert not any(rewritten("fp32")[1].values())


@pytest.mark.parametrize(
    ("flags", "needed"),
    [
        ("flags\t: avx avx2 fma", True),
        ("flags\t: avx2 avx_vnni", False),
        ("flags\t: avx2 avx512f avx512_vnni", False),
        ("Features\t: fp asimd asimddp", False),
    ],
)
def test_only_x86_without_vnni_needs_it(flags, needed, monkeypatch):
    monkeypatch.setattr(Path, "read_text", lambda _: f"processor\t: 0\n{flags}\n")
    assert needs_convolutions() is needed
