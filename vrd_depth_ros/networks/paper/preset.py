"""The manifest of a new `paper` bundle, and its networks."""

import math

from torch import nn

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import CANONICAL_LENS, DepthSpec, Manifest
from vrd_depth_ros.networks.base import Networks
from vrd_depth_ros.networks.paper.image import PaperImageNetwork
from vrd_depth_ros.networks.paper.laina import STRIDE, UP_PROJECTIONS
from vrd_depth_ros.networks.paper.relations import PaperRelationNetwork
from vrd_depth_ros.networks.pretrained import pin
from vrd_depth_ros.networks.text import TEXT_ENCODER

RESNET = "timm/resnet50.tv_in1k"
VGG = "timm/vgg16.tv_in1k"
INPUT_SIZE = (304, 228)
SMALLEST_SIDE = 48


def new_manifest(size: tuple[int, int] | None = None, encoder: str | None = None) -> Manifest:
    """Describe an untrained bundle; `encoder` is a ResNet, or a ResNet, a comma and a VGG."""
    size = size or INPUT_SIZE
    if min(size) < SMALLEST_SIDE:
        raise ModelError(f"Both sides of the input must be {SMALLEST_SIDE} or more, as in 304x228.")
    width, height = (math.ceil(side / STRIDE) << UP_PROJECTIONS for side in size)
    resnet, _, vgg = (encoder or "").partition(",")
    names = {"image": resnet or RESNET, "appearance": vgg or VGG, "text": TEXT_ENCODER}
    return Manifest(
        preset="paper",
        predicates=(),
        input_size=size,
        depth=DepthSpec("metric", (width, height), (0.7, 10.0), CANONICAL_LENS),
        pretrained={role: pin(name) for role, name in names.items()},
        options={"extractor": "alexnet", "width": 4096, "classes": []},
    )


def build(manifest: Manifest) -> Networks:
    """Build untrained networks on the pretrained ResNet and VGG."""
    image, relations = PaperImageNetwork(manifest), PaperRelationNetwork(manifest)
    parts: dict[str, nn.Module] = {"depth": image.depth}
    if "depth" in manifest.cues:
        parts["extractor"] = relations.extractor
    return Networks(image, relations, parts | {"relations": relations.head})
