"""A cheap start for Laina's network: train a narrow decoder, then widen it to the published one."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from vrd_depth_ros.networks.paper.laina import DepthNetwork
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.loop import Loss, fit
from vrd_depth_ros.training.recipe import Schedule

NARROWING = 4
NARROW_SHARE = 0.96
"""Of a run's steps. Each takes a quarter of the time of a step at the full width."""
ENCODER_RATE_SHARE, WIDE_RATE_SHARE = 0.12, 0.02


def start_narrow(
    network: DepthNetwork, loss: Loss, schedule: Schedule, checkpoint: Checkpoint
) -> Schedule:
    """Do most of a schedule with a narrow decoder and the ResNet's later half; return the rest."""
    steps = int(NARROW_SHARE * schedule.steps)
    later = [*network.encoder.layer3.parameters(), *network.encoder.layer4.parameters()]
    network.requires_grad_(False).new_decoder(NARROWING)
    network.to(processes.device()).train()
    decoder = [*network.decoder.parameters(), *network.metres.parameters()]
    groups = [(decoder, 1.0), ([each.requires_grad_() for each in later], ENCODER_RATE_SHARE)]
    fit(network, groups, loss, replace(schedule, steps=steps), checkpoint, keep=True)
    torch.manual_seed(schedule.seed)
    widen(network)
    network.to(processes.device()).requires_grad_(True)
    return replace(schedule, steps=schedule.steps - steps, rate=schedule.rate * WIDE_RATE_SHARE)


@torch.no_grad()
def widen(network: DepthNetwork) -> None:
    """Give a narrow decoder the published width without changing its depth (Chen et al. 2016).

    Each channel is copied. The next layer reads the copies in random shares, so that they part.
    """
    narrow = {name: value.cpu() for name, value in network.state_dict().items()}
    network.new_decoder()
    for name, wide in network.state_dict().items():
        value = narrow[name]
        layer = network.get_submodule(name.rpartition(".")[0])
        inputs = 0 if isinstance(layer, nn.ConvTranspose2d) else 1
        for axis in sorted(range(value.ndim), key=lambda axis: axis == inputs):
            copies = wide.shape[axis] // value.shape[axis]
            if copies > 1:
                value = value.repeat_interleave(copies, axis)
                value = _shared(value, axis, copies) if axis == inputs else value
        wide.copy_(value)


def _shared(weight: Tensor, axis: int, copies: int) -> Tensor:
    shares: Tensor = (0.5 + torch.rand_like(weight)).unflatten(axis, (-1, copies))
    return weight * (shares / shares.sum(axis + 1, keepdim=True)).flatten(axis, axis + 1)
