"""The options and reports that the commands of `vrd-depth train` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from vrd_depth_ros.datasets import Dataset
    from vrd_depth_ros.training.recipe import HoldOut

SPEC = "DIR[:SPLIT]"
Data = Annotated[list[str], typer.Option(help="A dataset, as DIR or DIR:SPLIT. Repeatable.")]
Out = Annotated[Path, typer.Option(help="The folder for the bundle.")]
Base = Annotated[str, typer.Option("--from", help="The bundle to start from; else the default.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start this part from nothing.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Optimiser steps.")]
Batch = Annotated[int | None, typer.Option(min=1, help="Scenes per step.")]
Rate = Annotated[float | None, typer.Option(min=0, help="The learning rate.")]
Seed = Annotated[int, typer.Option(min=0, help="Decides every random choice.")]
Fold = Annotated[str, typer.Option("--hold-out", help="K/N: leave out and score fold K of N.")]
Options = Annotated[
    list[str] | None, typer.Option("--set", help="NAME=VALUE, one of the manifest's options.")
]
OutOfFold = Annotated[
    list[str] | None,
    typer.Option(help="Bundles from `train depth --hold-out`, for fair depth on RGB-D frames."),
]
Extra = Annotated[
    list[str] | None,
    typer.Option(help="A dataset to learn from without taking on its annotators' habits."),
]


def read_all(specs: list[str] | None) -> list["Dataset"]:
    """Read datasets, by default their training splits."""
    from vrd_depth_ros.datasets import read_spec

    return [read_spec(spec, "train") for spec in specs or ()]


def parse_fold(text: str) -> "HoldOut | None":
    """Read --hold-out."""
    from vrd_depth_ros.training.recipe import HoldOut

    return HoldOut.parse(text) if text else None


def report(out: Path, held_out: Mapping[str, float]) -> None:
    """Say, from one process only, what was scored and written."""
    from vrd_depth_ros.training.processes import rank

    if rank() == 0:
        for name, value in held_out.items():
            typer.echo(f"held out: {name} {value:.4g}")
        typer.echo(f"Wrote {out}.")
