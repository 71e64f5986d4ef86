"""The service that answers questions about the latest graph."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rclpy.node import Node

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import SECOND, nanoseconds
from vrd_depth_ros.graph.query import ask, is_blank, unseen
from vrd_depth_ros.graph.scene_graph import Relation, SceneGraph
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.settings import Settings


@dataclass(frozen=True)
class _Latest:
    graph: SceneGraph
    ros_ns: int | None
    """When its image was taken, by the node's clock; None if that clock has not started."""
    steady_ns: int


def pattern_of(request: Any) -> tuple[str, str, str]:
    """Return a query's subject, predicate and object."""
    # `ros2 service call` reads the unquoted word `on` as true.
    predicate = "on" if request.predicate == "True" else request.predicate
    return request.subject, predicate, request.object


class QueryService:
    """Serves `~/query` in every lifecycle state, from the graph that it was last given."""

    def __init__(self, node: Node, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._clock = node.get_clock()
        self._latest: _Latest | None = None
        node.create_service(message_class("vrd_depth_ros/srv/Query"), "~/query", self._on_request)

    def remember(self, graph: SceneGraph, age_ns: int = 0) -> None:
        """Answer from this graph, whose image arrived so long ago; any thread may call.

        Its age counts from the image's stamp, or from the arrival if that is on another clock.
        """
        now = self._clock.now().nanoseconds
        slack = nanoseconds(self._settings().pairing_window)
        taken = graph.stamp_ns if 0 <= now - graph.stamp_ns <= age_ns + slack else now - age_ns
        self._latest = _Latest(graph, taken if now else None, time.monotonic_ns() - age_ns)

    def forget(self) -> None:
        """Have no graph."""
        self._latest = None

    def _on_request(self, request: Any, response: Any) -> Any:
        try:
            response.answer, response.message = self._answer(request, response)
        except InputError as error:
            response.answer, response.message = response.BAD_QUERY, str(error)
        return response

    def _answer(self, request: Any, response: Any) -> tuple[int, str]:
        if not (0 <= request.min_score <= 1 and request.max_age >= 0):
            raise InputError("min_score must be from 0 to 1, and max_age must be 0 or more.")
        latest = self._latest
        if latest is None:
            return response.NO_RECENT_GRAPH, "There is no graph; /diagnostics says why."
        graph = latest.graph
        response.header = header_message(make_message, graph.stamp_ns, graph.frame_id)
        age, max_age = self._age(latest), request.max_age or self._settings().query_max_age
        if age > max_age:
            how_old = f"{age:.1f} s old" if math.isfinite(age) else "from before time jumped back"
            return response.NO_RECENT_GRAPH, (
                f"The latest graph's image is {how_old}, and the limit is {max_age:g} s. "
                "/diagnostics says why; max_age accepts an older graph."
            )
        lowest = request.min_score or self._settings().min_confidence
        matches = ask(graph, *pattern_of(request), lowest, True)
        if not matches and is_blank(graph):
            return response.NOT_SEEN, (
                "The latest picture is blank, so nothing can be judged. Check the light, the "
                "exposure and the lens cap."
            )
        if not matches and (missing := unseen(graph, request.subject, request.object)):
            return response.NOT_SEEN, f"The latest graph has no {missing[0]!r:.80} to judge."
        if not matches:
            return (
                response.NO,
                f"No triple in the latest graph fits with a confidence of {lowest:g}.",
            )
        answer = _subgraph(graph, matches)
        message = graph_message(make_message, answer)
        response.objects, response.relations = message.objects, message.relations
        more = f", and {len(matches) - 1} more" if len(matches) > 1 else ""
        subject, predicate, target, _ = answer.triples()[0]
        best = f"{subject.name} {predicate} {target.name} ({matches[0].confidence:.2f})"
        return response.YES, best + more

    def _age(self, latest: _Latest) -> float:
        """Return seconds by the node's clock, so that a paused simulation keeps its graph."""
        now = self._clock.now().nanoseconds
        if latest.ros_ns is None:  # use_sim_time, but no /clock had come.
            return (time.monotonic_ns() - latest.steady_ns) / SECOND
        return float(now - latest.ros_ns) / SECOND if now >= latest.ros_ns else math.inf


def _subgraph(graph: SceneGraph, matches: list[Relation]) -> SceneGraph:
    """Return the matches with only their own objects, the best match's subject first."""
    used = dict.fromkeys(i for each in matches for i in (each.subject_index, each.object_index))
    place = {index: new for new, index in enumerate(used)}
    relations = tuple(
        replace(
            each, subject_index=place[each.subject_index], object_index=place[each.object_index]
        )
        for each in matches
    )
    objects = tuple(graph.things[index] for index in used)
    return SceneGraph(graph.stamp_ns, graph.frame_id, objects, relations)
