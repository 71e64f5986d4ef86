"""What `make setup` says on a machine that lacks something, and what scripts/env.sh gives."""

import os
import re
import subprocess

import pytest

from support.project import ROOT, copy_checkout, run


@pytest.mark.parametrize(
    ("variable", "message"),
    [("PYTHON", "Install Python 3.10 or later"), ("CXX", "Install a C and C++ compiler")],
)
def test_a_missing_tool_is_named_before_anything_is_installed(variable, message, tmp_path):
    clone = copy_checkout(tmp_path / "clone")
    env = os.environ | {variable: "no-such-tool"}
    done = subprocess.run(["make", "setup"], cwd=clone, env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"no-such-tool is missing. {message}" in done.stderr
    assert not list(clone.glob(".venv*"))


@pytest.mark.ros
def test_env_sh_works_from_any_folder_and_any_number_of_times(tmp_path):
    script = f"""
        set -eu
        . "{ROOT}/scripts/env.sh"; once="$PATH $PYTHONPATH"
        . "{ROOT}/scripts/env.sh"; test "$once" = "$PATH $PYTHONPATH"
        python -c 'import vision_msgs.msg, vrd_depth_ros.msg, vrd_depth_ros.srv'
        command -v vrd-depth vrd_depth_node vrd_detector_node
    """
    programs = run("bash", "-c", script, cwd=tmp_path).splitlines()
    assert [path.startswith(f"{ROOT}/.venv") for path in programs] == [True] * 3


def test_the_demo_installs_no_pytorch_and_a_later_setup_adds_the_rest(tmp_path):
    """The environment's Python is a stand-in that notes what it is asked to do."""
    clone = copy_checkout(tmp_path / "clone")
    venv, log = clone / ".venv", tmp_path / "log"
    for folder in ("bin", "workspace", "share/ros/cmake"):
        (venv / folder).mkdir(parents=True)
    (venv / "share/ros/cmake/ros__rosidl_generator_pyExport.cmake").touch()
    for name in ("python", "pip"):
        (venv / "bin" / name).write_text(f'#!/bin/sh\necho "$*" >>"{log}"\n')
        (venv / "bin" / name).chmod(0o755)
    env = {name: value for name, value in os.environ.items() if name != "ROS_DISTRO"}

    def installed(*target):
        log.write_text("")
        run("make", *target, cwd=clone, env=env)
        return re.findall(r"pip install .* -e \.\[(.*)\]", log.read_text())

    assert installed("demo") == ["openvino"]
    assert "dev.txt" not in log.read_text()
    assert installed("demo") == []
    assert installed("setup") == ["train,tensorrt"]
    assert installed("demo", "DETECTOR=other") == []
