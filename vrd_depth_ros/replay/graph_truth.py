"""True scene graphs, by stamp."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.json_lines import graph_from_dict, graph_to_json, read_graph_lines
from vrd_depth_ros.graph.scene_graph import SceneGraph
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.replay.bag_reader import Bag, is_bag, open_bag
from vrd_depth_ros.replay.bag_types import SCENE_GRAPH
from vrd_depth_ros.replay.errors import ReplayError
from vrd_depth_ros.replay.topics import NONE, describe_topics, resolve

TRUTH_TOPIC = "/truth/scene_graph"
TOLERANCE_NS = 1_000_000
"""Editors that hold numbers as doubles round a stamp by a fraction of a microsecond."""
_LARGEST_STAMP = 2**62


class GraphTruth:
    """Graphs in any order, kept in a temporary file so that their number costs no memory.

    `dataset` is the kind that `vrd-depth bag` took them from, if it did.
    """

    def __init__(self, source: str, graphs: Iterable[SceneGraph], dataset: str = "") -> None:
        self.source, self.dataset = source, dataset
        self.count = 0
        self.upright = False
        """Its boxes lie on the pictures of `--pictures`, not on the camera's images."""
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE truth (stamp INTEGER, frame, graph, uses DEFAULT 0)")
        self._table.execute("CREATE INDEX by_stamp ON truth (stamp)")
        for graph in graphs:
            _check(source, graph)
            self.count += 1
            row = (graph.stamp_ns, ascii(graph.frame_id), graph_to_json(graph))
            try:
                self._table.execute("INSERT INTO truth (stamp, frame, graph) VALUES (?, ?, ?)", row)
            except sqlite3.Error as error:
                raise ReplayError(f"Cannot hold the truth: {error}. Free TMPDIR.") from error
        if not self.count:
            raise ReplayError(f"The truth {source} holds no graph. Give one for each scored frame.")

    def take(self, stamp_ns: int, frame_id: str) -> SceneGraph | None:
        """Return an image's truth. Those that share a stamp, as in a looping bag, take turns."""
        row = self._table.execute(
            "SELECT rowid, graph FROM truth WHERE stamp BETWEEN :at - :near AND :at + :near "
            "ORDER BY frame != :frame, abs(stamp - :at), uses, rowid LIMIT 1",
            {"at": stamp_ns, "near": TOLERANCE_NS, "frame": ascii(frame_id)},
        ).fetchone()
        if row is None:
            return None
        self._table.execute("UPDATE truth SET uses = uses + 1 WHERE rowid = ?", row[:1])
        return graph_from_dict(json.loads(row[1]))

    def unused(self) -> Iterator[SceneGraph]:
        """Yield the graphs that no frame has taken."""
        rows = self._table.execute("SELECT graph FROM truth WHERE uses = 0")
        return (graph_from_dict(json.loads(text)) for (text,) in rows)

    def first_stamp(self) -> int:
        """Return the earliest stamp."""
        return int(self._table.execute("SELECT min(stamp) FROM truth").fetchone()[0])

    def close(self) -> None:
        """Delete the temporary file."""
        self._table.close()


def open_truth(name: str, bag: Bag) -> GraphTruth | None:
    """Read a topic of the bag, a JSON lines file or another bag; "" is TRUTH_TOPIC, if present."""
    if name == NONE or (not name and TRUTH_TOPIC not in bag.topics):
        return None
    if topic := resolve(bag, name or TRUTH_TOPIC):
        return GraphTruth(topic, _recorded(bag, topic), bag.note("dataset"))
    path = Path(name)
    if not path.exists():
        raise ReplayError(
            f"--truth {name} is neither a file nor a topic of the bag. Of {SCENE_GRAPH}, the bag "
            f"has: {describe_topics(bag, [SCENE_GRAPH])}."
        )
    if not is_bag(path):
        truth = GraphTruth(name, (line.graph for line in read_graph_lines(path)))
        truth.upright = path.is_file() and next(read_graph_lines(path)).image is not None
        return truth
    with nullcontext(bag) if path.samefile(bag.path) else open_bag(path) as other:
        topics = [each.name for each in other.topics.values() if each.type == SCENE_GRAPH]
        if TRUTH_TOPIC not in topics and len(topics) != 1:
            raise ReplayError(
                f"--truth {name} must have one {SCENE_GRAPH} topic, or one named {TRUTH_TOPIC}. "
                f"It has: {describe_topics(other)}."
            )
        graphs = _recorded(other, topics[0] if len(topics) == 1 else TRUTH_TOPIC)
        return GraphTruth(name, graphs, other.note("dataset"))


def _check(source: str, graph: SceneGraph) -> None:
    if abs(graph.stamp_ns) > _LARGEST_STAMP:
        raise ReplayError(f"{source}: stamp_ns {graph.stamp_ns} is too large. Give nanoseconds.")
    for index, each in enumerate(graph.objects):
        x0, y0, x1, y1 = each.box
        if not (math.isfinite(sum(each.box)) and x0 <= x1 and y0 <= y1):
            raise ReplayError(
                f"{source}: at stamp_ns {graph.stamp_ns}, object {index} has the box "
                f"{list(each.box)}. Give its corners as [x0, y0, x1, y1]."
            )


def _recorded(bag: Bag, topic: str) -> Iterator[SceneGraph]:
    if bag.topics[topic].type != SCENE_GRAPH:
        raise ReplayError(
            f"--truth {topic} is a {bag.topics[topic].type}, not a {SCENE_GRAPH}. For depth, "
            "give --truth-depth-topic."
        )
    for record in bag.records([topic]):
        try:
            yield graph_from_message(record.message())
        except InputError as error:
            raise ReplayError(f"The truth on {topic} cannot be used. {error}") from error
