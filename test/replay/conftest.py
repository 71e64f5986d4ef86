"""`vrd-depth replay` in this process, on the real model, which is loaded only once."""

import json
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import cv2
import pytest
from typer.testing import CliRunner

from support.bags import write_bag
from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.settings import Settings


class Borrowed(Pipeline):
    def close(self):
        """The session's pipeline closes the runner."""


@pytest.fixture(scope="session")
def loaded():
    with closing(open_pipeline(Settings())) as pipeline:
        yield pipeline


@pytest.fixture(scope="session")
def photo(motorcycle):
    """The stereo photograph at half size, 370x250."""
    return SimpleNamespace(
        rgb=cv2.resize(motorcycle.rgb[:, :740], (370, 250), interpolation=cv2.INTER_AREA),
        depth=motorcycle.depth[::2, :740:2].copy(),
        fx=motorcycle.fx / 2,
        detections=[
            Detection(each.label, each.score, tuple(side / 2 for side in each.box))
            for each in motorcycle.detections
        ],
    )


@pytest.fixture
def cli(loaded, monkeypatch):
    def borrow(settings, slots=None):
        return Borrowed(loaded.runner, loaded.manifest, settings)

    monkeypatch.setattr("vrd_depth_ros.replay.run.open_pipeline", borrow)
    monkeypatch.setattr("vrd_depth_ros.api.open_pipeline", borrow)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def replay(cli, tmp_path):
    """Replay a bag, or rows to make one of, expecting an exit code; gives graphs and metrics."""
    numbers = count()

    def run(bag, *options, code=0):
        stem = tmp_path / f"run{next(numbers)}"
        bag = write_bag(stem, bag) if isinstance(bag, list) else bag
        lines, metrics = stem.with_suffix(".jsonl"), stem.with_suffix(".json")
        always = ("--jsonl", lines, "--json", metrics, "-p", "outdoor_check:=false")
        result = cli("replay", bag, *always, "-p", "min_relation_score:=0.0", *options)
        assert result.exit_code == code, result.output
        written = lines.read_text().splitlines() if lines.exists() else []
        return SimpleNamespace(
            bag=bag,
            lines=lines,
            output=result.output,
            graphs=list(map(json.loads, written)),
            metrics=json.loads(metrics.read_text() or "null") if metrics.exists() else None,
        )

    return run
