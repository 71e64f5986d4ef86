"""Made-up rooms of blocks, in which it is known exactly what is on, in, under and next to what.

The floor is z = 0, the back wall y = 0 and a side wall x = 0; the room lies at y < 0 and x > 0.
"""

from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from vrd_depth_ros.core.arrays import Reals

Sized = dict[str, tuple[float, float, float]]
"""Usual widths, depths and heights by label."""

_SMALL: Sized = {
    **dict.fromkeys(("cup", "mug", "can", "jar", "candle"), (0.08, 0.08, 0.1)),
    **dict.fromkeys(("apple", "orange", "sports ball", "toy", "donut"), (0.08, 0.08, 0.07)),
    **dict.fromkeys(("bottle", "wine glass", "figurine", "spray"), (0.07, 0.07, 0.22)),
    **dict.fromkeys(
        ("banana", "remote", "cell phone", "mouse", "sponge", "scissors"), (0.14, 0.06, 0.03)
    ),
    **dict.fromkeys(("spoon", "knife", "toothbrush", "fork", "pen"), (0.03, 0.03, 0.18)),
    **dict.fromkeys(("book", "cereal box", "clock", "carton"), (0.13, 0.07, 0.2)),
}
_FLAT: Sized = {
    **dict.fromkeys(("book", "plate", "magazine", "paper", "pizza"), (0.24, 0.2, 0.03)),
    **dict.fromkeys(("box", "package", "books"), (0.2, 0.15, 0.1)),
    **dict.fromkeys(("microwave", "printer"), (0.48, 0.35, 0.28)),
    "keyboard": (0.42, 0.15, 0.03),
}
_TALL: Sized = {
    **dict.fromkeys(("lamp", "potted plant", "teddy bear", "kettle", "vase"), (0.2, 0.2, 0.33)),
    **dict.fromkeys(("tv", "monitor"), (0.6, 0.12, 0.42)),
    "laptop": (0.33, 0.24, 0.22),
}
_HOLLOW: Sized = {
    **dict.fromkeys(("bowl", "pot", "pan", "container"), (0.22, 0.22, 0.09)),
    **dict.fromkeys(("basket", "box", "tray", "bin", "tote"), (0.35, 0.27, 0.13)),
    **dict.fromkeys(("cup", "vase"), (0.09, 0.09, 0.12)),
}
_SOFT: Sized = {
    **dict.fromkeys(
        ("pillow", "backpack", "handbag", "teddy bear", "cat", "dog"), (0.4, 0.22, 0.28)
    ),
    **dict.fromkeys(("clothes", "laptop", "book", "towel"), (0.3, 0.24, 0.06)),
}
_LOW: Sized = dict.fromkeys(
    ("trash can", "bag", "box", "suitcase", "backpack", "dog", "potted plant", "computer"),
    (0.3, 0.28, 0.38),
)
_HUNG: Sized = dict.fromkeys(("picture", "clock", "tv", "mirror", "window"), (0.55, 0.04, 0.45))
_FURNITURE: dict[str, Sized] = {
    "table": {
        **dict.fromkeys(("table", "dining table", "desk"), (1.4, 0.8, 0.74)),
        **dict.fromkeys(("coffee table", "bench"), (1.0, 0.5, 0.45)),
    },
    "block": {
        **dict.fromkeys(("cabinet", "dresser", "oven", "nightstand"), (0.75, 0.5, 0.8)),
        "refrigerator": (0.75, 0.7, 1.7),
    },
    "counter": {"counter": (1.9, 0.62, 0.9)},
    "shelf": dict.fromkeys(("shelf", "bookshelf", "bookcase", "shelves"), (0.95, 0.32, 1.6)),
    "seat": {
        **dict.fromkeys(("couch", "sofa"), (1.8, 0.85, 0.44)),
        "chair": (0.5, 0.5, 0.45),
        "bed": (1.5, 2.0, 0.55),
    },
}
_KINDS = ("table", "table", "table", "block", "counter", "shelf", "seat", "seat")
_STICKING_OUT = ("flowers", "plant", "potted plant", "towel", "clothes", "utensils", "bananas")
_WALL = 0.01


@dataclass(eq=False)
class Thing:
    """An object, as blocks that are all turned by `yaw` about its middle."""

    label: str
    blocks: Reals
    """[B, 2, 3]: each block's low and high corner."""
    on: "Thing | None" = None
    within: "Thing | None" = None
    clearance: float = 0.0
    """The free height beneath it, between its legs."""
    yaw: float = 0.0
    low: Reals = field(init=False)
    high: Reals = field(init=False)

    def __post_init__(self) -> None:
        self.low, self.high = self.blocks[:, 0].min(axis=0), self.blocks[:, 1].max(axis=0)

    def bearers(self) -> list["Thing"]:
        """Return what holds it up, directly and further down."""
        below = self.on or self.within
        return [below, *below.bearers()] if below else []


def _block(low: ArrayLike, high: ArrayLike) -> Reals:
    return np.array([[low, high]], float)


def _walls(low: Reals, high: Reals, thickness: Reals) -> Reals:
    """Return the four sides of a hollow block, of these thicknesses at its low and high ends."""
    sides = _block(low, high).repeat(4, axis=0)
    for side, (axis, end) in enumerate(product((0, 1), (0, 1))):
        sides[side, 1 - end, axis] = (
            low[axis] + thickness[0, axis],
            high[axis] - thickness[1, axis],
        )[end]
    return sides


class Room:
    """A few pieces of furniture with things on, in, under and beside them."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.things: list[Thing] = []
        self.furniture: list[Thing] = []
        x = random.uniform(0.05, 1)
        for number in range(random.integers(2, 5)):
            kind = str(random.choice(_KINDS))
            label, size = self._pick(_FURNITURE[kind], 0.15)
            free = number > 1 and kind in ("table", "seat")
            y = -random.uniform(0.9, 2.2) if free else -0.02
            low = np.array([random.uniform(0, x) if free else x, y - size[1], 0])
            if self._is_free(low, low + size):
                self.furniture.append(getattr(self, f"_{kind}")(label, low, low + size))
                x += 0 if free else size[0] + random.choice([0.03, 0.2, 0.6])
        self._scatter(None, np.array([0, -2.0, 0]), np.array([x, 0, 1]), _LOW, random.integers(4))
        for _ in range(random.integers(3)):
            label, size = self._pick(_HUNG, 0.3)
            low = np.array([random.uniform(0, x), -size[1], random.uniform(0.9, 1.5)])
            if self._is_free(low, low + size):
                self._add(Thing(label, _block(low, low + size)))
        if random.random() < 0.2:
            self._rug(self.furniture[random.integers(len(self.furniture))])
        if random.random() < 0.3:
            self._person(np.array([random.uniform(0, x), -random.uniform(1, 2.4), 0]))

    def _pick(self, kinds: Sized, spread: float = 0.2) -> tuple[str, Reals]:
        label = str(self._random.choice(list(kinds)))
        return label, np.exp(self._random.normal(0, spread, 3)) * kinds[label]

    def _add(self, thing: Thing) -> Thing:
        self.things.append(thing)
        return thing

    def _is_free(self, low: Reals, high: Reals) -> bool:
        blocks = np.concatenate([np.zeros((0, 2, 3)), *(each.blocks for each in self.things)])
        return not ((blocks[:, 0] < high - 1e-6) & (blocks[:, 1] > low + 1e-6)).all(axis=1).any()

    def _scatter(
        self,
        on: Thing | None,
        low: Reals,
        high: Reals,
        kinds: Sized,
        count: int | np.integer,
        within: Thing | None = None,
    ) -> None:
        """Stand things on the level `low[2]`, between two corners."""
        random = self._random
        for _ in range(count):
            label, size = self._pick(kinds)
            room = high - low - size
            at = low + room * (*random.random(2), 0)
            if (room < 0).any() or not self._is_free(at, at + size):
                continue
            blocks, end = _block(at, at + size), at + size
            if kinds is _HOLLOW:
                bottom = _block(at, (*end[:2], at[2] + _WALL))
                blocks = np.concatenate([bottom, _walls(at, end, np.full((2, 2), _WALL / 2))])
            elif kinds is _TALL and random.random() < 0.5:
                foot = size * (0.3, 0.2, 0)
                waist = at[2] + 0.3 * size[2]
                blocks = np.concatenate(
                    [_block(at + foot, (*(end - foot)[:2], waist)), _block((*at[:2], waist), end)]
                )
            yaw = 0.0 if within or kinds is _HOLLOW else random.normal(0, 0.35)
            thing = self._add(Thing(label, blocks, on, within, yaw=yaw))
            if kinds is _HOLLOW and random.random() < 0.25:
                # What stands in it may be taller and wider than it is.
                spread = np.array([*random.uniform(-0.02, 0.08, 2), 0])
                crown = _block(
                    (*at[:2], end[2]) - spread, end + spread + (0, 0, random.uniform(0.08, 0.3))
                )
                self._add(Thing(str(random.choice(_STICKING_OUT)), crown, within=thing))
            elif kinds is _HOLLOW and random.random() < 0.75:
                self._scatter(
                    None, at + _WALL, np.add(end, (-_WALL, -_WALL, 0.2)), _SMALL, 3, thing
                )
            elif kinds is _FLAT and random.random() < 0.5:
                top, above = (
                    np.array([*(at[:2] - 0.03), end[2]]),
                    np.array([*(end[:2] + 0.03), high[2]]),
                )
                self._scatter(thing, top, above, _FLAT if random.random() < 0.5 else _SMALL, 1)

    def _lay(self, on: Thing, low: Reals, high: Reals) -> None:
        """Put the usual things on a top, often close together."""
        random = self._random
        start, end = np.array([*low[:2], high[2]]), np.add(high, (0, 0, 0.8))
        if random.random() < 0.4 and high[0] - low[0] > 0.8:
            start[0] = random.uniform(low[0], high[0] - 0.7)
            end[0] = start[0] + 0.7
        for kinds, most in ((_HOLLOW, 3), (_FLAT, 4), (_TALL, 3), (_SMALL, 5)):
            self._scatter(on, start, end, kinds, random.integers(most))

    def _legged(self, low: Reals, high: Reals, clearance: float) -> Reals:
        corners = product((low[0], high[0] - 0.05), (low[1], high[1] - 0.05))
        legs = (_block((x, y, 0), (x + 0.05, y + 0.05, clearance)) for x, y in corners)
        return np.concatenate([_block((*low[:2], clearance), high), *legs])

    def _table(self, label: str, low: Reals, high: Reals) -> Thing:
        random, clearance = self._random, high[2] - 0.06
        table = self._add(Thing(label, self._legged(low, high, clearance), clearance=clearance))
        self._lay(table, low, high)
        self._scatter(None, low, np.array([*high[:2], clearance]), _LOW, random.integers(3))
        for _ in range(random.integers(4) * (high[2] > 0.6)):
            behind = random.random() < 0.5
            y = (
                high[1] + random.uniform(-0.2, 0.2)
                if behind
                else low[1] - random.uniform(0.25, 0.8)
            )
            at = np.array([random.uniform(low[0], high[0] - 0.3), y, 0])
            if y < -0.5 and self._is_free(at, np.add(at, (0.45, 0.45, 0.5))):
                self._seat("chair", at, at + 0.45, facing=behind)
        if random.random() < 0.15:
            at = (low + high) / 2 * (1, 1, 0) + (-0.15, -0.15, random.uniform(1.5, 1.9))
            self._add(Thing("lamp", _block(at, at + 0.3)))
        return table

    def _block(self, label: str, low: Reals, high: Reals) -> Thing:
        block = self._add(Thing(label, _block(low, high)))
        self._lay(block, low, high)
        return block

    def _counter(self, label: str, low: Reals, high: Reals) -> Thing:
        random, under = self._random, np.array([*low[:2], high[2] - 0.05])
        blocks, rim = _block(under, high), np.array([(random.uniform(0.1, 0.7), 0.08), (0, 0.12)])
        rim[1, 0] = high[0] - low[0] - rim[0, 0] - 0.55
        has_sink = rim[1, 0] > 0.1 and random.random() < 0.7
        counter = self._add(Thing(label, _walls(under, high, rim) if has_sink else blocks))
        front = np.array([high[0], low[1] + 0.05, under[2]])
        self._add(
            Thing(
                str(random.choice(["cabinet", "dishwasher", "oven"])),
                _block(np.add(low, (0, 0.02, 0)), front),
            )
        )
        if has_sink:
            a, b = (
                np.array([*(low[:2] + rim[0]), high[2] - 0.15]),
                np.array([*(high[:2] - rim[1]), high[2] + 0.004]),
            )
            basin = np.concatenate(
                [_block(a, (*b[:2], a[2] + _WALL)), _walls(a, b, np.full((2, 2), 0.02))]
            )
            sink = self._add(Thing("sink", basin, within=counter))
            for kinds in (_HOLLOW, _SMALL):
                self._scatter(
                    None,
                    np.add(a, (0.02, 0.1, _WALL)),
                    np.add(b, (-0.02, -0.02, 0.2)),
                    kinds,
                    1,
                    sink,
                )
            low = np.array([b[0], *low[1:]])
        if random.random() < 0.6:
            x = random.uniform(counter.low[0], high[0] - 0.5)
            self._add(
                Thing(
                    "cabinet",
                    _block((x, -0.33, high[2] + 0.5), (x + random.uniform(0.5, 1.2), 0, 2.2)),
                )
            )
        self._lay(counter, low, high)
        return counter

    def _shelf(self, label: str, low: Reals, high: Reals) -> Thing:
        levels = np.linspace(0.05, high[2], max(round(high[2] / 0.36), 2) + 1)
        boards = (_block((*low[:2], z - 0.02), (*high[:2], z)) for z in levels)
        frame = _walls(low, high, np.full((2, 2), 0.02))[[0, 1, 3]]
        shelf = self._add(Thing(label, np.concatenate([frame, *boards])))
        for z, above in pairwise(levels):
            corners = (
                np.array([low[0] + 0.02, low[1], z]),
                np.array([*(high[:2] - 0.02), above - 0.02]),
            )
            for kinds, most in (({"book": (0.06, 0.18, 0.22)}, 4), (_SMALL, 2), (_FLAT, 2)):
                self._scatter(shelf, *corners, kinds, self._random.integers(most), shelf)
        self._scatter(shelf, np.array([*low[:2], high[2]]), np.add(high, (0, 0, 0.6)), _TALL, 1)
        return shelf

    def _seat(self, label: str, low: Reals, high: Reals, facing: bool = True) -> Thing:
        is_chair, random = label == "chair", self._random
        thick, clearance = (0.05, high[2] - 0.06) if is_chair else (0.18, 0.0)
        y = high[1] - thick if facing else low[1]
        back = _block((low[0], y, high[2]), (high[0], y + thick, high[2] + 0.42))
        base = self._legged(low, high, clearance) if is_chair else _block(low, high)
        seat = self._add(Thing(label, np.concatenate([base, back]), clearance=clearance))
        if facing and random.random() < 0.25:
            x, z = random.uniform(low[0], max(high[0] - 0.42, low[0] + 0.01)), high[2]
            y = min(low[1] + 0.4, y)
            trunk = _block((x, y - 0.22, z), (x + 0.42, y, z + 0.6))
            head = _block((x + 0.12, y - 0.2, z + 0.6), (x + 0.3, y, z + 0.85))
            lap = _block((x, low[1] - 0.12, z), (x + 0.4, y, z + 0.14))
            shins = _block((x + 0.04, low[1] - 0.12, 0), (x + 0.36, low[1], z))
            self._add(Thing("person", np.concatenate([trunk, head, lap, shins]), seat))
        self._scatter(
            seat,
            np.array([*low[:2], high[2]]),
            np.add(high, (0, 0, 0.6)),
            _SOFT,
            random.integers(2 if is_chair else 5),
        )
        return seat

    def _rug(self, piece: Thing) -> None:
        low, high = piece.low[:2] - self._random.uniform(0.2, 0.7, 2), piece.high[:2] + 0.3
        rug = Thing("rug", _block((*low, 0), (*high, 0.006)))
        for each in self.things:
            middle = (each.low + each.high)[:2] / 2
            if each.low[2] == 0 and each.on is None and ((low < middle) & (middle < high)).all():
                each.on = rug
        self._add(rug)

    def _person(self, at: Reals) -> None:
        if self._is_free(at, np.add(at, (0.48, 0.28, 1.7))):
            parts = (
                ((0.08, 0, 0), (0.4, 0.2, 0.85)),
                ((0, 0, 0.85), (0.48, 0.28, 1.45)),
                ((0.15, 0, 1.45), (0.33, 0.2, 1.7)),
            )
            self._add(Thing("person", at + np.array(parts)))
            label, size = self._pick(_SMALL)
            hand = at + np.array(
                (self._random.uniform(-0.1, 0.5), -0.2, self._random.uniform(0.8, 1.3))
            )
            self._add(Thing(label, _block(hand, hand + size)))


def truth(subject: Thing, target: Thing) -> tuple[float, float, float, float]:
    """Return whether the subject is on, in, under and next to the target: 1, 0, or NaN if moot."""
    bearers = subject.bearers()
    borne = target in bearers or subject in target.bearers()
    contained = any(each.within is target for each in (subject, *bearers))
    sunk = subject.on is None and target in bearers[:2]
    on = (
        1.0
        if subject.on is target
        else np.nan
        if sunk and len(bearers) and bearers[0] is target
        else 0.0
    )
    within = float(contained) if subject.label != "sink" or not contained else np.nan

    gaps = np.maximum(subject.low - target.high, target.low - subject.high)
    shared = np.minimum(
        np.maximum(-gaps, 0), np.minimum(subject.high - subject.low, target.high - target.low)
    )[:2].prod()
    smaller = min((each.high - each.low)[:2].prod() for each in (subject, target))
    under, top = np.nan, subject.clearance if subject.label == "chair" else subject.high[2]
    if target.on is subject or (
        subject.on is not target
        and shared > 0.35 * smaller
        and top <= target.low[2] + target.clearance + 0.01
    ):
        under = np.nan if target.within is subject else 1.0
    elif shared == 0 or subject.low[2] >= target.low[2] + target.clearance + 0.02:
        under = 0.0

    gap, near = float(np.linalg.norm(np.maximum(gaps, 0))), np.nan
    if borne or gap > 0.8:
        near = 0.0
    elif gap < 0.35 and gaps[2] < 0 and shared < 0.35 * smaller:
        near = 1.0
    return on, within, under, near
