import logging

import pytest

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.settings import PARAMETERS, Settings, parameter_table
from vrd_depth_ros.settings.files import load_settings

WANTED = Settings(max_relations=7, tracking=False, predicates=("on", "next to"), max_rate=5.0)
LINES = "max_relations: 7\ntracking: false\npredicates: [on, next to]\nmax_rate: 5\n"


def section(node, lines=LINES):
    body = "".join(f"    {line}\n" for line in lines.splitlines())
    return f"{node}:\n  ros__parameters:\n{body}"


@pytest.mark.parametrize("names", ["[on, next to]", "on,next to", "['on', 'next to', '']"])
def test_assignments_take_each_parameters_type(names):
    given = ["max_relations:=7", "Tracking:=False", f"predicates:={names}", "max_rate:=5"]
    settings = load_settings([*given, "use_sim_time:=true"])
    assert settings == WANTED
    assert isinstance(settings.max_rate, float)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("min_relation_score:=1.5", "a number from 0 to 1"),
        ("min_relation_score:=nan", "a number from 0 to 1"),
        ("max_relations:=2.5", "a whole number"),
        ("max_relations:=inf", "a whole number"),
        ("tracking:=maybe", "true or false"),
        ("backend:=onnx", "auto, tensorrt, openvino, torch"),
        ("image_rotation:=45", "0, 90, 180, 270"),
        ("max_relation:=3", "Did you mean max_relations"),
        ("tracking=false", "NAME:=VALUE"),
    ],
)
def test_a_bad_assignment_says_what_is_allowed(assignment, message):
    with pytest.raises(InputError, match=message):
        load_settings([assignment])


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        section("vrd_depth"),
        section("/left/vrd_depth"),
        section("renamed_node"),
        section("/**", LINES + "use_sim_time: true\nrobot_description: x"),
        section("vrd_detector", "model: other") + section("vrd_depth"),
        section("vrd_depth", "max_relations: 7") + section("/**", LINES.replace("7", "9")),
        section("/**", LINES.replace("7", "9")) + section("front", "max_relations: 7"),
        section("/**") + section("vrd_detector", "model: other"),
        section("/**") + section("yolo", "model: a.pt\ndevice: cpu\nthreshold: 0.5"),
        section("/a/vrd_depth", "max_relations: 7")
        + section("/**/vrd_depth", LINES.replace("7", "9")),
        section("amcl", "alpha1: 0.2") + section("front"),
        section("/robot/**", LINES.replace("7", "9")) + section("/robot/a", "max_relations: 7"),
        "\ufeff" + section("vrd_depth").replace("\n", "\r\n\r\n").replace("track", "TRACK"),
    ],
)
def test_parameter_files_as_people_write_them(tmp_path, text):
    file = tmp_path / "params.yaml"
    file.write_bytes(text.encode())
    assert load_settings(file=file) == WANTED
    assert load_settings(["max_relations:=1"], file).max_relations == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (section("/**", "min_relation_scor: 0.3"), "Did you mean min_relation_score"),
        (section("/a/vrd_depth") + section("/b/vrd_depth"), "/a/vrd_depth, /b/vrd_depth"),
        (section("/**") + section("a") + section("b"), "sections for /a, /b"),
        (section("/left/**") + section("/right/**"), r"/left/\*\*, /right/\*\*"),
        (section("/**") + section("/**", "threads: 1"), "is given twice"),
        (section("/**") + "vrd_depth: {threads: 1}", "threads is outside `ros__parameters`"),
        ("- tracking", "NAME: VALUE"),
        ("tracking: [", "params.yaml"),
        ("threads: [1, 2]", "threads must be a whole number"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    file = tmp_path / "params.yaml"
    file.write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(file=file)


def test_of_the_world_nodes_section_only_its_frame_applies(tmp_path):
    (file := tmp_path / "robot.yaml").write_text(
        "vrd_world: {ros__parameters: {world_frame: site, world_file: a.json}}\n"
        "vrd_depth: {ros__parameters: {max_rate: 5}}\n"
    )
    assert load_settings(file=file) == Settings(world_frame="site", max_rate=5)


def test_the_table_has_a_row_for_every_parameter():
    rows = parameter_table().splitlines()[2:]
    assert [row.split("`")[1] for row in rows] == list(PARAMETERS)
    assert {row.count("|") for row in rows} == {6}


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (section("front", "max_relations: 3"), "/front is taken as"),
        (section("front", "max_relations: 3\nold_name: 1"), "/front is not taken as"),
        (section("amcl", "alpha1: 0.2"), None),
        (section("yolo", "model: a.pt") + section("vrd_depth"), None),
    ],
)
def test_a_section_that_may_be_a_renamed_nodes_is_named(tmp_path, caplog, monkeypatch, other, said):
    monkeypatch.setattr(logging.getLogger("vrd_depth_ros"), "propagate", True)
    (tmp_path / "params.yaml").write_text(section("/**") + other)
    load_settings(file=tmp_path / "params.yaml")
    assert said in caplog.text if said else not caplog.text
