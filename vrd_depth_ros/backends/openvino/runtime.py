"""OpenVINO on the CPU."""

import mmap
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from vrd_depth_ros.backends.cache import Entry, cached, digest, load_or_renew
from vrd_depth_ros.backends.deferred_scores import PairLayers, read_pair_layers
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.openvino import crowds
from vrd_depth_ros.backends.openvino.convolutions import needs_convolutions
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.backends.runtime import Executable, Network
from vrd_depth_ros.backends.subprocesses import run_module
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.networks.signatures import SIGNATURES, Signature

FIXED_COUNTS = (20, 32)
"""With so few objects, working out the shapes takes a third of the relation network's time."""
LARGEST_FIXED_BYTES = 10_000_000
"""Each fixed count holds its own copy of the weights."""
GENERAL = "model"

_TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}


def configuration(element_type: str, threads: int) -> dict[str, object]:
    """Return the properties to compile and to load a model with."""
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": element_type,
        "INFERENCE_NUM_THREADS": threads,
        # Pinned threads of two nodes would share the first cores and leave the rest idle.
        "ENABLE_CPU_PINNING": False,
    }


class OpenVinoExecutable:
    """A compiled model with one inference request."""

    def __init__(self, model: Any, blob: mmap.mmap, signature: Signature) -> None:
        # The model reads its weights from this mapping, and does not own it.
        self._blob: mmap.mmap | None = blob
        self._has_run = False
        self._request = model.create_infer_request()
        # A port also has the names of the tensors that were merged into it.
        present = {name for port in (*model.inputs, *model.outputs) for name in port.names}
        self._inputs = [name for name in signature.inputs if name in present]
        self._outputs = [name for name in signature.outputs if name in present]

    def run(self, inputs: Mapping[str, Any], into: Mapping[str, Floats]) -> dict[str, Floats]:
        """Run once; other Python threads go on meanwhile."""
        try:
            given = {name: inputs[name] for name in self._inputs}
            self._request.infer(given, share_inputs=True, share_outputs=True)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO failed to run a network: {error}") from error
        if self._blob is not None and not self._has_run:
            # Most weights have now been copied into the kernels' own layout. The pages that are
            # still needed come back from the file.
            self._blob.madvise(mmap.MADV_DONTNEED)
            self._has_run = True
        results = {name: self._request.get_tensor(name).data for name in self._outputs}
        for name, buffer in into.items():
            np.copyto(buffer, results[name])
        return {name: results[name].copy() for name in self._outputs if name not in into}

    def close(self) -> None:
        """Drop the request, and the model with it."""
        self._request = self._blob = None


class ByCount:
    """The relation network, compiled for each fixed count of objects and once for any other.

    Each form takes nearly 30 MB. So all but the first are unloaded after their first run, which is
    the runner's check, and are loaded again if a scene has that many objects.
    """

    def __init__(self, loaders: Mapping[str, Callable[[], Executable]]) -> None:
        self._loaders = dict(loaders)
        self._loaded = {form: load() for form, load in loaders.items()}
        self._unchecked = set(list(loaders)[1:])

    def run(self, inputs: Mapping[str, Any], into: Mapping[str, Floats]) -> dict[str, Floats]:
        """Run the form that fits the inputs."""
        count = str(len(inputs["boxes"]))
        form = count if count in self._loaders else GENERAL
        if form not in self._loaded:
            self._loaded[form] = self._loaders[form]()
        outputs = self._loaded[form].run(inputs, into)
        if form in self._unchecked:
            self._unchecked.remove(form)
            self._loaded.pop(form).close()
        return outputs

    def close(self) -> None:
        """Drop every form."""
        self._loaders.clear()
        while self._loaded:
            self._loaded.popitem()[1].close()


class OpenVinoRuntime:
    """Compiles graphs for this processor, and keeps the results in the cache."""

    name = "openvino"

    def __init__(self, graphs: Graphs, threads: int) -> None:
        self._graphs = graphs
        self._threads = threads
        self._core = ov.Core()
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        self.description = f"OpenVINO {ov.__version__.split('-')[0]} on {processor}"
        self._abilities = sorted(self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))
        self._floats = (*(p for p in ("bf16", "fp16") if p.upper() in self._abilities), "fp32")

    @property
    def precisions(self) -> tuple[str, ...]:
        """Those of the image network."""
        return self.precisions_of("image")

    def precisions_of(self, network: Network) -> tuple[str, ...]:
        """Return INT8 for a network that has it, then the types that the processor has."""
        int8 = "INT8" in self._abilities and self._graphs.has_int8(network)
        return ("int8", *self._floats) if int8 else self._floats

    @cached_property
    def fixed_counts(self) -> tuple[int, ...]:
        """The usual counts of objects, unless the relation network is a large one."""
        graph = self._graphs.graph("relations", "fp32")
        small = (graph.entry.folder / graph.name).stat().st_size <= LARGEST_FIXED_BYTES
        return FIXED_COUNTS if small else ()

    @cached_property
    def pair_layers(self) -> PairLayers | None:
        """Those that are left out beyond the fixed counts."""
        return read_pair_layers(self._graphs.bundle) if self.fixed_counts else None

    @property
    def reference(self) -> Reference:
        """The reference scene of the export."""
        return self._graphs.reference

    def build(self, network: Network, precision: str, renew: bool = False) -> Entry:
        """Return the cached compiled model, compiling it first if there is none."""
        graph = self._graphs.graph(network, "int8" if precision == "int8" else "fp32")
        kind = self._element_type(network, precision)
        counts: tuple[int | str, ...] = self.fixed_counts if network == "relations" else ()
        if counts and self.pair_layers:
            counts = (*counts, crowds.CROWDS)

        def compile_into(folder: Path) -> None:
            # Compiling takes several times the memory that running does.
            task = f"Compiling the {network} graph for OpenVINO"
            run_module(task, "openvino.compiler", graph.path(), folder, kind, *map(str, counts))

        processor = (self.description, self._abilities, needs_convolutions())
        key = digest(graph.sha256, kind, counts, ov.__version__, *processor)
        return cached(self.name, key, compile_into, renew=renew)

    def load(self, network: Network, precision: str) -> Executable:
        """Map the compiled model into memory."""

        def loader(entry: Entry, form: str) -> Callable[[], Executable]:
            # Mapped now, so that it loads even if the cache is emptied meanwhile.
            with entry.checked(f"{form}.blob").open("rb") as file:
                blob = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            return partial(open_blob, entry, blob)

        def open_blob(entry: Entry, blob: mmap.mmap) -> Executable:
            tensor = ov.Tensor(np.frombuffer(blob, np.uint8), shared_memory=True)
            config = configuration(self._element_type(network, precision), self._threads)
            try:
                model = self._core.import_model(tensor, "CPU", config)
            except RuntimeError as error:
                raise BackendError(
                    f"{self.description} cannot load {entry.folder}: {error}"
                ) from error
            signature = crowds.SIGNATURE if network == "relations" else SIGNATURES[network]
            return OpenVinoExecutable(model, blob, signature)

        def open_from(entry: Entry) -> Executable:
            if network != "relations":
                return loader(entry, GENERAL)()
            forms = (*map(str, self.fixed_counts), GENERAL)
            return ByCount({form: loader(entry, form) for form in forms})

        return load_or_renew(partial(self.build, network, precision), open_from)

    def allocate(self, shape: tuple[int, ...]) -> Floats:
        """Return zeros in ordinary memory."""
        return np.zeros(shape, np.float32)

    def read(self, buffer: Floats) -> Floats:
        """Return the buffer itself."""
        return buffer

    def close(self) -> None:
        """Do nothing: the executables own the memory."""

    def _element_type(self, network: Network, precision: str) -> str:
        """Return the type of float layers, which beside INT8 ones is the fastest there is."""
        # The detector's place its boxes, which BF16 would round by a pixel or two.
        beside_int8 = "fp32" if network == "detector" else self._floats[0]
        return _TYPES[beside_int8 if precision == "int8" else precision]
