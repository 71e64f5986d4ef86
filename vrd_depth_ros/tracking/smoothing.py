"""Hysteresis that keeps a flickering detector or score from flickering in the graph."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from vrd_depth_ros.graph.scene_graph import Evidence, Relation, SceneGraph, SceneObject
from vrd_depth_ros.settings import Settings

_SNAPSHOTS = 5
"""How many earlier frames' evidence a graph carries, for the medians that queries take."""
_ROUNDING = 1e-6

Triple = tuple[str, str, str]


@dataclass(slots=True)
class _State:
    level: float
    """From 0, where the triple is withdrawn, to 1, where it is shown."""
    score: float
    confidence: float
    shown: bool = False


class Smoother:
    """Shows a triple once it has been ranked for `settle_time`, and hides it likewise.

    Each triple has a level that rises while the frames' own rankings hold it, and falls while they
    do not. It is shown from when the level is full until it is empty. So the output equals the
    frames' ranking whenever that has stood still for `settle_time`.

    Each pair has such a level too. When that is full and nothing of the pair is shown, its triple
    of the moment is filled, so that a predicate that wavers does not hide the pair.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Let the next frame through as it is."""
        self._states: dict[Triple, _State] = {}
        self._pair_levels: dict[tuple[str, str], float] = {}
        self._objects: dict[str, SceneObject] = {}
        self._evidence: list[Evidence] = []
        self._idle = float("inf")  # Seconds since the last frame that had a pair.
        self._count = 0  # The objects of that frame.

    def update(
        self, graph: SceneGraph, elapsed: float, tracked: Collection[str], settings: Settings
    ) -> SceneGraph:
        """Return the steady version of a frame's graph, given the ids that are still tracked."""
        self._idle += elapsed
        familiar = sum(each.id in self._objects for each in graph.objects)
        if len(graph.objects) < 2 and (not familiar or self._count > 2):
            return graph  # Too little of the scene is left to hold the rest by.
        replaced = 2 * familiar < min(len(graph.objects), self._count)
        if replaced or self._idle >= settings.settle_time:
            self.reset()  # Another scene, or the same one too long ago to say anything about.
        step = min(self._idle / max(settings.settle_time, _ROUNDING), 1.0)
        self._idle, self._count = 0.0, len(graph.objects)
        self._objects = {name: each for name, each in self._objects.items() if name in tracked}
        self._objects |= {each.id: each for each in graph.objects}
        ids = [each.id for each in graph.objects]
        ranked = {
            (ids[r.subject_index], r.predicate, ids[r.object_index]): r for r in graph.relations
        }
        self._integrate(ranked, step)
        self._fill_wavering(ranked, step)
        shown = self._admit(settings)

        places = {each.id: place for place, each in enumerate(graph.objects)}
        for (subject, _, target), _ in shown:
            places.setdefault(subject, len(places))
            places.setdefault(target, len(places))
        missed = list(places)[len(graph.objects) :]
        held = [replace(self._objects[name], detection_index=-1) for name in missed]
        return replace(
            graph,
            objects=(*graph.objects, *held),
            relations=tuple(
                Relation(places[subject], predicate, places[target], state.score, state.confidence)
                for (subject, predicate, target), state in shown
            ),
            evidence=self._remember(graph.evidence[-1], settings.settle_time),
        )

    def _integrate(self, ranked: dict[Triple, Relation], step: float) -> None:
        """Raise the level of each ranked triple by `step`, and lower that of every other."""
        states, previous = {}, self._states
        blend = min(2 * step, 1.0)
        for triple, now in ranked.items():
            state = previous.pop(triple, None) or _State(0.0, now.score, now.confidence)
            states[triple] = state
            state.level = min(state.level + step, 1.0)
            state.score += blend * (now.score - state.score)
            state.confidence += blend * (now.confidence - state.confidence)
        for triple, state in previous.items():
            state.level -= step
            tracked = triple[0] in self._objects and triple[2] in self._objects
            if state.level > _ROUNDING and tracked:
                states[triple] = state
        self._states = states

    def _fill_wavering(self, ranked: dict[Triple, Relation], step: float) -> None:
        """Fill the best triple of each pair that has long been related, and has none shown."""
        best = {triple[::2]: triple for triple in reversed(ranked)}
        previous = self._pair_levels
        self._pair_levels = {pair: level - step for pair, level in previous.items() if level > step}
        shown = {triple[::2] for triple, state in self._states.items() if state.shown}
        for pair, triple in best.items():
            level = self._pair_levels[pair] = min(previous.get(pair, 0.0) + step, 1.0)
            if level >= 1 - _ROUNDING and pair not in shown:
                self._states[triple].level = 1.0

    def _admit(self, settings: Settings) -> list[tuple[Triple, _State]]:
        """Show the full triples for which there is room; return all that are shown, best first."""
        shown = [(triple, state) for triple, state in self._states.items() if state.shown]
        ready = [
            (triple, state)
            for triple, state in self._states.items()
            if not state.shown and state.level >= 1 - _ROUNDING
        ]
        per_pair = Counter(triple[::2] for triple, _ in shown) if ready else Counter()
        for triple, state in ready:
            room = per_pair[triple[::2]] < settings.predicates_per_pair
            if room and len(shown) < settings.max_relations:
                state.shown = True
                per_pair[triple[::2]] += 1
                shown.append((triple, state))
        return sorted(shown, key=lambda entry: -entry[1].score)

    def _remember(self, latest: Evidence, window: float) -> tuple[Evidence, ...]:
        """Return the latest evidence after that of a few frames spread over the window."""
        window_ns = window * 1e9
        kept = [each for each in self._evidence if latest.stamp_ns - each.stamp_ns < window_ns]
        due = not kept or latest.stamp_ns - kept[-1].stamp_ns >= window_ns / _SNAPSHOTS
        self._evidence = [*kept, latest] if due else kept
        return (*kept, latest)
