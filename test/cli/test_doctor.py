import os
import sys

import pytest
from typer.testing import CliRunner

from support.project import run
from vrd_depth_ros.cli.main import app


def doctor(*arguments):
    result = CliRunner().invoke(app, ["doctor", *arguments])
    lines = result.output.splitlines()
    return result.exit_code, [line for line in lines if line.startswith("FIX")], result.output


def test_a_working_installation_names_the_backend_that_it_will_use():
    status, fixes, report = doctor("-p", "backend:=openvino")
    assert (status, fixes) == (0, [])
    assert "will use    OpenVINO" in report


def test_a_missing_model_is_a_fix(tmp_path):
    status, (fix,), _ = doctor("-p", f"model:={tmp_path}")
    assert status == 1
    assert f"No model bundle at {tmp_path}" in fix


def test_a_missing_library_is_a_fix_and_no_traceback(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    status, (fix,), _ = doctor()
    assert status == 1
    assert "tokenizers" in fix


def test_a_cache_that_cannot_be_written_is_a_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VRD_DEPTH_CACHE", str(tmp_path / "file/cache"))
    status, fixes, _ = doctor()
    assert status == 1
    assert "VRD_DEPTH_CACHE" in fixes[0]


@pytest.mark.parametrize(("release", "level"), [("", "note"), ("jazzy", "FIX")])
def test_unbuilt_messages_matter_only_where_ros_is_sourced(release, level, monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_DISTRO", release)
    monkeypatch.setitem(sys.modules, "vrd_depth_ros.msg", None)
    _, _, report = doctor("-p", f"model:={tmp_path}")
    (line,) = (line for line in report.splitlines() if "colcon" in line)
    assert line.startswith(level)


def test_the_command_line_starts_without_the_heavy_libraries_and_turns_telemetry_off():
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    script = (
        "import os, sys, vrd_depth_ros.cli.main;"
        "print(*{'torch', 'transformers', 'openvino', 'rclpy', 'cv2'} & set(sys.modules), end='');"
        "print(os.environ['OPENVINO_TELEMETRY_OPTOUT'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    )
    assert run(sys.executable, "-c", script, env=env) == "1 1\n"


@pytest.mark.ros
@pytest.mark.parametrize(("release", "prefix"), [("humble", "FASTRTPS"), ("lyrical", "FASTDDS")])
def test_the_profile_is_recommended_by_the_releases_name(release, prefix, monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_DISTRO", release)
    _, _, report = doctor("-p", f"model:={tmp_path}")
    assert f" {prefix}_DEFAULT_PROFILES_FILE=" in report
