"""Our encoders against their libraries' own, with the real pretrained weights."""

import pytest
import timm
import torch
from safetensors.torch import load_file
from transformers import Dinov2Model

from support.training import write_small_dinov2, write_small_resnet_and_vgg
from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.base import ImageNetwork
from vrd_depth_ros.networks.fast.encoder import PATCH, Encoder
from vrd_depth_ros.networks.fast.preset import ENCODER
from vrd_depth_ros.networks.paper.laina import DepthNetwork
from vrd_depth_ros.networks.paper.preset import VGG
from vrd_depth_ros.networks.paper.regions import pool
from vrd_depth_ros.networks.paper.vgg import vgg_convolutions, vgg_dense
from vrd_depth_ros.networks.pretrained import WEIGHTS, folder_of, pin


def pixels_of(rgb, size):
    return ImageNetwork().normalise(torch.from_numpy(network_input(rgb, size))[None])


@torch.no_grad()
def test_the_fast_encoder_is_dinov2(motorcycle):
    pretrained, pixels = pin(ENCODER), pixels_of(motorcycle.rgb, (7 * PATCH, 5 * PATCH))
    theirs = Dinov2Model.from_pretrained(folder_of(pretrained))(pixels).last_hidden_state
    ours = Encoder(pretrained, (5, 7), rank=4).eval()(pixels)
    assert torch.allclose(ours[..., -theirs.shape[-1] :], theirs, atol=2e-3)


@torch.no_grad()
def test_the_papers_appearance_network_is_vgg16(motorcycle):
    pretrained, pixels = pin(VGG), pixels_of(motorcycle.rgb, (112, 112))
    with torch.device("meta"):
        theirs = timm.create_model("vgg16").eval()
    theirs.load_state_dict(load_file(folder_of(pretrained) / WEIGHTS), assign=True)
    maps = theirs.features[:-1](pixels)
    assert torch.allclose(vgg_convolutions(pretrained)(pixels), maps, atol=1e-3)
    dense, width = vgg_dense(pretrained)
    rows = dense.eval()(pool(maps, [torch.tensor([[0.0, 0, 1, 1]])]))
    assert width == 4096
    assert torch.allclose(rows, theirs.pre_logits(maps).flatten(1), atol=1e-2)


def test_an_encoder_of_another_kind_is_named(tmp_path):
    resnet, vgg = map(pin, write_small_resnet_and_vgg(tmp_path).split(","))
    with pytest.raises(ModelError, match="is not DINOv2"):
        Encoder(resnet, (3, 4), rank=4)
    with pytest.raises(ModelError, match="is not a ResNet"):
        DepthNetwork(vgg)
    with pytest.raises(ModelError, match="is not a VGG"):
        vgg_dense(resnet)


def test_other_weights_than_a_bundle_was_trained_on_are_refused(tmp_path):
    pretrained = pin(str(write_small_dinov2(tmp_path)))
    with pytest.raises(ModelError, match="not the ones that this bundle was trained on"):
        folder_of(type(pretrained)(pretrained.name, "0" * 64))
