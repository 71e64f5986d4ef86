"""The relation network of the `paper` preset."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import PairLogits, RelationNetwork, Scenes
from vrd_depth_ros.networks.fast.geometry import sample_boxes
from vrd_depth_ros.networks.paper import regions
from vrd_depth_ros.networks.paper.extractor import Extractor
from vrd_depth_ros.networks.paper.fusion import Fusion
from vrd_depth_ros.networks.paper.vgg import vgg_dense

SHARPNESS = 100.0
"""Turns a label's cosines to the known classes into probabilities: one-hot for one of them."""
NEUTRAL = math.log(1.1)


class Head(Fusion):
    """The fusion, its classes, and a read-out of whether a pair is related, which is ours."""

    classes: Tensor

    def __init__(self, inputs: Mapping[str, int], classes: int, manifest: Manifest) -> None:
        super().__init__(inputs, manifest.options["width"], len(manifest.predicates))
        self.register_buffer("classes", torch.zeros(classes, LABEL_WIDTH))
        self.related = nn.Linear(manifest.options["width"], 1)


class PaperRelationNetwork(RelationNetwork):
    """Describes each pair by its cues, with frozen networks, and fuses them."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        classes = max(1, len(manifest.options["classes"]))
        lengths = {"class": 2 * classes, "location": regions.LOCATION_FEATURES}
        if "appearance" in manifest.cues:
            self.appearance, width = vgg_dense(manifest.pretrained["appearance"])
            lengths["appearance"] = 2 * width
        if "depth" in manifest.cues:
            self.extractor = Extractor(manifest)
            lengths["depth"] = self.extractor.width
        self.lengths = {cue: lengths[cue] for cue in manifest.cues}
        self.head = Head(self.lengths, classes, manifest)

    def describe(self, cue: str, scenes: Scenes, pairs: Sequence[Tensor]) -> Tensor:
        """Return one cue's row for each pair."""
        if cue == "location":
            return regions.locations(scenes.boxes, pairs)
        if cue == "class":
            chances = (SHARPNESS * scenes.labels @ self.head.classes.T).softmax(-1)
            return regions.side_by_side(chances, pairs)
        if cue == "appearance":
            boxes = [scenes.boxes[scene] for scene in range(len(pairs))]
            rows = self.appearance(regions.pool(scenes.features, boxes))
            return regions.side_by_side(rows.reshape(len(pairs), -1, self.lengths[cue] // 2), pairs)
        maps = self.extractor.maps(scenes.depth)
        described: Tensor = self.extractor(maps, regions.unions(scenes.boxes, pairs))
        return described

    def logits(self, scenes: Scenes) -> PairLogits:
        batch, count = len(scenes.boxes), scenes.boxes.shape[1]
        index = torch.arange(count, device=scenes.boxes.device)[:, None].expand(count, count)
        pairs = [torch.stack([index, index.T], -1).reshape(-1, 2)] * batch
        hidden = self.head.embed({cue: self.describe(cue, scenes, pairs) for cue in self.lengths})
        hidden = hidden.reshape(batch, count, count, self.head.output.in_features)
        return PairLogits(
            self.head.related(hidden)[..., 0], self.head.output(hidden), mean_depth_order(scenes)
        )


def mean_depth_order(scenes: Scenes) -> Tensor:
    """Order boxes by their mean depth, as the paper has no depth order; nothing is learnt."""
    samples = sample_boxes(scenes.depth[:, None], scenes.boxes, 2 * regions.POOLED)
    depth = samples.mean(2).clamp_min(1e-4).log()
    lead = (depth.transpose(1, 2) - depth) / NEUTRAL
    return torch.stack([lead - 1, lead * 0, -lead - 1], -1)
