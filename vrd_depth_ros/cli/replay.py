"""`vrd-depth replay`: run every frame of a bag, and score the run."""

from pathlib import Path
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Overwrite, Params, ParamsFile, Storage, settings_from

Topic = Annotated[
    str,
    typer.Option(metavar="TOPIC", help="By default the one that fits; `none` to do without."),
]
Names = list[str] | None


def replay(
    bag: Annotated[Path, typer.Argument(help="A bag's folder, or an .mcap, .db3 or .bag file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="BAG", help="Write the node's topics to this folder.")
    ] = None,
    jsonl: Annotated[Path | None, typer.Option(help="Write each graph as a JSON line.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write metrics, plots and pictures.")
    ] = None,
    json: Annotated[Path | None, typer.Option("--json", help="Write the metrics.")] = None,
    pictures: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write pictures with their graphs, to correct and train on."
        ),
    ] = None,
    world: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the final world graph. It needs tf.")
    ] = None,
    truth: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="True graphs: a SceneGraph topic, a JSON lines file, or a bag."
        ),
    ] = "",
    floors: Annotated[
        Names, typer.Option("--min", metavar="METRIC=VALUE", help="Fail below this; repeatable.")
    ] = None,
    ceilings: Annotated[
        Names, typer.Option("--max", metavar="METRIC=VALUE", help="Fail above this; repeatable.")
    ] = None,
    detect: Annotated[
        bool | None,
        typer.Option(
            "--detect/--no-detect",
            help="Use the bundled detector. By default only if the bag has no detections and "
            "--jsonl, --pictures, --world or --truth needs graphs.",
        ),
    ] = None,
    detector: Annotated[str, typer.Option(help="Detect with this transformers model.")] = "",
    image_topic: Topic = "",
    camera_info_topic: Topic = "",
    detections_topic: Topic = "",
    label_info_topic: Topic = "",
    scan_topic: Topic = "",
    sensor_depth_topic: Annotated[
        str, typer.Option(metavar="TOPIC", help="Measured depth to use in place of predicted.")
    ] = "",
    truth_depth_topic: Annotated[
        str, typer.Option(metavar="TOPIC", help="Measured depth to score the predicted against.")
    ] = "",
    record: Annotated[
        Names,
        typer.Option(
            metavar="OUTPUT",
            help="An output for --out, such as scene_graph, or `all`; repeatable. By default all "
            "but points, overlay and view.",
        ),
    ] = None,
    storage: Storage = "mcap",
    overwrite: Overwrite = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")] = False,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Run every frame of a bag as the node would, and score the run. Needs no ROS."""
    from vrd_depth_ros.replay import run
    from vrd_depth_ros.replay.interrupts import EXIT_INTERRUPTED
    from vrd_depth_ros.replay.request import RECORDED, Request
    from vrd_depth_ros.replay.scorecard import METRICS
    from vrd_depth_ros.replay.summary import Threshold
    from vrd_depth_ros.replay.topics import Topics
    from vrd_depth_ros.stream.allocator import reuse_large_blocks
    from vrd_depth_ros.stream.outputs import TOPICS

    request = Request(
        bag=bag,
        settings=settings_from(params, params_file),
        topics=Topics(
            image=image_topic,
            camera_info=camera_info_topic,
            detections=detections_topic,
            label_info=label_info_topic,
            sensor_depth=sensor_depth_topic,
            truth_depth=truth_depth_topic,
            scan=scan_topic,
        ),
        truth=truth,
        thresholds=tuple(
            Threshold.parse(option, text, METRICS)
            for option, texts in (("--min", floors), ("--max", ceilings))
            for text in texts or ()
        ),
        detect=detect,
        detector=detector,
        out=out,
        record=tuple(TOPICS if "all" in (record or ()) else record or RECORDED),
        storage=storage,
        jsonl=jsonl,
        pictures=pictures,
        json=json,
        report=report,
        world=world,
        overwrite=overwrite,
        params_file=params_file,
    )
    reuse_large_blocks()
    summary = run.replay(request, quiet)
    typer.echo(summary.to_text())
    for warning in summary.warnings:
        typer.echo(f"warning: {warning}", err=True)
    if summary.interrupted:
        typer.echo("Interrupted. New outputs are complete up to this point.", err=True)
        raise typer.Exit(EXIT_INTERRUPTED)
    for failure in summary.failures:
        typer.echo(f"error: {failure}", err=True)
    if summary.failures:
        raise typer.Exit(1)
