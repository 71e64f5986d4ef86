"""What each part of an export is made from, which decides when it must be made again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vrd_depth_ros.backends.cache import digest
from vrd_depth_ros.model.bundle import MANIFEST, Bundle
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.networks import pretrained

DEPTH_MODEL = "depth_model"
WEIGHTS = "weights.bin"
"""The file that a part's graphs share, if they do not hold their weights themselves."""

DETECTOR = Pretrained(
    "facebook/detr-resnet-50", "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"
)

_PACKAGE = Path(__file__).parents[2]
_EXPORTER = ("backends/export/exporter.py", "networks/export.py", "networks/signatures.py")
_CARD = "backends/export/card.py"
_REFERENCE = ("backends/export/modules.py", _CARD)
_OTHER_PARTS = ("text.py", "peer.py", "detector.py")


@dataclass(frozen=True)
class Origin:
    """The data and the code behind one part."""

    code_files: tuple[Path | str, ...]
    settings: Any
    """A name, or the fields of the manifest that shape the graphs."""
    trained: tuple[Path, ...] = ()
    encoders: Mapping[str, Pretrained] = field(default_factory=dict)
    """By role."""

    @cached_property
    def source(self) -> str:
        """The digest of the data, as exported bundles record it."""
        if isinstance(self.settings, str):
            return self.settings
        return digest(self.settings, files=self.trained)

    @cached_property
    def contents(self) -> str:
        """The same, whichever folder or hub name the pretrained encoders are taken from."""
        if isinstance(self.settings, str):
            return self.settings
        hashes = {role: encoder.sha256 for role, encoder in self.encoders.items()}
        return digest(self.settings | {"pretrained": hashes}, files=self.trained)

    @cached_property
    def code(self) -> str:
        """The digest of the code."""
        return digest(files=[_PACKAGE / path for path in (*self.code_files, *_EXPORTER)])

    @property
    def depth_model_files(self) -> dict[str, Path]:
        """The weights of a bundle's outside depth model, by the names that recipes use."""
        outside = (path for path in self.trained if path.parent.name == DEPTH_MODEL)
        return {path.name: path for path in outside if path.suffix == ".safetensors"}

    def weight_files(self) -> dict[str, Path]:
        """Return the safetensors files by the names that recipes use, downloading any missing."""
        return {path.stem: path for path in self.trained} | {
            f"pretrained {role}": pretrained.folder_of(encoder) / pretrained.WEIGHTS
            for role, encoder in self.encoders.items()
        }


def origin_of(part: str, bundle: Bundle) -> Origin:
    """Describe `networks`, `text`, `detector` or one of the benchmark's yardsticks."""
    encoders = dict(bundle.manifest.pretrained)
    text = encoders.pop("text")
    if part == "text":
        return Origin(("networks/text.py",), text.sha256, encoders={"text": text})
    if part == "detector":
        code = ("networks/detector.py", "networks/base.py", "backends/export/detector.py")
        return Origin((*code, _CARD), DETECTOR.sha256, encoders={"detector": DETECTOR})
    if part != "networks":
        return Origin(("networks/peer.py", "backends/yardsticks.py"), part)
    # The file's own fields, so that a release with more of them finds the same digest.
    manifest = json.loads((bundle.folder / MANIFEST).read_bytes())
    shaping = {k: v for k, v in manifest.items() if k not in ("scores", "training_data")}
    trained = (*bundle.weight_files, *sorted((bundle.folder / DEPTH_MODEL).glob("*")))
    networks = _PACKAGE / "networks"
    folders = {networks, networks / "fast", networks / bundle.manifest.preset}
    shared = sorted(p for f in folders for p in f.glob("*.py") if p.name not in _OTHER_PARTS)
    return Origin((*shared, *_REFERENCE), shaping, trained, encoders)
