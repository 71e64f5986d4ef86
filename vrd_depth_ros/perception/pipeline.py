"""The per-frame pipeline of the node, replay, evaluation and the Python interface."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.rotation import normalise_boxes, rotate, rotate_boxes, rotate_size
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.detections.detection import Detection, box_array, clean_detections, untracked_ids
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.graph.predicate_words import find_predicates
from vrd_depth_ros.graph.ranking import network_confidence, rank_depth_order, rank_relations
from vrd_depth_ros.graph.scene_graph import Evidence, PairScores, SceneGraph
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import Runner, network_input
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.objects import locate, up_of
from vrd_depth_ros.perception.picture_faults import CAUSES, picture_fault
from vrd_depth_ros.settings import Settings

_OUTDOOR = 0.5
_ANCHOR = "Supply tf, camera_height, a scan or sensor_depth"
_THUMBNAIL = (64, 48)


@dataclass(frozen=True, eq=False)
class Observation:
    """What one frame shows, whatever came before it."""

    encoded: EncodedFrame
    detections: list[Detection]
    """The usable ones, in the order of the graph's objects."""
    boxes: Floats
    """Their [N, 4] boxes, normalised to the camera's image."""
    graph: SceneGraph
    """An object's id is the detector's, or else its detection's index."""


class Pipeline:
    """Runs the two networks on frames. It has no memory: equal input gives equal output.

    `encode` leaves an image's features in one of the runner's slots, and `observe` may use them
    until that slot is encoded into again. One thread at a time calls these.

    The pipeline owns the settings. Any thread may replace them, and what is built on a pipeline
    reads them from it rather than keeping a copy.

        encoded = pipeline.encode(frame)
        print(encoded.depth, pipeline.observe(encoded, detections).graph.sentences())
    """

    def __init__(self, runner: Runner, manifest: Manifest, settings: Settings) -> None:
        self.runner = runner
        self.manifest = manifest
        self.settings = settings

    @property
    def settings(self) -> Settings:
        """The settings from the next call on. Assigning refuses predicates that the model lacks."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        find_predicates(settings.predicates, self.manifest.predicates)
        self._settings = settings

    def close(self) -> None:
        """Free the runner."""
        self.runner.close()

    def encode(self, frame: Frame, slot: int = 0) -> EncodedFrame:
        """Run the image network, replacing the features in the slot."""
        settings, spec = self.settings, self.manifest.depth
        rotation = settings.image_rotation
        small = network_input(frame.rgb, rotate_size(self.manifest.input_size, rotation))
        outputs = self.runner.encode(rotate(small, rotation), slot)
        scale = spec.scale(None if frame.camera is None else frame.camera.lens)
        outdoor = outputs.outdoor > _OUTDOOR
        grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.uint8)
        fault = picture_fault(grey)
        withheld = (fault or ("outdoor" if outdoor else "")) if settings.outdoor_check else ""
        return EncodedFrame(
            frame,
            slot,
            rotation,
            prediction=rotate(outputs.depth, -rotation) * np.float32(scale),
            is_metric=spec.kind == "metric" and not withheld,
            thumbnail=np.asarray(cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA)),
            outdoor=outdoor,
            fault=fault,
            fill_holes=settings.fill_depth_holes,
            notices=self._notices(frame, withheld, settings.fill_depth_holes),
        )

    def observe(self, encoded: EncodedFrame, detections: Iterable[Detection]) -> Observation:
        """Place and relate the detections of a frame whose features are still in its slot."""
        settings, frame, predicates = self.settings, encoded.frame, self.manifest.predicates
        usable, skipped = clean_detections(detections, frame.size, settings.min_detection_score)
        pixels, ids = box_array(usable), untracked_ids(usable)
        boxes = normalise_boxes(pixels, frame.size)
        scores = self.score(encoded, [each.label for each in usable], pixels, frame.size)
        upright = rotate_boxes(boxes, encoded.rotation)
        confidence = network_confidence(scores, predicates)
        graph = SceneGraph(
            frame.stamp_ns,
            frame.frame_id,
            locate(encoded, usable, ids, boxes),
            tuple(rank_relations(scores, predicates, settings)),
            tuple(rank_depth_order(scores, settings.max_depth_order)),
            *encoded.published_scale,
            up=up_of(encoded),
            skipped=skipped,
            evidence=(
                Evidence(frame.stamp_ns, tuple(ids), upright, predicates, scores, confidence),
            ),
        )
        return Observation(encoded, usable, boxes, graph)

    def score(
        self,
        encoded: EncodedFrame | None,
        labels: Sequence[str],
        boxes: Floats,
        size: tuple[int, int],
    ) -> PairScores:
        """Return every pair's scores, for boxes in the pixels of `size`; None for no picture."""
        count = len(labels)
        if count < 2:
            shapes = ((), (len(self.manifest.predicates),), (3,))
            return PairScores(*(np.zeros((count, count, *shape), np.float32) for shape in shapes))
        rotation = 0 if encoded is None else encoded.rotation
        measured = None if encoded is None else encoded.measured_cue
        width, height = rotate_size(size, rotation)
        return self.runner.relate(
            None if encoded is None else encoded.slot,
            None if measured is None else rotate(measured, rotation),
            rotate_boxes(normalise_boxes(boxes, size), rotation),
            self.runner.embed([normalise_label(label) for label in labels]),
            width / height,
        )

    def _notices(self, frame: Frame, withheld: str, fill_holes: bool) -> dict[str, str]:
        spec, notices = self.manifest.depth, {}
        measured = frame.sensor_depth is not None or frame.nearby_depth is not None
        if not measured or fill_holes:
            effect = "holes in sensor depth stay NaN" if measured else "depth is NaN"
            if spec.kind != "metric":
                notices["relative_depth"] = (
                    f"The model's depth is relative, not metres, so {effect}; relations go on. "
                    f"{_ANCHOR}, or export a metric depth model."
                )
            elif withheld in CAUSES:
                notices[withheld] = CAUSES[withheld].format(effect=effect)
            elif withheld:
                notices["outdoor"] = (
                    f"The scene is outside the depth model's domain (indoors, {spec.range[0]:g} to "
                    f"{spec.range[1]:g} m), so {effect}; relations go on. {_ANCHOR}, export an "
                    "outdoor depth model, or set outdoor_check:=false."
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
