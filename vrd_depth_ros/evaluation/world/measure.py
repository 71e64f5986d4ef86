"""The world's scores on the rendered walks."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from tqdm import tqdm

from vrd_depth_ros.camera.transforms import Pose, transform_of
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.evaluation.world.rendered import SCENARIOS, Step, Walk
from vrd_depth_ros.evaluation.world.scores import (
    RADIUS,
    Sized,
    greedy_clusters,
    match_by_place,
    score_objects,
)
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.world.feed import WorldFeed
from vrd_depth_ros.world.graph import WorldObject
from vrd_depth_ros.world.view import View
from vrd_depth_ros.world.world import World

DEPTHS = {"sensor": True, "predicted": False}


def _refuse(_: str, message: str) -> None:
    raise EvaluationError(message)


def play(steps: Iterable[Step]) -> tuple[World, list[tuple[View, Pose]]]:
    """Run a walk as the node would. Return the world, and each view with its pose by tf."""
    feed, placed = WorldFeed(World(), Settings(), _refuse), []
    for step in steps:
        for parent, child, pose, static in step.edges:
            feed.transforms.add(parent, child, step.stamp_ns, transform_of(pose), static)
        for view in step.views:
            feed.add(view, step.stamp_ns)
        for view, _ in feed.advance(step.stamp_ns):
            where = feed.transforms.lookup(feed.world.frame_id, view.frame_id, view.stamp_ns)
            placed += [] if where is None else [(view, where)]
    return feed.world, placed


def score_rendered(walk: Walk, steps: Iterable[Step]) -> dict[str, float]:
    """Return the figures of one rendered walk."""
    world, placed = play(steps)
    graph, things = world.graph(), walk.room.things
    named = [index for index, thing in enumerate(things) if thing.label]
    truth = [things[index] for index in named]
    matches = match_by_place(graph.objects, truth)
    owner = {found: named[true] for true, (found, _) in matches.items()}
    said = [each for each in graph.relations if each.predicate == "on"]
    right = sum(
        things[owner[each.subject_index]].support == owner.get(each.object_index)
        for each in said
        if each.subject_index in owner
    )
    ghosts = sum(
        each.label == "person"
        or any(
            each.label == was and math.dist(each.position, at) < RADIUS for was, at in walk.vacated
        )
        for index, each in enumerate(graph.objects)
        if index not in owner
    )
    return compared(graph.objects, placed, truth) | {
        "on_precision": right / len(said) if said else math.nan,
        "ghosts": ghosts,
    }


def compared(
    found: Sequence[WorldObject], placed: list[tuple[View, Pose]], truth: Sequence[Sized]
) -> dict[str, float]:
    """Return the figures of a world's objects, and of greedy clustering of the same views."""
    greedy = score_objects(greedy_clusters(placed), truth)
    return score_objects(found, truth) | {f"greedy_{name}": greedy[name] for name in greedy}


def measure_rendered(seeds: Sequence[int]) -> Report:
    """Score every scenario with either kind of depth, averaged over the seeds' rooms."""
    rows: list[Row] = []
    cases = [(name, depth) for name in SCENARIOS for depth in DEPTHS]
    for name, depth in tqdm(cases, unit="walk", disable=None, leave=False):
        walks = (Walk(SCENARIOS[name], seed, DEPTHS[depth]) for seed in seeds)
        runs = [score_rendered(walk, walk.steps()) for walk in walks]
        rows.append({"walk": name, "depth": depth} | _means(runs))
    return Report({"rooms": len(seeds)}, {"rendered_walks": rows})


def _means(runs: Sequence[dict[str, float]]) -> dict[str, float]:
    known = {name: [run[name] for run in runs if not math.isnan(run[name])] for name in runs[0]}
    return {name: float(np.mean(values or math.nan)) for name, values in known.items()}
