"""Stamps, which are whole nanoseconds, and messages in the order of theirs."""

from bisect import bisect_left, insort
from typing import Generic, TypeVar

SECOND = 1_000_000_000

T = TypeVar("T")


def nanoseconds(seconds: float) -> int:
    """Return seconds as the unit of stamps."""
    return round(seconds * 1e9)


class Timeline(Generic[T]):
    """Items by stamp; a later item of the same stamp replaces the earlier."""

    def __init__(self) -> None:
        self._stamps: list[int] = []
        self._items: dict[int, T] = {}

    def __len__(self) -> int:
        return len(self._stamps)

    def __contains__(self, stamp: int) -> bool:
        return stamp in self._items

    def __getitem__(self, stamp: int) -> T:
        return self._items[stamp]

    @property
    def oldest(self) -> int:
        """The first stamp, of a timeline that is not empty."""
        return self._stamps[0]

    @property
    def newest(self) -> int:
        """The last stamp, of a timeline that is not empty."""
        return self._stamps[-1]

    @property
    def interval(self) -> int | None:
        """The shortest of the last few gaps between stamps; None before there are two."""
        last = self._stamps[-4:]
        return min((last[at] - last[at - 1] for at in range(1, len(last))), default=None)

    def values(self) -> list[T]:
        """Return the items, oldest first."""
        return [self._items[stamp] for stamp in self._stamps]

    def add(self, stamp: int, item: T) -> None:
        """Insert an item."""
        if stamp not in self._items:
            insort(self._stamps, stamp)
        self._items[stamp] = item

    def pop_oldest(self) -> T:
        """Remove and return the first item."""
        return self._items.pop(self._stamps.pop(0))

    def clear(self) -> None:
        """Remove everything."""
        self._stamps.clear()
        self._items.clear()

    def around(self, stamp: int) -> list[int]:
        """Return the last stamp before this one and the first from it on, as far as they exist."""
        place = bisect_left(self._stamps, stamp)
        return self._stamps[max(place - 1, 0) : place + 1]

    def nearest_stamp(self, stamp: int) -> int | None:
        """Return the stamp nearest to this one, the earlier of two as near."""
        return min(self.around(stamp), key=lambda each: abs(each - stamp), default=None)

    def nearest(self, stamp: int, tolerance: int) -> T | None:
        """Return the item nearest to a stamp, if it is within the tolerance."""
        best = self.nearest_stamp(stamp)
        return None if best is None or abs(best - stamp) > tolerance else self._items[best]

    def settled(self, stamp: int, tolerance: int) -> bool:
        """Tell whether no item still to come, at the present rate, would change `nearest`."""
        if not self._stamps:
            return False
        return stamp - self.newest <= min(tolerance, (self.interval or tolerance) / 2)
