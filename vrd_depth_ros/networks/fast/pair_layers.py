"""The relation network's last layers, which run once for each pair and take most of its time.

They take tensors or arrays, and importing this needs no PyTorch. That lets
`backends/deferred_scores.py` run them in NumPy, on only some of a crowd's pairs.
"""

from collections.abc import Callable, Sequence
from typing import Any


def pair_logits(
    layers: Any,
    cues: Any,
    evidence: Any,
    roles: Sequence[Any],
    activate: Callable[[Any, int], Any],
) -> Any:
    """Return [..., 1 + P] logits: related at all, then each predicate.

    `layers` has the linear layers `pairs`, `hidden`, `output` and `correction`. `cues` describe
    each pair's boxes and depths, and end in its `evidence` of depth. `roles` are the subject's
    vector, the object's, and the gate of each. `activate(values, layer)` is the ReLU.
    """
    subject, other, subject_gate, other_gate = roles
    hidden = layers.pairs(cues) + subject + other + subject_gate * other_gate
    hidden = layers.hidden(activate(hidden, 0))
    return layers.output(activate(hidden, 1)) + layers.correction(evidence)
