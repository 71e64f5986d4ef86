"""`vrd-depth bench`."""

from collections.abc import Collection
from functools import partial
from typing import Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, json_option, settings_from, show
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.detections.detection import MAX_OBJECTS


def bench(
    size: Annotated[
        list[str] | None, typer.Option(help="vga, 1080p or 4k; repeatable. All by default.")
    ] = None,
    objects: Annotated[
        list[int] | None,
        typer.Option(min=0, max=MAX_OBJECTS, help="Repeatable. 0, 5, 20, 100 and 256 by default."),
    ] = None,
    interface: Annotated[
        list[str] | None,
        typer.Option(help="messages, python, replay or live; repeatable. All by default."),
    ] = None,
    summary: Annotated[
        bool,
        typer.Option(
            "--summary", help="Time only the cases behind the headline figures, in a few minutes."
        ),
    ] = False,
    frames: Annotated[
        int | None, typer.Option(min=1, help="Timed frames in each case: 100, or 30 in a summary.")
    ] = None,
    peer: Annotated[
        bool, typer.Option(help="Time Depth Anything V2 Small and the arithmetic ceiling too.")
    ] = True,
    against: Annotated[
        str, typer.Option(metavar="BUNDLE", help="Also time this bundle, at VGA with 20 objects.")
    ] = "",
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="PICTURES",
            help="Compare the bundled detector with PyTorch's on a folder or a video. Without "
            "--summary, nothing else is timed.",
        ),
    ] = None,
    json: Annotated[Output | None, json_option("bench")] = None,
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Time each stage and each interface on this machine."""
    from vrd_depth_ros.tools.benchmark.cases import HEADLINE, OBJECTS, SIZES, Case
    from vrd_depth_ros.tools.benchmark.detector import compare_detectors
    from vrd_depth_ros.tools.benchmark.suite import INTERFACES, run_benchmark
    from vrd_depth_ros.tools.benchmark.summary import FRAMES, PLAN, add_detector
    from vrd_depth_ros.tools.camera_sources import open_source

    settings = settings_from(params, params_file)
    frames = frames or (FRAMES if summary else 100)
    progress = partial(typer.echo, err=True)
    if summary:
        if size or objects or interface:
            raise InputError(
                "--summary has its own cases. Leave out --size, --objects and --interface."
            )
        if detector:
            open_source(detector)  # Refuses a wrong name now, and not after minutes.
        report = run_benchmark(settings, PLAN, frames, peer, against, progress)
        add_detector(report, settings, detector or "", frames, progress)
        show(report, json)
        return
    if detector is not None:
        show(compare_detectors(settings, detector, frames), json)
        return
    counts = sorted(set(objects or OBJECTS))
    cases = [Case(name, count) for name in _chosen("--size", size, SIZES) for count in counts]
    wanted = _chosen("--interface", interface, INTERFACES)
    if against and HEADLINE not in cases:
        raise InputError("--against compares VGA with 20 objects. Include those.")
    show(
        run_benchmark(settings, dict.fromkeys(wanted, cases), frames, peer, against, progress), json
    )


def _chosen(option: str, given: list[str] | None, known: Collection[str]) -> list[str]:
    names = {name.lower() for name in given or known}
    if unknown := names.difference(known):
        raise InputError(f"{option} {min(unknown)} is not one of: {', '.join(known)}.")
    return [name for name in known if name in names]
