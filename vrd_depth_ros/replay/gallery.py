"""The best and worst frames of a run, as small pictures."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from vrd_depth_ros.camera.pictures import encode_picture
from vrd_depth_ros.camera.rotation import rotate
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.drawing.colours import colour_depth
from vrd_depth_ros.drawing.overlay import draw_overlay
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.replay.depth_score import ScoredDepth
from vrd_depth_ros.replay.relation_score import Verdict
from vrd_depth_ros.replay.samples import Extremes
from vrd_depth_ros.stream.results import GraphResult

KEEP = 3
_LONGER_SIDE = 720


@dataclass(frozen=True)
class Card:
    """One frame as the report shows it."""

    caption: str
    seconds: float
    stamp_ns: int
    pictures: dict[str, bytes]
    """JPEG files by title."""
    lists: dict[str, list[str]] = field(default_factory=dict)


class Gallery:
    """Frames ranked by recall, by depth error, and for a run without true graphs by flicker."""

    def __init__(self) -> None:
        self.by_recall: Extremes[Card] = Extremes(KEEP)
        self.by_depth: Extremes[Card] = Extremes(KEEP)
        self.by_changes: Extremes[Card] = Extremes(KEEP)

    def add_verdict(self, result: GraphResult, seconds: float, verdict: Verdict) -> None:
        """Consider a graph that was scored."""
        lists = {"Found": verdict.found, "Missed": verdict.missed}
        caption = f"R@50 {verdict.recall:.0f}%"
        # Among equal recalls, the frame with more true triples says more.
        merit = verdict.recall + 1e-6 * (len(verdict.found) - len(verdict.missed))
        self.by_recall.offer(merit, lambda: _graph_card(result, seconds, caption, lists))

    def add_changes(self, result: GraphResult, seconds: float, changes: int) -> None:
        """Consider a graph by how much it differs from the one before."""
        caption = f"Relations changed: {changes}"
        merit = -changes + 1e-6 * len(result.graph.relations)
        self.by_changes.offer(merit, lambda: _graph_card(result, seconds, caption, {}))

    def add_depth(self, scored: ScoredDepth) -> None:
        """Consider a depth map that was scored."""
        self.by_depth.offer(-scored.figures["abs_rel"], lambda: _depth_card(scored))


def _graph_card(
    result: GraphResult, seconds: float, caption: str, lists: dict[str, list[str]]
) -> Card:
    encoded, graph = result.encoded, result.graph
    pictures = {"Scene graph": _jpeg(draw_overlay(encoded.frame.rgb, graph), encoded, False)}
    if np.isfinite(depth := encoded.depth).any():
        pictures["Depth"] = _jpeg(colour_depth(depth), encoded, False)
    lists = lists | {"Published": graph.sentences()}
    return Card(caption, seconds, graph.stamp_ns, pictures, lists)


def _depth_card(scored: ScoredDepth) -> Card:
    encoded, figures = scored.result.encoded, scored.figures
    height, width = scored.truth.shape
    predicted = encoded.write_depth(np.empty((height, width), np.float32))
    # Coloured as one picture, so that equal metres have equal colours.
    ours, measured = np.split(colour_depth(np.vstack([predicted, scored.truth])), 2)
    pictures = {"Image": encoded.frame.rgb, "Predicted": ours, "Measured": measured}
    return Card(
        f"abs_rel {figures['abs_rel']:.3f}, delta1 {figures['delta1']:.3f}",
        scored.seconds,
        encoded.frame.stamp_ns,
        {title: _jpeg(picture, encoded, True) for title, picture in pictures.items()},
    )


def _jpeg(picture: Pixels, encoded: EncodedFrame, upright: bool) -> bytes:
    scale = _LONGER_SIDE / max(picture.shape[:2])
    if scale < 1:
        size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
        picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    return encode_picture(rotate(picture, encoded.rotation if upright else 0), ".jpg")
