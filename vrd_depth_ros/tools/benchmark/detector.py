"""The bundled detector on a backend, against the same model in PyTorch."""

from dataclasses import replace
from itertools import chain, islice
from statistics import median

from vrd_depth_ros.api import Camera, Model
from vrd_depth_ros.detections.detection import Detection, box_array
from vrd_depth_ros.detector import DEFAULT_MIN_SCORE, open_detector
from vrd_depth_ros.evaluation.matching import UNMATCHED, match_objects
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.measuring import Stopwatch
from vrd_depth_ros.tools.camera_sources import open_source

CONFIDENT = 0.9


def compare_detectors(settings: Settings, source: str, frames: int) -> Report:
    """Give each picture to PyTorch's detector, and then to ours with depth and the graph."""
    pictures = islice(open_source(source).pictures, frames)
    eager = open_detector(settings=replace(settings, backend="torch"))
    served = open_detector(settings=settings)
    watch, first = Stopwatch(), next(pictures)
    kept: dict[float, list[bool]] = {CONFIDENT: [], DEFAULT_MIN_SCORE: []}
    with Model(settings=settings) as model:
        model.process(first.rgb, served.detect(first.rgb) + eager.detect(first.rgb))  # Warms up.
        for rgb in (picture.rgb for picture in chain([first], pictures)):
            camera = Camera.pinhole(rgb.shape[1], rgb.shape[0], rgb.shape[1])
            with watch.span("pytorch_detector_ms"):
                expected = eager.detect(rgb)
            with watch.span("detection_depth_and_graph_ms"):
                with watch.span("detector_ms"):
                    found = served.detect(rgb)
                _ = model.process(rgb, found, camera=camera).depth
            for least, answers in kept.items():
                answers += _found_again([each for each in expected if each.score >= least], found)
    times = {name: median(spans) for name, spans in watch.times.items()}
    rows = [
        {"pytorch_score_from": least, "boxes": len(answers), "kept": sum(answers)}
        for least, answers in kept.items()
    ]
    report = Report({"detector": served.description}, {"boxes": rows})
    report.figures["pictures"] = len(watch.times["detector_ms"])
    report.figures |= times
    report.figures["times_faster_than_pytorch_detector"] = (
        times["pytorch_detector_ms"] / times["detection_depth_and_graph_ms"]
    )
    return report


def _found_again(expected: list[Detection], found: list[Detection]) -> list[bool]:
    labels, found_labels = ([each.label for each in some] for some in (expected, found))
    matches = match_objects(labels, box_array(expected), found_labels, box_array(found))
    return [match != UNMATCHED for match in matches]
