"""Everything that a replay measures, in constant memory."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.evaluation.steadiness import Steadiness
from vrd_depth_ros.replay.depth_score import DEPTH_METRICS, DepthScore
from vrd_depth_ros.replay.gallery import Gallery
from vrd_depth_ros.replay.relation_score import RELATION_METRICS, RelationScore
from vrd_depth_ros.replay.samples import Percentiles, Series
from vrd_depth_ros.stream.results import DepthResult, GraphResult

PERCENTS = (50, 90, 99)
METRIC_GROUPS = {
    "Relations": RELATION_METRICS,
    "Depth": (*DEPTH_METRICS, "depth_missing"),
    "Steadiness": (
        *("objects_per_graph", "relations_per_graph"),
        *("changes_per_second", "changes_per_second_by_id"),
    ),
    "Rates": ("frames", "graphs", "dropped", "image_hz", "detections_hz", "graph_hz"),
    "Speed": (
        "frames_per_second",
        *(f"{stage}_ms_p{percent}" for stage in ("depth", "graph") for percent in PERCENTS),
    ),
}
METRICS = tuple(name for names in METRIC_GROUPS.values() for name in names)


@dataclass
class _Rate:
    count: int = 0
    first_ns: int = 0
    last_ns: int = 0

    def add(self, time_ns: int) -> None:
        self.first_ns = min(self.first_ns, time_ns) if self.count else time_ns
        self.last_ns = max(self.last_ns, time_ns)
        self.count += 1

    @property
    def hertz(self) -> float:
        span = self.last_ns - self.first_ns
        return (self.count - 1) * SECOND / span if span else math.nan


class Scorecard:
    """Takes a run's results in order. Rates are in the bag's time, latencies in this machine's."""

    def __init__(
        self, relations: RelationScore | None, depth: DepthScore | None, gallery: Gallery | None
    ) -> None:
        self.relations, self.depth, self.gallery = relations, depth, gallery
        self.series: defaultdict[str, Series] = defaultdict(Series)
        self._rates: defaultdict[str, _Rate] = defaultdict(_Rate)
        self._latencies: defaultdict[str, Percentiles] = defaultdict(Percentiles)
        self._steadiness = Steadiness()
        self._objects = 0

    def count_input(self, part: str, time_ns: int) -> None:
        """Count a message of the bag."""
        self._rates[part].add(time_ns)

    def add(self, result: DepthResult | GraphResult, time_ns: int) -> None:
        """Measure a result, whose image was recorded at `time_ns`."""
        stage = "graph" if isinstance(result, GraphResult) else "depth"
        seconds = (time_ns - self._rates["image"].first_ns) / SECOND
        self._rates[stage].add(time_ns)
        self._latencies[stage].add(result.latency_ns / 1e6)
        self.series[f"{stage}_ms"].add(seconds, result.latency_ns / 1e6)
        if isinstance(result, GraphResult):
            self._add_graph(result, seconds)
        elif self.depth and (scored := self.depth.add(result, seconds)):
            self.series["abs_rel"].add(scored.seconds, scored.figures["abs_rel"])
            if self.gallery:
                self.gallery.add_depth(scored)

    def metrics(self, drops: Mapping[str, int], elapsed: float) -> dict[str, float]:
        """End the run, and return those of METRICS that were measured, in that order."""
        frames, graphs = self._rates["depth"].count, self._rates["graph"].count
        figures: dict[str, float] = {
            "frames": frames,
            "graphs": graphs,
            "dropped": sum(drops.values()),
        }
        figures["frames_per_second"] = frames / elapsed
        for part in ("image", "detections", "graph"):
            figures[f"{part}_hz"] = self._rates[part].hertz
        for stage, latencies in self._latencies.items():
            figures |= {f"{stage}_ms_p{percent}": latencies.at(percent) for percent in PERCENTS}
        if graphs:
            figures |= self._steadiness.summary() | {"objects_per_graph": self._objects / graphs}
        if self.depth:
            offered = self._rates["image"].count - drops.get("image_over_max_rate", 0)
            figures["depth_missing"] = self.depth.errors.missing = offered - frames
        if self.relations:
            self.relations.add_missing()
        for score in (self.relations, self.depth):
            figures |= score.metrics() if score else {}
        return {
            name: figures[name] for name in METRICS if not math.isnan(figures.get(name, math.nan))
        }

    def _add_graph(self, result: GraphResult, seconds: float) -> None:
        graph = result.graph
        changes = self._steadiness.add(graph)
        self._objects += len(graph.objects)
        counts = {"objects": len(graph.objects), "relations": len(graph.relations)}
        for name, count in (counts | {"changes": changes}).items():
            self.series[name].add(seconds, count)
        if self.relations is None:
            if self.gallery:
                self.gallery.add_changes(result, seconds, changes)
        elif verdict := self.relations.add(result):
            self.series["R@50"].add(seconds, verdict.recall)
            if self.gallery:
                self.gallery.add_verdict(result, seconds, verdict)
