"""`vrd-depth image`: depth and a scene graph for one picture."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vrd_depth_ros.cli.options import Params, ParamsFile, settings_from
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.outputs import Output

if TYPE_CHECKING:
    from vrd_depth_ros.api import Result
    from vrd_depth_ros.detections.detection import Detection

_OUTPUTS = ("graph.json", "graph.dot", "depth.png", "depth_colour.png", "overlay.png")


def image(
    file: Annotated[Path, typer.Argument(help="A picture: JPEG, PNG or similar.")],
    out: Annotated[Path, typer.Option(help=f"The folder for {', '.join(_OUTPUTS)}.")],
    detections: Annotated[
        Path | None,
        typer.Option(
            help="A JSON list of {label, score, box}, with boxes as [x0, y0, x1, y1] on the "
            "picture as a viewer shows it. Without it, the bundled detector finds the objects."
        ),
    ] = None,
    camera_info: Annotated[
        Path | None, typer.Option(help="The camera's calibration as YAML, for 3D positions.")
    ] = None,
    detector: Annotated[
        str, typer.Option(help="Another transformers detection model, by hub name or folder.")
    ] = "",
    params: Params = None,
    params_file: ParamsFile = None,
) -> None:
    """Write the depth, scene graph and overlay of one picture, and print its relations."""
    from vrd_depth_ros.backends.choice import means_openvino
    from vrd_depth_ros.camera.calibration_files import read_camera
    from vrd_depth_ros.camera.pictures import read_picture
    from vrd_depth_ros.detections.files import read_detections
    from vrd_depth_ros.detector import open_detector

    settings = settings_from(params, params_file)
    if detections and detector:
        raise InputError("Give either --detections or --detector, not both.")
    output = Output(out, "image", _OUTPUTS, [file, detections, camera_info, params_file])
    rgb = read_picture(file)
    height, width = rgb.shape[:2]
    rectified = settings.image_geometry == "rectified"
    camera = read_camera(camera_info, width, height, rectified) if camera_info else None
    given = read_detections(detections) if detections else None

    def detect() -> list["Detection"]:
        return open_detector(detector, settings=settings).detect(rgb, settings.image_rotation)

    # Loading is most of the time, and takes one core. PyTorch and CUDA must load one at a time.
    with ThreadPoolExecutor(1) as pool:
        alongside = given is None and not detector and means_openvino(settings.backend)
        found = pool.submit(detect).result if alongside else detect
        from vrd_depth_ros.api import Model

        with Model(settings=settings) as model:
            result = model.process(rgb, found() if given is None else given, camera=camera)
    with output.staged() as folder:
        _write(result, folder)
    for notice in result.notices.values():
        typer.echo(f"note: {notice}", err=True)
    graph = result.graph
    for sentence in graph.sentences():
        typer.echo(sentence)
    typer.echo(f"Wrote {len(graph.objects)} objects and {len(graph.relations)} relations to {out}")


def _write(result: "Result", out: Path) -> None:
    from vrd_depth_ros.camera.pictures import write_picture
    from vrd_depth_ros.camera.sensor_depth import to_millimetres
    from vrd_depth_ros.drawing.colours import colour_depth

    graph, dot, depth, depth_colour, overlay = (out / name for name in _OUTPUTS)
    graph.write_text(f"{result.to_json()}\n", "utf-8")
    dot.write_text(result.to_dot(), "utf-8")
    write_picture(depth, to_millimetres(result.depth))
    write_picture(depth_colour, colour_depth(result.depth))
    write_picture(overlay, result.overlay())
