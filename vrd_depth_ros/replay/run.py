"""A replay from start to end."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from vrd_depth_ros import __version__
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.backends.cache import digest
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detector import DEFAULT_DETECTOR, open_detector
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.replay.bag_reader import Bag, open_bag
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.depth_score import DepthScore
from vrd_depth_ros.replay.gallery import Gallery
from vrd_depth_ros.replay.graph_truth import GraphTruth, open_truth
from vrd_depth_ros.replay.interrupts import stop_requests
from vrd_depth_ros.replay.outputs import BagOutput, Write, lines_output, pictures_output
from vrd_depth_ros.replay.player import Player
from vrd_depth_ros.replay.relation_score import RelationScore
from vrd_depth_ros.replay.request import Request
from vrd_depth_ros.replay.scorecard import Scorecard
from vrd_depth_ros.replay.summary import Summary
from vrd_depth_ros.replay.topics import NONE, Topics, find_topics
from vrd_depth_ros.replay.world import WorldReplay
from vrd_depth_ros.stream.health import Health, Problem
from vrd_depth_ros.stream.results import DepthResult
from vrd_depth_ros.stream.schedule import ReplaySchedule
from vrd_depth_ros.stream.stream import Stream

_NO_DETECTIONS = (
    "The bag has no detections, so there is depth but no scene graph. Give --detect to use the "
    "bundled detector."
)


def replay(request: Request, quiet: bool = False) -> Summary:
    """Run a bag and write what is asked for. Only a run that ends well replaces anything."""
    outputs = request.outputs()
    with ExitStack() as stack:
        bag = stack.enter_context(open_bag(request.bag))
        if truth := open_truth(request.truth, bag):
            stack.callback(truth.close)
        run = _Run(request, bag, truth, quiet)
        return run.play(stack.enter_context(closing(open_pipeline(request.settings))), outputs)


class _Run:
    def __init__(self, request: Request, bag: Bag, truth: GraphTruth | None, quiet: bool) -> None:
        self._request, self._bag, self._quiet = request, bag, quiet
        self._warnings: list[str] = []
        detect = bool(request.detector) or None if request.detect is None else request.detect
        asked = replace(request.topics, detections=NONE) if detect else request.topics
        self._topics: Topics = find_topics(bag, asked, self._warnings.append)
        if detect is None and not self._topics.detections:
            wanted = truth or request.jsonl or request.pictures or request.world
            detect = bool(wanted) and asked.detections != NONE
        self._detector = (request.detector or DEFAULT_DETECTOR) if detect else ""
        if not (self._topics.detections or detect):
            self._warnings.append(_NO_DETECTIONS)
        predicates = open_bundle(request.settings.model).manifest.predicates
        depth_topic = self._topics.truth_depth
        self._scorecard = Scorecard(
            RelationScore(truth, predicates) if truth else None,
            DepthScore(depth_topic, request.settings) if depth_topic else None,
            Gallery() if request.report else None,
        )
        self._sources = self._topics.used() | ({"truth": truth.source} if truth else {})
        self._sources |= {"detector": self._detector} if detect else {}
        for part, source in self._sources.items():
            self._say(f"{part}: {source}")

    def play(self, pipeline: Pipeline, outputs: Mapping[str, Output]) -> Summary:
        request, scorecard, image = self._request, self._scorecard, self._topics.image
        stream = Stream(pipeline, ReplaySchedule, image_topic=image, detect=self._detect())
        self._warnings += pipeline.runner.warnings
        about = _about(request, pipeline)
        world = None
        if request.world or request.report:
            world = WorldReplay(request.settings, stream.health, required=bool(request.world))
        player = Player(self._bag, self._topics, stream, scorecard, world)
        with stop_requests() as stop, ExitStack() as stages:
            with _writers(request, outputs, about, stages) as writers, self._progress() as progress:
                started = time.perf_counter()
                for result, time_ns in player.play(stop):
                    for name, write in writers.items():
                        with outputs[name].naming_errors():
                            write(result, time_ns)
                    progress.update(isinstance(result, DepthResult))
                elapsed = time.perf_counter() - started
            no_world = world.failure() if world and request.world else None
            summary = self._summary(about, stream.health, elapsed, stop.is_set(), no_world)
            complete = not (summary.interrupted or self._nothing_came_out(summary.metrics))
            for output in outputs.values():
                output.complete = complete or not output.earlier
                if not output.complete:
                    print(f"{output.path} keeps its earlier results.", file=sys.stderr)
            if scorecard.gallery:
                from vrd_depth_ros.replay.report import render_report

                page = render_report(summary, scorecard.series, scorecard.gallery, world)
                outputs["report"].write(page.encode(errors="replace"))
            if world and request.world and not no_world:
                outputs["world"].write(world.feed.world.to_json().encode())
            if request.json:
                outputs["json"].write(summary.to_json().encode())
        return summary

    def _detect(self) -> Callable[[Pixels], list[Detection]] | None:
        if not self._detector:
            return None
        detector = open_detector(self._detector, settings=self._request.settings)
        return partial(detector.detect, rotation=self._request.settings.image_rotation)

    def _progress(self) -> tqdm:
        total = self._bag.topics[self._topics.image].count
        pause = 0.2 if sys.stderr.isatty() else 30
        return tqdm(total=total, unit="frame", mininterval=pause, disable=self._quiet)

    def _say(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr)

    def _summary(
        self,
        about: Mapping[str, str],
        health: Health,
        elapsed: float,
        interrupted: bool,
        no_world: str | None,
    ) -> Summary:
        request, relations, depth = self._request, self._scorecard.relations, self._scorecard.depth
        drops = dict(sorted(health.report().drops.items()))
        metrics = self._scorecard.metrics(drops, elapsed)
        warnings: list[str | None] = [*self._warnings, *map(_counted, health.history())]
        failures = [self._nothing_came_out(metrics), no_world]
        if relations:
            failures.append(relations.failure())
            warnings += relations.advice(request.settings)
        if depth:
            (failures if request.topics.truth_depth else warnings).append(depth.failure())
            warnings += depth.advice()
        failures += [threshold.failure(metrics) for threshold in request.thresholds]
        return Summary(
            about,
            self._sources,
            request.settings,
            metrics,
            relations.predicates() if relations else (),
            drops,
            _said(warnings),
            _said(failures),
            interrupted,
            request.thresholds,
        )

    def _nothing_came_out(self, metrics: Mapping[str, float]) -> str | None:
        image, detections = self._topics.image, self._topics.detections
        if not metrics["frames"]:
            return f"No image of {image} could be used; the warnings say why."
        if detections and not metrics["graphs"]:
            return f"No message of {detections} matched an image of {image}; the warnings say why."
        return None


def _about(request: Request, pipeline: Pipeline) -> dict[str, str]:
    bundle = open_bundle(request.settings.model)
    return {
        "bag": str(request.bag),
        "model": request.settings.model or "default",
        "preset": pipeline.manifest.preset,
        "weights": digest(files=[*bundle.weight_files, *bundle.head_files]),
        "backend": pipeline.runner.name,
        "runtime": pipeline.runner.description,
        "release": __version__,
    }


@contextmanager
def _writers(
    request: Request, outputs: Mapping[str, Output], about: Mapping[str, str], stages: ExitStack
) -> Iterator[dict[str, Write]]:
    """Open the outputs that grow. They are closed here, and take their places as `stages` ends."""
    writers = {}
    with ExitStack() as files:
        if request.jsonl:
            writers["jsonl"] = lines_output(stages.enter_context(outputs["jsonl"].appending()))
        if request.pictures:
            folder = stages.enter_context(outputs["pictures"].staged(keep_partial=True))
            writers["pictures"] = files.enter_context(pictures_output(folder))
        if request.out:
            folder = stages.enter_context(outputs["out"].staged(keep_partial=True))
            notes = {f"vrd_depth_{key}": about[key] for key in ("weights", "backend")}
            writer = files.enter_context(closing(BagWriter(folder, request.storage, notes)))
            writers["out"] = BagOutput(writer, request.record, request.settings).write
        yield writers


def _counted(problem: Problem) -> str:
    return problem.message + (f" ({problem.count} times)" if problem.count > 1 else "")


def _said(texts: Sequence[str | None]) -> list[str]:
    return [text for text in texts if text]
