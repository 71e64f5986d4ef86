"""The study's experiments: thresholds by feature groups by models, and the depth baselines."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from vrd_depth_ros.core.arrays import Floats, Indices
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.box_depths import box_depths
from vrd_depth_ros.evaluation.depth_metrics import ORDERS
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.scenes import progress, require
from vrd_depth_ros.papers.depth_order.models import MODELS, fit_and_predict
from vrd_depth_ros.papers.depth_order.pairs import (
    GROUPS,
    Pairs,
    Threshold,
    build_pairs,
    sample_rows,
    thresholds_for,
)

FOLDS = 5
Folds = Sequence[tuple[Indices, Indices]]


@dataclass(frozen=True)
class Trial:
    """One cell of the study."""

    threshold: Threshold
    group: tuple[str, ...]
    model: str

    def row(self) -> dict[str, str | float]:
        """Name it in a table."""
        features = " + ".join(self.group)
        return {"threshold": str(self.threshold), "features": features, "model": self.model}


@dataclass(frozen=True)
class Outcome:
    """A trial's results over the test rows of its folds, in the order of the pairs."""

    predicted: Indices
    accuracy: float
    deviation: float
    parameters: str


def run_study(
    scenes: Sequence[Scene],
    held_out: Sequence[Scene] = (),
    predict_depth: Callable[[Scene], Floats] | None = None,
    thresholds: Sequence[float] = (),
    models: Sequence[str] = (),
    max_pairs: int = 0,
    jobs: int = 1,
) -> Report:
    """Cross-validate on `scenes`, then compare each model's best trial with predicted depth.

    That comparison is on `held_out`, or else on the predictions made out of fold.
    """
    if unknown := set(models) - set(MODELS):
        choices = ", ".join(MODELS)
        raise EvaluationError(f"There is no classifier {min(unknown)!r}. Choose from {choices}.")
    scenes = require([scene for scene in scenes if len(scene.order)], "depth order")
    held_out = [scene for scene in held_out if len(scene.order)]
    rows = sample_rows(scenes, max_pairs)
    pairs = build_pairs([*scenes, *held_out], [*rows, *(scene.order for scene in held_out)])
    sweep = thresholds_for(pairs.scenes, thresholds)
    studied = np.flatnonzero(pairs.scene_numbers < len(scenes))
    groups = _groups(pairs, studied)
    folds = {level: _folds(pairs.targets(level)[studied], groups[studied]) for level in sweep}
    names = models or list(MODELS)
    trials = [Trial(level, group, model) for level in sweep for group in GROUPS for model in names]
    outcomes = _run(pairs, groups, {trial: folds[trial.threshold] for trial in trials}, jobs)

    ranked = sorted(trials, key=lambda trial: -outcomes[trial].accuracy)
    best = {
        trial: outcomes[trial]
        for trial in (
            next(t for t in ranked if (t.threshold, t.model) == (level, model))
            for level in sweep
            for model in names
        )
    }
    tables: dict[str, Sequence[Row]] = {
        "class_shares": [_class_shares(pairs.targets(level)[studied], level) for level in sweep],
        "accuracy_in_five_folds": [
            {"threshold": str(level), "features": " + ".join(group)}
            | {model: outcomes[Trial(level, group, model)].accuracy for model in names}
            for level in sweep
            for group in GROUPS
        ],
        "best_features_of_each_model": [
            trial.row()
            | {"accuracy": found.accuracy, "deviation": found.deviation}
            | {"parameters": found.parameters}
            for trial, found in best.items()
        ],
    }
    compared = np.flatnonzero(pairs.scene_numbers >= len(scenes)) if held_out else studied
    if held_out:
        best = _run(pairs, groups, {trial: [(studied, compared)] for trial in best}, jobs)
    if predict_depth:
        tables |= _against_depth(pairs, compared, best, predict_depth)
    elif held_out:
        tables["held_out"] = [t.row() | {"accuracy": found.accuracy} for t, found in best.items()]
    figures: dict[str, str | float] = {
        "pairs": len(studied),
        "held_out_pairs": len(compared) if held_out else 0,
        "scene_descriptor": pairs.descriptor,
    }
    return Report(figures, tables)


def forest_baseline(train: Sequence[Scene], test: Sequence[Scene]) -> float:
    """Return the accuracy of a random forest on geometry and labels."""
    train = require([scene for scene in train if len(scene.order)], "depth order")
    pairs = build_pairs([*train, *test], [scene.order for scene in (*train, *test)])
    known = pairs.scene_numbers < len(train)
    trial = Trial(Threshold(None), ("geometric", "semantic"), "random forest")
    fold = np.flatnonzero(known), np.flatnonzero(~known)
    return _run(pairs, pairs.scene_numbers, {trial: [fold]}, jobs=1)[trial].accuracy


def _groups(pairs: Pairs, studied: Indices) -> Indices:
    """Keep look-alike scenes in one fold where there are groups enough, and a scene's pairs."""
    _, by_scene = np.unique([scene.group for scene in pairs.scenes], return_inverse=True)
    for groups in (by_scene[pairs.scene_numbers], pairs.scene_numbers):
        if len(np.unique(groups[studied])) >= FOLDS:
            return np.asarray(groups)
    raise EvaluationError(f"The study needs depth order in {FOLDS} pictures or more. Add some.")


def _folds(targets: Indices, groups: Indices) -> Folds:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = StratifiedGroupKFold(FOLDS).split(targets, targets, groups)
        return [(train, test) for train, test in folds if len(test)]


def _run(
    pairs: Pairs, groups: Indices, plan: dict[Trial, Folds], jobs: int
) -> dict[Trial, Outcome]:
    targets = {trial.threshold: pairs.targets(trial.threshold) for trial in plan}
    tasks = [
        delayed(fit_and_predict)(
            trial.model,
            {base: pairs.blocks[base] for base in trial.group},
            targets[trial.threshold],
            groups,
            *fold,
        )
        for trial, folds in plan.items()
        for fold in folds
    ]
    done = Parallel(n_jobs=jobs, return_as="generator")(tasks)
    fits = iter(list(tqdm(done, total=len(tasks), unit="fit", disable=None, leave=False)))
    outcomes = {}
    for trial, folds in plan.items():
        own = [next(fits) for _ in folds]
        truths = [targets[trial.threshold][test] for _, test in folds]
        shares = [_agreement(fit.predicted, truth) for fit, truth in zip(own, truths, strict=True)]
        predicted = np.concatenate([fit.predicted for fit in own])
        outcomes[trial] = Outcome(
            predicted[np.concatenate([test for _, test in folds]).argsort()],
            _agreement(predicted, np.concatenate(truths)),
            float(np.std(shares)),
            Counter(fit.parameters for fit in own).most_common(1)[0][0],
        )
    return outcomes


def _against_depth(
    pairs: Pairs,
    compared: Indices,
    best: dict[Trial, Outcome],
    predict_depth: Callable[[Scene], Floats],
) -> dict[str, Sequence[Row]]:
    averages = {"mean depth": False, "radial depth": True}
    depths = {
        name: [np.ones(len(scene.labels), np.float32) for scene in pairs.scenes]
        for name in averages
    }
    numbers = np.unique(pairs.scene_numbers[compared])
    for number, scene in zip(numbers, progress([pairs.scenes[n] for n in numbers]), strict=True):
        depth = predict_depth(scene)
        if scene.perceived_depths:
            depth = 100 * (depth - depth.min()) / max(float(np.ptp(depth)), 1e-6)
        for name, radial in averages.items():
            depths[name][number] = box_depths(scene, depth, radial)
    spread = {name: pairs.spread(values)[compared] for name, values in depths.items()}

    def agreement(classes: Indices, level: Threshold, prefix: str = "") -> dict[str, float]:
        return {prefix + name: _agreement(level.compare(spread[name]), classes) for name in spread}

    return {
        "accuracy_of_predicted_depth": [
            {"threshold": str(level), **agreement(pairs.targets(level)[compared], level)}
            for level in dict.fromkeys(trial.threshold for trial in best)
        ],
        "agreement_with_predicted_depth": [
            trial.row()
            | {"accuracy": found.accuracy}
            | agreement(found.predicted, trial.threshold, "agrees with ")
            for trial, found in best.items()
        ],
    }


def _class_shares(targets: Indices, threshold: Threshold) -> Row:
    shares = 100 * np.bincount(targets, minlength=len(ORDERS)) / len(targets)
    return {"threshold": str(threshold), **dict(zip(ORDERS, shares.tolist(), strict=True))}


def _agreement(first: Indices, second: Indices) -> float:
    return 100 * float((first == second).mean())
