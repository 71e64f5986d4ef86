"""The manifest of a new `fast` bundle, and its networks."""

from dataclasses import replace

from torch import nn

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import CANONICAL_LENS, DepthSpec, Manifest
from vrd_depth_ros.networks.base import Networks
from vrd_depth_ros.networks.fast.decoder import UPSCALE
from vrd_depth_ros.networks.fast.encoder import PATCH
from vrd_depth_ros.networks.fast.image import SHARP, FastImageNetwork
from vrd_depth_ros.networks.fast.relations import FastRelationNetwork
from vrd_depth_ros.networks.pretrained import pin
from vrd_depth_ros.networks.text import TEXT_ENCODER

ENCODER = "facebook/dinov2-small"
INPUT_SIZE = (294, 224)


def new_manifest(size: tuple[int, int] | None = None, encoder: str | None = None) -> Manifest:
    """Describe an untrained bundle."""
    width, height = size or INPUT_SIZE
    if width % PATCH or height % PATCH or min(width, height) < 2 * PATCH:
        raise ModelError(f"Both sides of the input must be multiples of {PATCH}, as in 266x196.")
    depth_size = (width // PATCH * UPSCALE, height // PATCH * UPSCALE)
    manifest = Manifest(
        preset="fast",
        predicates=(),
        input_size=(width, height),
        depth=DepthSpec("metric", depth_size, (0.7, 10.0), CANONICAL_LENS),
        pretrained={"image": pin(encoder or ENCODER), "text": pin(TEXT_ENCODER)},
        options={"adapter_rank": 32, "decoder_width": 192, "pair_width": 256, "dropout": 0.2},
    )
    return sharpened(manifest)


def sharpened(manifest: Manifest) -> Manifest:
    """Give a bundle the decoder that is trained today."""
    depth = replace(manifest.depth, follows_distortion=True)
    return replace(manifest, depth=depth, options=manifest.options | {SHARP: True})


def build(manifest: Manifest) -> Networks:
    """Build untrained networks on the pretrained encoder."""
    image = FastImageNetwork(manifest)
    relations = FastRelationNetwork(manifest, image.encoder.width)
    parts: dict[str, nn.Module] = {
        "depth": nn.ModuleDict({"encoder": image.encoder, "decoder": image.decoder}),
        "outdoor": image.outdoor,
        "order": relations.order,
        "relations": relations.head,
    }
    return Networks(image, relations, parts)
