"""`vrd-depth evaluate study`: the tables of the relative depth paper."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from vrd_depth_ros.cli.evaluate_common import (
    Json,
    emit,
    needing_scikit_learn,
    scoring,
)
from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from


def study(
    data: Annotated[
        str, typer.Option(metavar="DIR[:SPLIT]", help="By default its training split.")
    ],
    json: Json = None,
    jobs: Annotated[int, typer.Option(min=0, help="Processes; 0 uses every core.")] = 0,
    max_pairs: Annotated[int, typer.Option(min=0, help="Sample this many; 0 for all.")] = 4000,
    threshold: Annotated[
        list[float] | None, typer.Option(min=0, help="A neutral threshold; repeatable.")
    ] = None,
    classifier: Annotated[
        list[str] | None, typer.Option(help="Only this one, such as 'random forest'; repeatable.")
    ] = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """The tables of Cassar et al.: depth order from boxes, labels, flags and the scene."""
    from vrd_depth_ros.datasets.formats import parse_spec, read_dataset, splits_of
    from vrd_depth_ros.evaluation.scenes import count_seen, frame_of
    from vrd_depth_ros.model.bundle import open_bundle

    with needing_scikit_learn():
        from vrd_depth_ros.papers.depth_order.experiments import run_study

    folder, split = parse_spec(data)
    studied = read_dataset(folder, split)
    keys = {scene.key for scene in studied.scenes}
    tested = read_dataset(folder, "test").scenes if "test" in splits_of(folder) else ()
    held_out = tuple(scene for scene in tested if scene.key not in keys)
    compared = replace(studied, split="test", scenes=held_out) if held_out else studied
    run = partial(
        run_study,
        studied.scenes,
        held_out,
        thresholds=threshold or (),
        models=classifier or (),
        max_pairs=max_pairs,
        jobs=jobs or -1,
    )
    about = {"dataset": studied.kind, "split": studied.split}
    settings = settings_from(params, params_file)
    if not all(scene.picture for scene in compared.scenes):
        about["predicted_depth"] = "left out, as pictures are missing"
    elif count_seen(open_bundle(settings.model), compared.scenes):
        about["predicted_depth"] = "left out, as the model was trained on these pictures"
    if "predicted_depth" not in about:
        with scoring(settings, compared) as (pipeline, model):
            report = run(predict_depth=lambda scene: pipeline.encode(frame_of(scene)).prediction)
        emit(report, model | about, json)
    else:
        emit(run(), about, json)
