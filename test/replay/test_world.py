"""`replay --world`, the Python interface and `evaluate world`, on the real model."""

import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support.bags import MS, scene, stamp
from support.project import ROOT
from support.worlds import eye
from vrd_depth_ros import Camera, Model, World
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.transforms import transform_message

POSE, FRAMES, PERIOD = eye(1, 2, 90, down=0), 4, 500


def rows_with_tf(photo):
    """Each transform is recorded after the graph that needs it."""
    rows = scene(photo, FRAMES, PERIOD)
    frame = rows[0][2].header.frame_id
    for at in (stamp(number, PERIOD) for number in range(FRAMES)):
        rows.append(
            ("/tf", at + 300 * MS, transform_message(make_message, at, "odom", frame, POSE))
        )
    return rows


def test_replay_and_python_give_one_world_and_the_report_draws_it(replay, photo, tmp_path):
    named = [
        replace(each, label=each.label.replace("bench", "<b>bench")) for each in photo.detections
    ]
    photo = type(photo)(**vars(photo) | {"detections": named})
    file, page = tmp_path / "world.json", tmp_path / "report.html"
    run = replay(rows_with_tf(photo), "--world", file, "--report", page)
    written = json.loads(file.read_text())
    assert (written["format_version"], written["frame_id"]) == (1, "odom")
    places = {each["label"]: each["position"] for each in written["objects"]}
    for each in run.graphs[-1]["objects"]:
        surface = (POSE @ (*each["position"], 1))[:3]
        assert places[each["label"]] == pytest.approx(surface, abs=max(each["size"]) / 2)

    world, camera = World("odom"), Camera.pinhole(370, 250, photo.fx)
    with Model(outdoor_check=False) as model:
        for at in (stamp(number, PERIOD) for number in range(FRAMES)):
            world.update(
                model.process(photo.rgb, named, camera=camera, pose=POSE, stamp_ns=at).view
            )
    assert len(world) == len(places) == len(named)
    for each in world.graph().objects:
        assert each.position == pytest.approx(places[each.label], abs=0.02)

    text = page.read_text()
    assert text.count("<polygon") == text.count('<td class="timeline">') == len(places)
    assert "&lt;b&gt;bench #" in text
    assert "<b>bench" not in text


def test_the_manuals_python_and_file(tmp_path, monkeypatch, capsys, cli):
    page = (ROOT / "docs" / "world.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[-1], {})
    assert capsys.readouterr().out.startswith("motorcycle #1 is at (")
    (tmp_path / "own.json").write_text(re.findall(r"```json\n(.*?)```", page, re.S)[0])
    assert World.load("own.json").query("cup", "on", "table")


def test_with_no_tf_replay_fails_says_what_to_do_and_writes_no_world(replay, photo, tmp_path):
    run = replay(scene(photo, 1), "--world", tmp_path / "world.json", code=1)
    assert "Publish the robot's odometry" in run.output
    assert not (tmp_path / "world.json").exists()
    assert "odometry" not in replay(run.bag, "--report", tmp_path / "page.html").output


def test_evaluate_world_scores_a_walk_against_its_list(cli, photo, tmp_path):
    (walk := tmp_path / "walk").mkdir()
    np.savetxt(walk / "camera-intrinsics.txt", Camera.pinhole(370, 250, photo.fx).matrix)
    for name in (f"frame-{number}" for number in range(FRAMES)):
        write_picture(walk / f"{name}.color.jpg", photo.rgb)
        cv2.imwrite(str(walk / f"{name}.depth.png"), np.nan_to_num(photo.depth * 1e3).astype("u2"))
        np.savetxt(walk / f"{name}.pose.txt", POSE)
    boxes = [{"label": each.label, "box": each.box} for each in photo.detections[:2]]
    (lines := tmp_path / "boxes.jsonl").write_text(f"{json.dumps({'objects': boxes})}\n" * FRAMES)
    true = [
        {"label": n, "position": (1.1, 4.6, 1.2), "size": (2, 1, 1)} for n in ("motorbike", "dog")
    ]
    listed = {"format_version": 1, "frame_id": "odom", "objects": true}
    (objects := tmp_path / "objects.json").write_text(json.dumps(listed))
    command = ("evaluate", "world", "--data", walk, "--detections", lines)
    assert "Give --data with --objects" in cli(*command).output
    result = cli(*command, "--objects", objects, "--json", tmp_path / "out.json")
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "out.json").read_text())
    assert (report["walk"][0]["recall"], report["walk"][0]["precision"]) == (0.5, 0.5)
    assert report["mistakes"][0] == {"depth": "sensor", "missed": "dog", "extra": "bench"}


def test_a_still_camera_with_no_metres_fails_with_the_remedy(replay, photo, tmp_path):
    blurred = type(photo)(**vars(photo) | {"rgb": cv2.GaussianBlur(photo.rgb, (0, 0), 8)})
    file = tmp_path / "world.json"
    run = replay(rows_with_tf(blurred), "--world", file, "-p", "outdoor_check:=true", code=1)
    assert "The world stayed empty" in run.output
    assert "camera_height" in run.output
    assert not file.exists()
