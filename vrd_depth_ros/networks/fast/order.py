"""Depth order from geometry, labels and predicted depth."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import Scenes
from vrd_depth_ros.networks.fast import depth_cues, geometry

WIDTH = 64
CLASS_WIDTH = 32


class Ordering(NamedTuple):
    """Depth order, and the cues behind it that the relation head uses too."""

    logits: Tensor
    boxes: Tensor
    pairs: Tensor
    object_depths: Tensor
    pair_depths: Tensor


class OrderNetwork(nn.Module):
    """Antisymmetric by construction: A's "in front" and B's "behind" are one number."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.classes = nn.Sequential(nn.Dropout(0.2), nn.Linear(LABEL_WIDTH, CLASS_WIDTH))
        self.pooling = depth_cues.DepthPooling(channels, CLASS_WIDTH)
        inputs = CLASS_WIDTH + geometry.BOX_FEATURES + 2
        self.objects = nn.Sequential(
            nn.Linear(inputs, 2 * WIDTH),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(2 * WIDTH, 2 * WIDTH),
        )
        self.pairs = nn.Linear(geometry.PAIR_FEATURES + depth_cues.PAIR_DEPTHS, WIDTH)
        self.head = nn.Sequential(
            nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
        )

    def forward(self, scenes: Scenes) -> Ordering:
        classes = self.classes(scenes.labels * 10)
        boxes = geometry.box_features(scenes.boxes, scenes.aspect)
        pairs = geometry.pair_features(scenes.boxes, scenes.aspect)
        pictured = scenes.pictured()[:, None, None] * scenes.present[..., None]
        object_depths = self.pooling(scenes, classes) * pictured
        pair_depths = depth_cues.pair_depths(object_depths, scenes)
        objects = self.objects(torch.cat([classes, boxes, object_depths[..., -1:], pictured], -1))
        hidden = self.pairs(torch.cat([pairs, pair_depths], -1))
        scores = self.head(hidden + objects[:, :, None, :WIDTH] + objects[:, None, :, WIDTH:])
        front, level = scores[..., 0], scores[..., 1]
        logits = torch.stack([front, level + level.transpose(1, 2), front.transpose(1, 2)], -1)
        return Ordering(logits, boxes, pairs, object_depths, pair_depths)
