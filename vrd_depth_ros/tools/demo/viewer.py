"""The demo's subscriber: joins the node's outputs by stamp, prints them and draws them."""

import math
import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.drawing.colours import colour_depth
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.depth_image import decode_depth
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.image import decode_image
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.tools.probe import Probe

_DEPTH = "depth/image"
_OUTPUTS = ("scene_graph", "overlay", _DEPTH)
_MOST_FRAMES = 64
_MOST_TRIPLES = 10
_NO_DEPTH = "no metres: the scene may not be a room; see the log"


@dataclass(frozen=True)
class View:
    """What the node published for one image."""

    graph: SceneGraph
    overlay: Pixels
    depth: Floats

    def describe(self) -> str:
        """Return the objects with their distances, and under them the best triples."""
        objects = ", ".join(
            f"{each.name} at {each.depth:.1f} m" if math.isfinite(each.depth) else each.name
            for each in self.graph.objects
        )
        triples = self.graph.sentences()[:_MOST_TRIPLES] or ["no relations"]
        notes = [] if np.isfinite(self.depth).any() else [_NO_DEPTH]
        return "\n    ".join([objects or "no objects", *triples, *notes])

    def picture(self) -> Pixels:
        """Return the boxes and relations beside the depth."""
        depth = colour_depth(self.depth)
        if not np.isfinite(self.depth).any():
            height, width = self.depth.shape
            style = cv2.FONT_HERSHEY_SIMPLEX, width / 1000, (255, 255, 255), 1, cv2.LINE_AA
            cv2.putText(depth, _NO_DEPTH, (width // 20, height // 2), *style)
        return np.hstack([self.overlay, depth])


class Viewer:
    """Keeps the outputs of recent images until all of one image's are there."""

    def __init__(self, probe: Probe) -> None:
        self._lock = threading.Lock()
        self._frames: dict[int, dict[str, Any]] = {}
        for output in _OUTPUTS:
            probe.listen(output, partial(self._on_output, output))

    def take(self, since_ns: int = 0) -> View | None:
        """Return the oldest whole view from this stamp on, and forget all before it.

        With a stamp, the images since then are one photograph, so the depth of any of them will
        do: a busy node publishes none for most of those that a slow detector picks.
        """
        with self._lock:
            frames = sorted(each for each in self._frames.items() if each[0] >= since_ns)
            depths = [got[_DEPTH] for _, got in frames if _DEPTH in got]
            spare = {_DEPTH: depths[0]} if since_ns and depths else {}
            whole = {stamp: spare | got for stamp, got in frames}
            oldest = next((at for at, got in whole.items() if len(got) == len(_OUTPUTS)), None)
            if oldest is None:
                return None
            graph, overlay, depth = (whole[oldest][output] for output in _OUTPUTS)
            self._frames = {stamp: got for stamp, got in self._frames.items() if stamp > oldest}
        return View(graph_from_message(graph), decode_image(overlay), decode_depth(depth))

    def _on_output(self, output: str, message: Any) -> None:
        with self._lock:
            self._frames.setdefault(stamp_ns(message.header), {})[output] = message
            if len(self._frames) > _MOST_FRAMES:
                del self._frames[min(self._frames)]
