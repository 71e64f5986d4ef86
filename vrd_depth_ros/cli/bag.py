"""`vrd-depth bag`: turn a labelled dataset or an RGB-D folder into a bag with truth."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Overwrite, Storage
from vrd_depth_ros.core.outputs import EVERYTHING, Output


def bag(
    data: Annotated[
        str, typer.Option(metavar="DIR[:SPLIT]", help="A dataset; by default its evaluation split.")
    ],
    out: Annotated[Path, typer.Option(metavar="BAG", help="The folder to write.")],
    rate: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=1000,
            help="Frames a second. The default is too slow for tracking to link unrelated "
            "pictures; give a video its own rate.",
        ),
    ] = 0.5,
    ground: Annotated[
        bool, typer.Option("--ground", help="Write the tf of the ground in the measured depth.")
    ] = False,
    storage: Storage = "mcap",
    overwrite: Overwrite = False,
) -> None:
    """Write a dataset's pictures, boxes, graphs and depth as a bag for `replay` or the node."""
    from vrd_depth_ros.datasets.formats import parse_spec, read_spec
    from vrd_depth_ros.replay.bag_writer import check_storage
    from vrd_depth_ros.replay.dataset_bag import write_dataset_bag
    from vrd_depth_ros.replay.relation_score import RECALL_PARAMETERS

    check_storage(storage, out)
    output = Output(out, "bag", EVERYTHING, [parse_spec(data)[0]], overwrite)
    dataset = read_spec(data, "test")
    count = write_dataset_bag(dataset, output, rate, storage, ground)
    command = f"vrd-depth replay {shlex.quote(str(out))}"
    if any(scene.relations for scene in dataset.scenes):
        command += f" {RECALL_PARAMETERS}"
    elif any(len(scene.order) for scene in dataset.scenes):
        command += " -p tracking:=false -p max_depth_order:=32640"
    typer.echo(
        f"Wrote {count} frames of {dataset.kind}:{dataset.split}. Score them with:\n{command}"
    )
