"""A crowd's scores, worked out for each pair only when something asks for it.

In a crowd, the relation network spends three quarters of its time in the layers that run for each
pair, and few pairs matter. So a runtime may stop the network before those layers, and return their
inputs. They then run here in NumPy, on any thread, even after the runtime has been closed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.heads import Head, read_weights, relu, sigmoid, softmax
from vrd_depth_ros.networks.fast.pair_layers import pair_logits

_BATCH = 192
"""Pairs at a time, which keeps their vectors in the processor's cache."""
_ACTIVE = 0.4
"""The share of its input that a ReLU is taken to pass, in the rough guess at a pair's score."""


@dataclass(frozen=True, eq=False)
class _Linear:
    weight: Floats
    """[inputs, outputs]."""
    bias: Floats | float

    def __call__(self, rows: Floats) -> Floats:
        outputs: Floats = rows @ self.weight
        outputs += self.bias
        return outputs


class PairLayers:
    """The weights of `pair_logits`, with the calibration folded into the last of them."""

    def __init__(self, weights: Head) -> None:
        def linear(name: str, gain: Floats | float = 1.0, shift: Floats | float = 0.0) -> _Linear:
            weight, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias", 0.0)
            return _Linear(np.ascontiguousarray(weight.T * gain), bias * gain + shift)

        related_gain, related_shift, predicate_gain = weights["calibration.values"]
        is_first = np.arange(len(weights["output.bias"])) == 0
        gain = np.where(is_first, related_gain, predicate_gain)
        self.pairs, self.hidden = linear("pairs"), linear("hidden")
        self.output = linear("output", gain, is_first * related_shift)
        self.correction = linear("correction", gain)

    def chances(self, cues: Floats, roles: list[Floats]) -> Floats:
        """Return [pairs, 1 + P]: that each pair is related, and then each predicate if it is."""
        evidence = cues[:, -len(self.correction.weight) :]
        logits = pair_logits(self, cues, evidence, roles, lambda values, _: relu(values)).T.copy()
        return np.concatenate([sigmoid(logits[:1]), softmax(logits[1:], axis=0)]).T

    def guess_related(self, cues: Floats, roles: Floats) -> Floats:
        """Return every pair's rough logit of being related, but for a constant.

        Without their ReLUs the layers collapse into one vector, which is 300 times less work.
        """
        vector = _ACTIVE**2 * self.hidden.weight @ self.output.weight[:, 0]
        of_cues = self.pairs.weight @ vector
        of_cues[-len(self.correction.weight) :] += self.correction.weight[:, 0]
        subject, other, subject_gate, other_gate = roles
        gated = (subject_gate * vector) @ other_gate.T
        return np.asarray(cues @ of_cues + gated + (subject @ vector)[:, None] + other @ vector)


def read_pair_layers(bundle: Bundle) -> PairLayers | None:
    """Return a bundle's pair layers, or None if nothing is gained by deferring them.

    The `paper` preset has other layers. A bundle with no confidence head publishes by score alone,
    so it needs every pair's.
    """
    if bundle.manifest.preset != "fast" or "confidence" not in (p.stem for p in bundle.head_files):
        return None
    return PairLayers(read_weights(bundle.folder / "relations.safetensors"))


class DeferredScores(PairScores):
    """The same numbers as the whole network gives. Each pair's are kept once they are known.

    Reading `related` or `predicates` scores every pair, so prefer the two methods.
    """

    def __init__(self, layers: PairLayers, roles: Floats, cues: Floats, order: Floats) -> None:
        """Take the [N, 4 * width] vectors of the objects, and the [N, N, cues] of the pairs."""
        count, outputs = len(order), layers.output.weight.shape[1]
        self.order = order
        self._layers, self._cues = layers, cues
        self._roles = np.ascontiguousarray(roles.reshape(count, 4, -1).transpose(1, 0, 2))
        self._known = np.zeros((count, count), np.int32), np.zeros((1, outputs), np.float32)
        """Each pair's row in a table of chances, and that table. Row 0 stands for no score yet.

        The two are replaced together and never changed, so threads need no lock.
        """

    @cached_property
    def related(self) -> Floats:  # type: ignore[override]
        """As in `PairScores`."""
        return self._every_pair(0)

    @cached_property
    def predicates(self) -> Floats:  # type: ignore[override]
        """As in `PairScores`."""
        return self._every_pair(slice(1, None))

    def triples(self, s: Indices, o: Indices) -> Floats:
        """Return [pairs, P] scores, working out those that are not known yet."""
        rows, table = self._scored(s, o)
        chances = table.take(rows[s, o], axis=0)
        return np.asarray(chances[:, 1:] * chances[:, :1])

    def related_where_likely(self, weights: Floats, most: int) -> Floats:
        """Score the `most` likeliest pairs that have no score yet, and give 0 to the rest."""
        places = np.flatnonzero((self._known[0] == 0) & (weights > 0))
        if len(places) > most:
            guess = self._layers.guess_related(self._cues, self._roles).take(places)
            places = places[np.argpartition(-guess - np.log(weights.take(places)), most)[:most]]
        rows, table = self._scored(*np.divmod(places, len(weights)))
        return np.asarray(table[:, 0].take(rows))

    def _every_pair(self, columns: int | slice) -> Floats:
        rows, table = self._scored(*np.indices(self.order.shape[:2]).reshape(2, -1))
        return np.asarray(table[rows, columns])

    def _scored(self, s: Indices, o: Indices) -> tuple[np.ndarray, Floats]:
        """Return what `_known` is once it holds these pairs."""
        rows, table = self._known
        new = rows[s, o] == 0
        if new.any():
            s, o, rows = s[new], o[new], rows.copy()
            rows[s, o] = len(table) + np.arange(len(s))
            starts = range(0, len(s), _BATCH)
            parts = [self._chances(s[at : at + _BATCH], o[at : at + _BATCH]) for at in starts]
            table = np.concatenate([table, *parts])
            self._known = rows, table
        return rows, table

    def _chances(self, s: Indices, o: Indices) -> Floats:
        roles = [role.take(at, axis=0) for role, at in zip(self._roles, (s, o, s, o), strict=True)]
        return np.ascontiguousarray(self._layers.chances(self._cues[s, o], roles))
