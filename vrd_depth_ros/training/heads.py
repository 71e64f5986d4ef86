"""What the training of the two host heads shares: new weights, the loop, and the bundle."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor
from tqdm import tqdm

from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.model.bundle import MANIFEST, SEEN, Bundle, write_manifest
from vrd_depth_ros.model.heads import Head
from vrd_depth_ros.model.manifest import TrainingData
from vrd_depth_ros.training.draft import bundle_output
from vrd_depth_ros.training.errors import TrainingError

Tensors = dict[str, Tensor]


def new_perceptron(name: str, widths: Sequence[int]) -> Tensors:
    """Return untrained layers for `model.heads.perceptron`."""
    weights = {}
    for layer, (inputs, outputs) in enumerate(pairwise(widths)):
        weights[f"{name}.{layer}.weight"] = torch.randn(inputs, outputs) / inputs**0.5
        weights[f"{name}.{layer}.bias"] = torch.zeros(outputs)
    return weights


def fit_head(
    weights: Tensors,
    loss: Callable[[float], Tensor],
    steps: int,
    rate: float,
    decay: Mapping[str, float],
) -> Head:
    """Minimise a loss, which is told the share of the run that is done; `decay` is by name."""
    groups = [
        {"params": [value.requires_grad_()], "weight_decay": decay.get(name, 0.0)}
        for name, value in weights.items()
    ]
    optimiser = torch.optim.AdamW(groups, rate)
    for step in tqdm(range(steps), unit="step", disable=None, leave=False):
        for group in optimiser.param_groups:
            group["lr"] = rate * min((step + 1) / 50, 1 - step / steps)
        optimiser.zero_grad()
        torch.autograd.backward(loss(step / steps))
        optimiser.step()
    return {name: value.detach().numpy() for name, value in weights.items()}


class HeadOutput:
    """A copy of a bundle with one head replaced. Make it before training: it refuses early."""

    def __init__(self, base: Bundle, out: Path, part: str) -> None:
        if (out / MANIFEST).exists() and base.folder.resolve() != out.resolve():
            raise TrainingError(
                f"{out} already holds a bundle. Choose another --out, or add `--from {out}` to "
                "go on training that one."
            )
        self._base, self._part, self._output = base, part, bundle_output(out)

    def write(self, head: Head, datasets: Sequence[Dataset]) -> None:
        """Write the bundle, with a record of what the head has seen."""
        base, part = self._base, self._part
        history = [each for each in base.manifest.training_data if each.stage != part]
        history += [TrainingData(part, d.kind, d.split, len(d.scenes)) for d in datasets]
        seen = sorted({scene.key for dataset in datasets for scene in dataset.scenes})
        with self._output.staged() as folder:
            for path in (*base.weight_files, *base.head_files, *base.folder.glob(f"*.{SEEN}")):
                shutil.copyfile(path, folder / path.name)
            small = {name: np.ascontiguousarray(each, np.float16) for name, each in head.items()}
            (folder / f"{part}.safetensors").write_bytes(save(small))
            (folder / f"{part}.{SEEN}").write_text("".join(f"{key}\n" for key in seen), "utf-8")
            write_manifest(folder, replace(base.manifest, training_data=tuple(history), scores={}))
