"""The relation network's loss."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.datasets.scene import BEHIND, IN_FRONT
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import PairLogits, RelationNetwork
from vrd_depth_ros.training import predicates, processes
from vrd_depth_ros.training.corpus import Batch
from vrd_depth_ros.training.recipe import RelationLoss


class Objective(nn.Module):
    """Owns the habits of the extra datasets, which are learnt and then thrown away.

    Their annotators favour other words. A learnt shift of their labels and logits absorbs that, so
    they teach what objects do without changing how the model speaks.
    """

    extra: Tensor
    annotated: Tensor
    tilt: Tensor
    reverse: Tensor

    def __init__(
        self,
        names: Sequence[str],
        datasets: Sequence[Dataset],
        extras: Sequence[Dataset],
        settings: RelationLoss,
    ) -> None:
        super().__init__()
        self.settings = settings
        sources = [*datasets, *extras]
        counts = Counter(row[1] for d in datasets for scene in d.scenes for row in scene.relations)
        frequency = torch.tensor([counts[name] + 20.0 for name in names])
        # The loss sees the logits without this, so the network's own come to include it. Choosing
        # by it gives the most R@K + balance * mR@K, and leaves common predicates' ranks alone.
        self.register_buffer("tilt", (settings.balance * frequency.mean() / frequency).log1p())
        self.register_buffer("extra", torch.arange(len(sources)) >= len(datasets))
        annotated = [any(scene.relations for scene in dataset.scenes) for dataset in sources]
        self.register_buffer("annotated", torch.tensor(annotated))
        self.register_buffer("reverse", torch.from_numpy(predicates.reverse_table(names)))
        self.label_shift = nn.Parameter(torch.zeros(len(sources), LABEL_WIDTH))
        self.logit_shift = nn.Parameter(torch.zeros(len(sources), 1 + len(names)))
        sides = (predicates.FRONT, predicates.BEHIND)
        self.sides = [names.index(side) for side in sides] if set(sides) <= set(names) else None

    def forward(self, network: RelationNetwork, batches: Sequence[Batch]) -> Tensor:
        triples, directions = torch.stack([self._sums(network, b) for b in batches]).sum(0)
        relations = max(1, sum(len(batch.relations) for batch in batches))
        ordered = max(1, sum(len(batch.order) for batch in batches))
        loss: Tensor = triples / relations + self.settings.direction * directions / ordered
        return loss

    def _sums(self, network: RelationNetwork, batch: Batch) -> Tensor:
        extra = self.extra[batch.sources, None]
        labels = batch.scenes.labels + (self.label_shift[batch.sources] * extra)[:, None]
        with processes.mixed_precision():
            logits = network.logits(batch.scenes._replace(labels=labels))
        logits = PairLogits(*(part.float() for part in logits))
        shift = 10 * self.logit_shift[batch.sources] * extra
        scene, subject, target, predicate = batch.relations.T
        related = torch.zeros_like(logits.related)
        related[scene, subject, target] = 1

        def predicate_loss(first: Tensor, second: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
            rows = logits.predicates[scene, first, second] + shift[scene, 1:] - self.tilt
            losses = functional.cross_entropy(rows, truth.clamp_min(0), reduction="none")
            return (losses * counts * (truth >= 0)).sum()

        total = predicate_loss(subject, target, predicate, torch.ones_like(predicate))
        silent = 1 - related[scene, target, subject]
        implied = predicate_loss(target, subject, self.reverse[predicate], silent)
        present = batch.scenes.present * self.annotated[batch.sources, None]
        pairs = present[:, :, None] * present[:, None]
        pairs = pairs * (1 - torch.eye(present.shape[1], device=pairs.device))
        relatedness = functional.binary_cross_entropy_with_logits(
            logits.related + shift[:, :1, None], related, pairs, reduction="sum"
        )
        total = total + self.settings.inverse * implied + self.settings.related * relatedness
        return torch.stack([total, self._direction(logits.predicates, batch.order)])

    def _direction(self, logits: Tensor, order: Tensor) -> Tensor:
        if self.sides is None or not len(order):
            return logits.new_zeros(())
        scene, subject, target, truth = order.T
        front, behind = (logits[..., side][scene, subject, target] for side in self.sides)
        sided = ((truth == IN_FRONT) | (truth == BEHIND)).float()
        losses = functional.softplus((front - behind) * (truth - 1))
        return torch.sum(losses * sided)
