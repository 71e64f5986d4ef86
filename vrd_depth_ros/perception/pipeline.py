"""The per-frame pipeline of the node, replay, evaluation and the Python interface."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.rotation import as_shares, turn, turn_boxes, turn_size
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import Detection, box_array, clean_detections
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.graph.predicate_words import find_predicates
from vrd_depth_ros.graph.ranking import rank_depth_order, rank_relations
from vrd_depth_ros.graph.scene_graph import Evidence, SceneGraph, SceneObject
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import Meanwhile, PairScores, Runner, idle, network_input
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.objects import locate
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tracking.smoothing import Smoother
from vrd_depth_ros.tracking.tracker import Tracker, untracked_ids

__all__ = ["SLOTS", "EncodedFrame", "Pipeline"]

SLOTS = 32
"""The feature maps that a runner keeps: a second of frames at 30 Hz."""

_OUTDOOR = 0.5


class Pipeline:
    """Encodes frames into slots, and relates detections in them.

    One thread at a time runs it; any thread may replace `settings`.
    """

    def __init__(self, runner: Runner, manifest: Manifest, settings: Settings) -> None:
        self.runner = runner
        self.manifest = manifest
        self.settings = settings
        self._tracker = Tracker()
        self._smoother = Smoother()
        self._stamp_ns: int | None = None
        self._context: object = None

    @property
    def settings(self) -> Settings:
        """The settings from the next call on. Assigning refuses predicates that the model lacks."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self.check(settings)
        self._settings = settings

    def check(self, settings: Settings) -> None:
        """Raise if the settings do not suit the model."""
        find_predicates(settings.predicates, self.manifest.predicates)

    def reset(self) -> None:
        """Forget the tracked objects and their relations."""
        self._tracker.reset()
        self._smoother.reset()
        self._stamp_ns = None

    def close(self) -> None:
        """Free the runner."""
        self.runner.close()

    def encode(self, frame: Frame, slot: int = 0) -> EncodedFrame:
        """Run the image network, replacing the features in the slot."""
        settings, spec = self.settings, self.manifest.depth
        rotation = settings.image_rotation
        small = network_input(frame.rgb, turn_size(self.manifest.input_size, rotation))
        outputs = self.runner.encode(turn(small, rotation), slot)
        scale = spec.scale(None if frame.camera is None else frame.camera.lens)
        outdoor = settings.outdoor_check and outputs.outdoor > _OUTDOOR
        return EncodedFrame(
            frame,
            slot,
            rotation,
            prediction=turn(outputs.depth, -rotation) * np.float32(scale),
            is_metric=spec.kind == "metric" and not outdoor,
            outdoor=outdoor,
            fill_holes=settings.fill_depth_holes,
            notices=self._notices(frame, outdoor, settings.fill_depth_holes),
        )

    def relate(self, encoded: EncodedFrame, detections: Iterable[Detection]) -> SceneGraph:
        """Return the graph of a frame whose features are still in its slot."""
        settings, frame, predicates = self.settings, encoded.frame, self.manifest.predicates
        usable, skipped = clean_detections(detections, frame.size, settings.min_detection_score)
        pixels = box_array(usable)
        boxes = as_shares(pixels, frame.size)
        if settings.tracking:
            elapsed = self._advance(frame, settings)
        else:
            self._context = None

        @cache
        def objects() -> tuple[SceneObject, ...]:
            if settings.tracking:
                ids = self._tracker.update(usable, boxes, elapsed, settings.track_memory)
            else:
                ids = untracked_ids(usable)
            return locate(encoded, usable, ids, boxes)

        labels = [each.label for each in usable]
        scores = self.score(encoded, labels, pixels, frame.size, meanwhile=objects)
        upright = turn_boxes(boxes, encoded.rotation)
        graph = SceneGraph(
            frame.stamp_ns,
            frame.frame_id,
            objects(),
            tuple(rank_relations(scores, predicates, settings)),
            tuple(rank_depth_order(scores, settings.max_depth_order)),
            skipped,
            (
                Evidence(
                    frame.stamp_ns,
                    tuple(each.id for each in objects()),
                    upright,
                    predicates,
                    scores,
                ),
            ),
        )
        if not settings.tracking:
            return graph
        return self._smoother.update(graph, elapsed, set(self._tracker.ids), settings)

    def score(
        self,
        encoded: EncodedFrame | None,
        labels: Sequence[str],
        boxes: Floats,
        size: tuple[int, int],
        meanwhile: Meanwhile = idle,
    ) -> PairScores:
        """Return every pair's scores, for boxes in the pixels of `size`; None for no picture."""
        count = len(labels)
        if count < 2:
            shapes = ((), (len(self.manifest.predicates),), (3,))
            return PairScores(*(np.zeros((count, count, *shape), np.float32) for shape in shapes))
        rotation = 0 if encoded is None else encoded.rotation
        measured = None if encoded is None else encoded.measured_cue
        width, height = turn_size(size, rotation)
        return self.runner.relate(
            None if encoded is None else encoded.slot,
            None if measured is None else turn(measured, rotation),
            turn_boxes(as_shares(boxes, size), rotation),
            self.runner.embed([normalise_label(label) for label in labels]),
            width / height,
            meanwhile,
        )

    def _advance(self, frame: Frame, settings: Settings) -> float:
        """Return the seconds since the last graph, forgetting what no longer applies."""
        elapsed = 0.0 if self._stamp_ns is None else (frame.stamp_ns - self._stamp_ns) / 1e9
        context = (settings, frame.size, frame.frame_id)
        if elapsed < -settings.settle_time:
            self.reset()
        elif elapsed == 0 or context != self._context:
            self._smoother.reset()
        self._context = context
        if elapsed >= 0 or self._stamp_ns is None:
            self._stamp_ns = frame.stamp_ns
        return max(elapsed, 0.0)

    def _notices(self, frame: Frame, outdoor: bool, fill_holes: bool) -> dict[str, str]:
        spec, notices = self.manifest.depth, {}
        measured = frame.sensor_depth is not None
        if not measured or fill_holes:
            effect = "holes in sensor depth stay NaN" if measured else "depth is NaN"
            if spec.kind != "metric":
                notices["relative_depth"] = (
                    f"The model's depth is relative, not metres, so {effect}; relations go on. "
                    "Export a metric depth model, or supply sensor_depth."
                )
            elif outdoor:
                notices["outdoor"] = (
                    f"The scene is outside the depth model's domain (indoors, {spec.range[0]:g} to "
                    f"{spec.range[1]:g} m), so {effect}; relations go on. Supply sensor_depth, "
                    "export an outdoor depth model, fine-tune with `vrd-depth train depth`, or "
                    "set outdoor_check:=false."
                )
        if frame.camera is None:
            assumed = ""
            if spec.focal is not None and not measured:
                width, height = frame.size
                angle = math.degrees(2 * math.atan(math.sqrt(width / height) / (2 * spec.focal)))
                assumed = f"depth assumes a horizontal field of view of {angle:.0f} degrees and "
            notices["no_intrinsics"] = (
                f"The camera's intrinsics are unknown, so {assumed}objects have no 3D position. "
                "Supply the CameraInfo of a calibrated camera."
            )
        return notices
