"""A model bundle: a folder with a manifest and trained weights."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.core.files import write_atomically
from vrd_depth_ros.core.resources import resource_dir
from vrd_depth_ros.model.manifest import (
    FORMAT_VERSION,
    DepthSpec,
    Manifest,
    Pretrained,
    TrainingData,
)

MANIFEST = "manifest.json"
SEEN = "seen.txt"


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder and what its manifest says."""

    folder: Path
    manifest: Manifest

    @property
    def weight_files(self) -> list[Path]:
        """The trained weights, one file per part of the networks."""
        return sorted(self.folder.glob("*.safetensors"))

    @cached_property
    def seen(self) -> frozenset[str]:
        """The keys of the scenes that any part was trained on."""
        files = self.folder.glob(f"*.{SEEN}")
        return frozenset(key for file in files for key in file.read_text("utf-8").splitlines())


def open_bundle(model: str | Path = "") -> Bundle:
    """Read the bundle in a folder; "" is the one that ships with the package."""
    folder = Path(model).expanduser() if model else resource_dir("models")
    path = folder / MANIFEST
    if not path.is_file():
        raise ModelError(
            f"No model bundle at {folder}: {MANIFEST} is missing. Set `model` to a folder written "
            "by `vrd-depth train` or `vrd-depth export`, or leave it empty for the default model."
        )
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] != FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {fields['format_version']}, and this release reads "
                f"version {FORMAT_VERSION}. Upgrade vrd_depth_ros."
            )
        return Bundle(folder, _manifest(fields))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(
            f"{path} is damaged ({type(error).__name__}: {error}). Copy the bundle again."
        ) from error


def write_manifest(folder: Path, manifest: Manifest) -> Bundle:
    """Store a manifest, and return the bundle that it describes."""
    text = json.dumps(asdict(manifest), indent=1, ensure_ascii=False) + "\n"
    write_atomically(folder / MANIFEST, text.encode())
    return Bundle(folder, manifest)


def _manifest(fields: dict[str, Any]) -> Manifest:
    depth = _tuples(fields["depth"])
    nested: dict[str, Any] = {
        "depth": DepthSpec(**depth),
        "pretrained": {role: Pretrained(**entry) for role, entry in fields["pretrained"].items()},
        "training_data": tuple(TrainingData(**entry) for entry in fields["training_data"]),
    }
    return Manifest(**_tuples(fields) | nested)


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}
