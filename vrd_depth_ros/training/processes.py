"""The device to train on, and the other processes under `torchrun`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn


def device() -> torch.device:
    """Return this process's GPU, or the CPU where there is none."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def mixed_precision() -> torch.autocast:
    """Compute in BF16 where the processor does that natively."""
    if device().type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, bool(native))


def speed_up(frozen: nn.Module) -> None:
    """On a CPU without BF16, run a frozen network's linear layers in INT8, at twice the speed."""
    with mixed_precision():
        slow = device().type == "cpu" and not torch.is_autocast_enabled("cpu")
    if slow:
        quantization: Any = torch.ao.quantization
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            layers = {nn.Linear: quantization.per_channel_dynamic_qconfig}
            quantization.quantize_dynamic(frozen, layers, inplace=True)


def rank() -> int:
    """Return this process's number; only process 0 writes and reports."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    """Return how many processes train together."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes, if `torchrun` started this one."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if device().type == "cuda":
        torch.cuda.set_device(device())
    distributed.init_process_group("nccl" if device().type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def wait_for_all() -> None:
    """Return once every process has come this far."""
    if count() > 1:
        distributed.barrier()


def average_gradients(parameters: list[Tensor]) -> None:
    """Give every process the mean of all processes' gradients."""
    if count() == 1:
        return
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / count()
    distributed.all_reduce(flat)
    for parameter, mean in zip(
        parameters, flat.split([p.numel() for p in parameters]), strict=True
    ):
        parameter.grad = mean.view_as(parameter)
