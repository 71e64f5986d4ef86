"""What the `evaluate` commands share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from vrd_depth_ros.cli.options import json_option, show
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.settings import Settings

if TYPE_CHECKING:
    from vrd_depth_ros.datasets import Dataset
    from vrd_depth_ros.perception.pipeline import Pipeline

Data = Annotated[
    str, typer.Option(metavar="DIR[:SPLIT]", help="A dataset; by default its evaluation split.")
]
Json = Annotated[Output | None, json_option("evaluate")]
Grey = Annotated[bool, typer.Option("--grey", help="Remove the pictures' colour.")]
Baseline = Annotated[
    str, typer.Option(metavar="DIR[:SPLIT]", help="Score a simple baseline trained on this data.")
]


def read_scored(spec: str) -> "Dataset":
    """Read the split to score."""
    from vrd_depth_ros.datasets import read_spec

    return read_spec(spec, "test")


def read_training(spec: str, scored: "Dataset") -> "Dataset":
    """Read a baseline's training data, which may not overlap the scored split."""
    from vrd_depth_ros.datasets import read_spec

    training = read_spec(spec, "train")
    if {scene.key for scene in training.scenes} & {scene.key for scene in scored.scenes}:
        raise EvaluationError(f"--baseline {spec} overlaps the scored split. Name another split.")
    return training


@contextmanager
def scoring(settings: Settings, scored: "Dataset") -> Iterator[tuple["Pipeline", dict[str, str]]]:
    """Open a bundle that has not seen the split, and name both for the report."""
    from vrd_depth_ros.api import open_pipeline
    from vrd_depth_ros.evaluation.scenes import refuse_overlap
    from vrd_depth_ros.model.bundle import open_bundle

    refuse_overlap(open_bundle(settings.model), scored)
    with closing(open_pipeline(settings, slots=1)) as pipeline:
        about = {"dataset": scored.kind, "split": scored.split}
        about |= {"model": settings.model or "default", "backend": pipeline.runner.description}
        yield pipeline, about


@contextmanager
def needing_scikit_learn() -> Iterator[None]:
    """Explain an import that fails."""
    try:
        yield
    except ImportError as error:
        raise EvaluationError(f"{error}. Install scikit-learn 1.2 or later.") from error


def emit(report: Report, about: dict[str, str], json: Output | None) -> None:
    """Print a report, and write it as JSON if asked to."""
    report.figures = {**about, **report.figures}
    show(report, json)
