import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.drawing.graphviz import graph_to_dot
from vrd_depth_ros.graph.json_lines import graph_to_json, read_graph_lines
from vrd_depth_ros.graph.scene_graph import (
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    UprightBox,
)

AWKWARD = 'a "b" \\N <i>&amp; é'
VECTORS = ((0.1, 0.2, 1.2), (0.1, 0.1, 0.05), (0.01, 0.01, 0.1))
SOLID = ((0.5,) * 9, UprightBox((0.1, 0.2, 1.3), (0.1, 0.2, 0.3), (0.5, -0.5, 0.5, 0.5)))
GRAPH = SceneGraph(
    1_700_000_000_123_456_789,
    "camera",
    (
        SceneObject("3", "cup", 0.9, 0, (1, 2, 3, 4), 1.2, DepthSource.MEASURED, *VECTORS),
        SceneObject("4", AWKWARD, 0.5, -1, (5, 6, 7, 8)),
    ),
    (Relation(0, "on", 1, 0.8, 0.9),),
    (DepthOrder(0, 1, Order.IN_FRONT, 0.7),),
    up=(0.0, -1.0, 0.0),
    surfaces=(
        SceneObject("s", "floor", 1, -1, (1, 2, 3, 4), 1.2, DepthSource.MEASURED, *VECTORS, *SOLID),
    ),
    surface_relations=(Relation(1, "on", 0, 0.5, 0.75),),
)


def read(tmp_path, text):
    file = tmp_path / "graphs.jsonl"
    file.write_bytes(text.encode())
    return list(read_graph_lines(file))


def test_a_line_has_the_documented_keys_and_null_for_unknown_numbers():
    line = json.loads(graph_to_json(GRAPH))
    assert line["objects"][0]["depth_source"] == "measured"
    assert (line["objects"][1]["depth"], line["objects"][1]["position"]) == (None, None)
    ends = {"subject_index": 0, "object_index": 1}
    assert line["relations"] == [{**ends, "predicate": "on", "score": 0.8, "confidence": 0.9}]
    assert line["depth_order"] == [{**ends, "order": "in_front", "score": 0.7}]


def test_lines_survive_a_windows_editor(tmp_path):
    first, second = read(
        tmp_path, f"\ufeff{graph_to_json(GRAPH, 'a/0.jpg')}\r\n\r\n{graph_to_json(GRAPH)}"
    )
    assert first.graph == second.graph == GRAPH
    assert (first.image, second.image, second.number) == (tmp_path / "a/0.jpg", None, 3)


def test_a_line_needs_little_and_may_hold_more(tmp_path):
    objects = [{"label": "cup", "box": [1, 2, 3, 4], "colour": "red"}] * 2
    relations = [{"subject_index": 1, "predicate": "near", "object_index": 0}]
    [line] = read(tmp_path, json.dumps({"objects": objects, "relations": relations, "new": 1}))
    assert line.graph.sentences() == ["cup #1 near cup #0 (1.00)"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"object_index": 1', '"object_index": 2', "relation 0: object_index is 2"),
        ('"object_index": 1', '"object_index": -1', "relation 0: object_index is -1"),
        ("in_front", "left", "one of in_front, neutral, behind"),
        ('"box"', '"bbox"', r"missing required field `box` - at `\$.objects\[0\]`"),
        ("}]}", "", "Expecting"),
    ],
)
def test_a_bad_line_is_named_with_the_cause(tmp_path, old, new, message):
    good = graph_to_json(GRAPH)
    with pytest.raises(InputError, match=f"graphs.jsonl: line 2: .*{message}"):
        read(tmp_path, f"{good}\n{good.replace(old, new)}\n")


def test_dot_escapes_labels():
    dot = graph_to_dot(GRAPH)
    assert '0 -> 1 [label="on (0.90)"]' in dot
    assert r'label="a \"b\" \\N <i>&amp;amp; é #4"' in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_labels_as_they_are():
    drawn = subprocess.check_output(["dot", "-Tsvg"], input=graph_to_dot(GRAPH).encode())
    texts = {element.text for element in ElementTree.fromstring(drawn).iter()}
    assert {f"{AWKWARD} #4", "cup #3", "1.20 m", "on (0.90)"} <= texts


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n" * 20_000, "lines in a row are blank"), ('{"objects": [' + "{}," * 140_000, "split it")],
    ids=["blank lines", "objects"],
)
def test_an_endless_file_is_refused(text, cause, tmp_path):
    (tmp_path / "lines").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(read_graph_lines(tmp_path / "lines"))


def test_a_sentence_gives_the_confidence_or_for_want_of_one_the_score():
    objects = tuple(SceneObject(str(n), "box", 1.0, n, (0, 0, 1, 1)) for n in range(2))
    relations = (Relation(0, "on", 1, 0.3, 0.9), Relation(1, "under", 0, 0.2))
    sentences = SceneGraph(0, "camera", objects, relations).sentences()
    assert sentences == ["box #0 on box #1 (0.90)", "box #1 under box #0 (0.20)"]
