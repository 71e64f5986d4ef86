"""What a depth network is asked to get right."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from vrd_depth_ros.networks.base import Depth
from vrd_depth_ros.networks.paper.laina import reverse_huber
from vrd_depth_ros.training.samples import ROOM_DOUBT

_USUAL_RANGE = 0.35
"""A label whose log depth deviates by more than this, as a street's does, counts for less."""
_EDGE = (0.03, 0.15)
"""The changes of log depth across two pixels at which an edge begins, and at which it is plain."""
_SHAPE_DOUBT = 0.35
"""What a new place adds to the error of the shape, against what it adds to the scale's."""


def paper_loss(predicted: Depth, truth: Tensor, worth: Tensor) -> Tensor:
    """The first paper's loss, which takes every label as it is."""
    return reverse_huber(predicted.metres.float(), truth.where(truth > 0, 1.0), (truth > 0).float())


def depth_loss(predicted: Depth, truth: Tensor, worth: Tensor) -> Tensor:
    """Compare scale, shape, slopes and edges in log depth, each as far as the label's `Worth` goes.

    `truth` is [B, h, w] metres with 0 where unknown. The deviations learn the errors' sizes.
    """
    of_scale, of_shape, of_edges, doubt = worth.T
    valid = (truth > 0).float()
    logs, true_logs = predicted.metres.float().log(), truth.where(truth > 0, 1.0).log()
    error = logs - true_logs
    offset = _mean(error, valid)
    misshapen = _mean((error - offset[:, None, None]).abs(), valid)
    spread = _mean((true_logs - _mean(true_logs, valid)[:, None, None]).square(), valid).sqrt()
    slopes = edges = torch.zeros_like(offset)
    for axis in (1, 2):
        for gap in (1, 2, 4, 8):
            both = _apart(valid, axis, gap, torch.mul)
            slopes = slopes + _mean(_apart(error, axis, gap, torch.sub).abs(), both)
            if gap == 2:
                guess, true = (_edges(each, both, axis) for each in (logs, true_logs))
                edges = edges + _mean((guess - true).abs(), both)
    # A measured pixel is right by itself; a guessed scale is right only on average.
    scale = torch.where(of_scale == 1, _mean(error.abs(), valid), offset.abs())
    shape = (misshapen + 0.5 * slopes) / (spread / _USUAL_RANGE).clamp_min(1)
    loss = of_scale * scale + of_shape * shape + 2.5 * of_edges * edges

    errors = torch.stack([offset, misshapen * math.sqrt(math.pi / 2)], 1).detach()
    added = doubt.nan_to_num(ROOM_DOUBT)[:, None] * doubt.new_tensor([1, _SHAPE_DOUBT])
    told = torch.stack([doubt.isfinite(), of_shape > 0], 1)
    misjudged = (predicted.deviation.log() - torch.hypot(errors, added).log()).square() * told
    return torch.mean((loss + 0.15 * misjudged.sum(1)) * valid.amax((1, 2)))


def _mean(values: Tensor, valid: Tensor) -> Tensor:
    return (values * valid).sum((1, 2)) / valid.sum((1, 2)).clamp_min(1)


def _apart(
    maps: Tensor, axis: int, gap: int, combine: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    length = maps.shape[axis] - gap
    return combine(maps.narrow(axis, gap, length), maps.narrow(axis, 0, length))


def _edges(logs: Tensor, both: Tensor, axis: int) -> Tensor:
    """Return the steepest step near each pixel, so that an edge a little out of place counts.

    A loss that wants each edge in its very place is best met by a blur.
    """
    steps = _apart(logs, axis, 2, torch.sub).abs() * both
    steepest = functional.max_pool2d(steps[:, None], 3, 1, 1)[:, 0]
    return functional.softplus(steepest - _EDGE[0], 100).clamp_max(_EDGE[1] - _EDGE[0])
