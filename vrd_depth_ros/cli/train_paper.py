"""The commands of `vrd-depth train` that only the first paper needs."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from, show
from vrd_depth_ros.cli.train_options import (
    SPEC,
    Batch,
    Data,
    Options,
    Out,
    Rate,
    Seed,
    Steps,
    read_all,
    report,
)
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.settings import Settings

app = typer.Typer()


@app.command()
def depth_maps(
    data: Annotated[str, typer.Option(metavar=SPEC, help="A dataset with pictures.")],
    out: Annotated[Path, typer.Option(help="A new folder for the maps.")],
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Write the predicted depth of every picture, as 16-bit millimetres."""
    from vrd_depth_ros.api import open_pipeline
    from vrd_depth_ros.papers.depth_relations.depth_maps import destinations, write_depth_maps

    paths = destinations(read_all([data])[0].scenes, out)
    settings = settings_from(params, params_file, Settings(outdoor_check=False))
    with closing(open_pipeline(settings, slots=1)) as pipeline:
        write_depth_maps(pipeline, paths, out)
    typer.echo(f"Wrote {len(paths)} depth maps to {out}.")


@app.command()
def extractor(
    data: Data,
    out: Out,
    base: Annotated[str, typer.Option("--from", help="A bundle of the paper preset.")],
    kind: Annotated[str, typer.Option(help="alexnet, alexnet-rgb or vgg16.")] = "alexnet",
    steps: Steps = None,
    batch: Batch = None,
    rate: Rate = None,
    seed: Seed = 0,
) -> None:
    """Train the paper preset's depth extractor, on relations from depth alone."""
    from vrd_depth_ros.papers.depth_relations.extractor import extractor_draft, train_extractor
    from vrd_depth_ros.training.schedules import schedule_for

    draft, datasets = extractor_draft(open_bundle(base), out, kind), read_all(data)
    train_extractor(draft, datasets, schedule_for(draft, datasets, steps, batch, rate, seed))
    report(out, {})


@app.command()
def paper(
    rgbd: Annotated[str, typer.Option(metavar=SPEC, help="RGB-D frames to learn depth from.")],
    data: Annotated[str, typer.Option(metavar=SPEC, help="Pictures to learn relations from.")],
    scored: Annotated[str, typer.Option(metavar=SPEC, help="Pictures to score on.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundles, tables and plot.")],
    extractors: Annotated[
        str, typer.Option(help="The rows of Table 2 to train; alexnet always is.")
    ] = "alexnet,alexnet-rgb,vgg16",
    size: Annotated[str, typer.Option(help="The input's WIDTHxHEIGHT.")] = "",
    encoder: Annotated[str, typer.Option(help="RESNET[,VGG], as hub names or folders.")] = "",
    options: Options = None,
    depth_steps: Annotated[int | None, typer.Option(min=1, help="Steps of depth training.")] = None,
    epoch: Annotated[
        int | None, typer.Option(min=1, help="Scenes that count as an epoch; else those of --data.")
    ] = None,
    seed: Seed = 0,
    published: Annotated[
        bool, typer.Option("--published", help="Train the fusion by the paper's own schedule.")
    ] = False,
) -> None:
    """Train every stage of the first paper, and print its Tables 1 and 2."""
    from vrd_depth_ros.datasets import read_spec
    from vrd_depth_ros.papers.depth_relations.study import Plan, Study
    from vrd_depth_ros.papers.depth_relations.tables import changes_plot, tables
    from vrd_depth_ros.training import processes

    steps = depth_steps or Plan.depth_steps
    plan = Plan(size, encoder, tuple(options or ()), steps, epoch, seed, published)
    figures, plot = (Output(out / name, "train paper") for name in ("tables.json", "changes.png"))
    frames, training = read_all([rgbd, data])
    study = Study(out, frames, training, read_spec(scored, "test"), plan)
    kinds = [kind.strip().lower() for kind in f"alexnet,{extractors}".split(",")]
    results = dict(study.results(list(dict.fromkeys(kinds))))
    if processes.rank() == 0:
        show(tables(results), figures)
        plot.write(changes_plot(results))
        typer.echo(f"Wrote the bundle {out / 'alexnet'} and the plot {plot.path}.")


@app.command()
def paper_classes(
    data: Annotated[str, typer.Option(metavar=SPEC, help="Boxes to learn relations from.")],
    scored: Annotated[str, typer.Option(metavar=SPEC, help="Boxes to score on.")],
    out: Annotated[Path, typer.Option(help="The folder for the table.")],
    steps: Steps = None,
    rate: Rate = None,
    seed: Seed = 0,
) -> None:
    """Train the first paper's rows that need no pictures, and print them."""
    from dataclasses import replace

    from vrd_depth_ros.datasets import read_spec
    from vrd_depth_ros.papers.depth_relations.tables import tables
    from vrd_depth_ros.papers.depth_relations.without_pictures import results_without_pictures
    from vrd_depth_ros.training import processes
    from vrd_depth_ros.training.schedules import published_schedule

    figures, (training,) = Output(out / "tables.json", "train paper-classes"), read_all([data])
    usual = published_schedule("relations", len(training.scenes))
    schedule = replace(usual, steps=steps or usual.steps, rate=rate or usual.rate, seed=seed)
    results = dict(results_without_pictures(training, read_spec(scored, "test"), schedule, out))
    if processes.rank() == 0:
        show(tables(results), figures)
