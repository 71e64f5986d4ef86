"""`vrd-depth export`."""

import re
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from
from vrd_depth_ros.core.errors import InputError


class DepthKind(str, Enum):
    """What a depth model's output means."""

    METRIC = "metric"
    RELATIVE = "relative"


def export(
    out: Annotated[Path, typer.Option(help="A new or empty folder for the bundle.")],
    depth_model: Annotated[
        str | None,
        typer.Option(help="A transformers depth model, by hub name or folder, to predict depth."),
    ] = None,
    depth_kind: Annotated[
        DepthKind | None,
        typer.Option(help="Whether it gives metres or inverse depth, if its config does not say."),
    ] = None,
    depth_size: Annotated[
        str | None, typer.Option(metavar="WIDTHxHEIGHT", help="The size to run it at.")
    ] = None,
    detector: Annotated[bool, typer.Option(help="Include the bundled detector.")] = False,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Write a bundle with its ONNX graphs, which runs offline and without PyTorch."""
    from vrd_depth_ros.backends.export.standalone import DepthModel, export_bundle
    from vrd_depth_ros.model.bundle import open_bundle

    if depth_model is None and (depth_kind or depth_size):
        raise InputError("--depth-kind and --depth-size describe --depth-model. Name that too.")
    kind = depth_kind.value if depth_kind else None
    outside = DepthModel(depth_model, kind, _size(depth_size)) if depth_model else None
    source = open_bundle(settings_from(params, params_file).model)
    bundle = export_bundle(source, out, outside, detector)
    width, height = bundle.manifest.input_size
    typer.echo(
        f"Wrote {out}: {bundle.manifest.depth.kind} depth from a {width}x{height} input. "
        f"Use it with -p model:={out}."
    )


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{1,3})x([1-9]\d{1,3})", text.strip().lower())):
        raise InputError(f"Write --depth-size as WIDTHxHEIGHT, such as 490x364, not {text!r}.")
    return int(match[1]), int(match[2])
