"""What each inference library provides, so that one runner serves them all."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from vrd_depth_ros.backends.cache import Entry
from vrd_depth_ros.backends.deferred_scores import PairLayers
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.core.arrays import Floats

Network = Literal["image", "relations", "text", "detector", "peer", "products"]
"""The bundle's three networks, the bundled detector, and the benchmark's two yardsticks."""

RECORDED_SHAPES = 32
"""How many input shapes of a network get a CUDA graph; the rest are launched kernel by kernel."""

Buffer = Any
"""An array in the memory that the runtime computes in; only the runtime looks inside."""


class Executable(Protocol):
    """One network, ready to run."""

    def run(self, inputs: Mapping[str, Any], into: Mapping[str, Buffer]) -> dict[str, Floats]:
        """Run on arrays or buffers, by name; inputs that the network lacks are ignored.

        Outputs named in `into` are written to those buffers. The rest are returned as new arrays.
        """

    def close(self) -> None:
        """Free the network's memory."""


class Runtime(Protocol):
    """One inference library on one device, for one bundle."""

    @property
    def name(self) -> str:
        """The value of the `backend` parameter that selects it."""

    @property
    def description(self) -> str:
        """The library's version and the device."""

    @property
    def precisions(self) -> tuple[str, ...]:
        """The image network's possible precisions here, fastest first; the last is `fp32`."""

    @property
    def fixed_counts(self) -> tuple[int, ...]:
        """The rising object counts that each have a compiled relation network of their own."""

    @property
    def pair_layers(self) -> PairLayers | None:
        """The layers that the relation network may leave to the host; None if it runs them all."""

    @property
    def reference(self) -> Reference:
        """What the networks must reproduce."""

    def load(self, network: Network, precision: str) -> Executable:
        """Make a network ready, building it first if the cache does not hold it."""

    def allocate(self, shape: tuple[int, ...]) -> Buffer:
        """Return float32 zeros that last until `close`."""

    def read(self, buffer: Buffer) -> Floats:
        """Return a buffer's values in the host's memory, which the next call may overwrite."""

    def close(self) -> None:
        """Free the buffers and the device."""


class CompilingRuntime(Runtime, Protocol):
    """A runtime that turns ONNX graphs into files for this machine."""

    def precisions_of(self, network: Network) -> tuple[str, ...]:
        """Return what `precisions` is for the image network, for any network."""

    def build(self, network: Network, precision: str, renew: bool = False) -> Entry:
        """Return a network's entry in the cache, making it if it is missing or `renew` is set."""
