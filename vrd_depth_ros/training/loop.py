"""The optimisation loop that every stage and preset shares."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from vrd_depth_ros.training import processes
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.recipe import Schedule

SECONDS_BETWEEN_CHECKPOINTS = 30
CHECKPOINT_SHARE = 0.03
"""Of the run's time, at most: a large model is stored less often."""
STEPS_BETWEEN_CHECKS = 20

Loss = Callable[[np.random.Generator, int, float], Tensor]
"""Draws a batch of the given size and returns its loss; also told the run's progress, 0 to 1."""


def fit(
    model: nn.Module,
    groups: Sequence[tuple[Iterable[nn.Parameter], float]],
    loss: Loss,
    schedule: Schedule,
    checkpoint: Checkpoint,
    keep: bool = False,
    unclipped: Collection[nn.Parameter] = (),
) -> None:
    """Train groups of a model's parameters, each at its share of the schedule's rate.

    Every step seeds itself, so a resumed run ends with the weights of an unbroken one. With
    `keep` the last step is stored too, for a stage whose weights are written nowhere else. The
    gradients of `unclipped` parameters have no say in how far the others' are clipped.
    """
    optimiser = torch.optim.AdamW(
        [
            {"params": chosen, "share": share, "weight_decay": schedule.weight_decay * matrices}
            for members, share in ((list(members), share) for members, share in groups)
            for matrices in (False, True)
            if (chosen := [member for member in members if (member.ndim > 1) == matrices])
        ],
        fused=True,
    )
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    clipped = [each for each in parameters if all(each is not other for other in unclipped)]
    first = checkpoint.restore(model, optimiser)
    leader = processes.rank() == 0
    batch = math.ceil(schedule.batch / processes.count())
    steps = tqdm(
        range(first, schedule.steps),
        desc="resuming" if first else "training",
        initial=first,
        total=schedule.steps,
        mininterval=2,
        disable=not leader,
    )
    due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
    for step in steps:
        random = np.random.default_rng([schedule.seed, step, processes.rank()])
        torch.manual_seed(int(random.integers(2**62)))
        progress = step / schedule.steps
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * group["share"] * _rate(schedule, step)
        value = loss(random, batch, progress)
        optimiser.zero_grad()
        value.backward()  # type: ignore[no-untyped-call,unused-ignore]
        processes.average_gradients(parameters)
        if schedule.anneal:
            nn.utils.clip_grad_norm_(clipped, 1.0)
        optimiser.step()
        if (step + 1) % STEPS_BETWEEN_CHECKS == 0 or step + 1 == schedule.steps:
            if not value.isfinite():
                raise TrainingError(f"The loss is {value.item()} at step {step}. Lower --rate.")
            steps.set_postfix(loss=f"{value.item():.3f}", refresh=False)
            began = time.monotonic()
            if leader and (began >= due or (keep and step + 1 == schedule.steps)):
                checkpoint.store(step + 1, model, optimiser)
                took = time.monotonic() - began
                due = began + max(SECONDS_BETWEEN_CHECKPOINTS, took / CHECKPOINT_SHARE)
    model.eval()


def _rate(schedule: Schedule, step: int) -> float:
    if not schedule.anneal:
        return 1.0
    warm = min(1.0, (step + 1) / (0.05 * schedule.steps))
    return warm * (1 + math.cos(math.pi * step / schedule.steps)) / 2
