"""The study's four classifiers, and the search for their parameters."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from vrd_depth_ros.core.arrays import Floats, Indices

MAX_CLASSES = 100
"""Rarer classes share one column."""
SEARCH_PAIRS = 1500
MODELS: dict[str, tuple[Any, dict[str, list[Any]]]] = {
    "decision tree": (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [4, 8, 16], "min_samples_leaf": [5, 25]},
    ),
    "random forest": (RandomForestClassifier(50, random_state=0), {"min_samples_leaf": [2, 8]}),
    "logistic regression": (LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1.0]}),
    "neural network": (
        MLPClassifier((64,), max_iter=40, random_state=0),
        {"alpha": [0.01, 1.0]},
    ),
}


@dataclass(frozen=True)
class Fit:
    """A model's classes for the pairs that it did not see, and the parameters that it chose."""

    predicted: Indices
    parameters: str


def fit_and_predict(
    model: str,
    blocks: Mapping[str, Floats],
    targets: Indices,
    groups: Indices,
    train: Indices,
    test: Indices,
) -> Fit:
    """Search on a part of the training groups, fit on them all, and predict the test rows."""
    inputs = np.hstack([_encode(name, block, train) for name, block in blocks.items()])
    if len(np.unique(targets[train])) == 1:
        return Fit(np.full(len(test), targets[train[0]]), "")
    estimator, grid = MODELS[model]
    with warnings.catch_warnings():
        # Few epochs are the network's regulariser, and small sets hold less than one batch.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Got `batch_size`")
        searched = np.random.default_rng(0).permutation(train)[:SEARCH_PAIRS]
        parameters = _search(estimator, grid, inputs[searched], targets[searched], groups[searched])
        fitted = clone(estimator).set_params(**parameters).fit(inputs[train], targets[train])
    chosen = " ".join(f"{name}={value}" for name, value in parameters.items())
    return Fit(fitted.predict(inputs[test]), chosen)


def _encode(name: str, block: Floats, train: Indices) -> Floats:
    if name == "semantic":
        encoder = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            max_categories=MAX_CLASSES,
            sparse_output=False,
            dtype=np.float32,
        )
    else:
        encoder = StandardScaler()
    return np.asarray(encoder.fit(block[train]).transform(block), np.float32)


def _search(
    estimator: Any, grid: dict[str, list[Any]], inputs: Floats, targets: Indices, groups: Indices
) -> dict[str, Any]:
    if len(np.unique(groups)) < 2:
        return {}
    fit, check = next(GroupShuffleSplit(test_size=0.25, random_state=0).split(inputs, None, groups))
    if len(np.unique(targets[fit])) < 2:
        return {}
    search = GridSearchCV(estimator, grid, cv=[(fit, check)], refit=False, error_score="raise")
    return dict(search.fit(inputs, targets).best_params_)
