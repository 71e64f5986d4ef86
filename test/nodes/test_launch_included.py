"""The launch file under `ros2 launch`, with nodes that only say what ROS gave them."""

import json
import shutil
import subprocess
import sys

import pytest

from support.project import ROOT

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(not shutil.which("ros2"), reason="needs a sourced ROS with `ros2 launch`"),
]

REPORTER = """
import json, os, pathlib, sys, rclpy
rclpy.init()
name = pathlib.Path(sys.argv[0]).name.removesuffix("_node")
node = rclpy.create_node(name, automatically_declare_parameters_from_overrides=True)
report = {key: each.value for key, each in node.get_parameters_by_prefix("").items()}
report.pop("start_type_description_service", None)
report |= {topic: node.resolve_topic_name(topic) for topic in ("image", "/tf")}
report |= {key: True for key in os.environ if key.endswith("_PROFILES_FILE")}
report |= {"frame": sys.argv[sys.argv.index("-f") + 1]} if "-f" in sys.argv else {}
with open("reports", "a") as file:
    print(json.dumps({node.get_fully_qualified_name(): report}), file=file)
"""
PROGRAMS = {
    "vrd_depth_ros": ("vrd_depth_node", "vrd_detector_node", "vrd_world_node", "vrd_rviz", "other"),
    "rviz2": ("rviz2",),
}


def include(**arguments):
    given = "".join(f'<arg name="{name}" value="{value}"/>' for name, value in arguments.items())
    return f'<group><include file="{ROOT}/launch/vrd_depth.launch.xml">{given}</include></group>'


@pytest.fixture
def launch(ros_env, tmp_path):
    """Run a parent launch file, and return each node's report by its name."""
    index = tmp_path / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    (tmp_path / "share/vrd_depth_ros").symlink_to(ROOT)
    for package, programs in PROGRAMS.items():
        (index / package).touch()
        (tmp_path / "lib" / package).mkdir(parents=True)
        for program in programs:
            (tmp_path / "lib" / package / program).write_text(f"#!{sys.executable}{REPORTER}")
            (tmp_path / "lib" / package / program).chmod(0o755)
    env = {name: value for name, value in ros_env.items() if "PROFILES_FILE" not in name}
    env["AMENT_PREFIX_PATH"] = f"{tmp_path}:{env['AMENT_PREFIX_PATH']}"

    def run(*actions, **variables):
        (tmp_path / "parent.launch.xml").write_text(f"<launch>{''.join(actions)}</launch>")
        command = ["ros2", "launch", tmp_path / "parent.launch.xml"]
        subprocess.run(command, cwd=tmp_path, env=env | variables, check=True, timeout=300)
        lines = (tmp_path / "reports").read_text().splitlines()
        return {name: report for line in lines for name, report in json.loads(line).items()}

    return run


def test_a_parents_settings_reach_two_cameras_and_nothing_leaks(launch, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "/**: {ros__parameters: {backend: torch}}\n"
        "/**/vrd_depth: {ros__parameters: {model: from_file, labels: voc}}\n"
        "/**/vrd_detector: {ros__parameters: {min_score: 0.5}}\n"
    )
    own = {"params_file": "own.yaml", "model": "/bob's model", "backend": "openvino"}
    nodes = launch(
        '<set_remap from="/tf" to="/robot/tf"/><set_parameter name="use_sim_time" value="true"/>',
        include(namespace="front", image="/a", detector="true", rviz="true", **own),
        include(namespace="rear", image="/b", detector="true", detector_model="yolos"),
        '<node pkg="vrd_depth_ros" exec="other"/>',
    )
    parents = {"/tf": "/robot/tf", "use_sim_time": True}
    chosen = {"model": "/bob's model", "backend": "openvino", "labels": "voc"}
    own_file = {"camera_params_file": "own.yaml", "min_score": 0.5}
    usual_file = {"camera_params_file": f"{tmp_path}/share/vrd_depth_ros/config/vrd_depth.yaml"}
    assert nodes == {
        "/front/vrd_depth": parents | {"image": "/a"} | chosen,
        "/front/vrd_detector": parents | {"image": "/a", "backend": "openvino"} | own_file,
        "/front/vrd_rviz": parents | {"image": "/front/image"},
        "/rear/vrd_depth": parents | {"image": "/b", "tracking": True},
        "/rear/vrd_detector": parents | {"image": "/b", "model": "yolos"} | usual_file,
        "/other": parents | {"image": "/image"},
    }


@pytest.mark.parametrize("simulated", [False, True])
def test_the_clock_and_the_fixed_frame_follow_their_arguments(launch, simulated):
    nodes = launch(include(use_sim_time=simulated, detector="true", rviz="true", fixed_frame="map"))
    assert set(nodes) == {"/vrd_depth", "/vrd_detector", "/rviz2"}
    assert {each["use_sim_time"] for each in nodes.values()} == {simulated}
    assert nodes["/rviz2"]["frame"] == "map"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"ROS_DISTRO": "jazzy"}, ["FASTRTPS_DEFAULT_PROFILES_FILE"]),
        ({"ROS_DISTRO": "kilted"}, ["FASTDDS_DEFAULT_PROFILES_FILE"]),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, []),
    ],
)
def test_large_images_sets_the_releases_variable(launch, ros_env, variables, expected):
    if expected and ros_env.get("ROS_LOCALHOST_ONLY") == "1":
        pytest.skip("the profile is not used on Humble's loopback")
    nodes = launch(include(large_images="true"), **variables)
    assert [name for name in nodes["/vrd_depth"] if "PROFILES" in name] == expected


def test_the_world_node_gets_its_file_and_rviz_its_frame(launch):
    nodes = launch(include(world="true", world_file="/my maps/world.json", rviz="true"))
    assert set(nodes) == {"/vrd_depth", "/vrd_world", "/vrd_rviz"}
    assert nodes["/vrd_world"]["world_file"] == "/my maps/world.json"
    assert "world_frame" not in nodes["/vrd_world"]
    assert nodes["/vrd_rviz"]["world"] is True


def test_a_missing_parameter_file_stops_the_launch(launch, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        launch(include(params_file="misspelt.yaml"))
    assert "misspelt.yaml" in "".join(capfd.readouterr())
