"""The few cases that give every headline figure, in minutes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.cases import CROWDS, HEADLINE, LARGER
from vrd_depth_ros.tools.benchmark.detector import compare_detectors
from vrd_depth_ros.tools.benchmark.interfaces import assignments
from vrd_depth_ros.tools.benchmark.measuring import BenchmarkError, Stopwatch, isolated

FRAMES = 30
PLAN = {
    "messages": [HEADLINE, *(replace(HEADLINE, objects=count) for count in CROWDS), LARGER],
    "replay": [HEADLINE, LARGER],
    "live": [HEADLINE, LARGER],
}
_IMAGE_RUNS = 3


def add_detector(
    report: Report, settings: Settings, pictures: str, frames: int, progress: Callable[[str], None]
) -> None:
    """Add `vrd-depth image` and, given pictures, the comparison with PyTorch's detector."""
    progress("Timing vrd-depth image")
    report.figures["image_command_s"] = time_image_command(settings, min(frames, _IMAGE_RUNS))
    if pictures:
        progress("Timing the detector")
        compared = isolated(compare_detectors, settings, pictures, frames)
        report.figures |= compared.figures
        report.tables |= compared.tables


def time_image_command(settings: Settings, runs: int) -> float:
    """Return the median seconds of the whole command with the detector, after a run to warm up."""
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder, "picture.jpg")
        write_picture(picture, HEADLINE.rgb(Graphs(open_bundle(settings.model)).reference.image[0]))
        command = [sys.executable, "-m", "vrd_depth_ros.cli.main", "image", str(picture)]
        command += ["--out", f"{folder}/out", *(f"-p{each}" for each in assignments(settings))]
        for _ in range(1 + runs):
            with watch.span("run"):
                done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise BenchmarkError(f"`vrd-depth image` failed. {done.stderr.strip()}")
    return median(watch.times["run"][1:]) / 1e3
