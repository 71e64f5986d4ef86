"""The table of confidences: the relation network knows what is usual, and geometry what is so."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.graph.confidence import Table, said, sense_scores
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.heads import Head, perceptron
from vrd_depth_ros.perception.bodies import Bodies
from vrd_depth_ros.perception.pair_cues import PairGeometry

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
_SIZE_ERROR, _SIZES_ERROR = 0.45, 0.2
"""Of a log size against its label's usual one: each object's own, and common to a frame's."""


def judge(
    head: Head, bodies: Bodies, labels: Floats, scores: PairScores, predicates: tuple[str, ...]
) -> Table:
    """Return the confidences of a frame's bodies, given their labels' vectors."""
    pairs, count = measured(head, bodies, labels), bodies.count
    table = Table(bodies.boxes)
    gaps, (_, least_gaps, in_image) = pairs.gaps, pairs.apart
    slack = pairs.error * pairs.depth + 0.04 * (pairs.high - pairs.low).max(axis=0)
    slack = np.maximum(slack[:, None], slack)
    table["touch"] = _contact(gaps, in_image, 0.7 * slack)
    table["near"] = expit((_NEAR - gaps) / _NEAR_SPREAD)

    first, second = pairs.close_pairs()
    if len(first):
        s, o = np.concatenate([first, second]), np.concatenate([second, first])
        cues = pair_rows(pairs, first, second, labels, scores, predicates)
        names = labels @ head["names"]
        chances = expit(judged_logits(head, cues, names[s], names[o])).T
        contact = np.minimum(2 * _contact(least_gaps[s, o], in_image[s, o], slack[s, o]), 1)
        table["on"][s, o], table["in"][s, o] = chances[:2] * contact
        table["under"][s, o] = chances[2]
        table["near"][s, o] = (chances[3] + np.roll(chances[3], len(first))) / 2
        # People sit, lie and ride with their feet elsewhere, which the network knows best.
        s, o = (each[np.maximum(s, o) < count] for each in (s, o))
        seated, held = (
            said(sense_scores(scores, predicates, ("seated", "hold"), s, o)).T
            * table["touch"][s, o]
        )
        table["on"][s, o], table["hold"][s, o] = np.maximum(table["on"][s, o], seated), held

    depth, source = pairs.depth[:count], int(bodies.geometry.is_measured)
    lead = scores.order[..., 2] - scores.order[..., 0]
    behind = behind_logits(head["behind"][source], depth[:, None], depth, lead)
    table["behind"][:count, :count] = expit(behind)
    return table.completed(count)


def _contact(gaps: Floats, in_image: Floats, slack: Floats) -> Floats:
    """Return the chance that bodies touch, given the metres by which their gap may be wrong."""
    in_space = (_CONTACT + 1.5 * slack - gaps) / (0.04 + 0.4 * slack)
    return np.asarray(expit(np.minimum(in_space, 150 * (_IMAGE_GAP - in_image))))


def measured(head: Head, bodies: Bodies, labels: Floats) -> PairGeometry:
    """Return the bodies' geometry. Where metres are in doubt, things' usual sizes have a say."""
    doubt, count = bodies.geometry.scale_error**2, bodies.count
    sizes, whole = log_sizes(bodies)
    known = whole & labels[:count].any(axis=1)
    if not (doubt and known.any()):
        return PairGeometry(bodies)
    misfits = np.sort((labels[:count] @ head["sizes.weight"] + head["sizes.bias"] - sizes)[known])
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
    """Return the head's input for each (first, second), and then for each (second, first)."""
    s, o = np.concatenate([first, second]), np.concatenate([second, first])
    known = np.maximum(s, o) < pairs.bodies.count
    priors = np.zeros((len(s), PRIORS), np.float32)
    priors[known, :4] = np.sqrt(4 * sense_scores(scores, predicates, JUDGED, s[known], o[known]))
    priors[:, 4:8] = np.roll(priors[:, :4], len(first), axis=0)
    order = scores.order[s[known], o[known]]
    priors[known, 8], priors[:, 9] = order[:, 2] - order[:, 0], known
    priors[:, 10] = np.square((labels[s] * labels[o]).sum(axis=1))
    return np.hstack([pairs.cues(first, second), priors])


def judged_logits(head: Head, cues: Any, subjects: Any, targets: Any) -> Any:
    """Return [pairs, len(JUDGED)] logits, from cues and the two labels' short vectors."""
    return perceptron(
        head, "confidence", cues, subjects @ head["subject"] + targets @ head["object"]
    )


def behind_logits(weights: Any, subject: Any, target: Any, lead: Any) -> Any:
    """Return the logits that a subject is about half a metre or more further than a target."""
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
    further = np.clip(logs[:, None] - logs, -0.5, 0.5)
    logits = np.array(
        order_logits(head["order"][int(bodies.geometry.is_measured)], np.log(order + 1e-4), further)
    )
    chances = np.exp(logits - logits.max(axis=0))
    return np.asarray((chances / chances.sum(axis=0)).transpose(1, 2, 0), np.float32)
