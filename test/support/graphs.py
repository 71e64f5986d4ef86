"""Scores and graphs written out by hand, for the logic that follows the networks."""

import numpy as np

from vrd_depth_ros.graph.confidence import unseen_table
from vrd_depth_ros.graph.ranking import network_relations
from vrd_depth_ros.graph.scene_graph import Evidence, PairScores, SceneGraph, SceneObject
from vrd_depth_ros.settings import Settings

PREDICATES = (
    *("on", "next to", "near", "above", "under", "behind", "in the front of"),
    *("on the left of", "on the right of", "hold", "sit on", "in", "contain", "wear"),
)
SCENE = {
    "1": ("cup", (0.2, 0.4, 0.3, 0.55)),
    "2": ("dining table", (0.1, 0.5, 0.9, 0.95)),
    "3": ("laptop", (0.55, 0.3, 0.8, 0.55)),
    "4": ("person", (0.3, 0.0, 0.6, 0.5)),
}


def pair_scores(count, triples):
    """Scores in which each (subject, predicate, object) has its given score, and no other any."""
    joint = np.zeros((count, count, len(PREDICATES)), np.float32)
    for (subject, predicate, target), score in triples.items():
        joint[subject, target, PREDICATES.index(predicate)] = score
    related = joint.sum(axis=2)
    order = np.tile(np.float32([0.2, 0.6, 0.2]), (count, count, 1))
    return PairScores(related, joint / np.maximum(related, 1e-9)[..., None], order)


def graph_of(triples, ids="1234", stamp_ns=0, settings=None, orders=None):
    """The graph of SCENE's objects with these ids; triples name objects by id too."""
    scores = pair_scores(
        len(ids),
        {
            (ids.index(subject), predicate, ids.index(target)): score
            for (subject, predicate, target), score in triples.items()
            if subject in ids and target in ids
        },
    )
    objects = tuple(
        SceneObject(name, SCENE[name][0], 0.9, index, SCENE[name][1])
        for index, name in enumerate(ids)
    )
    boxes = np.float32([each.box for each in objects]).reshape(-1, 4)
    for (subject, target), order in (orders or {}).items():
        scores.order[ids.index(subject), ids.index(target)] = order
        scores.order[ids.index(target), ids.index(subject)] = order[::-1]
    table = unseen_table(boxes, scores, PREDICATES).values
    evidence = Evidence(stamp_ns, tuple(ids), boxes, PREDICATES, scores, table)
    relations = network_relations(evidence, settings or Settings())
    return SceneGraph(stamp_ns, "camera", objects, tuple(relations), evidence=(evidence,))


def by_id(graph, relations=None):
    """The graph's relations, or others among its objects, as (id, predicate, id)."""
    return {
        (graph.objects[each.subject_index].id, each.predicate, graph.objects[each.object_index].id)
        for each in (graph.relations if relations is None else relations)
    }
