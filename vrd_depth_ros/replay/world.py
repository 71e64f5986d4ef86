"""The world of a replay, and what the report shows of how it came to be."""

from dataclasses import dataclass, field
from typing import Any

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.messages.transforms import add_transforms
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.world.feed import NO_INTRINSICS, NO_METRES, NO_TF, WorldFeed
from vrd_depth_ros.world.view import view_of
from vrd_depth_ros.world.world import World

MOST_TIMELINES = 400
_MOST_POINTS, _MOST_SPANS = 2000, 60


@dataclass
class Timeline:
    """When one object was known and when it was in sight, in seconds from the first view."""

    label: str
    known: list[float]
    """From when it was first seen to the last moment at which the world held it."""
    spans: list[list[float]] = field(default_factory=list)
    gap: float = 1.1
    """Sightings this close are one span. It widens to keep the spans few."""

    def add(self, seconds: float) -> None:
        """Note a sighting."""
        spans, self.spans = [*self.spans, [seconds, seconds]], []
        self.gap *= 2 if len(spans) > _MOST_SPANS else 1
        for start, end in spans:
            if self.spans and start - self.spans[-1][1] <= self.gap:
                self.spans[-1][1] = end
            else:
                self.spans.append([start, end])


class WorldReplay:
    """Feeds a world as the node would, and keeps its history in bounded memory.

    `required` says that the user asked for the world, so that what keeps it empty is a problem.
    """

    def __init__(self, settings: Settings, health: Health, required: bool) -> None:
        told = health if required else Health()
        self.feed = WorldFeed(World(""), settings, told.drop, told.warn)
        self.path: list[tuple[float, float]] = []
        """The camera's x and y."""
        self.timelines: dict[str, Timeline] = {}
        self.views, self.seconds = 0, 0.0
        self._health, self._stride = health, 1
        self._last_ns: int | None = None

    def offer_tf(self, message: Any, static: bool, time_ns: int) -> None:
        """Take a message of /tf or /tf_static, recorded at this time."""
        add_transforms(self.feed.transforms, message, static)
        self.advance(time_ns)

    def add(self, result: GraphResult, time_ns: int) -> None:
        """Take a graph's own observation."""
        self.feed.add(view_of(result.observation), time_ns)
        self.advance(time_ns)

    def advance(self, time_ns: int | None) -> None:
        """Fuse what need wait no longer; at the end, None fuses the rest."""
        world = self.feed.world
        for view, ids in self.feed.advance(time_ns):
            step_ns = 0 if self._last_ns is None else max(view.stamp_ns - self._last_ns, 0)
            self._last_ns, self.seconds = view.stamp_ns, self.seconds + step_ns / SECOND
            if world.viewpoint is not None and self.views % self._stride == 0:
                self.path.append((float(world.viewpoint[0]), float(world.viewpoint[1])))
                if len(self.path) > _MOST_POINTS:
                    self.path, self._stride = self.path[::2], 2 * self._stride
            self.views += 1
            for name in ids:
                self._note(name, view.stamp_ns)
            for name in self.timelines.keys() & world.ids():
                self.timelines[name].known[1] = self.seconds

    def failure(self) -> str | None:
        """Say why there is no world, if there is none."""
        problems = self._health.history()
        if self.views:
            vain = next((each.message for each in problems if each.key == NO_METRES), None)
            empty = not (self.timelines or len(self.feed.world))
            return f"The world stayed empty, so none is written. {vain}" if vain and empty else None
        causes = (each for each in problems if each.key in (NO_TF, NO_INTRINSICS))
        cause = next((each.message for each in causes), "No image had detections.")
        return f"No frame could be placed in the world, so none is written. {cause}"

    def _note(self, name: str, stamp_ns: int) -> None:
        if name not in self.timelines and len(self.timelines) < MOST_TIMELINES:
            for found in self.feed.world.find(f"id {name}"):
                first = max(self.seconds - abs(stamp_ns - found.object.first_seen_ns) / SECOND, 0)
                timeline = self.timelines[name] = Timeline(
                    found.object.label, [first, self.seconds]
                )
                timeline.add(first)
        if name in self.timelines:
            self.timelines[name].add(self.seconds)
