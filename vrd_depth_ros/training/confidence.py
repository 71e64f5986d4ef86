"""Training the head that says how likely each relation is to be physically true."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.datasets import Scene
from vrd_depth_ros.datasets.questions import Quiz
from vrd_depth_ros.datasets.scene import compare_depths
from vrd_depth_ros.evaluation.scenes import progress
from vrd_depth_ros.model.heads import Head
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.perception.judge import (
    JUDGED,
    PRIORS,
    behind_logits,
    judged_logits,
    order_logits,
)
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.heads import fit_head, new_perceptron
from vrd_depth_ros.training.pair_examples import PairExamples

Tables = Mapping[str, Sequence[np.ndarray]]

_WIDTHS, _NAME_WIDTH = (96, 48), 12
_BATCH = 256
_NOISE = 0.2
_RENDERED, _TWINS = 0.6, 0.3
"""The weights of those tables' losses, beside that of the questions."""
_TRUE_WEIGHTS = (1.5, 2.0, 1.5, 1.0)
"""Most pairs are plainly false, and a question is likelier to be about one that may be true."""
_BEHIND, _NOT_BEHIND = 0.5, 0.25


def collect(
    pipeline: Pipeline, quizzes: Sequence[Quiz], scenes: Sequence[Scene], rooms: int, seed: int
) -> tuple[Tables, Floats]:
    """Return the tables of examples, and the vectors of the labels that they number."""
    examples = PairExamples(pipeline, np.random.default_rng(seed))
    for quiz in progress(quizzes):
        examples.add_quiz(quiz)
    for scene in progress(scenes):
        examples.add_measured(scene)
    for _ in range(rooms):
        examples.add_rendered()
    tables = examples.tables()
    if not {"asked", "rendered", "twins"} <= {
        name for name, table in tables.items() if len(table[0])
    }:
        raise TrainingError(
            "There is too little to learn from. Give questions about on, in, under or next to, "
            "frames with measured depth and two or more objects, and some --rooms."
        )
    return tables, pipeline.embed(examples.labels)


def train_confidence(tables: Tables, labels: Floats, steps: int, seed: int) -> Head:
    """Return the head's weights."""
    torch.manual_seed(seed)
    by_source = [_fit_depths(tables[f"depths {source}"], min(steps, 300)) for source in (0, 1)]
    return {
        **_fit_pairs(tables, torch.from_numpy(labels), steps),
        **{name: np.stack([each[name] for each in by_source]) for name in by_source[0]},
        **_fit_sizes(tables["sizes"], labels),
    }


def _fit_pairs(tables: Tables, labels: Tensor, steps: int) -> Head:
    asked, rendered, twins = (
        [torch.from_numpy(each) for each in tables[name]] for name in ("asked", "rendered", "twins")
    )
    weights = new_perceptron("confidence", (asked[0].shape[1], *_WIDTHS, len(JUDGED))) | {
        "names": 0.1 * torch.randn(LABEL_WIDTH, _NAME_WIDTH),
        "subject": 0.1 * torch.randn(_NAME_WIDTH, _WIDTHS[0]),
        "object": 0.1 * torch.randn(_NAME_WIDTH, _WIDTHS[0]),
    }
    favoured = torch.tensor(_TRUE_WEIGHTS)

    def draw(table: list[Tensor]) -> list[Tensor]:
        rows = torch.randint(len(table[0]), (_BATCH,))
        return [column[rows] for column in table]

    def logits(cues: Tensor, numbers: Tensor, noise: float = 1.0) -> Tensor:
        """Labels and the network are often withheld, so that geometry must do alone."""
        names = (labels @ weights["names"])[numbers] * (torch.rand(len(cues), 2, 1) >= 0.35 * noise)
        cues = cues + _NOISE * noise * torch.randn_like(cues)
        cues[:, -PRIORS:] *= torch.rand(len(cues), 1) >= 0.3 * noise
        found: Tensor = judged_logits(weights, cues, names[:, 0], names[:, 1])
        return found

    def answered(table: list[Tensor]) -> Tensor:
        cues, numbers, answers, counted = draw(table)
        losses = functional.binary_cross_entropy_with_logits(
            logits(cues, numbers), answers, counted, reduction="sum", pos_weight=favoured
        )
        return losses / counted.sum()

    def loss(done: float) -> Tensor:
        total = answered(asked) + _RENDERED * answered(rendered)
        if done < 0.4:
            return total
        predicted, numbers, measured = draw(twins)
        with torch.no_grad():
            taught = logits(measured, numbers, 0).sigmoid()
        return total + _TWINS * functional.binary_cross_entropy_with_logits(
            logits(predicted, numbers), taught
        )

    decay = {name: 0.3 for name in weights if not name.endswith("bias")} | {"names": 0.1}
    return fit_head(weights, loss, steps, 4e-3, decay)


def _fit_depths(table: Sequence[np.ndarray], steps: int) -> Head:
    """Fit "behind" and the depth order to pairs' seen and true depths."""
    depths, order = (column[:: len(column) // 8000 + 1] for column in table)
    subject, target, further = (
        torch.from_numpy(each) for each in (*depths.T[:2], depths[:, 2] - depths[:, 3])
    )
    truth, logs = (
        torch.from_numpy(compare_depths(*depths.T[2:])),
        torch.from_numpy(np.log(order + 1e-4)),
    )
    lead, ratio = (
        torch.from_numpy(order[:, 2] - order[:, 0]),
        (subject / target).log().clamp(-0.5, 0.5),
    )
    # Pairs between the two bounds are moot, and those far beyond them are not in question.
    counted = ((further >= _BEHIND) | (further <= _NOT_BEHIND)) / (
        1 + (further - _NOT_BEHIND).abs()
    )
    weights = {
        "behind": torch.tensor([0.0, 0.05, 0.02, 0.0]),
        "order": torch.tensor([0.5, 0.7, 0.5]),
    }
    units = {"behind": torch.tensor([1.0, 0.1, 0.03, 1.0]), "order": torch.tensor([1.0, 10.0, 1.0])}
    weights["behind"] /= units["behind"]

    def loss(done: float) -> Tensor:
        behind = behind_logits(weights["behind"] * units["behind"], subject, target, lead)
        ordered = torch.stack(order_logits(weights["order"] * units["order"], logs, ratio), 1)
        misses = functional.binary_cross_entropy_with_logits(
            behind, (further >= _BEHIND).float(), counted
        )
        return misses + functional.cross_entropy(ordered, truth)

    return {
        name: value * units[name].numpy()
        for name, value in fit_head(weights, loss, steps, 0.05, {}).items()
    }


def _fit_sizes(table: Sequence[np.ndarray], labels: Floats) -> Head:
    """Fit a label's usual log size by ridge regression, each label counting about once."""
    numbers, sizes = table
    counts = np.bincount(numbers, minlength=len(labels))
    means = np.bincount(numbers, sizes, len(labels)) / np.maximum(counts, 1)
    weighted = labels.T * (counts / (counts + 2))
    bias = means[counts > 0].mean() if counts.any() else 0.0
    weight = np.linalg.solve(
        weighted @ labels + 0.15 * np.eye(LABEL_WIDTH), weighted @ (means - bias)
    )
    return {"sizes.weight": weight.astype(np.float32), "sizes.bias": np.array([bias], np.float32)}
