"""`make demo`: a camera, the bundled detector and the node, each in a process of its own."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from std_srvs.srv import Trigger

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.cli.options import Params, settings_from
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.nodes import detector_node
from vrd_depth_ros.settings import PARAMETERS, Settings
from vrd_depth_ros.tools import camera_node
from vrd_depth_ros.tools.camera_sources import open_source
from vrd_depth_ros.tools.demo.cup import ask_where, look_and_turn
from vrd_depth_ros.tools.demo.processes import Nodes
from vrd_depth_ros.tools.demo.viewer import View, Viewer
from vrd_depth_ros.tools.loopback import loopback_domain
from vrd_depth_ros.tools.probe import START_TIMEOUT, Probe

# On a CPU the detector may be seconds behind, and needs the cores that depth would take.
_SLOW_DETECTOR = Settings(pairing_window=60.0, max_rate=5.0)
_LAST_GRAPH_SECONDS = 3.0
_FILES = ("nodes.log", "[0-9][0-9][0-9]*-*.jpg")


def demo(
    source: Annotated[str, typer.Option(help=camera_node.SOURCE.description)] = "",
    detector: Annotated[str, typer.Option(help=detector_node.MODEL.description)] = "",
    calibration: Annotated[str, typer.Option(help=camera_node.CALIBRATION.description)] = "",
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("out/demo"),
    params: Params = None,
) -> None:
    """Play pictures through the node, print its triples and save what it draws."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    saved = 0
    try:
        photographs = open_source(source).rate is None
        settings = settings_from(params, base=_SLOW_DETECTOR.updated({"tracking": not photographs}))
        changed = {k: v for k, v in asdict(settings).items() if v != PARAMETERS[k].default}
        output = Output(out, "make demo", _FILES, [source, calibration])
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(output.staged(keep_partial=True))
            cleanup.enter_context(suppress(KeyboardInterrupt))
            cleanup.enter_context(loopback_domain())
            probe = cleanup.enter_context(Probe())
            nodes = Nodes(folder / "nodes.log")
            output.complete = not output.earlier
            cleanup.callback(nodes.stop)
            typer.echo(f"Starting the nodes, whose log will be {out / 'nodes.log'}.", err=True)
            typer.echo("The first run downloads the pretrained models and compiles them.", err=True)
            nodes.start("nodes.depth_node", changed)
            nodes.start(
                "nodes.detector_node",
                {"model": detector}
                | {name: getattr(settings, name) for name in detector_node.SHARED_PARAMETERS},
            )
            listeners = partial(camera_node.count_listeners, probe.node, "/image")
            nodes.wait(lambda: listeners() >= 2, "the nodes to start", START_TIMEOUT)
            viewer = Viewer(probe)
            nodes.start(
                "tools.camera_node",
                {"source": source, "calibration": calibration, "hold": 0, "subscribers": 2},
            )
            views = _photographs(probe, nodes, viewer) if photographs else _video(nodes, viewer)
            if shows_world := not (source or calibration):
                views = chain(views, look_and_turn(probe, nodes, viewer))
            for name, view in views:
                typer.echo(f"{name}: {view.describe()}")
                write_picture(folder / f"{saved + 1:03}-{name}.jpg", view.picture())
                saved += 1
                # Ctrl-C is the only end that a live camera has.
                output.complete |= not photographs
            if shows_world:
                typer.echo(ask_where(probe))
            output.complete = True
    except KeyboardInterrupt:
        pass
    except (VrdDepthError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from error
    if saved and output.complete:
        typer.echo(f"Pictures of boxes, relations and depth (red is near) are in {out.absolute()}.")


def _photographs(probe: Probe, nodes: Nodes, viewer: Viewer) -> Iterator[tuple[str, View]]:
    """Step the camera, so that each photograph gets its graph however slow the machine is."""
    client = probe.node.create_client(Trigger, f"{camera_node.NAME}/next")
    nodes.wait(client.service_is_ready, "the camera")
    while True:
        answer = client.call_async(Trigger.Request())
        nodes.wait(answer.done, "the next picture")
        if not answer.result().success:
            return
        name, shown = answer.result().message, time.time_ns()
        yield name, nodes.wait(partial(viewer.take, shown), f"the graph of {name}")


def _video(nodes: Nodes, viewer: Viewer) -> Iterator[tuple[str, View]]:
    """Give the first view and each change of the triples, until the camera ends."""
    triples, last_view = None, math.inf

    def finished() -> bool:
        return (
            nodes.ended("tools.camera_node") and time.monotonic() > last_view + _LAST_GRAPH_SECONDS
        )

    while isinstance(view := nodes.wait(lambda: viewer.take() or finished(), "a graph"), View):
        last_view = time.monotonic()
        now = {(first.id, name, second.id) for first, name, second, _ in view.graph.triples()}
        if now != triples:
            triples = now
            yield "frame", view


if __name__ == "__main__":
    typer.run(demo)
