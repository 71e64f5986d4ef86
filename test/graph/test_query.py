from dataclasses import replace

import pytest

from support.graphs import by_id, graph_of
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.predicate_words import meaning_of
from vrd_depth_ros.graph.query import ask

GRAPH = graph_of(
    {
        ("1", "on", "2"): 0.6,
        ("3", "on", "2"): 0.5,
        ("1", "next to", "3"): 0.09,
        ("1", "near", "3"): 0.08,
        ("4", "hold", "1"): 0.4,
        ("4", "wear", "1"): 0.2,
        ("2", "on the left of", "1"): 0.09,
    },
    orders={("4", "3"): (0.05, 0.05, 0.9)},
)


def pairs(*pattern, graph=GRAPH, min_score=0.5):
    matches = by_id(graph, ask(graph, *pattern, min_score))
    return {subject + target for subject, _, target in matches}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (("cup", "on", "*"), {"12"}),
        (("the mugs", "on", "a table"), {"12"}),
        (("people", "holding", "the cup"), {"41"}),
        (("", "on", "table"), {"12", "32"}),
        (("Cups", "is ON_TOP_OF", "Dining_Table"), {"12"}),
        (("*", "on", "id 2"), {"12", "32"}),
        (("cup #1", "on", "ID:2"), {"12"}),
        (("table", "on", "*"), set()),
        (("giraffe", "on", "*"), set()),
        (("id 9", "*", "*"), set()),
        (("cup", "above", "*"), {"12"}),
        (("table", "beneath", "*"), {"21", "23"}),
        (("table", "supports", "cup"), {"21"}),
        (("person", "holding", "*"), {"41"}),
        (("cup", "held by", "*"), {"14"}),
        (("person", "wears", "*"), {"41"}),
        (("laptop", "beside", "*"), {"31"}),
        (("*", "behind", "id 3"), {"43"}),
        (("*", "in front of", "*"), {"34"}),
        (("cup", "to the left of", "table"), {"12"}),
        (("laptop", "right of", "cup"), {"31"}),
        (("cup", "right of", "*"), set()),
    ],
)
def test_patterns(pattern, expected):
    assert pairs(*pattern) == expected


def test_any_predicate_lists_all_that_is_worth_saying_likeliest_first():
    matches = ask(GRAPH, "person", "*", "cup")
    assert [(each.predicate, round(each.confidence, 2)) for each in matches] == [
        ("hold", 0.87),
        ("wear", 0.59),
    ]


def test_a_match_has_the_models_spelling():
    assert by_id(GRAPH, ask(GRAPH, "cup", "left of", "laptop")) == {("1", "on the left of", "3")}


def test_the_boxes_overrule_an_unpublished_score_for_the_wrong_side():
    assert pairs("table", "left of", "cup", min_score=0.05) == set()


def test_min_score_applies_to_published_relations_too():
    assert pairs("*", "on", "*", min_score=0.95) == {"12"}


def test_one_odd_frame_does_not_change_the_answer():
    usual, odd = graph_of({("1", "on", "2"): 0.6}), graph_of({("1", "in", "2"): 0.6}, "4321")
    graph = replace(usual, relations=(), evidence=usual.evidence * 3 + odd.evidence)
    assert pairs("cup", "on", "*", graph=graph) == {"12"}
    assert pairs("cup", "in", "*", graph=graph) == set()


def test_a_stored_graph_answers_from_its_relations():
    stored = replace(GRAPH, evidence=())
    assert pairs("table", "under", "*", graph=stored) == {"21", "23"}
    assert pairs("*", "behind", "*", graph=stored) == set()


@pytest.mark.parametrize("ids", ["", "1", "1234"])
def test_an_unknown_predicate_is_an_error_and_not_a_no(ids):
    graph = graph_of({}, ids)
    assert ask(graph, "cup", "on", "*") == []
    with pytest.raises(InputError, match=r"no predicate 'orbiting'\. It has: on, next to"):
        ask(graph, "cup", "orbiting", "*")


def test_synonyms_share_the_models_spelling_and_other_words_do_not():
    groups = [
        ("next to", "Beside", "is near"),
        ("under", "underneath", "below"),
        ("in the front of", "in_front_of"),
        ("on", "on top of"),
        ("sit on", "is sitting on"),
        ("ride", "riding", "rides"),
        ("above", "over"),
    ]
    predicates = tuple(group[0] for group in groups)
    for group in groups:
        assert {meaning_of(phrase, predicates).name for phrase in group} == {group[0]}


def test_a_very_long_predicate_is_refused():
    with pytest.raises(InputError, match="no predicate"):
        ask(GRAPH, "*", "e" * 200_000 + "x", "*")
