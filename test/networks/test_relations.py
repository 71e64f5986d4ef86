"""What the relation networks of both presets promise, whatever their weights."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from support.training import write_small_dinov2, write_small_resnet_and_vgg
from vrd_depth_ros.model.manifest import CUES
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.base import Scenes
from vrd_depth_ros.networks.model import build_networks, preset_module

SMALL = {
    "fast": ((56, 42), write_small_dinov2, {}),
    "paper": ((64, 48), write_small_resnet_and_vgg, {"width": 32, "classes": list("abc")}),
}


@pytest.fixture(scope="module", params=SMALL)
def manifest(request, tmp_path_factory):
    size, write, options = SMALL[request.param]
    new = preset_module(request.param).new_manifest(size, str(write(tmp_path_factory.mktemp("x"))))
    return replace(new, predicates=("on", "under", "by"), options=new.options | options)


def randomised(manifest):
    """Networks with no layer left at zero, and a scene of five objects for them."""
    torch.manual_seed(0)
    networks = build_networks(manifest)
    for value in networks.relations.state_dict().values():
        if value.is_floating_point() and not value.any():
            value.normal_(0, 0.05)
    networks.relations.requires_grad_(False)
    with torch.no_grad():
        depth, features, *_ = networks.image(255 * torch.rand(1, *manifest.input_size[::-1], 3))
    depth = depth * torch.linspace(1, 3, depth.shape[1])[:, None]
    return networks.relations, Scenes(features, depth, *objects(5), torch.ones(1), torch.ones(1, 5))


def objects(count):
    corners = 0.5 * torch.rand(1, count, 2)
    boxes = torch.cat([corners, corners + 0.1 + 0.4 * torch.rand(1, count, 2)], -1)
    return boxes, functional.normalize(torch.randn(1, count, LABEL_WIDTH), dim=-1)


def close(first, second):
    return all(torch.allclose(a, b, atol=1e-3) for a, b in zip(first, second, strict=True))


def test_depth_order_is_antisymmetric(manifest):
    network, scene = randomised(manifest)
    order = network.logits(scene).order[0].softmax(-1)
    assert torch.allclose(order, order.transpose(0, 1).flip(-1), atol=1e-6)
    assert not torch.allclose(order, order.transpose(0, 1), atol=1e-3)


def test_padding_and_other_scenes_change_no_score(manifest):
    network, scene = randomised(manifest)
    boxes, labels = objects(3)
    padded = scene._replace(
        boxes=torch.cat([scene.boxes, boxes], 1),
        labels=torch.cat([scene.labels, labels], 1),
        present=functional.pad(scene.present, (0, 3)),
    )
    other = Scenes(
        -scene.features, scene.depth.flip(1), *objects(8), scene.aspect, torch.ones(1, 8)
    )
    batch = Scenes(*map(torch.cat, zip(other, padded, strict=True)))
    assert close([part[1:, :5, :5] for part in network.logits(batch)], network.logits(scene))


def test_the_order_of_detections_changes_no_score(manifest):
    network, scene = randomised(manifest)
    backwards = scene._replace(boxes=scene.boxes.flip(1), labels=scene.labels.flip(1))
    assert close([part.flip(1, 2) for part in network.logits(backwards)], network.logits(scene))


def test_the_unit_of_depth_changes_no_score(manifest):
    network, scene = randomised(manifest)
    assert close(network.logits(scene._replace(depth=1000 * scene.depth)), network.logits(scene))


def test_no_picture_unknown_classes_and_empty_boxes_give_numbers(manifest):
    network, scene = randomised(manifest)
    blank = Scenes(*(0 * part for part in scene[:4]), scene.aspect, scene.present)
    assert all(part.isfinite().all() for part in network.logits(blank))


@pytest.mark.parametrize(("cue", "field"), [("class", "labels"), ("depth", "depth")])
def test_a_cue_counts_only_if_the_bundle_has_it(manifest, cue, field):
    for cues in (CUES, tuple(name for name in CUES if name != cue)):
        network, scene = randomised(replace(manifest, cues=cues))
        changed = scene._replace(**{field: getattr(scene, field).flip(1)})
        same = torch.equal(network.logits(changed).predicates, network.logits(scene).predicates)
        assert same == (cue not in cues)
