"""A bundle's PyTorch modules and their reference outputs, for export and the torch backend."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from vrd_depth_ros.backends import yardsticks
from vrd_depth_ros.backends.export.card import draw_test_card
from vrd_depth_ros.backends.export.origins import DEPTH_MODEL
from vrd_depth_ros.backends.reference import Reference, made_up_objects
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.external_depth import load_served_networks
from vrd_depth_ros.networks.peer import Peer, Products
from vrd_depth_ros.networks.signatures import SIGNATURES

REFERENCE_OBJECTS = 12


class Modules:
    """Loads each network once, on the CPU and in FP32."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @cached_property
    def _served(self) -> tuple[nn.Module, nn.Module]:
        return load_served_networks(self._bundle, self._bundle.folder / DEPTH_MODEL)

    def module(self, network: Network, int8: bool = False) -> nn.Module:
        """Return any network but the text encoder; only `products` is built with `int8`."""
        if network == "peer":
            return Peer(yardsticks.PEER_SIZE).eval()
        if network == "products":
            return Products(
                yardsticks.PRODUCT_ROWS, yardsticks.PRODUCT_WIDTH, yardsticks.PRODUCT_LAYERS, int8
            ).eval()
        return self._served[network == "relations"]

    @cached_property
    def reference(self) -> Reference:
        """The scene that is stored with an export."""
        return self._results(draw_test_card(), REFERENCE_OBJECTS)

    def scene(self, objects: int, mirrored: bool = False) -> Reference:
        """Return both networks' results for an indoor photograph with made-up objects."""
        from skimage.data import stereo_motorcycle

        return self._results(stereo_motorcycle()[0][:, :: -1 if mirrored else 1], objects)

    def _results(self, photograph: Pixels, objects: int) -> Reference:
        values = {
            "image": network_input(photograph, self._bundle.manifest.input_size)[None],
            "aspect": np.array([photograph.shape[1] / photograph.shape[0]], np.float32),
            **made_up_objects(objects),
        }
        # The counter does not know the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            values |= self._run("image", values)
        values |= self._run("relations", values | {"present": np.ones(objects, np.float32)})
        return Reference(**values, image_flops=np.array([counter.get_total_flops()], np.float32))

    @torch.no_grad()
    def _run(self, network: Network, values: dict[str, Any]) -> dict[str, Any]:
        signature = SIGNATURES[network]
        outputs = self.module(network)(*(torch.from_numpy(values[n]) for n in signature.inputs))
        return {n: out.numpy() for n, out in zip(signature.outputs, outputs, strict=True)}
