"""`vrd-depth evaluate`: score a bundle on a dataset, through the node's own pipeline."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, json_option, settings_from, show
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.settings import Settings

if TYPE_CHECKING:
    from vrd_depth_ros.datasets import Dataset
    from vrd_depth_ros.perception.pipeline import Pipeline

app = typer.Typer(help="Score a model on a labelled dataset.", no_args_is_help=True)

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


@app.command()
def depth(
    data: Data,
    json: Json = None,
    grey: Grey = False,
    zoom: Annotated[float, typer.Option(min=1, max=8, help="Crop to a longer lens.")] = 1.0,
    anchor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ground|height|motion|scan|sparse",
            help="Give the model what a robot would know, from the measured depth or the poses; "
            "repeatable.",
        ),
    ] = None,
    rate: Annotated[float, typer.Option(min=0.1, help="Frames a second, for motion.")] = 3.0,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Predicted against measured metres: delta1, AbsRel, RMSE."""
    from vrd_depth_ros.evaluation.anchors import read_anchors
    from vrd_depth_ros.evaluation.depth import measure_depth

    dataset = read_scored(data)
    anchors = read_anchors(anchor or (), dataset.scenes)
    if anchors and zoom != 1:
        raise EvaluationError("--zoom measures the network alone. Leave out --anchor.")
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        emit(measure_depth(pipeline, dataset.scenes, grey, zoom, anchors, rate), about, json)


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
                pipeline, open_detector(detector, settings=settings), scenes, grey, words
            )
        else:
            if not pictures or not {"appearance", "depth"} & set(pipeline.manifest.cues):
                scenes = tuple(replace(scene, picture=None) for scene in scenes)
            score = measures.pipeline_scorer(pipeline, grey)
            rank = measures.pipeline_ranker(pipeline, grey)
            report = measure(score, rank, pipeline.manifest.predicates)
        emit(report, about, json)


@app.command()
def questions(
    files: Annotated[list[Path], typer.Argument(help="Questions, as one picture a line.")],
    data: Annotated[
        Path | None, typer.Option(help="The folder that the pictures lie under; else each file's.")
    ] = None,
    json: Json = None,
    detect: Annotated[bool, typer.Option("--detect", help="Use a detector's boxes.")] = False,
    detector: Annotated[str, typer.Option(help="Detect with this transformers model.")] = "",
    sensor_depth: Annotated[
        bool, typer.Option("--sensor-depth", help="Give the model the measured depth.")
    ] = False,
    pictures: Annotated[bool, typer.Option(help="Show the model the pictures.")] = True,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Whether relations are true: wrong answers to yes/no questions, and their calibration."""
    from vrd_depth_ros.datasets import Dataset
    from vrd_depth_ros.datasets.questions import read_questions
    from vrd_depth_ros.detector import open_detector
    from vrd_depth_ros.evaluation.questions import measure_questions

    quizzes = read_questions(files, data)
    asked = Dataset("questions", "+".join(f.stem for f in files), tuple(q.scene for q in quizzes))
    with scoring(settings_from(params, params_file), asked) as (pipeline, about):
        boxes = open_detector(detector, settings=pipeline.settings) if detect or detector else None
        emit(measure_questions(pipeline, quizzes, boxes, sensor_depth, pictures), about, json)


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
        finder = open_detector(detector, settings=pipeline.settings)
        report = measure_steadiness(pipeline, finder, dataset.scenes, rate)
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


@app.command()
def world(
    data: Annotated[
        str, typer.Option(metavar="DIR", help="A posed RGB-D walk; by default, rendered walks.")
    ] = "",
    objects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its true objects, as a world file.")
    ] = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON lines with each frame's boxes, for no detector."),
    ] = None,
    detector: Annotated[str, typer.Option(help="Detect with this transformers model.")] = "",
    rate: Annotated[float, typer.Option(min=0.01, help="The walk's frames a second.")] = 3.0,
    rooms: Annotated[int, typer.Option(min=1, help="Rooms for each rendered walk.")] = 3,
    json: Json = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Recall and precision of the world's objects, with sensor depth and with one camera."""
    from vrd_depth_ros.evaluation.world import recorded
    from vrd_depth_ros.evaluation.world.measure import measure_rendered
    from vrd_depth_ros.world.files import read_world

    if not (data or objects or detections or detector):
        emit(measure_rendered(range(rooms)), {}, json)
        return
    if not (data and objects):
        raise EvaluationError("Give --data with --objects, the walk's true objects, or neither.")
    truth, dataset = read_world(objects)[0].objects, read_scored(data)
    with scoring(settings_from(params, params_file), dataset) as (pipeline, about):
        detect = recorded.detections_for(dataset.scenes, detections, detector, pipeline.settings)
        emit(recorded.measure_walk(pipeline, dataset.scenes, truth, detect, rate), about, json)


@app.command()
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
