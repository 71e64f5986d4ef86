"""The HTML page."""

import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from support import bags, inputs
from support.bags import stamp
from vrd_depth_ros.replay.report import _plot
from vrd_depth_ros.replay.samples import Series

MARKUP = "<img src=x onerror=alert(1)>{{7*7}} $x^$ &lt; 猫"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_labels_stay_text(photo, replay, tmp_path):
    rows = bags.scene(photo, 2)
    for number in range(2):
        rows[3 * number + 2][2].detections[0].results[0].hypothesis.class_id = MARKUP
        rows.append(("/d<b>", stamp(number), inputs.raw(photo.depth, "32FC1", stamp(number))))
    first = replay(rows, "-p", "tracking:=false")
    first.graphs[1]["relations"] = [{"subject_index": 0, "predicate": "<i>on", "object_index": 1}]
    truth = tmp_path / "truth.jsonl"
    truth.write_text("\n".join(map(json.dumps, first.graphs)))
    options = ("--truth", truth, "--report", tmp_path / "page.html", "-p", "tracking:=false")
    replay(first.bag, *options, "--min", "R@50=60", code=1)

    page = Page(tmp_path / "page.html")
    best, worst = page.text.split("Best frames by recall")[1].split("Worst frames by recall")
    assert f"R@50 100% at 0.00 s, stamp_ns {stamp(0)}" in best
    assert f"R@50 0% at 0.10 s, stamp_ns {stamp(1)}" in worst
    assert f"{MARKUP} <i>on bench" in worst
    for text in ("R@50 is 50, below the limit of 60", "/d<b>", "Worst frames by depth error"):
        assert text in page.text
    assert not {"script", "i", "iframe"} & {tag for tag, _ in page.tags}
    links = [fields[key] for _, fields in page.tags for key in ("src", "href") if key in fields]
    assert all(link.startswith("data:") for link in links)
    assert sum(link.startswith("data:image/svg") for link in links) == 4
    pictures = [base64.b64decode(link.split(",")[1]) for link in links if "image/jpeg" in link]
    shapes = [cv2.imdecode(np.frombuffer(each, np.uint8), 1).shape for each in pictures]
    assert shapes == [(250, 370, 3)] * 10


@pytest.mark.parametrize("values", [[0], [3, 3], [0.001, 0.004], [12, 5e6, float("inf")]])
def test_a_plot_keeps_its_points_between_its_ticks(values):
    series = Series()
    for seconds, value in enumerate(values):
        series.add(seconds - 1, value)
    plot = ElementTree.fromstring(_plot("<Latency>", {"depth": series}))
    x, y = np.float64([p.split(",") for p in plot.find("{*}polyline").get("points").split()]).T
    assert len(x) == np.isfinite(values).sum()
    assert ((x >= 52) & (x <= 540) & (y >= 32) & (y <= 215)).all()
    assert (np.sign(np.diff(y)) == -np.sign(np.diff(values[: len(y)]))).all()
    assert plot.findtext("{*}text") == "<Latency>"


def test_without_truth_it_shows_the_least_steady_frame(photo, replay, tmp_path):
    rows = bags.scene(photo, 3)
    rows[-1][2].detections.clear()
    replay(rows, "--report", tmp_path / "page.html", "-p", "tracking:=false")
    worst = Page(tmp_path / "page.html").text.split("Least steady frames")[1]
    assert worst.split("Relations changed: ")[1].startswith("30 at 0.20 s")


def test_a_run_that_gave_nothing_still_explains_itself(photo, replay, tmp_path):
    rows = [("/image", stamp(0), inputs.raw(photo.rgb, "hsv8", stamp(0)))]
    replay(rows, "--no-detect", "--report", tmp_path / "page.html", code=1)
    assert "hsv8" in Page(tmp_path / "page.html").text


@pytest.mark.parametrize(
    ("limits", "verdict", "passed"),
    [((), "No verdict", None), (("--max", "dropped=0"), "Passed", True)],
)
def test_only_a_threshold_gives_a_verdict(limits, verdict, passed, photo, replay, tmp_path):
    run = replay(bags.scene(photo, 1)[:2], "--no-detect", "--report", tmp_path / "page", *limits)
    assert re.findall("No verdict|Passed", Page(tmp_path / "page").text) == [verdict]
    assert run.metrics["passed"] is passed
