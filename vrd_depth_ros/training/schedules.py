"""Each stage's default settings."""

import math
from collections.abc import Sequence
from dataclasses import replace

from vrd_depth_ros.datasets import Dataset
from vrd_depth_ros.training.draft import Draft
from vrd_depth_ros.training.recipe import NO_NOISE, Noise, RelationLoss, RelationRecipe, Schedule

FROM_NOTHING = {
    "depth": Schedule(steps=2000, batch=16, rate=1e-3),
    "outdoor": Schedule(steps=500, batch=256, rate=5e-3, weight_decay=0.5),
    "order": Schedule(steps=1500, batch=64, rate=3e-3),
    "relations": Schedule(steps=2500, batch=64, rate=2e-3),
}
FINE_TUNING = Schedule(steps=300, batch=16, rate=5e-4)
PAPER_DEPTH = Schedule(steps=1150, batch=8, rate=1e-3)
PAPER_EPOCHS = {"extractor": 8, "relations": 6}


def published_schedule(part: str, scenes: int) -> Schedule:
    """Return the first paper's plain Adam, for epochs of so many scenes."""
    steps = math.ceil(PAPER_EPOCHS[part] * scenes / 16)
    return Schedule(steps, batch=16, rate=1e-4, weight_decay=0, anneal=False)


def paper_schedule(part: str, scenes: int) -> Schedule:
    """Return the first paper's schedule, but for the fusion, which that leaves underfitted."""
    published = published_schedule(part, scenes)
    if part == "extractor":
        return published
    return Schedule(2 * published.steps, published.batch, rate=3e-3, weight_decay=1.0)


def schedule_for(
    draft: Draft,
    datasets: Sequence[Dataset],
    steps: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    seed: int = 0,
) -> Schedule:
    """Return the stage's schedule, with the user's changes."""
    usual = _usual(draft, datasets)
    return replace(
        usual,
        steps=steps or usual.steps,
        batch=batch or usual.batch,
        rate=rate or usual.rate,
        seed=seed,
    )


def _usual(draft: Draft, datasets: Sequence[Dataset]) -> Schedule:
    paper = draft.manifest.preset == "paper"
    if paper and draft.part in PAPER_EPOCHS:
        scenes = sum(bool(scene.relations) for dataset in datasets for scene in dataset.scenes)
        return paper_schedule(draft.part, scenes)
    if draft.inherited(draft.part):
        return FINE_TUNING
    return PAPER_DEPTH if paper else FROM_NOTHING[draft.part]


def relation_recipe(
    schedule: Schedule, annotated_pairs: bool = False, balance: float | None = None
) -> RelationRecipe:
    """Return the recipe for a detector's boxes, or for the protocol in which pairs are given."""
    if not annotated_pairs:
        return RelationRecipe(
            schedule, loss=RelationLoss() if balance is None else RelationLoss(balance=balance)
        )
    noise = replace(
        NO_NOISE,
        jitter=Noise.jitter,
        unknown=Noise.unknown,
        mirror=Noise.mirror,
        most_objects=Noise.most_objects,
    )
    return RelationRecipe(
        schedule, noise, RelationLoss(0.3, balance or 0, 0, 0, calibration_share=0)
    )


def gentler(recipe: RelationRecipe) -> RelationRecipe:
    """Return a recipe for a run's last steps, close to the data as it was annotated."""
    noise = replace(recipe.noise, jitter=0.03, missing=0.03, false=0.1, unknown=0.02)
    return replace(recipe, noise=noise, loss=replace(recipe.loss, inverse=0), evenness=0)
