"""A bundle's ONNX graphs: its own if it was exported, or else exported into the cache."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from vrd_depth_ros.backends.cache import Entry, cached, digest, read_entry
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.backends.subprocesses import run_module
from vrd_depth_ros.model.bundle import MANIFEST, Bundle

FOLDER = "graphs"
REFERENCE = "reference.safetensors"
TOKENIZER = "tokenizer.json"
KNOWN_LABELS = "labels.safetensors"
DEPTH_MODEL = "depth_model"

_PACKAGE = Path(__file__).parents[2]
_EXPORTER = ("backends/export/exporter.py", "networks/export.py", "networks/signatures.py")
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Graph:
    """One ONNX file."""

    entry: Entry
    name: str

    @property
    def sha256(self) -> str:
        """The recorded hash, which costs no reading."""
        return self.entry.hashes[self.name]

    def path(self) -> Path:
        """Return the file, checked against its hash."""
        return self.entry.checked(self.name)


class Graphs:
    """Finds or makes each part of an export when it is first asked for.

    The parts are `networks` (image, relations and reference outputs), `text`, and the
    benchmark's `peer` and `products`. Each may have an FP16 twin, such as `image_fp16`.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._parts: dict[str, Entry] = {}

    @cached_property
    def reference(self) -> Reference:
        """The reference scene that was stored with the graphs."""
        return Reference.load(self.part("networks").checked(REFERENCE))

    @property
    def has_int8(self) -> bool:
        """Whether the image network was trained for INT8."""
        return "image_int8.onnx" in self.part("networks").hashes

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
        """Return one part, exporting it if need be."""
        if name not in self._parts:
            source, code = self._origin(name)
            key = digest(name, source, files=[_PACKAGE / path for path in (*code, *_EXPORTER)])
            self._parts[name] = self._own(name, source) or cached(
                FOLDER, key, lambda folder: self._export(name, folder), source
            )
        return self._parts[name]

    def _origin(self, name: str) -> tuple[str, Sequence[Path | str]]:
        """Return the digest of the data that a part is made from, and the code that shapes it."""
        if name == "networks":
            # The file's own fields, so that a release with more of them finds the same digest.
            manifest = json.loads((self._bundle.folder / MANIFEST).read_bytes())
            shaping = {k: v for k, v in manifest.items() if k not in ("scores", "training_data")}
            outside = sorted((self._bundle.folder / DEPTH_MODEL).glob("*"))
            weights = [*sorted(self._bundle.weight_files), *outside]
            code = sorted((_PACKAGE / "networks").rglob("*.py"))
            return digest(shaping, files=weights), [*code, "backends/export/modules.py"]
        if name == "text":
            source = self._bundle.manifest.pretrained["text"].sha256
            return source, ["networks/text.py"]
        return name, ["networks/peer.py", "backends/yardsticks.py"]

    def _own(self, name: str, source: str) -> Entry | None:
        """Return the bundle's own copy of a part, unless it has none that fits its weights."""
        folder = self._bundle.folder / FOLDER / name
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

        key = digest(full.sha256, files=[_PACKAGE / "backends/export/half.py"])
        return self._own(name, full.sha256) or cached(FOLDER, key, convert, full.sha256)

    def _export(self, name: str, folder: Path) -> None:
        """Export in another process, so that PyTorch never stays in this one's memory."""
        require(("torch", "transformers", "onnx"), f"Exporting the {name} graphs", "export")
        _LOG.warning("Exporting the %s graphs to ONNX. This is done once, and cached.", name)
        run_module(
            f"Exporting the {name} graphs", "export.exporter", name, self._bundle.folder, folder
        )


def require(modules: tuple[str, ...], task: str, extra: str) -> None:
    """Refuse a task whose libraries are missing, naming the extra that has them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BackendError(
            f"{task} needs {', '.join(missing)}. Install this package's `{extra}` extra, or run "
            "`vrd-depth export --out DIR` on a machine that has it and pass that folder as `model`."
        )
