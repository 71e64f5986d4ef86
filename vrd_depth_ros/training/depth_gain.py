"""What the depth cue is worth: the same folds and data, with and without it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from joblib import Parallel, delayed

from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.evaluation.recall import Recall, bootstrap, gain
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.predicates import BEHIND, FRONT
from vrd_depth_ros.training.recipe import HoldOut
from vrd_depth_ros.training.relations import train_relations
from vrd_depth_ros.training.schedules import relation_recipe, schedule_for
from vrd_depth_ros.training.start import for_relations


def measure_depth_gain(
    base: Bundle,
    datasets: Sequence[Dataset],
    extras: Sequence[Dataset],
    out_of_fold: Sequence[Bundle],
    folds: int,
    jobs: int,
    steps: int | None,
    seed: int,
    balance: float | None,
) -> list[str]:
    """Return the lines of a table of all-pairs R@50 on the held-out pictures."""

    def run(fold: int, depth: bool) -> dict[str, Recall]:
        cues = ",".join(cue for cue in base.manifest.cues if depth or cue != "depth")
        manifest = for_relations(base.manifest, datasets, first_only=True, cues=cues)
        with tempfile.TemporaryDirectory() as folder:
            draft = Draft(base, manifest, Path(folder), "relations", True)
            recipe = relation_recipe(
                schedule_for(draft, datasets, steps, seed=seed), balance=balance
            )
            trained = train_relations(
                draft, datasets, recipe, extras, out_of_fold, HoldOut(fold, folds)
            )
        pictured = [d for d in trained.held_out if any(scene.picture for scene in d.scenes)]
        return {f"{d.kind} {d.split}": trained.recall(d) for d in pictured}

    arms = [(fold, depth) for depth in (True, False) for fold in range(folds)]
    results = Parallel(jobs)(delayed(run)(*arm) for arm in arms)
    lines = [
        "| Pictures | Predicates | Images | Without depth | With depth | Gain (95% interval) |",
        "|---|---|---|---|---|---|",
    ]
    for names in [*([name] for name in results[0]), list(results[0])]:
        ours, theirs = (
            Recall(
                images=[image for result in arm for name in names for image in result[name].images]
            )
            for arm in (results[:folds], results[folds:])
        )
        for chosen in ({BEHIND, FRONT}, None):
            without, with_depth = (bootstrap(arm.shares(50, chosen))[0] for arm in (theirs, ours))
            points, low, high = gain(ours, theirs, 50, chosen)
            lines.append(
                f"| {' and '.join(names)} | {', '.join(sorted(chosen or ['all']))} | "
                f"{len(ours.shares(50, chosen))} | {without:.1f} | {with_depth:.1f} | "
                f"{points:+.1f} ({low:+.1f} to {high:+.1f}) |"
            )
    return lines
