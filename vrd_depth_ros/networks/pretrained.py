"""Pretrained encoders, from the hub or a folder, checked against the manifest's hash."""

import hashlib
from functools import cache
from pathlib import Path

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.manifest import Pretrained

WEIGHTS = "model.safetensors"
FILES = [WEIGHTS, "config.json", "tokenizer.json", "preprocessor_config.json"]


def pin(name: str) -> Pretrained:
    """Fetch an encoder and record the hash of its weights."""
    return Pretrained(name, _digest(_fetch(name) / WEIGHTS))


def folder_of(pretrained: Pretrained) -> Path:
    """Return the folder that holds an encoder, once its weights are known to be the right ones."""
    folder = _fetch(pretrained.name)
    if _digest(folder / WEIGHTS) != pretrained.sha256:
        raise ModelError(
            f"The weights of {pretrained.name} in {folder} are not the ones that this bundle was "
            f"trained on (SHA-256 {pretrained.sha256}). Name a folder with those weights under "
            "`pretrained` in the bundle's manifest.json, or train the bundle again."
        )
    return folder


def _fetch(name: str) -> Path:
    if (Path(name).expanduser() / WEIGHTS).is_file():
        return Path(name).expanduser()
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    for offline in (True, False):
        try:
            folder = Path(snapshot_download(name, allow_patterns=FILES, local_files_only=offline))
        except (OSError, HFValidationError) as error:
            cause = str(error).strip().splitlines()[0]
        else:
            if (folder / WEIGHTS).is_file():
                return folder
            cause = f"it has no {WEIGHTS}"
    raise ModelError(
        f"Cannot get the pretrained model {name}: {cause}. Run `vrd-depth build` once with a "
        f"connection to huggingface.co, name a folder that holds its {WEIGHTS}, or use a bundle "
        "made by `vrd-depth export` (with --detector, for the bundled detector)."
    )


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
