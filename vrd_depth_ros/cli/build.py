"""`vrd-depth build`."""

from contextlib import closing
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from
from vrd_depth_ros.core.errors import VrdDepthError


def build(
    backend: Annotated[
        str | None, typer.Option(help="tensorrt or openvino; by default, what the node would use.")
    ] = None,
    detector: Annotated[
        bool | None,
        typer.Option(
            help="Insist on the bundled detector, or leave it out. By default it is tried.",
            show_default=False,
        ),
    ] = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Download, build and verify all that this machine needs to start at once, and offline."""
    from vrd_depth_ros.backends import open_runner
    from vrd_depth_ros.core.files import cache_dir
    from vrd_depth_ros.detector import open_detector
    from vrd_depth_ros.model.bundle import open_bundle

    settings = settings_from(params, params_file).updated({"backend": backend} if backend else {})
    bundle = open_bundle(settings.model)
    runner = open_runner(bundle, settings.backend, settings.precision, settings.threads, slots=1)
    with closing(runner):
        runner.embed(["a label that only the text encoder knows"])
        typer.echo(f"Ready: {runner.description}")
        typer.echo(f"Verified on the reference scene: {runner.deviation}.")
    if detector is not False:
        try:
            typer.echo(f"The bundled detector: {open_detector(settings=settings).description}")
        except VrdDepthError as error:
            if detector:
                raise
            typer.echo(f"note: The bundled detector is not ready. {error}", err=True)
    typer.echo(f"Cache: {cache_dir()}")
