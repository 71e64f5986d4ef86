"""From a clone in a colcon workspace to a running node."""

import os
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


@pytest.mark.parametrize("options", [[], ["--symlink-install"]], ids=["copied", "linked"])
def test_the_node_runs_from_a_workspace(options, tmp_path, ros_env, motorcycle):
    clone = copy_checkout(tmp_path / "src" / "vrd_depth_ros")
    paths = ros_env["PYTHONPATH"].split(os.pathsep)
    env = ros_env | {"PYTHONPATH": os.pathsep.join(path for path in paths if path != str(ROOT))}
    cmake = ["--cmake-args", "-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}"]
    run(sys.executable, "-m", "colcon", "build", *options, *cmake, cwd=tmp_path, env=env)

    prefix = tmp_path / "install" / "vrd_depth_ros"
    (package,) = prefix.glob("**/*-packages/vrd_depth_ros")
    assert package_files(clone / "vrd_depth_ros") <= package_files(package)
    for folder in ("config", "launch", "models", "rviz"):
        assert package_files(clone / folder) == package_files(
            prefix / "share/vrd_depth_ros" / folder
        )

    sourced = ["bash", "-c", '. install/local_setup.bash && exec "$@"', "bash"]
    report = run(*sourced, "vrd-depth", "doctor", cwd=tmp_path, env=env)
    models = clone / "models" if options else prefix / "share/vrd_depth_ros/models"
    assert f"{models}: preset fast" in report

    node = subprocess.Popen(
        [*sourced, prefix / "lib/vrd_depth_ros/vrd_depth_node"], cwd=tmp_path, env=env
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
