"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.settings.files import load_settings

Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param", "-p", metavar="NAME:=VALUE", help="Set one of the node's parameters; repeatable."
    ),
]
ParamsFile = Annotated[
    Path | None, typer.Option("--params-file", help="A ROS parameter file; -p overrides it.")
]
Storage = Annotated[
    str, typer.Option(metavar="mcap|sqlite3", help="The format of the bag that is written.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what this command wrote there earlier.")
]


def json_option(command: str) -> Any:
    """Declare `--json` as an Output, so that a path that is refused costs no work."""

    def claim(path: str) -> Output:
        return Output(Path(path), command)

    return typer.Option("--json", parser=claim, metavar="FILE", help="Also write the results here.")


def show(report: Report, json: Output | None) -> None:
    """Print a report before saving it, so that a file that cannot be written loses nothing."""
    typer.echo(report.to_text())
    if json:
        json.write(report.to_json().encode())


def settings_from(
    params: list[str] | None, params_file: Path | None = None, base: Settings | None = None
) -> Settings:
    """Return the settings that the two options ask for, on top of the defaults or `base`."""
    return load_settings(params or (), params_file, base)
