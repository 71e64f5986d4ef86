"""The world node's answers: `~/query` and `~/find`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.core.stamps import SECOND, nanoseconds
from vrd_depth_ros.messages.scene_graph import graph_message
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.messages.world import as_scene_graph, found_message
from vrd_depth_ros.nodes.query_service import pattern_of
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.world.describing import LIKELY
from vrd_depth_ros.world.feed import WorldFeed
from vrd_depth_ros.world.questions import MAX_MATCHES, STANDOFF, Period, approach

_SAME_CLOCK = 60 * SECOND
_AHEAD = 10 * SECOND
"""A stamp that is further in the future is from before time jumped back, so its age is unknown."""


class WorldServices:
    """Answers from a feed's world. `trouble` gives the reason why it learns nothing, if any."""

    def __init__(self, node: Node, feed: WorldFeed, trouble: Callable[[], str]) -> None:
        self._clock, self._feed, self._trouble = node.get_clock(), feed, trouble
        self._offset_ns: int | None = None
        for name, answer in (("Query", self._query), ("Find", self._find)):
            kind = message_class(f"vrd_depth_ros/srv/{name}")
            node.create_service(kind, f"~/{name.lower()}", partial(self._respond, answer))

    def saw(self, stamp_ns: int) -> None:
        """Note that a view with this stamp has just been fused."""
        ahead = stamp_ns - self._clock.now().nanoseconds
        # A stamp of 0 is no time, so what it shows must not count as just seen.
        self._offset_ns = 0 if -_SAME_CLOCK < ahead < SECOND or not stamp_ns else ahead

    def now_ns(self) -> int:
        """Return the time by the images' clock, which in a played bag may not be the node's."""
        return int(self._clock.now().nanoseconds + (self._offset_ns or 0))

    def header(self) -> Any:
        """Return that time, and the world's frame."""
        return header_message(make_message, max(self.now_ns(), 0), self._feed.world.frame_id)

    def _respond(
        self, answer: Callable[[Any, Any, Period], tuple[int, str]], request: Any, response: Any
    ) -> Any:
        try:
            if not request.max_age >= 0:
                raise InputError("max_age must be 0 or more.")
            now_ns = self.now_ns()
            lately = now_ns - nanoseconds(min(request.max_age, 4e9)), now_ns + _AHEAD
            code, message = answer(request, response, lately if request.max_age else (None, None))
        except InputError as error:
            code, message = response.BAD_QUERY, str(error)
        if code == response.NOT_SEEN:
            if self._offset_ns is None and not len(self._feed.world):
                code, message = response.NO_RECENT_GRAPH, "The world has seen nothing yet."
            message = f"{message} {self._trouble()}".strip()
        response.answer, response.message = code, message
        return response

    def _query(self, request: Any, response: Any, period: Period) -> tuple[int, str]:
        response.header, least = self.header(), request.min_score or LIKELY
        pattern, eye = pattern_of(request), self._feed.viewpoint()
        answer = self._feed.world.query(
            *pattern, least, viewpoint=eye, since_ns=period[0], until_ns=period[1]
        )
        if answer.unseen:
            return response.NOT_SEEN, _unseen(answer.unseen, request.max_age)
        if not answer:
            return response.NO, f"No triple in the world fits with a confidence of {least:g}."
        message = graph_message(make_message, as_scene_graph(answer))
        response.objects, response.relations = message.objects, message.relations
        return response.YES, _first_of(answer.sentences()[0], len(answer.relations))

    def _find(self, request: Any, response: Any, period: Period) -> tuple[int, str]:
        if not 0 <= request.standoff < math.inf:
            raise InputError("standoff must be 0 or more metres.")
        limit, eye = request.max_results or MAX_MATCHES, self._feed.viewpoint()
        found = self._feed.world.find(
            request.object, limit, viewpoint=eye, since_ns=period[0], until_ns=period[1]
        )
        if not found:
            return response.NOT_SEEN, _unseen(request.object, request.max_age)
        header, now_ns, standoff = self.header(), self.now_ns(), request.standoff or STANDOFF
        ages = [_age(now_ns - each.object.last_seen_ns) for each in found]
        response.objects = [
            found_message(make_message, header, each, age, approach(each, standoff))
            for each, age in zip(found, ages, strict=True)
        ]
        when = f"{ages[0]:.0f} s ago" if ages[0] < math.inf else "before time jumped back"
        return response.YES, _first_of(f"{found[0].sentence()}, seen {when}", len(found))


def _age(nanos: int) -> float:
    return max(nanos, 0) / SECOND if nanos >= -_AHEAD else math.inf


def _first_of(sentence: str, count: int) -> str:
    return sentence + (f", and {count - 1} more" if count > 1 else "")


def _unseen(pattern: str, max_age: float) -> str:
    lately = f" that was seen in the last {max_age:g} s" if max_age else ""
    return f"The world has no {pattern.strip() or '*'!r:.80}{lately}."
