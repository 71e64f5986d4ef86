"""`make demo`, with its three real nodes."""

import math
import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import cv2
import psutil
import pytest
import skimage.data

from support.project import ROOT, run
from vrd_depth_ros.camera.pictures import read_picture
from vrd_depth_ros.core.outputs import Output
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.tools.demo import viewer

pytestmark = pytest.mark.ros
DEMO = [sys.executable, "-m", "vrd_depth_ros.tools.demo"]
CUP_ON_TABLE = r"cup #v?\d+ on dining table #v?\d+"


def write_video(path, frames):
    bgr = skimage.data.coffee()[..., ::-1].copy()
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 2, bgr.shape[1::-1])
    for _ in range(frames):
        writer.write(bgr)
    writer.release()
    return path


def test_the_samples_give_triples_and_pictures(tmp_path):
    output = run("make", "demo", f"ARGS=--out {tmp_path}", cwd=ROOT)
    assert re.search(CUP_ON_TABLE, output), output
    pictures = sorted(tmp_path.glob("*.jpg"))
    names = ["001-coffee", "002-astronaut", "003-motorcycle", "004-cup", "005-turned"]
    assert [path.stem for path in pictures] == names
    answer, truth = (map(float, each.split(",")) for each in re.findall(r" at \((.*?)\)", output))
    assert math.dist(answer, truth) < 0.15, output
    assert read_picture(pictures[0]).shape == (400, 2 * 600, 3)
    assert not re.search("Traceback|ERROR|FATAL", (tmp_path / "nodes.log").read_text())


def test_a_photographs_depth_may_come_from_another_of_its_images_but_a_videos_not(monkeypatch):
    for decoder in ("graph_from_message", "decode_image", "decode_depth"):
        monkeypatch.setattr(viewer, decoder, lambda message: message.header.stamp.nanosec)
    outputs = {}
    seen = viewer.Viewer(SimpleNamespace(listen=outputs.__setitem__))

    def send(output, stamp):
        outputs[output](SimpleNamespace(header=header_message(make_message, stamp, "camera")))

    for output, stamp in (("depth/image", 1), ("scene_graph", 3), ("overlay", 3)):
        send(output, stamp)
    assert seen.take(2) is None
    send("depth/image", 4)
    assert seen.take() is None
    assert seen.take(2) == viewer.View(3, 3, 4)


def test_a_video_plays_to_its_end(tmp_path):
    video = write_video(tmp_path / "café: it's on.avi", frames=6)
    output = run(*DEMO, "--source", video, "--out", tmp_path)
    assert re.search(CUP_ON_TABLE, output), output
    assert (tmp_path / "001-frame.jpg").is_file()


def test_ctrl_c_ends_every_process_cleanly(tmp_path):
    video = write_video(tmp_path / "long.avi", frames=400)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*DEMO, "--source", video, "--out", tmp_path]
    with subprocess.Popen(command, start_new_session=True, **pipes) as demo:
        first = demo.stdout.readline()
        children = psutil.Process(demo.pid).children()
        os.killpg(demo.pid, signal.SIGINT)
        errors = demo.communicate(timeout=120)[1]
    assert first.startswith("frame: ")
    assert demo.returncode == 0
    assert [child.is_running() for child in children] == [False] * 3
    assert "Traceback" not in errors + (tmp_path / "nodes.log").read_text()


def test_a_failed_run_leaves_the_earlier_pictures_and_a_users_own_are_refused(tmp_path):
    with Output(tmp_path, "make demo", ["*.jpg"]).staged() as folder:
        (folder / "001-frame.jpg").write_text("earlier")
    command = [*DEMO, "--out", tmp_path, "-p", f"model:={tmp_path}"]
    for text, cause in (("earlier", "No model bundle"), ("mine", "never replaced")):
        (tmp_path / "001-frame.jpg").write_text(text)
        assert cause in subprocess.run(command, capture_output=True, text=True, timeout=300).stderr
        assert (tmp_path / "001-frame.jpg").read_text() == text


def test_a_node_that_cannot_start_ends_the_demo_with_its_reason(tmp_path):
    command = [*DEMO, "--out", tmp_path, "-p", f"model:={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1
    assert f"No model bundle at {tmp_path}" in done.stderr
