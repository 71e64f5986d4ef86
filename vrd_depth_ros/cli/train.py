"""`vrd-depth train`: make or fine-tune a bundle, one part at a time."""

from typing import Annotated

import typer

from vrd_depth_ros.cli import paper
from vrd_depth_ros.cli.train_common import (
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

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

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
    options: Options = None,
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    seed: Seed = 0,
    hold_out: Fold = "",
) -> None:
    """Train depth on RGB-D frames."""
    from vrd_depth_ros.training import start
    from vrd_depth_ros.training.depth import train_depth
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
    report(out, train_depth(draft, datasets, schedule, adapt, parse_fold(hold_out)))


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


for _command in (paper.depth_maps, paper.extractor, paper.paper):
    app.command()(_command)
