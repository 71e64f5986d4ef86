"""A user's own questions: read, scored, and learnt from."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from support.furnished import CAMERA, furnished
from vrd_depth_ros.api import Detection, Settings, open_pipeline
from vrd_depth_ros.cli import evaluate, train
from vrd_depth_ros.datasets import DatasetError
from vrd_depth_ros.datasets.questions import read_questions
from vrd_depth_ros.evaluation.errors import EvaluationError
from vrd_depth_ros.evaluation.questions import measure_questions
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.model.heads import load_heads

RGB, DEPTH, DETECTIONS = furnished()
OBJECTS = [{"label": each.label, "box": each.box} for each in DETECTIONS]
# The last answer is wrong.
ASKED = [(1, "on", 0, True), (1, "on", 4, False), (5, "behind", 1, True), (1, "behind", 5, True)]
KEYS = ("subject", "predicate", "object", "answer")
LINE = json.dumps(
    {
        "picture": "a.color.png",
        "objects": OBJECTS,
        "questions": [dict(zip(KEYS, row, strict=True)) for row in ASKED],
    }
)


@pytest.fixture
def file(tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    cv2.imwrite(str(folder / "a.color.png"), RGB)
    cv2.imwrite(str(folder / "a.depth.png"), (DEPTH * 1000).astype(np.uint16))
    np.savetxt(folder / "camera-intrinsics.txt", CAMERA.matrix)
    (folder / "questions.jsonl").write_text(LINE + "\n")
    return folder / "questions.jsonl"


def test_the_command_counts_wrong_answers(file, tmp_path):
    words = ["questions", str(file), "--sensor-depth", "--json", str(tmp_path / "out.json")]
    assert CliRunner().invoke(evaluate.app, words, catch_exceptions=False).exit_code == 0
    figures = json.loads((tmp_path / "out.json").read_text())
    assert [figures[key] for key in ("questions", "wrong", "wrong_yes")] == [4, 25, 0]
    assert (figures["published_on_true"], figures["on_survives_moving"]) == (100, 0)


def test_without_pictures_the_networks_guess_is_measured(file):
    file.write_text(json.dumps(json.loads(LINE) | {"questions": json.loads(LINE)["questions"][:1]}))
    pipeline = open_pipeline(Settings(), slots=1)
    figures = measure_questions(pipeline, read_questions([file]), pictures=False).figures
    pipeline.close()
    assert (figures["questions"], figures["wrong_no"]) == (1, 0)


def test_a_detectors_boxes_stand_in_and_what_it_misses_is_not_asked(file):
    class Detector:
        def detect(self, rgb, rotation):
            return [Detection("thing", 0.9, tuple(np.add(d.box, 1))) for d in DETECTIONS[4::-1]]

    pipeline = open_pipeline(Settings(), slots=1)
    figures = measure_questions(pipeline, read_questions([file]), Detector(), True).figures
    assert (figures["questions"], figures["not_seen"], figures["wrong"]) == (2, 2, 0)
    (file.parent / "a.depth.png").unlink()
    with pytest.raises(EvaluationError, match="has no depth map"):
        measure_questions(pipeline, read_questions([file]), sensor_depth=True)
    pipeline.close()


def test_a_file_as_people_save_it_reads_the_same(file):
    (clean,) = read_questions([file])
    typed = (
        LINE.replace("true", '"Yes"').replace('"on"', '" On "').replace('"picture"', '"Picture"')
    )
    file.write_bytes(f"\ufeff\r\n{typed}\r\n\r\n".encode())
    (quiz,) = read_questions([file])
    assert (quiz.questions, quiz.scene.camera) == (clean.questions, CAMERA)


def test_a_splits_pictures_take_the_calibration_in_the_folder_above(file):
    (file.parent / "camera-intrinsics.txt").rename(file.parents[1] / "camera-intrinsics.txt")
    assert read_questions([file])[0].scene.camera == CAMERA


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a.color", "b.color", "line 1: there is no picture"),
        ('"object": 4', '"object": 6', "question 1: name two of the 6 objects"),
        ('"object": 4', '"object": 1', "question 1: name two"),
        ("false", '"maybe"', "must be true or false"),
        ('"behind"', '"*"', "predicate is missing"),
        ("}]}", "", "not plain JSON"),
        (LINE, "", "holds no question"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named(file, old, new, cause):
    file.write_text(LINE.replace(old, new))
    with pytest.raises(DatasetError, match=cause):
        read_questions([file])


def test_no_shipped_test_picture_is_a_training_picture():
    pictures = {"train": set(), "test": set()}
    for path in (Path(__file__).parents[2] / "questions").glob("*.jsonl"):
        split = "test" if "test" in path.stem else "train"
        pictures[split] |= {json.loads(line)["picture"] for line in path.read_text().splitlines()}
    assert all(
        found and all(f"/{split}/" in each for each in found) for split, found in pictures.items()
    )


def test_both_heads_train_into_a_bundle_that_remembers_their_pictures(file, tmp_path):
    folder, out = file.parent, tmp_path / "bundle"
    file = file.rename(file.with_suffix(".txt"))  # A dataset's own *.jsonl are its graphs.
    (folder / "objects.json").write_text(
        json.dumps({"a": [each | {"depth": 2} for each in OBJECTS]})
    )
    cv2.imwrite(str(folder / "a.instance.png"), 2 * (DEPTH < 2).astype(np.uint8))
    (tmp_path / "gravity.txt").write_text("# name, up, height\na 0 -0.91 -0.41 1.45\n")
    for words in (
        ["shapes", "--gravity", tmp_path / "gravity.txt", "--masks", folder],
        ["confidence", file, "--rooms", 4, "--from", out],
    ):
        words = [*words, "--data", folder, "--steps", 5, "--out", out]
        assert (
            CliRunner().invoke(train.app, list(map(str, words)), catch_exceptions=False).exit_code
            == 0
        )
    new, old = load_heads(open_bundle(out)), load_heads(open_bundle())
    for mine, shipped in ((new.shapes, old.shapes), (new.confidence, old.confidence)):
        assert {k: v.shape for k, v in mine.items()} == {k: v.shape for k, v in shipped.items()}
        assert all(np.isfinite(each).all() for each in mine.values())
    assert not np.array_equal(new.confidence["names"], old.confidence["names"])
    with pytest.raises(EvaluationError, match="was trained on 1 of the 1"):
        CliRunner().invoke(
            evaluate.app, ["questions", str(file), "-p", f"model:={out}"], catch_exceptions=False
        )
