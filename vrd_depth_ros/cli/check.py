"""`vrd-depth check`."""

from functools import partial
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, json_option, settings_from, show
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.outputs import Output


def check(
    backend: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable. By default, each installed backend that uses the GPU."),
    ] = None,
    frames: Annotated[int, typer.Option(min=1, help="Timed frames.")] = 300,
    json: Annotated[Output | None, json_option("check")] = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Check the GPU backends' parity with PyTorch, latency and memory; exit 1 if one fails."""
    from vrd_depth_ros.tools.benchmark.check import gpu_backends, run_check

    settings = settings_from(params, params_file)
    named = [settings.updated({"backend": name}).backend for name in backend or [settings.backend]]
    backends = [name for name in named if name != "auto"]
    if not backends:
        problems = gpu_backends()
        for name, problem in problems.items():
            if problem:
                typer.echo(f"Not checking {name}: {problem}", err=True)
        backends = [name for name, problem in problems.items() if not problem]
    if not backends:
        raise InputError("No GPU backend can run here. For the CPU, give --backend openvino.")
    report, passed = run_check(settings, backends, frames, partial(typer.echo, err=True))
    show(report, json)
    if not passed:
        raise typer.Exit(1)
