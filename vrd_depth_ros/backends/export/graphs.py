"""A bundle's ONNX graphs: its own if it was exported, or else made in the cache."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

from vrd_depth_ros.backends.cache import Entry, cached, digest, read_entry
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.origins import WEIGHTS, Origin, origin_of
from vrd_depth_ros.backends.export.recipes import RECIPE, fill
from vrd_depth_ros.backends.export.templates import find_template
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.backends.subprocesses import run_module
from vrd_depth_ros.model.bundle import Bundle

FOLDER = "graphs"
REFERENCE = "reference.safetensors"
KNOWN_LABELS = "labels.safetensors"

_EXPORTING = ("torch", "transformers", "onnx")
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Graph:
    """One ONNX file."""

    entry: Entry
    name: str

    @property
    def sha256(self) -> str:
        """The recorded hash, which costs no reading."""
        own, weights = self.entry.hashes[self.name], self.entry.hashes.get(WEIGHTS)
        return digest(own, weights) if weights else own

    def path(self) -> Path:
        """Return the file, once it and its weights are checked against their hashes."""
        if WEIGHTS in self.entry.hashes:
            self.entry.checked(WEIGHTS)
        return self.entry.checked(self.name)


class Graphs:
    """Finds or makes each part of an export when it is first asked for.

    The parts are `networks` (image, relations and reference outputs), `text`, `detector`, and
    the benchmark's `peer` and `products`. Each may have an FP16 twin, such as `image_fp16`.
    A part is filled from its template where one fits, and otherwise exported with PyTorch.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._parts: dict[str, Entry] = {}

    @cached_property
    def reference(self) -> Reference:
        """The reference scene that was stored with the graphs."""
        return Reference.load(self.part("networks").checked(REFERENCE))

    def has_int8(self, network: Network) -> bool:
        """Return whether a network was trained or calibrated for INT8."""
        graph = self.graph(network, "int8")
        return graph.name in graph.entry.hashes

    def graph(self, network: Network, precision: str) -> Graph:
        """Return the graph to compile; BF16 is the runtime's own reading of the FP32 graph."""
        entry = self.part("networks" if network in ("image", "relations") else network)
        full = Graph(entry, f"{network}.onnx")
        if precision == "int8":
            return Graph(entry, f"{network}_int8.onnx")
        if precision == "fp16":
            return Graph(self._half(f"{network}_fp16", full), full.name)
        return full

    def part(self, name: str) -> Entry:
        """Return one part, making it if need be."""
        if name not in self._parts:
            origin = origin_of(name, self.bundle)
            entry = self._stored(name, origin)
            if RECIPE in entry.hashes:
                make = partial(fill, entry, origin.depth_model_files)
                entry = cached(FOLDER, digest(origin.source, entry.hashes), make, origin.source)
            self._parts[name] = entry
        return self._parts[name]

    def stored(self, name: str) -> Entry:
        """Return a part as a bundle holds it: without a second copy of an outside depth model."""
        return self._stored(name, origin_of(name, self.bundle))

    def _stored(self, name: str, origin: Origin) -> Entry:
        return self._own(name, origin.source) or self._cached(name, origin)

    def _cached(self, name: str, origin: Origin) -> Entry:
        template = find_template(name, origin)
        # Whoever has changed the networks has PyTorch; without it, only the files' bytes differ.
        if template and (template.is_current or missing(_EXPORTING)):
            key = digest(origin.source, template.entry.hashes)
            return cached(FOLDER, key, template.fill, origin.source)
        key = digest(name, origin.source, origin.code)
        return cached(FOLDER, key, partial(self._export, name), origin.source)

    def _own(self, name: str, source: str) -> Entry | None:
        """Return the bundle's own copy of a part, unless it has none that fits its weights."""
        folder = self.bundle.folder / FOLDER / name
        if not folder.exists():
            return None
        entry = read_entry(folder)
        if entry.source == source:
            return entry
        _LOG.warning(
            "%s was exported from other weights (%.12s) than the bundle now has (%.12s), and is "
            "not used. `vrd-depth export` renews it.",
            *(folder, entry.source, source),
        )
        return None

    def _half(self, name: str, full: Graph) -> Entry:
        def convert(folder: Path) -> None:
            require(("onnx",), "Making an FP16 graph", "tensorrt")
            from vrd_depth_ros.backends.export.half import write_half

            write_half(full.path(), folder / full.name)

        key = digest(full.sha256, files=[Path(__file__).with_name("half.py")])
        return self._own(name, full.sha256) or cached(FOLDER, key, convert, full.sha256)

    def _export(self, name: str, folder: Path) -> None:
        """Export in another process, so that PyTorch never stays in this one's memory."""
        require(_EXPORTING, f"Exporting the {name} graphs", "export")
        _LOG.warning("Exporting the %s graphs to ONNX. This is done once, and cached.", name)
        run_module(
            f"Exporting the {name} graphs", "export.exporter", name, self.bundle.folder, folder
        )


def missing(modules: tuple[str, ...]) -> list[str]:
    """Return those of the modules that are not installed."""
    return [module for module in modules if find_spec(module) is None]


def require(modules: tuple[str, ...], task: str, extra: str) -> None:
    """Refuse a task whose libraries are missing, naming the extra that has them."""
    if lacking := missing(modules):
        raise BackendError(
            f"{task} needs {', '.join(lacking)}. Install this package's `{extra}` extra, or run "
            "`vrd-depth export --out DIR` on a machine that has it and pass that folder as `model`."
        )
