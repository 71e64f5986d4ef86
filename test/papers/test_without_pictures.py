"""The first paper's rows that need only labels and boxes."""

import numpy as np
import pytest

from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.papers.depth_relations.without_pictures import results_without_pictures
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.recipe import Schedule

SCHEDULE = Schedule(steps=40, batch=8, rate=3e-3, weight_decay=0, anneal=False)


def shelves(split):
    """A cup is above a shelf in half of the scenes, and under it in the rest."""
    scenes = []
    for number, (top, predicate) in enumerate([(10, "above"), (80, "under")] * 2):
        boxes = np.float32([[40 + number, top, 60, top + 10], [20, 45, 80, 55]])
        key = f"{split}{number}"
        scenes.append(
            Scene(key, key, key, (100, 100), ("cup", "shelf"), boxes, ((0, predicate, 1),))
        )
    return Dataset("shelves", split, tuple(scenes), ("above", "under"))


def test_location_tells_apart_what_classes_cannot(tmp_path):
    results = results_without_pictures(shelves("train"), shelves("test"), SCHEDULE, tmp_path)
    recalls = {name: recall.at(50, "k=1") for name, recall in results}
    assert recalls == {"frequency": 50, "class": 50, "class,location": 100}


def test_the_training_split_is_not_scored(tmp_path):
    with pytest.raises(TrainingError, match="overlaps"):
        next(results_without_pictures(shelves("train"), shelves("train"), SCHEDULE, tmp_path))
