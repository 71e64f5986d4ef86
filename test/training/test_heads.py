"""The heads' functions serve tensors in training and arrays at run time."""

import numpy as np
import pytest
import torch

from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.model.heads import read_head
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.perception.judge import judged_logits
from vrd_depth_ros.perception.own_pixels import CUES, SIDE, own_logits


@pytest.mark.parametrize(
    ("part", "logits", "shapes"),
    [
        ("shapes", own_logits, [(5, SIDE**2, CUES), (5, (SIDE + 2) ** 2, 16), (5, LABEL_WIDTH)]),
        ("confidence", judged_logits, [(5, 103), (5, 12), (5, 12)]),
    ],
)
def test_tensors_give_the_same_logits_and_a_gradient(part, logits, shapes):
    head, random = read_head(open_bundle(), part), np.random.default_rng(0)
    inputs = [0.1 * random.standard_normal(shape, np.float32) for shape in shapes]
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in head.items()}
    found = logits(weights, *map(torch.from_numpy, inputs))
    np.testing.assert_allclose(found.detach(), logits(head, *inputs), atol=1e-4)
    np.testing.assert_allclose(
        found.detach()[3:], logits(head, *(a[3:] for a in inputs)), atol=1e-4
    )
    found.sum().backward()
    assert weights[f"{part}.0.weight"].grad.abs().sum() > 0
