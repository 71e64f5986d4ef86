"""The Python interface: load a model, pass a picture and boxes, get depth and a graph."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vrd_depth_ros.backends import open_runner
from vrd_depth_ros.camera.frame import checked_frame, with_anchors
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.point_cloud import point_cloud
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.core.errors import InputError, ModelError, VrdDepthError
from vrd_depth_ros.detections.box_mapping import misfit
from vrd_depth_ros.detections.detection import SKIP_REASONS, Detection, box_array
from vrd_depth_ros.detections.labels import class_index, load_vocabulary, normalise_label
from vrd_depth_ros.drawing.graphviz import graph_to_dot
from vrd_depth_ros.drawing.overlay import draw_overlay
from vrd_depth_ros.graph.json_lines import graph_to_json
from vrd_depth_ros.graph.query import ask, unseen
from vrd_depth_ros.graph.scene_graph import (
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    UprightBox,
)
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.model.heads import load_heads
from vrd_depth_ros.model.runner import SLOTS
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Observation, Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.settings.parameter import Value
from vrd_depth_ros.tracking.tracker import Tracker
from vrd_depth_ros.world.graph import Answer, Found, WorldGraph, WorldObject
from vrd_depth_ros.world.view import View, view_of
from vrd_depth_ros.world.world import World

__all__ = [
    "Answer",
    "Camera",
    "DepthOrder",
    "DepthSource",
    "Detection",
    "Found",
    "InputError",
    "Model",
    "ModelError",
    "Order",
    "Relation",
    "Result",
    "SceneGraph",
    "SceneObject",
    "Settings",
    "UprightBox",
    "View",
    "VrdDepthError",
    "World",
    "WorldGraph",
    "WorldObject",
    "open_pipeline",
]
_IN_PIXELS = Settings()
"""`process` takes boxes in the picture's pixels, whatever the settings' `box_mapping` is."""


def open_pipeline(settings: Settings, slots: int = SLOTS) -> Pipeline:
    """Load the model and backend that the settings name. The caller closes the pipeline."""
    bundle = open_bundle(settings.model)
    runner = open_runner(bundle, settings.backend, settings.precision, settings.threads, slots)
    with ExitStack() as on_failure:
        on_failure.callback(runner.close)
        pipeline = Pipeline(runner, bundle.manifest, settings, load_heads(bundle))
        on_failure.pop_all()
    return pipeline


@dataclass(frozen=True, eq=False)
class Result:
    """What a model makes of one picture. Large outputs are computed when they are asked for."""

    graph: SceneGraph
    notices: dict[str, str]
    """Why depth, positions or detections are missing, with the remedy, by a stable key."""
    _observation: Observation
    _settings: Settings

    @property
    def _encoded(self) -> EncodedFrame:
        return self._observation.encoded

    @cached_property
    def view(self) -> View:
        """What this picture alone shows, for `World.update`."""
        return view_of(self._observation)

    @cached_property
    def depth(self) -> Floats:
        """Metres at the picture's size, with NaN where they are unknown."""
        return self._encoded.depth

    def query(
        self,
        subject: str = "*",
        predicate: str = "*",
        target: str = "*",
        min_score: float | None = None,
        surfaces: bool = False,
    ) -> list[Relation]:
        """Return the matches of a pattern such as ("cup", "on", "*"), the likeliest first.

        `min_score` is the lowest confidence that counts. Indices are into `graph.things`, and stay
        within `graph.objects` unless a surface is named, or `surfaces` lets `*` stand for them.
        """
        lowest = self._settings.min_confidence if min_score is None else min_score
        return ask(self.graph, subject, predicate, target, lowest, surfaces)

    def sees(self, thing: str) -> bool:
        """Tell whether a label or an id is there to judge, without which no match is not a no."""
        return not unseen(self.graph, thing)

    def points(self) -> NDArray[np.void]:
        """Return the point cloud, with the fields x, y, z and rgb, thinned by `point_stride`."""
        points = point_cloud(self._encoded.frame, self.depth, self._settings.point_stride)
        if points is None:
            raise InputError("A point cloud needs intrinsics. Pass `camera` to `process`.")
        return points

    def overlay(self) -> Pixels:
        """Return the picture with the graph drawn on it, as RGB."""
        return draw_overlay(self._encoded.frame.rgb, self.graph)

    def to_json(self, indent: int | None = None) -> str:
        """Return the graph in the format of `graph.json`; on one line unless indented."""
        return graph_to_json(self.graph, indent=indent)

    def to_dot(self) -> str:
        """Return the graph in Graphviz's DOT language."""
        return graph_to_dot(self.graph)


class Model:
    """A loaded model, for one thread at a time. The keywords are the node's parameters."""

    def __init__(
        self,
        model: str | Path = "",
        settings: Settings | None = None,
        **parameters: Value | list[str],
    ) -> None:
        named = {"model": model} if model else {}
        settings = (settings or Settings()).updated(parameters | named)
        self._vocabulary = load_vocabulary(settings.labels)
        self._pipeline = open_pipeline(settings, slots=1)
        self._scale, self._tracker = ScaleEstimator(), Tracker()
        self._closed = False

    @property
    def predicates(self) -> tuple[str, ...]:
        """The relations that it can name."""
        return self._pipeline.manifest.predicates

    @property
    def backend(self) -> str:
        """The runtime, device and precision in use, and why."""
        return self._pipeline.runner.description

    def process(
        self,
        rgb: ArrayLike,
        detections: Iterable[Detection] = (),
        *,
        camera: Camera | None = None,
        sensor_depth: ArrayLike | None = None,
        stamp_ns: int | None = None,
        frame_id: str = "camera",
        pose: ArrayLike | None = None,
        camera_height: float | None = None,
        points: ArrayLike | None = None,
    ) -> Result:
        """Return the depth and graph of a uint8 picture, RGB or grey.

        `sensor_depth` is aligned with the picture, in metres, or if it is uint16 in steps of
        `sensor_depth_unit`, which are millimetres by default.
        Pictures with a `stamp_ns` are a video, and are tracked; each one without stands alone.

        The rest give the scale, and need `camera`. `pose` is the [4, 4] optical frame in a world
        whose z is up, `camera_height` is in metres above the ground, and `points` are a laser's
        [N, 3] hits in the optical frame.
        """
        if self._closed:
            raise ModelError("This model has been closed. Load another.")
        settings = self._pipeline.settings
        frame, notices = checked_frame(
            int(stamp_ns or 0), frame_id, rgb, camera, sensor_depth, settings.sensor_depth_unit
        )
        named = [self._named(detection, notices) for detection in detections]
        if misfit(box_array(named).astype(np.float64), frame.size, _IN_PIXELS):
            notices["boxes_do_not_fit"] = (
                f"The boxes do not fit the {frame.size[0]}x{frame.size[1]} picture. Give each as "
                "(x0, y0, x1, y1) in its pixels, not normalised or in the detector's pixels."
            )
        if camera_height is not None:
            settings = settings.updated({"camera_height": camera_height})
        frame = with_anchors(frame, pose, settings.camera_height, points)
        scale = ScaleEstimator() if stamp_ns is None else self._scale
        encoded = scale.update(self._pipeline.encode(frame))
        observation = self._pipeline.observe(encoded, named)
        graph = observation.graph
        if stamp_ns is not None:
            graph = self._tracker.update(observation, self._pipeline.settings)
        for reason, count in graph.skipped.items():
            notices[reason] = f"Left out {count} of the detections: {SKIP_REASONS[reason]}."
        return Result(graph, encoded.notices | notices, observation, settings)

    def reset(self) -> None:
        """Forget the scale and the tracked objects, before another video."""
        self._scale.reset()
        self._tracker.reset()

    def close(self) -> None:
        """Free the runtime's memory. Results stay usable."""
        if not self._closed:
            self._closed = True
            self._pipeline.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _named(self, detection: Detection, notices: dict[str, str]) -> Detection:
        """Return a caller's detection in plain types, with its class index turned into a name."""
        try:
            x0, y0, x1, y1 = map(float, detection.box)
            label, score = _text(detection.label), float(detection.score)
            track_id = _text(detection.track_id)
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Expected Detection(label, score, (x0, y0, x1, y1)), not {detection!r:.80}."
            ) from error
        # ros_deep_learning writes an index as the character with that code.
        index = ord(label) if len(label) == 1 and not label.isprintable() else class_index(label)
        label = normalise_label(label) if index is None else self._vocabulary.get(index, "")
        if index is not None and not label:
            notices["unknown_class"] = (
                f"The class index {index} has no name, so its class counts as unknown. Set the "
                "parameter `labels` to the detector's vocabulary: coco80, coco91, voc, or a file."
            )
        return Detection(label, score, (x0, y0, x1, y1), track_id, detection.index)


def _text(value: object) -> str:
    """Return a name or a number as text, also one that a detector gives as a tensor."""
    plain = value.item() if hasattr(value, "item") else value
    return "" if plain is None else str(plain)
