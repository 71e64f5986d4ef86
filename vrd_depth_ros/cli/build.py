"""`vrd-depth build`."""

from contextlib import closing
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from


def build(
    backend: Annotated[
        str | None, typer.Option(help="tensorrt or openvino; by default, what the node would use.")
    ] = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Build and verify this machine's engines, so that the node starts at once."""
    from vrd_depth_ros.backends import open_runner
    from vrd_depth_ros.core.files import cache_dir
    from vrd_depth_ros.model.bundle import open_bundle

    settings = settings_from(params, params_file).updated({"backend": backend} if backend else {})
    bundle = open_bundle(settings.model)
    runner = open_runner(bundle, settings.backend, settings.precision, settings.threads, slots=1)
    with closing(runner):
        runner.embed(["a label that only the text encoder knows"])
        typer.echo(f"Ready: {runner.description}")
        typer.echo(f"Verified on the reference scene: {runner.deviation}.")
        typer.echo(f"Cache: {cache_dir()}")
