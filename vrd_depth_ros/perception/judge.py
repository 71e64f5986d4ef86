"""The table of confidences: the relation network knows what is usual, and geometry what is so."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.graph.confidence import Table, said, sense_scores
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.heads import Head, perceptron, sigmoid, softmax
from vrd_depth_ros.perception.bodies import Bodies
from vrd_depth_ros.perception.pair_cues import PairGeometry, both_ways

JUDGED = ("on", "in", "under", "near")
"""The senses that the head gives, for pairs that are close enough to matter."""
PRIORS = 11
"""How many of a pair's last cues come from its labels and the relation network."""
_NEAR, _NEAR_SPREAD = 0.4, 0.12
"""Metres between bounds at which any other pair is as likely next to each other as not."""
_BEHIND = 0.38
"""Metres further at which behind is as likely as not; from 0.5 it is plainly so."""
_CONTACT = 0.2
"""Metres between bounds that may still be contact, as part of each body is hidden."""
_IMAGE_GAP = 0.04
"""The share of the image between two boxes at which contact is as likely as not."""
_SIZE_ERROR, _SIZES_ERROR = 0.45, 0.2
"""Of a log size against its label's usual one: each object's own, and common to a frame's."""


def judge(
    head: Head, bodies: Bodies, labels: Floats, scores: PairScores, predicates: tuple[str, ...]
) -> Table:
    """Return the confidences of a frame's bodies, given a label's vector for each of them.

    Here and below, `s` and `o` are the indices of some pairs' subjects and objects.
    """
    pairs, count = _in_metres(head, bodies, labels), bodies.count
    table, gaps, apart = Table(bodies.boxes), pairs.gaps, pairs.apart
    # Gaps alone judge every pair. The head then overrules them for those that are close.
    slack = pairs.error * pairs.depth + 0.04 * (pairs.high - pairs.low).max(axis=0)
    slack = np.maximum(slack[:, None], slack)
    table["touch"] = _contact_chance(gaps, apart.in_image, 0.7 * slack)
    table["near"] = sigmoid((_NEAR - gaps) / _NEAR_SPREAD)

    first, second = pairs.close_pairs()
    if len(first):
        s, o = both_ways(first, second)
        cues = pair_rows(pairs, first, second, labels, scores, predicates)
        names = labels @ head["names"]
        on, within, under, near = sigmoid(judged_logits(head, cues, names[s], names[o]).T)
        contact = _contact_chance(apart.in_space[s, o], apart.in_image[s, o], slack[s, o])
        contact = np.minimum(2 * contact, 1)
        # People sit, lie and ride with their feet elsewhere, which the network knows best.
        learnt = _sense_scores(scores, predicates, ("seated", "hold"), s, o)
        seated, held = said(learnt) * table["touch"][s, o]
        table["on"][s, o], table["in"][s, o] = np.maximum(on * contact, seated), within * contact
        table["under"][s, o], table["hold"][s, o] = under, held
        table["near"][s, o] = (near + _other_way(near)) / 2

    # The head has a row of weights for predicted depth, and one for measured.
    depth, source = pairs.depth[:count], int(bodies.geometry.is_measured)
    lead = scores.order[..., 2] - scores.order[..., 0]
    behind = behind_logits(head["behind"][source], depth[:, None], depth, lead)
    table["behind"][:count, :count] = sigmoid(behind)
    return table.completed(count)


def _contact_chance(gaps: Floats, in_image: Floats, slack: Floats) -> Floats:
    """Return the chance that bodies touch, given the metres by which their gap may be wrong."""
    in_space = (_CONTACT + 1.5 * slack - gaps) / (0.04 + 0.4 * slack)
    return sigmoid(np.minimum(in_space, 150 * (_IMAGE_GAP - in_image)))


def _in_metres(head: Head, bodies: Bodies, labels: Floats) -> PairGeometry:
    """Return the bodies' measures. Where metres are in doubt, things' usual sizes have a say."""
    doubt, count = bodies.geometry.scale_error**2, bodies.count
    sizes, whole = log_sizes(bodies)
    known = whole & labels[:count].any(axis=1)
    if not (doubt and known.any()):
        return PairGeometry(bodies)
    misfits = np.sort((labels[:count] @ head["sizes.weight"] + head["sizes.bias"] - sizes)[known])
    # The mean of the middle half, since some things are far from their usual size.
    middle = misfits[len(misfits) // 4 : len(misfits) - len(misfits) // 4].mean()
    trust = doubt / (doubt + _SIZES_ERROR**2 + _SIZE_ERROR**2 / len(misfits))
    return PairGeometry(bodies, math.exp(trust * middle))


def log_sizes(bodies: Bodies) -> tuple[Floats, np.ndarray]:
    """Return the objects' log diagonals in the depth's unit, and which are wholly in the image."""
    boxes = bodies.boxes[: bodies.count]
    rays = bodies.geometry.rays(boxes[:, 0::2], boxes[:, 1::2])
    diagonals = np.linalg.norm(rays[:, 1] - rays[:, 0], axis=1) * bodies.pixels.depth[: len(boxes)]
    return np.log(diagonals + 1e-4), (np.abs(boxes - 0.5) < 0.485).all(axis=1)


def pair_rows(
    pairs: PairGeometry,
    first: Indices,
    second: Indices,
    labels: Floats,
    scores: PairScores,
    predicates: tuple[str, ...],
) -> Floats:
    """Return the head's input: a row for each pair of `both_ways(first, second)`."""
    s, o = both_ways(first, second)
    detected = np.maximum(s, o) < pairs.bodies.count
    order = scores.order[s[detected], o[detected]]
    priors = np.zeros((PRIORS, len(s)), np.float32)
    priors[:4] = np.sqrt(4 * _sense_scores(scores, predicates, JUDGED, s, o))
    priors[4:8] = _other_way(priors[:4])
    priors[8, detected], priors[9] = order[:, 2] - order[:, 0], detected
    priors[10] = np.square((labels @ labels.T)[s, o])
    return np.concatenate([pairs.cues(first, second), priors]).T


def _sense_scores(
    scores: PairScores, predicates: tuple[str, ...], senses: tuple[str, ...], s: Indices, o: Indices
) -> Floats:
    """Return the network's [senses, pairs] scores; 0 with a surface, which it has not seen."""
    detected = np.flatnonzero(np.maximum(s, o) < len(scores.order))
    found = np.zeros((len(senses), len(s)), np.float32)
    triples = scores.triples(s[detected], o[detected])
    found[:, detected] = sense_scores(triples, predicates, senses).T
    return found


def _other_way(values: Floats) -> Floats:
    """Given values along `both_ways`, return those of each pair's reverse."""
    half = values.shape[-1] // 2
    return np.concatenate([values[..., half:], values[..., :half]], axis=-1)


def judged_logits(head: Head, cues: Any, subjects: Any, targets: Any) -> Any:
    """Return [pairs, len(JUDGED)] logits, from rows of cues and the two labels' short vectors."""
    shift = head["subject"].T @ subjects.T + head["object"].T @ targets.T
    return perceptron(head, "confidence", cues.T, shift).T


def behind_logits(weights: Any, subject: Any, target: Any, lead: Any) -> Any:
    """Return the logits that a subject is about half a metre or more further than a target.

    Both are depths, and `lead` is the network's chance of behind less that of in front.
    """
    doubt = abs(weights[1]) + abs(weights[2]) * (subject + target)
    return (subject - target - _BEHIND) / (doubt + 0.02) + weights[3] * lead - weights[0]


def order_logits(weights: Any, logs: Any, further: Any) -> tuple[Any, Any, Any]:
    """Return the logits of in front, neutral and behind, from the network's and a log ratio."""
    shift = weights[1] * further
    return (
        weights[0] * logs[..., 0] - shift,
        weights[0] * logs[..., 1] + weights[2],
        weights[0] * logs[..., 2] + shift,
    )


def refined_order(head: Head, bodies: Bodies, order: Floats) -> Floats:
    """Return the network's [N, N, 3] depth order, weighed with that of the objects' own pixels."""
    logs = np.log(bodies.pixels.depth[: bodies.count])
    further = (logs[:, None] - logs).clip(-0.5, 0.5)
    logits = np.array(
        order_logits(head["order"][int(bodies.geometry.is_measured)], np.log(order + 1e-4), further)
    )
    return softmax(logits, axis=0).transpose(1, 2, 0)
