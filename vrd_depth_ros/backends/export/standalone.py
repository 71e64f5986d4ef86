"""Writing a bundle that runs with no network, no PyTorch and no transformers."""

import shutil
from pathlib import Path
from typing import NamedTuple

from vrd_depth_ros.backends.cache import Entry
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import FOLDER, Graphs, missing, require
from vrd_depth_ros.backends.export.origins import DEPTH_MODEL
from vrd_depth_ros.backends.export.recipes import RECIPE
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.core.outputs import EVERYTHING, Output
from vrd_depth_ros.model.bundle import MANIFEST, Bundle, write_manifest


class DepthModel(NamedTuple):
    """A transformers depth model to use in place of the bundle's decoder."""

    name: str
    """A hub name or a folder."""
    kind: str | None = None
    """`metric` or `relative`; None takes what its configuration says."""
    size: tuple[int, int] | None = None
    """The width and height to run it at; None takes what its image processor says."""


def export_bundle(
    bundle: Bundle, out: Path, depth_model: DepthModel | None = None, detector: bool = False
) -> Bundle:
    """Write a bundle with its graphs into a new or empty folder, completely or not at all."""
    if any(out.glob("[!.]*")):
        raise BackendError(f"{out} exists and is not an empty folder. Choose another --out.")
    with Output(out, "export", EVERYTHING).staged() as folder:
        staged = _copy_weights(bundle, folder, depth_model)
        # An exported bundle's own graphs serve again, unless its depth model changes.
        for name, entry in _parts(Graphs(staged if depth_model else bundle), detector).items():
            _copy_files(entry.folder, folder / FOLDER / name)
    return Bundle(out, staged.manifest)


def _copy_weights(bundle: Bundle, folder: Path, depth_model: DepthModel | None) -> Bundle:
    _copy_files(bundle.folder, folder)
    if depth_model is None:
        if (bundle.folder / DEPTH_MODEL).is_dir():
            _copy_files(bundle.folder / DEPTH_MODEL, folder / DEPTH_MODEL)
        return Bundle(folder, bundle.manifest)
    require(("torch", "transformers"), "Another depth model", "export")
    from vrd_depth_ros.networks.external_depth import adopt_depth_model

    name, kind, size = depth_model
    manifest = adopt_depth_model(bundle.manifest, name, folder / DEPTH_MODEL, kind, size)
    for path in (folder / DEPTH_MODEL).iterdir():  # safetensors writes for its own user alone.
        shutil.copymode(folder / MANIFEST, path)
    return write_manifest(folder, manifest)


def _parts(graphs: Graphs, detector: bool) -> dict[str, Entry]:
    extra: list[Network] = ["detector"] if detector else []
    parts = {name: graphs.stored(name) for name in ("networks", "text", *extra)}
    # An outside depth model's FP16 graph would be another copy of it.
    halved: list[Network] = extra if RECIPE in parts["networks"].hashes else ["image", *extra]
    if not missing(("onnx",)):  # Otherwise the robot makes them: its `tensorrt` extra brings ONNX.
        parts |= {f"{name}_fp16": graphs.graph(name, "fp16").entry for name in halved}
    return parts


def _copy_files(source: Path, target: Path) -> None:
    """Copy contents only: a robot may run as another user than the one who exported."""
    target.mkdir(parents=True, exist_ok=True)
    for path in filter(Path.is_file, source.glob("[!.]*")):
        shutil.copyfile(path, target / path.name)
