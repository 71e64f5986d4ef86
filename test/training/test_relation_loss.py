"""What the relation loss makes of logits that are free to take any value."""

from types import SimpleNamespace

import pytest
import torch

from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import PairLogits, Scenes
from vrd_depth_ros.training.corpus import Batch
from vrd_depth_ros.training.recipe import RelationLoss
from vrd_depth_ros.training.relation_loss import Objective

NAMES = ("common", "rare")


@pytest.mark.parametrize(("balance", "odds"), [(0, 1 / 9), (1, (1 + 5) / (1 + 5 / 9) / 9)])
def test_balance_raises_a_rare_predicates_odds_by_its_worth_to_mean_recall(balance, odds):
    # With the loss's 20 added to each, the counts are 900 and 100.
    scene = SimpleNamespace(relations=[(0, "common", 1)] * 880 + [(0, "rare", 1)] * 80)
    objective = Objective(
        NAMES, [SimpleNamespace(scenes=[scene])], [], RelationLoss(balance=balance)
    )
    free = torch.zeros(1, 2, 2, len(NAMES), requires_grad=True)
    network = SimpleNamespace(logits=lambda _: PairLogits(torch.zeros(1, 2, 2), free, free))
    scenes = Scenes(None, None, None, torch.zeros(1, 2, LABEL_WIDTH), None, torch.ones(1, 2))
    relations = torch.tensor([[0, 0, 1, 0]] * 9 + [[0, 0, 1, 1]])
    batch = Batch(scenes, relations, relations[:0], torch.tensor([0]))
    optimiser = torch.optim.SGD([free], lr=2)
    for _ in range(60):
        optimiser.zero_grad()
        objective(network, [batch]).backward()
        optimiser.step()
    assert free.detach()[0, 0, 1].diff().exp().item() == pytest.approx(odds, rel=0.01)
