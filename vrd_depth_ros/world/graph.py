"""The world graph as programs meet it: confirmed objects, in metres in the world's frame."""

from dataclasses import dataclass
from typing import NamedTuple

from vrd_depth_ros.graph.scene_graph import Relation, Vector
from vrd_depth_ros.world.view import SURFACES


class WorldObject(NamedTuple):
    """One real object, with an upright box."""

    id: str
    """It lasts, and is never given to another object."""
    label: str
    position: Vector
    """Its centre."""
    size: Vector
    """Length, width and height."""
    yaw: float
    """Radians from the world's x axis to its length."""
    covariance: tuple[float, ...]
    """Of the position: 3x3, row by row."""
    first_seen_ns: int
    last_seen_ns: int
    seen_from: Vector
    """Where the camera was when it last saw it."""
    confidence: float
    """From 0 to 1: how steadily it is detected, under this label, when it is in plain view."""
    surface: str = ""
    """`floor` or `surface` if it rests on one that no detector names."""

    @property
    def name(self) -> str:
        """Its label and id, as markers and printed triples show it."""
        return f"{self.label or 'object'} #{self.id}"

    @property
    def title(self) -> str:
        """Its name, or for an unnamed surface, `the floor` or `a surface`."""
        return dict(zip(SURFACES, ("the floor", "a surface"), strict=True)).get(self.id, self.name)


@dataclass(frozen=True)
class WorldGraph:
    """Objects, and relations between them, the surest first."""

    frame_id: str
    objects: tuple[WorldObject, ...] = ()
    relations: tuple[Relation, ...] = ()

    def sentences(self) -> list[str]:
        """Return each relation as a line of text."""
        names = self.objects
        return [
            f"{names[each.subject_index].name} {each.predicate} {names[each.object_index].title} "
            f"({each.confidence:.2f})"
            for each in self.relations
        ]


@dataclass(frozen=True)
class Answer(WorldGraph):
    """The matches of a pattern, with the objects that take part. It is true if there are any."""

    unseen: str = ""
    """The pattern's subject or object, if the world has no such thing. That is not a no."""

    def __bool__(self) -> bool:
        return bool(self.relations)


class Found(NamedTuple):
    """An object that was asked for, and what holds it."""

    object: WorldObject
    distance: float
    """Metres from the robot; NaN if it is not known where that is."""
    predicate: str
    """`on` or `in`; empty if neither is known."""
    support: WorldObject | None
    """What it is on or in. An unnamed surface has the id and label `floor` or `surface`."""
    base: WorldObject
    """The lowest object of its stack, such as the table under its plate; else the object itself."""

    def sentence(self) -> str:
        """Return where it is, in words."""
        item, support = self.object, self.support
        text = "{} is at ({:.2f}, {:.2f}, {:.2f})".format(item.name, *item.position)
        if support:
            text += f", {self.predicate} {support.title}"
        return text + (f", {self.distance:.1f} m away" if self.distance >= 0 else "")
