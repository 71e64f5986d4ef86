"""The per-frame pipeline of the node, replay, evaluation and the Python interface."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.camera.rotation import normalise_boxes, rotate, rotate_boxes, rotate_size
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.blas import one_blas_thread
from vrd_depth_ros.detections.detection import Detection, box_array, clean_detections, untracked_ids
from vrd_depth_ros.detections.duplicates import find_duplicates
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.graph.confidence import Table, unseen_table
from vrd_depth_ros.graph.predicate_words import find_predicates
from vrd_depth_ros.graph.ranking import (
    network_relations,
    rank_depth_order,
    surface_relations,
    true_relations,
)
from vrd_depth_ros.graph.scene_graph import UNKNOWN, Evidence, PairScores, Relation, SceneGraph
from vrd_depth_ros.model.heads import Heads, borrowed_heads
from vrd_depth_ros.model.manifest import Manifest
from vrd_depth_ros.model.runner import Runner, network_input
from vrd_depth_ros.perception.bodies import Bodies, find_bodies
from vrd_depth_ros.perception.encoded_frame import NETWORK, EncodedFrame, Scale
from vrd_depth_ros.perception.frame_geometry import FrameGeometry, geometry_of
from vrd_depth_ros.perception.gravity import seen_up
from vrd_depth_ros.perception.judge import judge, refined_order
from vrd_depth_ros.perception.lens import lens_factors
from vrd_depth_ros.perception.objects import locate
from vrd_depth_ros.perception.picture_faults import BLANK, picture_fault
from vrd_depth_ros.perception.trust import CAUSES, OUTDOOR, RELATIVE, UNTRUSTED, doubt_of, trust_in
from vrd_depth_ros.settings import Settings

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


class _Distinct(NamedTuple):
    """A frame's usable detections, one for each thing."""

    detections: list[Detection]
    ids: tuple[str, ...]
    labels: Floats
    """Their labels' vectors."""
    skipped: Mapping[str, int]
    merged: tuple[tuple[int, str, str], ...]
    """This and `skipped` are as in `SceneGraph`."""


class Pipeline:
    """Runs the two networks on frames. It has no memory: equal input gives equal output.

    `encode` leaves an image's features in one of the runner's slots, and `observe` may use them
    until that slot is encoded into again. One thread at a time calls these.

    The pipeline owns the settings. Any thread may replace them, and what is built on a pipeline
    reads them from it rather than keeping a copy.

        encoded = pipeline.encode(frame)
        print(encoded.depth, pipeline.observe(encoded, detections).graph.sentences())
    """

    def __init__(
        self, runner: Runner, manifest: Manifest, settings: Settings, heads: Heads | None = None
    ) -> None:
        self.runner = runner
        self.heads = heads or borrowed_heads()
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
        depth = rotate(outputs.depth, -rotation)
        factors, rayless = lens_factors(spec, frame.camera, (depth.shape[1], depth.shape[0]))
        grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.uint8)
        fault, doubt = picture_fault(grey), doubt_of(outputs)
        trust = trust_in(outputs) if spec.kind == "metric" else UNTRUSTED
        withheld = (fault or doubt) if settings.outdoor_check else ""
        withheld = withheld if spec.kind == "metric" else RELATIVE
        encoded = EncodedFrame(
            frame,
            slot,
            rotation,
            prediction=depth * factors,
            is_metric=not withheld,
            thumbnail=np.asarray(cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA)),
            outdoor=doubt == OUTDOOR,
            is_relative=spec.kind != "metric",
            scale=Scale(NETWORK, trust.scale),
            shape_error=trust.shape,
            rayless=rayless,
            fault=fault,
            fill_holes=settings.fill_depth_holes,
            notices=self._notices(frame, withheld, settings.fill_depth_holes),
        )
        if frame.ground and (kinds := self.geometry(encoded).kinds) is not None:
            return replace(encoded, floor_and_top=rotate(kinds, -rotation)[..., :2])
        return encoded

    @one_blas_thread()
    def observe(
        self, encoded: EncodedFrame, detections: Iterable[Detection], guess: bool = False
    ) -> Observation:
        """Place and relate the detections of a frame whose features are still in its slot.

        A blank picture with no sensor depth supports no physical relation. With `guess`, it gets
        the network's guess from labels and boxes, which is a baseline to measure against.
        """
        settings, frame = self.settings, encoded.frame
        found = self._distinct(detections, frame.size, settings)
        count, predicates = len(found.ids), self.manifest.predicates
        boxes = normalise_boxes(box_array(found.detections), frame.size)
        upright, geometry = rotate_boxes(boxes, encoded.rotation), self.geometry(encoded)
        is_blank = encoded.fault == BLANK and not geometry.is_measured

        scores = self._relate(encoded, found.labels, upright, frame.size)
        bodies = find_bodies(geometry, upright, found.labels, self.heads.shapes) if count else None
        things = locate(encoded, found.detections, found.ids, bodies) if bodies else []
        up = geometry.known_up
        if up is None and not is_blank:
            up = bodies.up if bodies else seen_up(geometry)
        if bodies and not is_blank:
            scores, table = self._judge(bodies, found.labels, scores)
        else:
            del things[count:]  # A blank picture shows no surfaces.
            table = (
                unseen_table(upright, scores, predicates)
                if guess
                else Table(upright).completed(count)
            )

        evidence = Evidence(
            frame.stamp_ns,
            found.ids,
            upright,
            predicates,
            scores,
            table.values,
            surface_ids=tuple(each.id for each in things[count:]),
            blank=is_blank and not guess,
        )
        scale = encoded.published_scale
        graph = SceneGraph(
            frame.stamp_ns,
            frame.frame_id,
            objects=tuple(things[:count]),
            relations=tuple(self._published(evidence, found.detections, settings)),
            depth_order=tuple(rank_depth_order(scores, settings.max_depth_order)),
            scale_source=scale.source,
            scale_stddev=scale.stddev,
            up=UNKNOWN if up is None else tuple(up.tolist()),
            surfaces=tuple(things[count:]),
            surface_relations=tuple(surface_relations(evidence, settings)),
            skipped=found.skipped,
            merged=found.merged,
            evidence=(evidence,),
        )
        return Observation(encoded, found.detections, boxes, graph)

    @one_blas_thread()
    def geometry(self, encoded: EncodedFrame) -> FrameGeometry:
        """Return the geometry of a frame whose features are still in its slot."""
        shapes = self.heads.shapes
        return geometry_of(
            encoded, None if shapes is None else self.runner.features(encoded.slot), shapes
        )

    def embed(self, labels: Iterable[str]) -> Floats:
        """Return a unit vector for each label; zeros for an empty one."""
        return self.runner.embed([normalise_label(label) for label in labels])

    def score(
        self,
        encoded: EncodedFrame | None,
        labels: Sequence[str],
        boxes: Floats,
        size: tuple[int, int],
    ) -> PairScores:
        """Return the network's scores, for boxes in the pixels of `size`; None for no picture."""
        upright = rotate_boxes(
            normalise_boxes(boxes, size), 0 if encoded is None else encoded.rotation
        )
        return self._relate(encoded, self.embed(labels), upright, size)

    def _distinct(
        self, detections: Iterable[Detection], size: tuple[int, int], settings: Settings
    ) -> _Distinct:
        found, skipped = clean_detections(detections, size, settings.min_detection_score)
        labels, ids = self.embed(each.label for each in found), untracked_ids(found)
        repeats = {} if self.heads.borrowed else find_duplicates(found, labels)
        kept = [place for place in range(len(found)) if place not in repeats]
        merged = tuple((kept.index(to), ids[at], found[at].label) for at, to in repeats.items())
        return _Distinct(
            [found[at] for at in kept], tuple(ids[at] for at in kept), labels[kept], skipped, merged
        )

    def _relate(
        self, encoded: EncodedFrame | None, labels: Floats, upright: Floats, size: tuple[int, int]
    ) -> PairScores:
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
            upright,
            labels,
            width / height,
        )

    def _judge(
        self, bodies: Bodies, labels: Floats, scores: PairScores
    ) -> tuple[PairScores, Table]:
        """Return the scores with their depth order refined, and the table of confidences."""
        head = self.heads.confidence
        labels = np.vstack([labels, np.zeros((len(bodies.surfaces), labels.shape[1]), np.float32)])
        table = judge(head, bodies, labels, scores, self.manifest.predicates)
        if not self.heads.borrowed:
            scores = scores.with_order(refined_order(head, bodies, scores.order))
        return scores, table

    def _published(
        self, evidence: Evidence, detections: list[Detection], settings: Settings
    ) -> list[Relation]:
        if not self.heads.borrowed:
            return true_relations(evidence, [each.label for each in detections], settings)
        relations = network_relations(evidence, settings)
        if evidence.blank and settings.min_relation_score:
            return [each for each in relations if each.confidence > 0]
        return relations

    def _notices(self, frame: Frame, withheld: str, fill_holes: bool) -> dict[str, str]:
        spec, notices = self.manifest.depth, {}
        measured = frame.sensor_depth is not None or frame.nearby_depth is not None
        if withheld and (not measured or fill_holes):
            effect = "holes in sensor depth stay NaN" if measured else "depth is NaN"
            notices[withheld] = CAUSES[withheld].format(effect=effect)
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
