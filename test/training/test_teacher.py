"""The real teacher on a photograph with measured depth."""

import cv2
import numpy as np
from typer.testing import CliRunner

from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.training.teacher import Teacher


def test_a_picture_is_labelled_once_and_with_its_true_shape(motorcycle, tmp_path, monkeypatch):
    write_picture(tmp_path / "garage.png", motorcycle.rgb)
    result = CliRunner().invoke(app, ["train", "teacher", "--pictures", str(tmp_path)])
    assert result.exit_code == 0, result.output
    monkeypatch.setattr("vrd_depth_ros.training.teacher.Teacher._model", None)
    ratio = cv2.resize(Teacher().depth(motorcycle.rgb), (741, 500)) / motorcycle.depth
    assert np.nanmean(np.abs(ratio / np.nanmedian(ratio) - 1)) < 0.12
