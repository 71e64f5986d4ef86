"""A model bundle: a folder with a manifest and trained weights."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from vrd_depth_ros.core.documents import MEGABYTE, located, parse_json, read_bytes, read_text, typed
from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.core.files import write_atomically
from vrd_depth_ros.core.resources import resource_dir
from vrd_depth_ros.model.manifest import FORMAT_VERSION, Manifest

MANIFEST = "manifest.json"
SEEN = "seen.txt"
HEADS = ("shapes", "confidence")
"""The parts that run on the host. No graph holds them, and a bundle may lack them."""


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder and what its manifest says."""

    folder: Path
    manifest: Manifest

    @property
    def weight_files(self) -> list[Path]:
        """The trained weights, one file per part of the networks."""
        return [
            path for path in sorted(self.folder.glob("*.safetensors")) if path.stem not in HEADS
        ]

    @property
    def head_files(self) -> list[Path]:
        """The weights of those `HEADS` that it has."""
        return [path for part in HEADS if (path := self.folder / f"{part}.safetensors").is_file()]

    @cached_property
    def seen(self) -> frozenset[str]:
        """The keys of the scenes that any part was trained on."""
        files = self.folder.glob(f"*.{SEEN}")
        with located(f"{self.folder} is damaged", "Copy the bundle again.", ModelError):
            texts = [read_text(file, 64 * MEGABYTE) for file in files]
        return frozenset(key for text in texts for key in text.splitlines())


def open_bundle(model: str | Path = "") -> Bundle:
    """Read the bundle in a folder; "" is the one that ships with the package."""
    folder = Path(model).expanduser() if model else resource_dir("models")
    path = folder / MANIFEST
    if not path.is_file():
        raise ModelError(
            f"No model bundle at {folder}: {MANIFEST} is missing. Set `model` to a folder written "
            "by `vrd-depth train` or `vrd-depth export`, or leave it empty for the default model."
        )
    with located(f"{path} is damaged", "Copy the bundle again.", ModelError):
        fields = typed(parse_json(read_bytes(path)), dict)
        version = typed(fields.get("format_version"), int)
        if version == FORMAT_VERSION:
            return Bundle(folder, typed(fields, Manifest))
    raise ModelError(
        f"{path} has format version {version}, and this release reads version {FORMAT_VERSION}. "
        "Upgrade vrd_depth_ros."
    )


def write_manifest(folder: Path, manifest: Manifest) -> Bundle:
    """Store a manifest, and return the bundle that it describes."""
    text = json.dumps(asdict(manifest), indent=1, ensure_ascii=False) + "\n"
    write_atomically(folder / MANIFEST, text.encode())
    return Bundle(folder, manifest)
