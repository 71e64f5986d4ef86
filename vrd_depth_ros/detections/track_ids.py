"""Tells a tracker's ids from an `id` field that only repeats the class."""

from collections import Counter
from collections.abc import Sequence

from vrd_depth_ros.detections.labels import VOCABULARIES, Vocabulary, canonical_label, class_index

UNTRACKED = ("", "-1")
_ON_DEVICE = (VOCABULARIES["coco80"], VOCABULARIES["voc"])
"""The vocabularies of depthai's stock networks, whose driver puts the class index in `id`."""


class TrackIds:
    """Learns from a detector's messages whether its ids belong to objects or to classes."""

    def __init__(self) -> None:
        self._of_objects: bool | None = None

    def real(self, ids: Sequence[str], classes: Sequence[str], names: Vocabulary) -> list[str]:
        """Return one message's ids, with "" for each that is no track id."""
        given = [row for row in zip(ids, classes, strict=True) if row[0] not in UNTRACKED]
        if not given:
            return [""] * len(ids)
        uses = Counter(track for track, _ in given)
        distinct = set(given)
        if len(distinct) > len({name for _, name in distinct}):
            self._of_objects = True
        elif len(distinct) < len(given):
            self._of_objects = False
        elif self._of_objects is None and not all(_names_class(*row, names) for row in given):
            self._of_objects = True
        return [track if self._of_objects and uses[track] == 1 else "" for track in ids]


def _names_class(track: str, class_id: str, names: Vocabulary) -> bool:
    if track == class_id:
        return True
    index, name = class_index(track), canonical_label(class_id)
    return index is not None and any(
        canonical_label(known[index]) == name for known in (names, *_ON_DEVICE) if index in known
    )
