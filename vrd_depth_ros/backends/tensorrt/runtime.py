"""TensorRT on an NVIDIA GPU, with its engine cache."""

import logging
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from vrd_depth_ros.backends.cache import Entry, cached, digest, load_or_renew
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.backends.tensorrt.build import PROFILES, open_library
from vrd_depth_ros.backends.tensorrt.cuda import Device, DeviceArray
from vrd_depth_ros.backends.tensorrt.engine import Engine
from vrd_depth_ros.core.arrays import Floats

_PLAN = "engine.plan"
_LOG = logging.getLogger(__name__)


class TensorRtRuntime:
    """Builds the engines that the cache lacks for this GPU and this TensorRT, and loads them."""

    name = "tensorrt"
    precisions = ("fp16", "fp32")
    fixed_counts = ()
    pair_layers = None

    def __init__(self, graphs: Graphs) -> None:
        self._graphs = graphs
        self._library = open_library()
        self._device = Device()
        self._staging = np.zeros(0, np.uint8)
        with ExitStack() as owned:
            owned.callback(self._device.close)
            self._runtime = self._library.create("Runtime")
            self._owned = owned.pop_all()
        self.description = f"{self._library.description} on {self._device.name}"

    @property
    def reference(self) -> Reference:
        """The reference scene of the export."""
        return self._graphs.reference

    def precisions_of(self, network: Network) -> tuple[str, ...]:
        """Return the same for every network."""
        return self.precisions

    def build(self, network: Network, precision: str, renew: bool = False) -> Entry:
        """Return the cached engine, building it first if there is none."""
        graph = self._graphs.graph(network, precision)

        def build_into(folder: Path) -> None:
            _LOG.warning(
                "Building the %s %s engine with %s. This is done once and can take minutes; "
                "`vrd-depth build` does it ahead of time.",
                *(precision.upper(), network, self.description),
            )
            (folder / _PLAN).write_bytes(self._library.build(graph.path(), network))

        self._device.enter()
        target = (self.description, self._device.capability)
        key = digest(graph.sha256, precision, PROFILES.get(network), *target)
        return cached(self.name, key, build_into, renew=renew)

    def load(self, network: Network, precision: str) -> Engine:
        """Load an engine; a cached one that is damaged or does not load is built again."""
        engine = load_or_renew(partial(self.build, network, precision), self._deserialise)
        return Engine(self._library, self._device, engine, PROFILES.get(network, (1,))[-1])

    def allocate(self, shape: tuple[int, ...]) -> DeviceArray:
        """Return zeros on the GPU."""
        self._device.enter()
        return self._device.zeros(shape, 4, self._owned)

    def read(self, buffer: DeviceArray) -> Floats:
        """Download a buffer, through page-locked memory that is kept for the next one."""
        self._device.enter()
        if len(self._staging) < buffer.nbytes:
            self._staging = self._device.pinned(buffer.nbytes, self._owned)
        self._device.copy(self._staging.ctypes.data, buffer.address, buffer.nbytes)
        self._device.wait()
        return self._staging[: buffer.nbytes].view(np.float32).reshape(buffer.shape).copy()

    def close(self) -> None:
        """Free the buffers and give the GPU back."""
        if self._runtime is not None:
            self._device.enter()
            self._runtime = None
            self._owned.close()

    def _deserialise(self, entry: Entry) -> object:
        engine = self._runtime.deserialize_cuda_engine(entry.checked(_PLAN).read_bytes())
        if engine is None:
            raise self._library.failure(f"load {entry.folder / _PLAN} on {self._device.name}")
        return engine
