"""Feeding a bag to the stream that the node uses."""

from collections import OrderedDict
from collections.abc import Iterator
from threading import Event
from typing import Any

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.replay.bag_reader import Bag, Record
from vrd_depth_ros.replay.scorecard import Scorecard
from vrd_depth_ros.replay.topics import Topics
from vrd_depth_ros.replay.world import WorldReplay
from vrd_depth_ros.stream.buffer import MAX_HELD
from vrd_depth_ros.stream.companions import COMPANIONS
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.stream import Stream

Timed = tuple[DepthResult | GraphResult, int]
"""A result, and when its image was recorded."""


class Player:
    """Offers each message in the order of recording, and does all its work before the next."""

    def __init__(
        self,
        bag: Bag,
        topics: Topics,
        stream: Stream,
        scorecard: Scorecard,
        world: WorldReplay | None = None,
    ) -> None:
        self._bag, self._stream, self._scorecard, self._world = bag, stream, scorecard, world
        self._parts = {topic: part for part, topic in topics.used().items()}
        for part in ("tf", "tf_static"):
            if topic := _transforms_topic(bag, part):
                self._parts[topic] = part
        for part in COMPANIONS.keys() & self._parts.values():
            stream.expect(part)
        self._now_ns = 0
        # By the identity of the header, which results carry: stamps may repeat.
        self._recorded: OrderedDict[int, tuple[Any, int]] = OrderedDict()

    def play(self, stop: Event) -> Iterator[Timed]:
        """Yield every result; after `stop`, only those of the messages already read."""
        for record in self._bag.records(self._parts):
            if stop.is_set():
                break
            self._offer(record)
            yield from self._results()
        self._stream.flush()
        yield from self._results()
        if self._world:
            self._world.advance(None)

    def _offer(self, record: Record) -> None:
        part, self._now_ns = self._parts[record.topic], record.time_ns
        self._scorecard.count_input(part, record.time_ns)
        try:
            message = record.message()
        except InputError as error:
            self._stream.health.drop(f"unreadable_{part}", str(error))
            return
        if part == "image":
            self._recorded[id(message.header)] = (message.header, record.time_ns)
            if len(self._recorded) > 2 * MAX_HELD:
                self._recorded.popitem(last=False)
        if self._world and part in ("tf", "tf_static"):
            self._world.offer_tf(message, part == "tf_static", record.time_ns)
        self._stream.offer(part, message, record.time_ns)

    def _results(self) -> Iterator[Timed]:
        for result in self._stream.drain():
            _, time_ns = self._recorded.get(id(result.header), (None, self._now_ns))
            self._scorecard.add(result, time_ns)
            if self._world and isinstance(result, GraphResult):
                self._world.add(result, self._now_ns)
            yield result, time_ns


def _transforms_topic(bag: Bag, name: str) -> str | None:
    """Return /tf or /tf_static, or else the only topic of that name in some namespace."""
    found = [
        each.name
        for each in bag.topics.values()
        if each.name.rpartition("/")[2] == name and each.type.lower().endswith("/tfmessage")
    ]
    return found[0] if len(found) == 1 else next((n for n in found if n.lstrip("/") == name), None)
