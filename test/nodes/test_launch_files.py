"""The launch file, the rviz configuration and the manual, against the node's own declarations."""

import re
from pathlib import Path
from xml.etree import ElementTree

import yaml

from vrd_depth_ros.settings import PARAMETERS, Settings, parameter_table
from vrd_depth_ros.settings.files import NODE_NAME, WORLD_NODE_NAME, load_settings
from vrd_depth_ros.stream.outputs import TOPICS

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "launch" / "vrd_depth.launch.xml").read_text()
OVERRIDES = (ROOT / "launch" / "overrides.yaml").read_text()
LAUNCH = ElementTree.fromstring(TEXT)
ARGUMENTS = {each.get("name") for each in LAUNCH.iter("arg")}


def test_every_argument_is_described_used_and_documented():
    variables = {each.get("name") for each in LAUNCH.iter("let")}
    assert set(re.findall(r"\$\(var (\w+)\)", TEXT + OVERRIDES)) == ARGUMENTS | variables
    assert all(each.get("description") for each in LAUNCH.iter("arg"))
    manual = (ROOT / "docs" / "robot.md").read_text()
    assert {name for name in ARGUMENTS if f"`{name}`" not in manual} == set()


def test_it_names_only_inputs_parameters_files_and_executables_that_exist():
    remapped = {each.get("from") for each in LAUNCH.iter("remap")}
    assert remapped == {"image", "camera_info", "detections", "label_info", "sensor_depth", "scan"}
    overridden = set(re.findall(r'(\w+)=r"', TEXT))
    assert (
        overridden - {"world_file", "camera_params_file"}
        == {"model", "backend", "labels", "world_frame"}
        <= set(PARAMETERS)
    )
    for path in re.findall(r"\$\((?:find-pkg-share vrd_depth_ros|var share)\)/([\w/.]+)", TEXT):
        assert (ROOT / path).is_file()
    for node in LAUNCH.iterfind(".//node[@pkg='vrd_depth_ros']"):
        assert node.get("exec") in (ROOT / "CMakeLists.txt").read_text()


def test_it_has_no_action_that_leaks_to_a_parent_or_differs_between_releases():
    leaking = {"set_remap", "set_parameter", "set_parameters_from_file", "set_use_sim_time"}
    assert not {each.tag for each in LAUNCH.iter()} & {*leaking, "log"}
    assert {each.tag for each in LAUNCH} == {"arg", "group"}


def test_the_example_parameter_file_changes_nothing():
    assert load_settings(file=ROOT / "config" / "vrd_depth.yaml") == Settings()


def test_rviz_shows_depth_overlay_points_and_markers_with_fitting_displays():
    config = yaml.safe_load((ROOT / "rviz" / "vrd_depth.rviz").read_text())
    shown = {
        display["Topic"]["Value"].removeprefix(f"{NODE_NAME}/"): display["Class"].split("/")[1]
        for display in config["Visualization Manager"]["Displays"]
    }
    wanted = ("depth/image", "overlay", "points", "markers")
    assert shown == {topic: TOPICS[topic].rpartition("/")[2] for topic in wanted}


def test_the_worlds_rviz_shows_its_markers():
    config = yaml.safe_load((ROOT / "rviz" / "vrd_world.rviz").read_text())
    displays = config["Visualization Manager"]["Displays"]
    (markers,) = (each for each in displays if each["Class"].endswith("/MarkerArray"))
    assert markers["Topic"]["Value"] == f"{WORLD_NODE_NAME}/markers"


def test_the_manual_lists_every_output_and_parameter():
    manual = (ROOT / "docs" / "node.md").read_text()
    assert all(f"`~/{topic}`" in manual for topic in TOPICS)
    assert parameter_table() in manual, "paste settings.parameter_table() into docs/node.md"
