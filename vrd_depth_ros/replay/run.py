"""A replay from start to end."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from vrd_depth_ros import __version__
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.backends.cache import digest
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.marks import leave_mark
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detector import DEFAULT_DETECTOR, open_detector
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.replay.bag_reader import Bag, open_bag
from vrd_depth_ros.replay.bag_writer import BagWriter
from vrd_depth_ros.replay.depth_score import DepthScore
from vrd_depth_ros.replay.destinations import check_destinations, clear_folder, writing
from vrd_depth_ros.replay.gallery import Gallery
from vrd_depth_ros.replay.graph_truth import GraphTruth, open_truth
from vrd_depth_ros.replay.interrupts import stop_requests
from vrd_depth_ros.replay.outputs import BagOutput, LinesOutput, Output, PicturesOutput
from vrd_depth_ros.replay.player import Player
from vrd_depth_ros.replay.relation_score import RelationScore
from vrd_depth_ros.replay.request import Request
from vrd_depth_ros.replay.scorecard import Scorecard
from vrd_depth_ros.replay.summary import Summary
from vrd_depth_ros.replay.topics import NONE, Topics, find_topics
from vrd_depth_ros.stream.health import Health, Problem
from vrd_depth_ros.stream.results import DepthResult
from vrd_depth_ros.stream.stream import Stream

_NO_DETECTIONS = (
    "The bag has no detections, so there is depth but no scene graph. Give --detect to use the "
    "bundled detector."
)


def replay(request: Request, quiet: bool = False) -> Summary:
    """Run a bag and write what is asked for. Nothing is replaced until all inputs are accepted."""
    inputs = [request.bag, *([Path(request.truth)] if Path(request.truth).name else [])]
    check_destinations(request.destinations(), inputs, request.overwrite)
    with ExitStack() as stack:
        bag = stack.enter_context(open_bag(request.bag))
        if truth := open_truth(request.truth, bag):
            stack.callback(truth.close)
        run = _Run(request, bag, truth, quiet)
        return run.play(stack.enter_context(closing(open_pipeline(request.settings))))


class _Run:
    def __init__(self, request: Request, bag: Bag, truth: GraphTruth | None, quiet: bool) -> None:
        self._request, self._bag, self._quiet = request, bag, quiet
        self._warnings: list[str] = []
        detect = bool(request.detector) or None if request.detect is None else request.detect
        asked = replace(request.topics, detections=NONE) if detect else request.topics
        self._topics: Topics = find_topics(bag, asked, self._warnings.append)
        if detect is None and not self._topics.detections:
            detect = bool(truth or request.jsonl or request.pictures) and asked.detections != NONE
        self._detector = (request.detector or DEFAULT_DETECTOR) if detect else ""
        if not (self._topics.detections or detect):
            self._warnings.append(_NO_DETECTIONS)
        depth_topic = self._topics.truth_depth
        self._scorecard = Scorecard(
            RelationScore(truth) if truth else None,
            DepthScore(depth_topic, request.settings) if depth_topic else None,
            Gallery() if request.report else None,
        )
        self._sources = self._topics.used() | ({"truth": truth.source} if truth else {})
        self._sources |= {"detector": self._detector} if detect else {}
        for part, source in self._sources.items():
            self._say(f"{part}: {source}")

    def play(self, pipeline: Pipeline) -> Summary:
        request, scorecard, image = self._request, self._scorecard, self._topics.image
        stream = Stream(
            pipeline, request.settings, lossless=True, image_topic=image, detect=self._detect()
        )
        self._warnings += pipeline.runner.warnings
        about = _about(request, pipeline)
        player = Player(self._bag, self._topics, stream, scorecard)
        with stop_requests() as stop:
            with _outputs(request, about) as outputs, self._progress() as progress:
                started = time.perf_counter()
                for result, time_ns in player.play(stop):
                    for output in outputs:
                        with writing(output.path):
                            output.write(result, time_ns)
                    progress.update(isinstance(result, DepthResult))
                elapsed = time.perf_counter() - started
            summary = self._summary(about, stream.health, elapsed, stop.is_set())
            if request.json:
                with writing(request.json):
                    request.json.write_text(summary.to_json(), "utf-8")
                    leave_mark(request.json)
            if request.report and scorecard.gallery:
                from vrd_depth_ros.replay.report import render_report

                page = render_report(summary, scorecard.series, scorecard.gallery)
                with writing(request.report):
                    request.report.write_text(page, "utf-8", errors="replace")
                    leave_mark(request.report)
        return summary

    def _detect(self) -> Callable[[Pixels], list[Detection]] | None:
        if not self._detector:
            return None
        detector = open_detector(self._detector)
        return partial(detector.detect, rotation=self._request.settings.image_rotation)

    def _progress(self) -> tqdm:
        total = self._bag.topics[self._topics.image].count
        pause = 0.2 if sys.stderr.isatty() else 30
        return tqdm(total=total, unit="frame", mininterval=pause, disable=self._quiet)

    def _say(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr)

    def _summary(
        self, about: Mapping[str, str], health: Health, elapsed: float, interrupted: bool
    ) -> Summary:
        request, relations, depth = self._request, self._scorecard.relations, self._scorecard.depth
        drops = dict(sorted(health.report().drops.items()))
        metrics = self._scorecard.metrics(sum(drops.values()), elapsed)
        warnings: list[str | None] = [*self._warnings, *map(_counted, health.history())]
        failures = [self._nothing_came_out(metrics)]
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
        )

    def _nothing_came_out(self, metrics: Mapping[str, float]) -> str | None:
        image, detections = self._topics.image, self._topics.detections
        if not metrics["frames"]:
            return f"No image of {image} could be used; the warnings say why."
        if detections and not metrics["graphs"]:
            return f"No message of {detections} matched an image of {image}; the warnings say why."
        return None


def _about(request: Request, pipeline: Pipeline) -> dict[str, str]:
    return {
        "bag": str(request.bag),
        "model": request.settings.model or "default",
        "preset": pipeline.manifest.preset,
        "weights": digest(files=open_bundle(request.settings.model).weight_files),
        "backend": pipeline.runner.name,
        "runtime": pipeline.runner.description,
        "release": __version__,
    }


@contextmanager
def _outputs(request: Request, about: Mapping[str, str]) -> Iterator[list[Output]]:
    outputs: list[Output] = []
    with ExitStack() as stack:
        for option, path in request.destinations().items():
            with writing(path):
                clear_folder(path)
                if option == "--out":
                    notes = {f"vrd_depth_{key}": about[key] for key in ("weights", "backend")}
                    writer = BagWriter(path, request.storage, notes)
                    outputs.append(BagOutput(writer, request.record, request.settings))
                elif option in ("--jsonl", "--pictures"):
                    outputs.append((LinesOutput if option == "--jsonl" else PicturesOutput)(path))
                else:
                    # An earlier run's verdict must not outlive a run that ends in an error.
                    path.write_bytes(b"")
                    continue
            stack.callback(_close, outputs[-1])
        yield outputs


def _close(output: Output) -> None:
    with writing(output.path):
        output.close()
        leave_mark(output.path)


def _counted(problem: Problem) -> str:
    return problem.message + (f" ({problem.count} times)" if problem.count > 1 else "")


def _said(texts: Sequence[str | None]) -> list[str]:
    return [text for text in texts if text]
