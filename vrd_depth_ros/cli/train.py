"""`vrd-depth train`: make or fine-tune a bundle, one part at a time."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vrd_depth_ros.cli import train_paper
from vrd_depth_ros.cli.train_options import (
    SPEC,
    Base,
    Batch,
    Data,
    Extra,
    Fold,
    Fresh,
    Options,
    Out,
    OutOfFold,
    Rate,
    Seed,
    Steps,
    parse_fold,
    read_all,
    report,
)
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.settings import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(train_paper.app)

Balance = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Favours rare predicates: more mean recall, less recall."),
]


@app.callback()
def _train(context: typer.Context) -> None:
    """Make or fine-tune a bundle. Repeating an interrupted command resumes it."""
    from vrd_depth_ros.core.errors import VrdDepthError

    try:
        from vrd_depth_ros.training.processes import process_group
    except ImportError as error:
        raise VrdDepthError(f"{error}. Install vrd_depth_ros with its `train` extra.") from error
    context.with_resource(process_group())


@app.command()
def depth(
    data: Data,
    out: Out,
    base: Base = "",
    new: Annotated[str, typer.Option(help="Start a bundle of this preset: fast or paper.")] = "",
    size: Annotated[str, typer.Option(help="The input's WIDTHxHEIGHT.")] = "",
    encoder: Annotated[str, typer.Option(help="With --new: a hub name or folder.")] = "",
    adapt: Annotated[bool, typer.Option("--adapt", help="Train the encoder too.")] = False,
    pictures: Annotated[
        list[Path] | None,
        typer.Option(help="A folder of photographs with no depth, to learn other places from."),
    ] = None,
    labelled: Annotated[
        list[str] | None,
        typer.Option(metavar=SPEC, help="A dataset of pictures with boxes, to use as --pictures."),
    ] = None,
    teach: Annotated[
        int | None, typer.Option(min=1, help="How many of those the teacher labels; else all.")
    ] = None,
    views: Annotated[
        int | None, typer.Option(min=1, help="Without --adapt: how many views to encode and keep.")
    ] = None,
    options: Options = None,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    seed: Seed = 0,
    hold_out: Fold = "",
) -> None:
    """Train depth on RGB-D frames, and with --pictures on photographs and rendered scenes too."""
    from vrd_depth_ros.training import start
    from vrd_depth_ros.training.depth import train_depth
    from vrd_depth_ros.training.depth_data import Photographs
    from vrd_depth_ros.training.schedules import schedule_for

    if new and base:
        raise typer.BadParameter("Give --new or --from, not both.")
    if not new and encoder:
        raise typer.BadParameter("A bundle keeps its --encoder. Add --new fast.")
    if new:
        draft = start.new(new, out, size, encoder, options or ())
    else:
        draft = start.continued(base, out, "depth", False, options or ())
        draft.manifest = start.resized(draft.manifest, size)
    adapt = adapt or new == "paper"
    datasets = read_all(data)
    schedule = schedule_for(draft, datasets, steps, batch, rate, seed)
    extra = Photographs(pictures or (), read_all(labelled), teach, views)
    report(out, train_depth(draft, datasets, schedule, adapt, parse_fold(hold_out), extra))


@app.command()
def outdoor(
    data: Data,
    mixed: Annotated[
        list[str], typer.Option(help="A dataset whose classes tell what is outdoors.")
    ],
    out: Out,
    base: Base = "",
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train the check that withholds metres outdoors; --data is where depth can be trusted."""
    from vrd_depth_ros.training import start
    from vrd_depth_ros.training.outdoor import train_outdoor
    from vrd_depth_ros.training.schedules import schedule_for

    draft, datasets = start.continued(base, out, "outdoor", True), read_all(data)
    train_outdoor(draft, datasets, read_all(mixed), schedule_for(draft, datasets, steps, seed=seed))
    report(out, {})


@app.command()
def order(
    data: Data,
    out: Out,
    base: Base = "",
    fresh: Fresh = False,
    out_of_fold: OutOfFold = None,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    seed: Seed = 0,
    hold_out: Fold = "",
) -> None:
    """Train depth order on objects whose depths, or order, are known."""
    from vrd_depth_ros.training import start
    from vrd_depth_ros.training.order import train_order
    from vrd_depth_ros.training.schedules import schedule_for

    draft, datasets = start.continued(base, out, "order", fresh), read_all(data)
    schedule = schedule_for(draft, datasets, steps, batch, rate, seed)
    models = [open_bundle(folder) for folder in out_of_fold or ()]
    report(out, train_order(draft, datasets, schedule, models, parse_fold(hold_out)))


@app.command()
def relations(
    data: Data,
    out: Out,
    base: Base = "",
    fresh: Fresh = False,
    extra: Extra = None,
    out_of_fold: OutOfFold = None,
    cues: Annotated[str, typer.Option(help="Some of class,location,appearance,depth.")] = "",
    first_predicates: Annotated[
        bool, typer.Option("--first-predicates", help="Know only the first dataset's predicates.")
    ] = False,
    annotated_pairs: Annotated[
        bool,
        typer.Option("--annotated-pairs", help="Train for given boxes and pairs, not a detector."),
    ] = False,
    balance: Balance = None,
    gentle: Annotated[
        bool, typer.Option("--gentle", help="Less detector noise, and no implied relations.")
    ] = False,
    options: Options = None,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    seed: Seed = 0,
    hold_out: Fold = "",
) -> None:
    """Train relations on labelled scenes; their new predicates are added to the bundle's."""
    from vrd_depth_ros.papers.depth_relations.fusion import train_fusion
    from vrd_depth_ros.training import start
    from vrd_depth_ros.training.relations import train_relations
    from vrd_depth_ros.training.schedules import gentler, relation_recipe, schedule_for

    draft, datasets = start.continued(base, out, "relations", fresh, options or ()), read_all(data)
    draft.manifest = start.for_relations(draft.manifest, datasets, first_predicates, cues)
    schedule = schedule_for(draft, datasets, steps, batch, rate, seed)
    if draft.manifest.preset == "paper":
        if extra or out_of_fold:
            raise typer.BadParameter("--extra and --out-of-fold are for the fast preset.")
        trained = train_fusion(draft, datasets, schedule, parse_fold(hold_out))
    else:
        recipe = relation_recipe(schedule, annotated_pairs, balance)
        recipe = gentler(recipe) if gentle else recipe
        models = [open_bundle(folder) for folder in out_of_fold or ()]
        trained = train_relations(
            draft, datasets, recipe, read_all(extra), models, parse_fold(hold_out)
        )
    recalls = {f"{d.kind} {d.split}": trained.recall(d).metrics() for d in trained.held_out}
    report(out, {f"{name} {k}": v for name, found in recalls.items() for k, v in found.items()})


@app.command()
def shapes(
    data: Data,
    gravity: Annotated[Path, typer.Option(help="Each frame of --data with its up and height.")],
    masks: Annotated[list[Path], typer.Option(help="A folder of pictures with masks. Repeatable.")],
    out: Out,
    base: Base = "",
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train the head that finds objects' own pixels, level surfaces and gravity."""
    from numpy.random import default_rng

    from vrd_depth_ros.api import open_pipeline
    from vrd_depth_ros.datasets.masks import read_masked
    from vrd_depth_ros.datasets.rgbd import read_gravity
    from vrd_depth_ros.training.heads import HeadOutput
    from vrd_depth_ros.training.shapes import masked_examples, measured_examples, train_shapes

    output, random = HeadOutput(open_bundle(base), out, "shapes"), default_rng(seed)
    datasets, ups, folders = read_all(data), read_gravity(gravity), list(map(read_masked, masks))
    with closing(open_pipeline(Settings(model=base), slots=1)) as pipeline:
        examples = [
            *(
                each
                for d in datasets
                for each in measured_examples(pipeline, d.scenes, ups, random)
            ),
            *(each for _, found in folders for each in masked_examples(pipeline, found, random)),
        ]
    output.write(train_shapes(examples, steps or 2500, seed), datasets + [d for d, _ in folders])
    report(out, {})


@app.command()
def confidence(
    questions: Annotated[list[Path], typer.Argument(help="Files of answered questions.")],
    data: Data,
    out: Out,
    pictures: Annotated[
        Path | None, typer.Option(help="The folder that the questions' pictures lie under.")
    ] = None,
    base: Base = "",
    frames: Annotated[int, typer.Option(min=1, help="The most frames of each --data.")] = 400,
    rooms: Annotated[int, typer.Option(min=1, help="Rooms to render.")] = 1500,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train relations' confidence; --data has RGB-D frames with objects. Do it last."""
    from dataclasses import replace

    from vrd_depth_ros.api import open_pipeline
    from vrd_depth_ros.datasets import Dataset
    from vrd_depth_ros.datasets.questions import read_questions
    from vrd_depth_ros.training.confidence import collect, train_confidence
    from vrd_depth_ros.training.heads import HeadOutput

    output, quizzes = (
        HeadOutput(open_bundle(base), out, "confidence"),
        read_questions(questions, pictures),
    )
    datasets = []
    for each in read_all(data):
        spread = each.scenes[:: -(-len(each.scenes) // frames)]
        datasets.append(
            replace(each, scenes=tuple(s for s in spread if s.has_depth and s.labels[1:]))
        )
    with closing(open_pipeline(Settings(model=base), slots=1)) as pipeline:
        examples = collect(pipeline, quizzes, [s for d in datasets for s in d.scenes], rooms, seed)
    asked = Dataset("questions", "all", tuple(each.scene for each in quizzes))
    output.write(train_confidence(*examples, steps or 5000, seed), [*datasets, asked])
    report(out, {})


@app.command()
def depth_gain(
    data: Data,
    base: Base = "",
    extra: Extra = None,
    out_of_fold: OutOfFold = None,
    folds: Annotated[int, typer.Option(min=2, help="Each is trained twice.")] = 5,
    jobs: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 1,
    balance: Balance = None,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Cross-validate the relation network with and without its depth cue."""
    from vrd_depth_ros.training.depth_gain import measure_depth_gain

    bundle = open_bundle(base)
    models = [open_bundle(folder) for folder in out_of_fold or ()]
    for line in measure_depth_gain(
        bundle, read_all(data), read_all(extra), models, folds, jobs, steps, seed, balance
    ):
        typer.echo(line)


@app.command()
def teacher(
    data: Annotated[list[str] | None, typer.Option(metavar=SPEC, help="A dataset.")] = None,
    pictures: Annotated[list[Path] | None, typer.Option(help="A folder of pictures.")] = None,
) -> None:
    """Label pictures with a large model's depth, into the cache. A second run resumes."""
    from vrd_depth_ros.camera.pictures import read_picture
    from vrd_depth_ros.datasets.files import pictures_in
    from vrd_depth_ros.training.errors import TrainingError
    from vrd_depth_ros.training.teacher import label_all

    readers = [scene.rgb for each in read_all(data) for scene in each.scenes if scene.picture]
    for folder in pictures or ():
        readers += [partial(read_picture, path) for path in pictures_in(folder).values()]
    if not readers:
        raise TrainingError("There is no picture to label. Give --data or --pictures.")
    label_all(readers)
    typer.echo(f"The cache holds the labels of {len(readers)} pictures.")
