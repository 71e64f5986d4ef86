"""Every parameter, declared once for the node, the command line, Python and the manual."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.settings.parameter import Parameter, declare


@dataclass(frozen=True)
class Settings:
    """The parameters' values, checked at construction."""

    # The model and its runtime.
    model: str = declare("", "A model bundle's folder; empty for the default bundle.")
    backend: str = declare(
        "auto",
        "The runtime; auto picks the fastest that works.",
        choices=("auto", "tensorrt", "openvino", "torch"),
    )
    precision: str = declare(
        "auto",
        "The networks' arithmetic; auto picks the fastest that passes the reference check.",
        choices=("auto", "fp32", "fp16", "bf16", "int8"),
    )
    threads: int = declare(0, "CPU threads for the networks; 0 uses every core.", limits=(0, 1024))

    # Inputs.
    labels: str = declare(
        "", "The names of the detector's class indices: coco80, coco91, voc, voc20 or a file."
    )
    image_rotation: int = declare(
        0,
        "Degrees to turn the image clockwise to make it upright. Outputs stay in the camera's "
        "own pixels and frame.",
        choices=(0, 90, 180, 270),
        live=True,
    )
    min_detection_score: float = declare(
        0.0, "Detections that score less are left out.", limits=(0, 1), live=True
    )
    max_rate: float = declare(
        0.0, "The most frames to process in a second; 0 for no limit.", limits=(0, 1000), live=True
    )
    image_geometry: str = declare(
        "auto",
        "Whether the image is raw (K with D) or rectified (P); auto takes a topic with `rect` in "
        "its name for rectified.",
        choices=("auto", "raw", "rectified"),
        live=True,
    )
    optical_frame: str = declare(
        "",
        "The camera's optical frame (z forward), which the outputs carry; empty for the image's "
        "own frame_id.",
        live=True,
    )
    detection_frame: str = declare(
        "", "A frame_id to accept on detections besides the image's own.", live=True
    )
    odom_frame: str = declare(
        "odom", "The continuous tf frame that gives the camera's motion.", live=True
    )
    world_frame: str = declare(
        "",
        "The world graph's frame, in replay and in the world node; empty for `map` if tf reaches "
        "it, or else odom_frame.",
    )
    ground_frame: str = declare(
        "base_footprint",
        "A tf frame whose z = 0 plane is the floor, the road or the work table.",
        live=True,
    )
    camera_height: float = declare(
        0.0,
        "Metres from that plane to the camera, for a robot with no tf; 0 takes it from tf.",
        limits=(0, 1000),
        live=True,
    )
    sensor_depth_unit: float = declare(
        0.001, "The metres in one step of 16-bit sensor depth.", limits=(1e-6, 1), live=True
    )
    box_mapping: str = declare(
        "none",
        "How the image was fitted to the detector's input, if boxes are in that input's pixels.",
        choices=("none", "stretch", "letterbox", "letterbox_top_left", "crop"),
        live=True,
    )
    detector_width: int = declare(
        640, "The width of the detector's input, for box_mapping.", limits=(1, 65_535), live=True
    )
    detector_height: int = declare(
        640, "The height of the detector's input, for box_mapping.", limits=(1, 65_535), live=True
    )
    normalized_boxes: bool = declare(False, "Boxes are shares from 0 to 1, not pixels.", live=True)

    # Pairing.
    pairing: str = declare(
        "stamp",
        "Give detections the image with their stamp, or the latest image when they arrive.",
        choices=("stamp", "latest"),
        live=True,
    )
    pairing_window: float = declare(
        1.5, "Seconds that detections may lag or lead their image.", limits=(0, 60), live=True
    )
    pairing_tolerance: float = declare(
        0.0001,
        "Seconds that a detection's stamp may differ from its image's; the nearest image wins.",
        limits=(0, 10),
        live=True,
    )
    detection_offset: float = declare(
        0.0,
        "Seconds that the detector's clock is ahead of the camera's.",
        limits=(-1e10, 1e10),
        live=True,
    )
    pairing_memory: int = declare(
        256,
        "Megabytes of images and depth kept for late detections.",
        limits=(1, 65_536),
        live=True,
    )
    sensor_depth_tolerance: float = declare(
        0.02,
        "Seconds that sensor depth's stamp may differ from the image's; the nearest wins.",
        limits=(0, 10),
        live=True,
    )

    # The graph.
    min_relation_score: float = declare(
        0.1,
        "Relations that score less are not published; 0 publishes each pair's best, true or not.",
        limits=(0, 1),
        live=True,
    )
    min_confidence: float = declare(
        0.5,
        "Relations that are less likely to be true are not published, and do not answer a query.",
        limits=(0, 1),
        live=True,
    )
    max_relations: int = declare(
        50, "The most relations in a graph.", limits=(0, 100_000), live=True
    )
    predicates_per_pair: int = declare(
        1, "The most predicates for one ordered pair of objects.", limits=(1, 1000), live=True
    )
    predicates: tuple[str, ...] = declare(
        (), "Publish only these predicates; empty for all of the model's.", live=True
    )
    max_depth_order: int = declare(
        100, "The most depth order entries in a graph.", limits=(0, 32_640), live=True
    )
    tracking: bool = declare(
        True, "Keep object ids across frames, and steady the relations.", live=True
    )
    track_memory: float = declare(
        1.5, "Seconds that an undetected object keeps its id.", limits=(0, 60), live=True
    )
    settle_time: float = declare(
        0.4,
        "Seconds that a relation must be present, or absent, before the graph shows the change.",
        limits=(0, 10),
        live=True,
    )
    query_max_age: float = declare(
        2.0,
        "Seconds after which the latest graph is too old to answer a query.",
        limits=(0, 3600),
        live=True,
    )

    # Depth.
    fill_depth_holes: bool = declare(
        False, "Fill the holes in sensor depth from the prediction, scaled to match.", live=True
    )
    outdoor_check: bool = declare(
        True,
        "Publish NaN in place of predicted metres that are too uncertain: outdoors, in close-ups, "
        "and in blank or blurred pictures, unless a cue gives the scale.",
        live=True,
    )
    point_stride: int = declare(
        4, "The point cloud takes every Nth pixel of every Nth row.", limits=(1, 64), live=True
    )

    # The node.
    autostart: bool = declare(
        True, "The node configures and activates itself; false leaves that to a lifecycle manager."
    )

    def __post_init__(self) -> None:
        for name, parameter in PARAMETERS.items():
            object.__setattr__(self, name, parameter.check(getattr(self, name)))

    def updated(self, values: Mapping[str, object]) -> "Settings":
        """Return a copy with these values, each of its parameter's type or the text of one."""
        changes = {find_parameter(name).name: value for name, value in values.items()}
        return replace(self, **changes)  # type: ignore[arg-type]


PARAMETERS: dict[str, Parameter] = {
    declared.name: Parameter(declared.name, getattr(Settings, declared.name), **declared.metadata)
    for declared in fields(Settings)
}


def find_parameter(name: str) -> Parameter:
    """Return the parameter of this name, in any letter case."""
    key = name.strip().lower()
    if key in PARAMETERS:
        return PARAMETERS[key]
    close = difflib.get_close_matches(key, PARAMETERS, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(PARAMETERS)}."
    raise InputError(f"There is no parameter {name!r}. {hint}")


def parameter_table() -> str:
    """Return the manual's table of parameters, as Markdown."""
    rows = ["| Parameter | Default | Values | Changes at run time | Meaning |", "|---" * 5 + "|"]
    for parameter in PARAMETERS.values():
        default = "empty" if parameter.default in ("", ()) else f"`{parameter.default}`".lower()
        live = "yes" if parameter.live else "no"
        cells = (f"`{parameter.name}`", default, parameter.allowed, live, parameter.description)
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
