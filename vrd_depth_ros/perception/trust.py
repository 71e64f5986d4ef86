"""How far the network's own metres can be trusted, and what to tell the user when they cannot."""

from typing import NamedTuple

import numpy as np

from vrd_depth_ros.model.runner import ImageOutputs
from vrd_depth_ros.perception.picture_faults import CAUSES as PICTURE_CAUSES

MAX_STDDEV = 1 / 3
"""Metres whose scale is more uncertain than this are not published. In logs it is halfway between
what the network learns to state in rooms and elsewhere."""
RELATIVE, OUTDOOR, CLOSE_UP, UNFAMILIAR = "relative_depth", "outdoor", "close_up", "unfamiliar"
_ANCHOR = "Supply tf, camera_height, a scan or sensor_depth"
_REMEDY = f"so {{effect}}; relations go on. {_ANCHOR}, or set outdoor_check:=false."
CAUSES = PICTURE_CAUSES | {
    RELATIVE: "The model's depth is relative, not metres, so {effect}; relations go on. "
    f"{_ANCHOR}, or export a metric depth model.",
    OUTDOOR: f"The scene is outdoors, where the network cannot tell sizes, {_REMEDY}",
    CLOSE_UP: f"The scene is a close-up, whose size the network cannot tell, {_REMEDY}",
    UNFAMILIAR: f"The scene is unlike the rooms whose size the network knows, {_REMEDY}",
}
"""Why metres are withheld, by the key of the notice."""
_OUTDOOR = 0.5
_NEAR = 1.3


class Trust(NamedTuple):
    """The relative standard deviations of a prediction."""

    scale: float = 0.2
    """Of the whole frame's size. The defaults are those measured in rooms from other cameras."""
    shape: float = 0.1
    """Of one place, once the scale is right."""


UNTRUSTED = Trust(0.8, 0.3)
"""Of relative depth, and of a picture that misleads the network."""


def trust_in(outputs: ImageOutputs) -> Trust:
    """Return what the network says of its errors, or what is usual for one that does not say."""
    no_room = outputs.outdoor > _OUTDOOR
    if not any(outputs.deviation):
        return Trust(0.6, 0.3) if no_room else Trust()
    scale, shape = outputs.deviation
    return Trust(max(scale, 0.5) if no_room else scale, shape)


def doubt_of(outputs: ImageOutputs) -> str:
    """Return the key of the cause if the scene's size is too uncertain to act on, or else ""."""
    if trust_in(outputs).scale <= MAX_STDDEV:
        return ""
    # The outdoor check also fires on some close-ups.
    if any(outputs.deviation) and np.median(outputs.depth[::4, ::4]) < _NEAR:
        return CLOSE_UP
    return OUTDOOR if outputs.outdoor > _OUTDOOR else UNFAMILIAR
