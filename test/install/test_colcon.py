"""From a clone in a colcon workspace to a running node."""

import os
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import vrd_depth_ros
from support.live import Robot
from support.project import ROOT, copy_checkout, package_files, run
from vrd_depth_ros.tools.probe import START_TIMEOUT, wait_for

pytestmark = [pytest.mark.ros, pytest.mark.install]


def test_package_xml_has_the_version_and_every_ros_package_that_the_nodes_use():
    manifest = ElementTree.parse(ROOT / "package.xml").getroot()
    declared = {each.text for each in manifest if each.tag in ("depend", "exec_depend")}
    source = "".join(path.read_text() for path in (ROOT / "vrd_depth_ros/nodes").glob("*.py"))
    used = {
        line.split()[1].partition(".")[0]
        for line in source.splitlines()
        if line.startswith("from ") and line.split()[1].endswith((".msg", ".srv"))
    }
    assert manifest.findtext("version") == vrd_depth_ros.__version__
    assert used - {"vrd_depth_ros"} <= declared


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("workspace") / "src" / "vrd_depth_ros")


@pytest.fixture
def workspace(source):
    """Of an earlier build it keeps the messages' compiled code, which takes minutes to make."""
    folder = source.parents[1]
    for derived in ("install", "build/vrd_depth_ros/ament_cmake_python"):
        shutil.rmtree(folder / derived, ignore_errors=True)
    return folder


@pytest.mark.parametrize("options", [[], ["--symlink-install"]], ids=["copied", "linked"])
def test_the_node_runs_from_a_workspace(options, source, workspace, ros_env, motorcycle):
    paths = ros_env["PYTHONPATH"].split(os.pathsep)
    env = ros_env | {"PYTHONPATH": os.pathsep.join(path for path in paths if path != str(ROOT))}
    cmake = ["--cmake-args", "-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}"]
    build = [sys.executable, "-m", "colcon", "build", "--cmake-clean-cache"]
    run(*build, *options, *cmake, cwd=workspace, env=env)

    prefix = workspace / "install" / "vrd_depth_ros"
    (package,) = prefix.glob("**/*-packages/vrd_depth_ros")
    assert package_files(source / "vrd_depth_ros") <= package_files(package)
    for folder in ("config", "launch", "models", "rviz"):
        assert package_files(source / folder) == package_files(
            prefix / "share/vrd_depth_ros" / folder
        )

    sourced = ["bash", "-c", '. install/local_setup.bash && exec "$@"', "bash"]
    report = run(*sourced, "vrd-depth", "doctor", cwd=workspace, env=env)
    models = source / "models" if options else prefix / "share/vrd_depth_ros/models"
    assert f"{models}: preset fast" in report

    node = subprocess.Popen(
        [*sourced, prefix / "lib/vrd_depth_ros/vrd_depth_node"], cwd=workspace, env=env
    )
    try:
        with Robot() as robot:
            wait_for(lambda: robot.node.count_subscribers("image"), "the node", START_TIMEOUT)
            stamp = robot.serve(motorcycle.rgb, motorcycle.detections)
            graph = robot.output("scene_graph", stamp)
    finally:
        node.send_signal(signal.SIGINT)
        status = node.wait(60)
    assert [each.label for each in graph.objects] == [each.label for each in motorcycle.detections]
    assert status == 0
