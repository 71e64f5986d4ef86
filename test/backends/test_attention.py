"""No graph scales both queries and keys, which TensorRT before 10.8 is reported to miscompile."""

import numpy as np
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

from support.backends import attention_scales, default_graphs
from vrd_depth_ros.networks.export import write_onnx

QUERIES, NEITHER = (True, False), (False, False)


@pytest.mark.parametrize(
    ("network", "precision", "expected"),
    [
        *[("image", precision, [QUERIES] * 12) for precision in ("fp32", "fp16", "int8")],
        *[("peer", precision, [QUERIES] * 12) for precision in ("fp32", "fp16")],
        ("detector", "fp16", [QUERIES] * 18),
        ("relations", "fp32", [NEITHER]),
        ("text", "fp32", [NEITHER] * 6),
    ],
)
def test_keys_are_never_scaled(network, precision, expected):
    assert attention_scales(default_graphs().graph(network, precision).path()) == expected


class Attention(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def forward(self, tokens):
        return functional.scaled_dot_product_attention(*tokens.chunk(3, -1), **self.options)


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": 2.0}, {"attn_mask": torch.eye(5)}, {"attn_mask": torch.eye(5) < 1}],
    ids=["plain", "scale", "bias", "mask"],
)
def test_exported_attention_gives_pytorchs_results(options, tmp_path):
    module, path = Attention(**options), tmp_path / "attention.onnx"
    given = {"input": np.random.default_rng(0).standard_normal((1, 2, 5, 12), np.float32)}
    write_onnx(module, "products", given, path)
    (found,) = ReferenceEvaluator(str(path)).run(None, given)
    np.testing.assert_allclose(found, module(torch.from_numpy(given["input"])), atol=1e-5)
