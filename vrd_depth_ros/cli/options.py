"""The options that every command which runs the pipeline shares."""

from pathlib import Path
from typing import Annotated

import typer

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


def settings_from(
    params: list[str] | None, params_file: Path | None = None, base: Settings | None = None
) -> Settings:
    """Return the settings that the two options ask for, on top of the defaults or `base`."""
    return load_settings(params or (), params_file, base)
