"""How often a stream's relations change, with tracking and without."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.detector import Detector
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import frame_of, progress, require
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.tracking.tracker import Tracker

Triple = tuple[str, str, str]


class Steadiness:
    """Counts the relations that appear or vanish between consecutive graphs, in constant memory.

    Relations are told apart by their objects' labels, which needs no tracking, and also by their
    objects' ids, which is the stricter count where ids mean something.
    """

    def __init__(self) -> None:
        self._graphs = self._relations = self._span_ns = 0
        self._changes = self._changes_by_id = 0
        self._last: tuple[int, Counter[Triple], set[Triple]] | None = None

    def add(self, graph: SceneGraph) -> int:
        """Count the next graph and return its changes; after a step back in time it has none."""
        changes = 0
        triples = graph.triples()
        by_label = Counter((one.label, name, other.label) for one, name, other, _ in triples)
        by_id = {(one.id, name, other.id) for one, name, other, _ in triples}
        if self._last is not None and graph.stamp_ns > self._last[0]:
            stamp_ns, last_by_label, last_by_id = self._last
            self._span_ns += graph.stamp_ns - stamp_ns
            changes = ((by_label - last_by_label) + (last_by_label - by_label)).total()
            self._changes += changes
            self._changes_by_id += len(by_id ^ last_by_id)
        self._graphs += 1
        self._relations += len(triples)
        self._last = graph.stamp_ns, by_label, by_id
        return changes

    def summary(self) -> dict[str, float]:
        """Return the means so far; the rates are absent until some time has passed."""
        figures = {"relations_per_graph": self._relations / max(self._graphs, 1)}
        if self._span_ns:
            figures["changes_per_second"] = self._changes * SECOND / self._span_ns
            figures["changes_per_second_by_id"] = self._changes_by_id * SECOND / self._span_ns
        return figures


def measure_steadiness(
    pipeline: Pipeline, detector: Detector, scenes: Sequence[Scene], rate: float = 30.0
) -> Report:
    """Play the scenes as a video of `rate` frames a second, with tracking and without."""
    pictured = [scene for scene in scenes if scene.picture]
    require(pictured[1:], "a picture that follows another")
    tracker, settings = Tracker(), replace(pipeline.settings, tracking=True)
    counts = Steadiness(), Steadiness()
    for number, scene in enumerate(progress(pictured)):
        frame = replace(frame_of(scene), stamp_ns=round(number * SECOND / rate))
        detections = detector.detect(frame.rgb, pipeline.settings.image_rotation)
        observation = pipeline.observe(pipeline.encode(frame), detections)
        counts[0].add(observation.graph)
        counts[1].add(tracker.update(observation, settings))
    plain, tracked = (count.summary() for count in counts)
    figures: dict[str, str | float] = {
        "frames": len(pictured),
        "times_fewer_changes": _ratio(plain, tracked, "changes_per_second"),
        "relations_kept_percent": 100 * _ratio(tracked, plain, "relations_per_graph"),
    }
    rows: list[Row] = [{"tracking": "false", **plain}, {"tracking": "true", **tracked}]
    return Report(figures, {"steadiness": rows})


def _ratio(over: dict[str, float], under: dict[str, float], name: str) -> float:
    if under[name]:
        return over[name] / under[name]
    return math.inf if over[name] else math.nan
