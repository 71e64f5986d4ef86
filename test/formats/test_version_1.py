"""What users stored with the first release still opens. The files in v1/ never change."""

import hashlib
from pathlib import Path

from vrd_depth_ros.graph.json_lines import graph_to_json, read_graph_lines
from vrd_depth_ros.graph.scene_graph import DepthOrder, DepthSource, Order, Relation
from vrd_depth_ros.messages.scene_graph import graph_from_message
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.networks.model import build_networks
from vrd_depth_ros.replay.bag_reader import open_bag
from vrd_depth_ros.replay.bag_storage import Channel
from vrd_depth_ros.replay.bag_types import SCENE_GRAPH, decoder_for

STORED = Path(__file__).with_name("v1")
WEIGHT_LAYOUTS = {
    "depth": "d046d39c1d1b",
    "order": "aed0eb6ef373",
    "outdoor": "ee8da54ab0df",
    "relations": "54b7779afd44",
}
"""Digests of the names and shapes in that manifest's weight files, which are too large to keep."""


def test_a_bag_and_json_lines_give_the_whole_graph():
    (line,) = read_graph_lines(STORED / "graphs.jsonl")
    with open_bag(STORED / "bag") as bag:
        graph = graph_from_message(bag.first("/vrd_depth/scene_graph"))
    assert graph_to_json(graph) == graph_to_json(line.graph)
    assert (graph.stamp_ns, graph.frame_id) == (1_500_000_000, "camera")
    cup, table = graph.objects
    assert (cup.id, cup.label, cup.score, cup.box) == ("3", "cup", 0.875, (1, 2, 30, 40))
    assert (cup.depth, cup.depth_source) == (1.25, DepthSource.MEASURED)
    assert (cup.position, cup.size) == ((0.5, -0.25, 1.25), (0.125, 0.25, 0.0625))
    assert cup.position_stddev == (0.03125, 0.03125, 0.125)
    assert (table.detection_index, table.depth_source) == (1, DepthSource.NONE)
    assert graph.relations == (Relation(0, "on", 1, 0.75),)
    assert graph.depth_order == (DepthOrder(0, 1, Order.IN_FRONT, 0.625),)


def test_a_bundles_manifest_builds_networks_that_its_weights_fit():
    def layout(part):
        shapes = sorted((name, tuple(value.shape)) for name, value in part.state_dict().items())
        return hashlib.sha256(repr(shapes).encode()).hexdigest()[:12]

    parts = build_networks(open_bundle(STORED).manifest).parts
    assert {name: layout(parts[name]) for name in WEIGHT_LAYOUTS} == WEIGHT_LAYOUTS


def test_a_graph_opens_from_a_bag_that_holds_no_definitions():
    (line,) = read_graph_lines(STORED / "graphs.jsonl")
    with open_bag(STORED / "bag") as bag:
        (record,) = bag.records(["/vrd_depth/scene_graph"])
    message = decoder_for(Channel(record.topic, SCENE_GRAPH, "cdr"))(record.raw)
    assert graph_to_json(graph_from_message(message)) == graph_to_json(line.graph)
