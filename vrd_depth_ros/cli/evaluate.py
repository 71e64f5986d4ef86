"""`vrd-depth evaluate`: score a bundle on a dataset, through the node's own pipeline."""

from dataclasses import replace
from typing import Annotated

import typer

from vrd_depth_ros.cli.evaluate_common import (
    Baseline,
    Data,
    Grey,
    Json,
    emit,
    needing_scikit_learn,
    read_scored,
    read_training,
    scoring,
)
from vrd_depth_ros.cli.evaluate_study import study
from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report

app = typer.Typer(help="Score a model on a labelled dataset.", no_args_is_help=True)


@app.command()
def depth(
    data: Data,
    json: Json = None,
    grey: Grey = False,
    zoom: Annotated[float, typer.Option(min=1, max=8, help="Crop to a longer lens.")] = 1.0,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Predicted against measured metres: delta1, AbsRel, RMSE."""
    from vrd_depth_ros.evaluation.depth import measure_depth

    dataset = read_scored(data)
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        emit(measure_depth(pipeline, dataset.scenes, grey, zoom), about, json)


@app.command()
def outdoor(
    data: Data,
    json: Json = None,
    grey: Grey = False,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """How many frames are taken for outside the depth model's domain."""
    from vrd_depth_ros.evaluation.depth import measure_outdoor

    dataset = read_scored(data)
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        emit(measure_outdoor(pipeline, dataset.scenes, grey), about, json)


@app.command()
def relations(
    data: Data,
    json: Json = None,
    annotated_pairs: Annotated[
        bool, typer.Option("--annotated-pairs", help="Rank only the pairs that are related.")
    ] = False,
    detect: Annotated[bool, typer.Option("--detect", help="Use a detector's boxes.")] = False,
    detector: Annotated[str, typer.Option(help="Detect with this transformers model.")] = "",
    pictures: Annotated[bool, typer.Option(help="Show the model the pictures.")] = True,
    grey: Grey = False,
    baseline: Baseline = "",
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Recall of relations, overall and by predicate, and the scores' reliability."""
    from vrd_depth_ros.datasets.formats import parse_spec, read_dataset, splits_of
    from vrd_depth_ros.detector import open_detector
    from vrd_depth_ros.evaluation import relations as measures
    from vrd_depth_ros.evaluation.frequency import FrequencyBaseline
    from vrd_depth_ros.evaluation.matching import BENCHMARKS, Words

    detect = detect or bool(detector)
    if detect and (annotated_pairs or baseline or not pictures):
        raise EvaluationError("Use --detect without --annotated-pairs, --baseline, --no-pictures.")
    settings = settings_from(params, params_file, measures.RECALL_SETTINGS)
    folder, split = parse_spec(data)
    known = splits_of(folder) if annotated_pairs else []
    dataset = read_dataset(folder, split or ("test" if "test" in known else None), "test")
    scenes = dataset.scenes

    def read_words(names: tuple[str, ...]) -> Words:
        words = Words(names, dataset.kind in BENCHMARKS)
        if warning := words.warning(row[1] for scene in scenes for row in scene.relations):
            typer.echo(f"warning: {warning}", err=True)
        return words

    def measure(score: measures.Scorer, rank: measures.Ranker, names: tuple[str, ...]) -> Report:
        words = read_words(names)
        if not annotated_pairs:
            return measures.measure_all_pairs(rank, scenes, words)
        trained = read_dataset(folder, "train").scenes if "train" in known else ()
        return measures.measure_annotated(score, names, scenes, trained, words)

    if baseline:
        training = read_training(baseline, dataset)
        counts = FrequencyBaseline(training.scenes, training.predicates)
        rank = measures.score_ranker(counts.score, counts.predicates, settings)
        about = {"dataset": dataset.kind, "split": dataset.split, "model": "class-pair frequency"}
        emit(measure(counts.score, rank, counts.predicates), about, json)
        return
    with scoring(settings, dataset) as (pipeline, about):
        if detect:
            words = read_words(pipeline.manifest.predicates)
            report = measures.measure_detected(
                pipeline, open_detector(detector), scenes, grey, words
            )
        else:
            if not pictures or not {"appearance", "depth"} & set(pipeline.manifest.cues):
                scenes = tuple(replace(scene, picture=None) for scene in scenes)
            score = measures.pipeline_scorer(pipeline, grey)
            rank = measures.pipeline_ranker(pipeline, grey)
            report = measure(score, rank, pipeline.manifest.predicates)
        emit(report, about, json)


@app.command()
def order(
    data: Data,
    json: Json = None,
    grey: Grey = False,
    baseline: Baseline = "",
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Accuracy of depth order, beside that of boxes and labels alone and of depth alone."""
    from vrd_depth_ros.evaluation.order import measure_order

    dataset = read_scored(data)
    training = read_training(baseline, dataset) if baseline else None
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        report = measure_order(pipeline, dataset.scenes, grey)
    if training:
        with needing_scikit_learn():
            from vrd_depth_ros.papers.depth_order.experiments import forest_baseline
        report.figures["accuracy_random_forest"] = forest_baseline(training.scenes, dataset.scenes)
    emit(report, about, json)


@app.command()
def steadiness(
    data: Data,
    json: Json = None,
    rate: Annotated[float, typer.Option(min=0.01, help="The video's frames per second.")] = 30.0,
    detector: Annotated[str, typer.Option(help="Detect with this transformers model.")] = "",
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """How often relations change in consecutive frames, with tracking and without."""
    from vrd_depth_ros.detector import open_detector
    from vrd_depth_ros.evaluation.steadiness import measure_steadiness

    dataset = read_scored(data)
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        report = measure_steadiness(pipeline, open_detector(detector), dataset.scenes, rate)
    emit(report, about, json)


@app.command()
def positions(
    data: Data, json: Json = None, params: Params = None, params_file: ParamsFile = None
) -> None:
    """Error of objects' 3D positions, from predicted and from sensor depth."""
    from vrd_depth_ros.evaluation.positions import measure_positions

    dataset = read_scored(data)
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        emit(measure_positions(pipeline, dataset.scenes), about, json)


app.command()(study)
