"""The one table of confidences: its rules, and what it says of each of a model's predicates.

A sense is a physical meaning, such as "near", that several predicates may share. `s` and `o` are
the indices of some pairs' subjects and objects, and P counts the model's predicates.
"""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.graph.predicate_words import grounding, implying
from vrd_depth_ros.graph.scene_graph import SENSES, Evidence, PairScores

_POSSIBLE = 0.05
"""Support is free of cycles from this confidence up."""


class Table:
    """A frame's confidences while they are being filled in, as [subject, object] for each sense.

    The boxes are those of the objects and then of the surfaces, in the upright image.

        table = Table(boxes)
        table["on"][0, 1] = 0.9
        confidence = table.completed(len(boxes)).values
    """

    def __init__(self, boxes: Floats) -> None:
        self._boxes = boxes
        self._planes = np.zeros((len(SENSES), len(boxes), len(boxes)), np.float32)

    def __getitem__(self, sense: str) -> Floats:
        return np.asarray(self._planes[SENSES.index(sense)])

    def __setitem__(self, sense: str, values: Floats) -> None:
        self._planes[SENSES.index(sense)] = values

    @property
    def values(self) -> Floats:
        """The confidences as `Evidence.confidence` holds them."""
        return self._planes.transpose(1, 2, 0)

    def completed(self, count: int) -> "Table":
        """Make support consistent, and derive the rest; `count` objects precede the surfaces."""
        each = np.arange(len(self._boxes))
        self._planes[:, each, each] = 0
        on, within = self["on"], self["in"]
        on[count:], within[count:], within[:, count:] = 0, 0, 0
        # A detected support is the better answer than a surface that may be its top.
        on[:, count:] *= (
            1 - np.maximum(on[:, :count], within[:, :count]).max(axis=1, initial=0)[:, None]
        )
        # A thing usually rests on one other, so a support loses what the likeliest leads it by.
        on *= 1 - (on.max(axis=1, keepdims=True, initial=0) - on)
        borne = _without_cycles(on, within)
        self["near"] = np.minimum(self["near"], 1 - np.maximum(borne, borne.T))
        self["under"] = np.maximum(np.minimum(self["under"], 1 - on), on.T)
        self["above"], self["front"] = self["under"].T, self["behind"].T
        # Left is as likely as not where the centres are half the boxes' mean width apart.
        centre, width = self._boxes[:, 0] + self._boxes[:, 2], self._boxes[:, 2] - self._boxes[:, 0]
        self["left"] = np.clip((centre - centre[:, None]) / (width + width[:, None] + 1e-9), 0, 1)
        self["right"] = self["left"].T
        return self


def _without_cycles(on: Floats, within: Floats) -> Floats:
    """Take the weakest link out of every cycle of support; return the chance of either kind."""
    borne = np.maximum(on, within)
    links = borne >= _POSSIBLE
    cut = links & (borne <= borne.T)
    links &= ~cut
    core = np.arange(len(links))
    while len(core):
        # Only what both bears and is borne can be in a cycle.
        among = links[core][:, core]
        if not (inner := among.any(axis=0) & among.any(axis=1)).all():
            core = core[inner]
            continue
        groups = connected_components(csr_matrix(among), connection="strong")[1]
        looped = among & (groups[:, None] == groups)
        if not looped.any():
            break
        strengths = borne[np.ix_(core, core)]
        # A tangle loses its weakest quarter at a time, which bounds the rounds.
        weakest = np.sort(strengths[looped])[(looped.sum() - 1) // 4]
        rows, columns = np.nonzero(looped & (strengths <= weakest))
        links[core[rows], core[columns]], cut[core[rows], core[columns]] = False, True
    on[cut] = within[cut] = borne[cut] = 0
    return np.asarray(borne)


def said(score: Floats) -> Floats:
    """Return the confidence that a score alone earns. People write few of the true triples."""
    return np.asarray(1 - np.square(np.square(1 - score.clip(0, 1))))


def sense_scores(triples: Floats, predicates: tuple[str, ...], senses: tuple[str, ...]) -> Floats:
    """Add [..., P] scores up to [..., senses]: each sense has all the predicates that imply it."""
    return np.asarray(triples @ _implications(predicates, senses))


@lru_cache(maxsize=32)
def _implications(predicates: tuple[str, ...], senses: tuple[str, ...]) -> Floats:
    matrix = np.zeros((len(predicates), len(senses)), np.float32)
    for column, sense in enumerate(senses):
        matrix[list(implying(sense, predicates)), column] = 1
    return matrix


def unseen_table(boxes: Floats, scores: PairScores, predicates: tuple[str, ...]) -> Table:
    """Return the network's guess from labels and boxes alone: what is usual, not what is so."""
    table, senses = Table(boxes), ("on", "in", "under", "near", "hold", "above", "contain")
    triples = scores.related[..., None] * scores.predicates
    chances = said(sense_scores(triples, predicates, senses))
    on, within, under, near, hold, above, contain = chances.transpose(2, 0, 1)
    table["on"], table["in"], table["hold"] = on, np.maximum(within, contain.T), hold
    table["under"], table["near"] = np.maximum(under, above.T), np.maximum(near, near.T)
    table["behind"], table["touch"] = scores.order[..., 2], np.ones_like(on)
    return table.completed(len(boxes))


def predicate_confidence(evidence: Evidence, s: Indices, o: Indices, scores: Floats) -> Floats:
    """Return [pairs, P] confidences of the model's predicates, given their [pairs, P] scores.

    One that names a sense has the table's. Any other has what its score earns, but no more than
    the sense that it needs: "sit on" needs on, and "wear" needs touch.
    """
    columns, exact = _groundings(evidence.predicates)
    table = evidence.confidence
    senses = np.concatenate([table[s, o], table[o, s], np.ones((len(s), 1), np.float32)], axis=1)
    return np.asarray(np.minimum(senses.take(columns, axis=1), np.maximum(said(scores), exact)))


def confidence_limit(evidence: Evidence, phrase: str) -> Floats:
    """Return the most confidence that a predicate can have, for every [subject, object].

    It needs no score. For a phrase that names a sense, it is the confidence itself.
    """
    ground = grounding(phrase)
    if not ground.sense:
        return np.ones(evidence.confidence.shape[:2], np.float32)
    plane = evidence.confidence[..., SENSES.index(ground.sense)]
    return plane.T if ground.reversed else plane


@lru_cache(maxsize=16)
def _groundings(predicates: tuple[str, ...]) -> tuple[Indices, Floats]:
    found = [grounding(each) for each in predicates]
    columns = [
        SENSES.index(each.sense) + len(SENSES) * each.reversed if each.sense else -1
        for each in found
    ]
    return np.array(columns, np.intp), np.array([each.exact for each in found], np.float32)
