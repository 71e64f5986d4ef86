"""The rows of the paper's Table 1 that need no pictures: classes, and classes with locations."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from vrd_depth_ros.camera.rotation import normalise_boxes
from vrd_depth_ros.datasets import Dataset, Scene
from vrd_depth_ros.evaluation.annotated import AnnotatedRecall
from vrd_depth_ros.evaluation.frequency import FrequencyBaseline
from vrd_depth_ros.networks.paper import regions
from vrd_depth_ros.networks.paper.fusion import Cues, Fusion
from vrd_depth_ros.papers.depth_relations.fusion import fit_to_pairs
from vrd_depth_ros.papers.depth_relations.pairs import (
    Choice,
    classes_of,
    pair_scores,
    recall_of,
    with_relations,
)
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.checkpoint import Checkpoint
from vrd_depth_ros.training.errors import TrainingError
from vrd_depth_ros.training.recipe import Schedule

WIDTH = 4096
ROWS = (("class",), ("class", "location"))


class BoxPairs:
    """The cues of pairs from their labels and boxes; a class that training lacks is all zeros."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(classes)}
        self._one_hot = torch.eye(len(classes) + 1)[:, :-1]
        self.lengths = {"class": 2 * len(classes), "location": regions.LOCATION_FEATURES}

    def cues(self, scenes: Sequence[Scene], choose: Choice) -> Cues:
        """Return the rows of some of each scene's pairs."""
        classes, locations = [], []
        for scene in scenes:
            pairs = [torch.tensor(choose(scene))]
            objects = self._one_hot[[self._numbers.get(label, -1) for label in scene.labels]]
            classes.append(regions.side_by_side(objects[None], pairs))
            boxes = torch.from_numpy(normalise_boxes(scene.boxes, scene.size))
            locations.append(regions.locations(boxes[None], pairs))
        rows = {"class": classes, "location": locations}
        return {cue: torch.cat(each).to(processes.device()) for cue, each in rows.items()}


def results_without_pictures(
    training: Dataset, scored: Dataset, schedule: Schedule, out: Path
) -> Iterator[tuple[str, AnnotatedRecall]]:
    """Yield class-pair frequency, and each of `ROWS`; `out` takes the checkpoints."""
    if {scene.key for scene in scored.scenes} & {scene.key for scene in training.scenes}:
        raise TrainingError("--scored overlaps the training data. Name another split.")
    (training,) = with_relations([training])
    counts = FrequencyBaseline(training.scenes, training.predicates)
    yield "frequency", recall_of(lambda scene: counts.score(scene).predicates, training, scored)
    pairs = BoxPairs(classes_of([training]))
    run = repr((schedule, processes.count(), [scene.key for scene in training.scenes]))
    for cues in ROWS:
        torch.manual_seed(schedule.seed)
        model = Fusion({cue: pairs.lengths[cue] for cue in cues}, WIDTH, len(training.predicates))
        name = ",".join(cues)
        checkpoint = Checkpoint(
            out / f"{name}.checkpoint", hashlib.sha256(run.encode()).hexdigest()
        )
        fit_to_pairs(model, pairs, [training], training.predicates, schedule, checkpoint)
        checkpoint.path.unlink(missing_ok=True)
        yield name, recall_of(partial(pair_scores, model, pairs), training, scored)
