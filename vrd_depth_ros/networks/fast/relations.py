"""The relation network of the `fast` preset."""

import torch
from torch import Tensor, nn

from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import Calibration, PairLogits, RelationNetwork, Scenes
from vrd_depth_ros.networks.fast import depth_cues, geometry
from vrd_depth_ros.networks.fast.order import Ordering, OrderNetwork
from vrd_depth_ros.networks.fast.pair_layers import pair_logits

OBJECT_WIDTH = 256
LOOKS = 16
HEADS = 4
EVIDENCE = depth_cues.PAIR_DEPTHS + 3


class Context(nn.Module):
    """Each object attends to the frame's others, led by where they lie from it."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(OBJECT_WIDTH, 3 * 64)
        self.lead = nn.Sequential(
            nn.Linear(geometry.PAIR_FEATURES, 16), nn.ReLU(), nn.Linear(16, HEADS)
        )
        self.mix = nn.Linear(64 + HEADS * geometry.PAIR_FEATURES, OBJECT_WIDTH)

    def forward(self, objects: Tensor, pairs: Tensor, present: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for part in self.project(objects).chunk(3, -1)
        )
        scores = query @ key.transpose(2, 3) / 4 + self.lead(pairs).permute(0, 3, 1, 2)
        weights = (scores + 1e4 * (present[:, None, None] - 1)).softmax(-1)
        what = (weights @ value).transpose(1, 2).flatten(2)
        where = (weights.transpose(1, 2) @ pairs).flatten(2)
        update: Tensor = self.mix(torch.cat([what, where], -1))
        return update


class PredicateHead(nn.Module):
    """A label and geometry model, which appearance and depth correct where there is a picture."""

    def __init__(self, manifest: Manifest, channels: int) -> None:
        super().__init__()
        width, drop = manifest.options["pair_width"], manifest.options["dropout"]
        outputs = 1 + len(manifest.predicates)
        self.cues = manifest.cues
        self.drop = nn.Dropout(drop)
        self.classes = nn.Sequential(nn.Dropout(0.1), nn.Linear(LABEL_WIDTH, OBJECT_WIDTH))
        self.places = nn.Linear(geometry.BOX_FEATURES, OBJECT_WIDTH)
        self.looks = nn.Sequential(nn.Dropout2d(0.3), nn.Conv2d(channels, LOOKS, 1))
        self.appearance = nn.Linear(LOOKS, OBJECT_WIDTH, bias=False)
        self.context = Context()
        self.roles = nn.Linear(OBJECT_WIDTH, 4 * width)
        self.pairs = nn.Linear(geometry.PAIR_FEATURES + EVIDENCE, width)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, outputs)
        self.correction = nn.Linear(EVIDENCE, outputs, bias=False)
        self.calibration = Calibration()
        for layer in (self.appearance, self.correction):
            nn.init.zeros_(layer.weight)

    def forward(self, scenes: Scenes, ordering: Ordering, pictured: Tensor) -> Tensor:
        """Return [B, N, N, 1 + P] logits: related at all, then each predicate."""
        located = float("location" in self.cues)
        pairs = ordering.pairs * located
        objects = self.classes(scenes.labels * 10) + self.places(ordering.boxes * located)
        if "appearance" in self.cues:
            looks = geometry.sample_boxes(self.looks(scenes.features), scenes.boxes, 4).mean(2)
            objects = objects + self.appearance(looks.tanh() * pictured[:, None, None])
        objects = self.drop(objects.relu())
        objects = objects + self.drop(self.context(objects, pairs, scenes.present))
        subject, other, subject_gate, other_gate = self.roles(objects).chunk(4, -1)
        evidence = torch.cat([ordering.pair_depths, 2 * ordering.logits.softmax(-1)], -1)
        evidence = evidence * float("location" in self.cues or "depth" in self.cues)
        roles = subject[:, :, None], other[:, None], subject_gate[:, :, None], other_gate[:, None]
        cues = torch.cat([pairs, evidence], -1)
        logits: Tensor = pair_logits(self, cues, evidence, roles, self._activate)
        return logits

    def _activate(self, hidden: Tensor, layer: int) -> Tensor:
        hidden = hidden.relu()
        if not self.training:
            return hidden
        # One mask per subject, then per object: a mask per pair would take most of the time.
        mask: Tensor = self.drop(torch.ones_like(hidden[:, :1] if layer else hidden[:, :, :1]))
        return hidden * mask


class FastRelationNetwork(RelationNetwork):
    """Depth order first, since the predicate head builds on it."""

    def __init__(self, manifest: Manifest, channels: int) -> None:
        super().__init__()
        self.cues = manifest.cues
        self.order = OrderNetwork(channels)
        self.head = PredicateHead(manifest, channels)

    def logits(self, scenes: Scenes) -> PairLogits:
        pictured = scenes.pictured()
        if "depth" not in self.cues:
            scenes = scenes._replace(depth=scenes.depth * 0)
        if "class" not in self.cues:
            scenes = scenes._replace(labels=scenes.labels * 0)
        ordering = self.order(scenes)
        scores = self.head(scenes, ordering, pictured)
        related, predicates = self.head.calibration(scores[..., 0], scores[..., 1:])
        return PairLogits(related, predicates, ordering.logits)
