"""The process that writes one part of an export: `python -m ... PART BUNDLE FOLDER`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
from safetensors.numpy import save_file

from vrd_depth_ros.backends.export.graphs import KNOWN_LABELS, REFERENCE
from vrd_depth_ros.backends.export.modules import REFERENCE_OBJECTS, Modules
from vrd_depth_ros.backends.export.origins import origin_of
from vrd_depth_ros.backends.export.recipes import KEPT
from vrd_depth_ros.backends.export.recorder import Recorder
from vrd_depth_ros.backends.export.templates import TOKENIZER
from vrd_depth_ros.backends.reference import made_up_objects
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.backends.yardsticks import yardstick_input
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.detections.labels import VOCABULARIES
from vrd_depth_ros.model.bundle import Bundle, open_bundle
from vrd_depth_ros.networks.export import write_onnx
from vrd_depth_ros.networks.int8 import use_int8


def export_networks(bundle: Bundle, folder: Path) -> None:
    """Write the image and relation graphs, and PyTorch's outputs for the reference scene."""
    modules = Modules(bundle)
    reference = modules.reference
    reference.save(folder / REFERENCE)
    # Other inputs than the reference's, so that anything frozen by the trace fails the check.
    fewer = REFERENCE_OBJECTS - 5
    objects = reference.relation_inputs() | made_up_objects(fewer)
    objects["present"] = objects["present"][:fewer]
    write_onnx(modules.module("relations"), "relations", objects, folder / "relations.onnx")
    image = modules.module("image")
    picture = {"image": 255 - reference.image}
    write_onnx(image, "image", picture, folder / "image.onnx")
    if use_int8(image):
        write_onnx(image, "image", picture, folder / "image_int8.onnx")


def leave_out_weights(files: Mapping[str, Path], folder: Path) -> None:
    """Replace the image graphs' weights by a recipe, which reads most of them from the files."""
    recorder = Recorder(files)
    kept: dict[str, Floats] = {}
    for graph in sorted(folder.glob("image*.onnx")):
        recorder.strip(graph, kept)
    for path in folder.iterdir():  # Beyond 2 GB, PyTorch writes each weight to a file of its own.
        if path.suffix != ".onnx" and path.name != REFERENCE:
            path.unlink()
    save_file(kept, folder / KEPT)
    recorder.write_recipe(folder)


def export_text(bundle: Bundle, folder: Path) -> None:
    """Write the text encoder, its tokenizer, and the vectors of common detectors' classes."""
    from vrd_depth_ros.networks.text import load_text_encoder

    encoder = load_text_encoder(bundle.manifest.pretrained["text"])
    encoder.tokenizer.save(str(folder / TOKENIZER))
    names = sorted({name for known in VOCABULARIES.values() for name in known.values()})
    save_file(dict(zip(names, encoder.embed(names), strict=True)), folder / KNOWN_LABELS)
    tokens = np.array([encoder.tokenizer.encode("a label of several words").ids], np.int32)
    write_onnx(encoder, "text", {"tokens": tokens}, folder / "text.onnx")


def export_yardstick(bundle: Bundle, network: Network, folder: Path) -> None:
    """Write one of the benchmark's networks."""
    modules, example = Modules(bundle), yardstick_input(network)
    write_onnx(modules.module(network), network, example, folder / f"{network}.onnx")
    if network == "products":
        write_onnx(modules.module(network, True), network, example, folder / "products_int8.onnx")


def export_part(part: str, bundle: Bundle, folder: Path) -> None:
    """Write the files of a part into a folder."""
    if part == "networks":
        export_networks(bundle, folder)
        if outside := origin_of(part, bundle).depth_model_files:
            leave_out_weights(outside, folder)
    elif part == "text":
        export_text(bundle, folder)
    elif part == "detector":
        from vrd_depth_ros.backends.export.detector import export_detector

        export_detector(folder)
    else:
        export_yardstick(bundle, cast(Network, part), folder)


def main(part: str, model: str, folder: str) -> None:
    """Export a part; an error of ours becomes the process's message."""
    try:
        export_part(part, open_bundle(model), Path(folder))
    except VrdDepthError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
