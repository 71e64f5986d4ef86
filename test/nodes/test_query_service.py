"""How old a graph may be, and the manual's client."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import rclpy
from rclpy.parameter import Parameter
from rclpy.time import Time

from support.graphs import graph_of
from support.live import Robot
from vrd_depth_ros.nodes.query_service import QueryService
from vrd_depth_ros.settings import Settings

pytestmark = pytest.mark.ros

GRAPH = graph_of({("1", "on", "2"): 0.8, ("3", "on", "2"): 0.3}, stamp_ns=5)


@pytest.fixture
def robot(ros_env):
    with Robot(()) as robot:
        node = rclpy.create_node("vrd_depth", context=robot.node.context)
        robot.settings = Settings(min_relation_score=0.1)
        robot.service, robot.server = QueryService(node, lambda: robot.settings), node
        robot.node.executor.add_node(node)
        yield robot
    node.destroy_node()


def test_min_score_narrows_the_matches_and_their_objects(robot):
    robot.service.remember(GRAPH)
    everything = robot.query("*", "on", "table", max_age=600.0)
    assert [each.label for each in everything.objects] == ["cup", "dining table", "laptop"]
    assert everything.message == "cup #1 on dining table #2 (1.00), and 1 more"
    sure = robot.query("*", "on", "table", min_score=0.9, max_age=600.0)
    assert [each.label for each in sure.objects] == ["cup", "dining table"]


def test_on_may_be_left_unquoted_on_the_command_line(robot):
    robot.service.remember(GRAPH)
    reply = robot.query("cup", "True", "table", max_age=600.0)
    assert reply.message == "cup #1 on dining table #2 (1.00)"


def test_a_thing_that_is_not_there_is_not_a_no(robot):
    robot.service.remember(GRAPH)
    no, missing = (robot.query("cup", "on", each, max_age=600.0) for each in ("laptop", "couch"))
    assert (no.answer, missing.answer) == (no.NO, no.NOT_SEEN)
    assert "no 'couch'" in missing.message


def test_a_blank_picture_is_not_a_no(robot):
    (seen,) = GRAPH.evidence
    blank = replace(seen, confidence=0 * seen.confidence, blank=True)
    robot.service.remember(replace(GRAPH, relations=(), evidence=(blank,)))
    reply = robot.query("cup", "on", "table", max_age=600.0)
    assert reply.answer == reply.NOT_SEEN
    assert "blank" in reply.message


def test_age_follows_simulated_time(robot):
    def answer_at(seconds):
        robot.server.get_clock().set_ros_time_override(Time(seconds=seconds))
        return robot.query("cup", "on", "*")

    robot.server.set_parameters([Parameter("use_sim_time", value=True)])
    reply = answer_at(100)
    robot.service.remember(GRAPH)
    answers = [answer_at(seconds).answer for seconds in (101, 103, 50)]
    assert answers == [reply.YES, reply.NO_RECENT_GRAPH, reply.NO_RECENT_GRAPH]


@pytest.mark.parametrize(
    ("stamp", "waited"), [(98.6, 1.4), (98.6, 0), (5, 1.4), (9000, 1.4)], ids=str
)
def test_age_counts_from_the_image_whichever_clock_stamps_it(robot, stamp, waited):
    robot.server.set_parameters([Parameter("use_sim_time", value=True)])
    robot.server.get_clock().set_ros_time_override(Time(seconds=100))
    robot.service.remember(replace(GRAPH, stamp_ns=int(stamp * 1e9)), int(waited * 1e9))
    late, accepted = (robot.query("cup", "on", "*", max_age=limit) for limit in (0.2, 1.5))
    assert (late.answer, accepted.answer) == (late.NO_RECENT_GRAPH, late.YES)
    assert "1.4 s old" in late.message


def test_a_graph_ages_although_simulated_time_never_started(robot):
    robot.server.set_parameters([Parameter("use_sim_time", value=True)])
    robot.service.remember(GRAPH)
    reply = robot.query("cup", "on", "*", max_age=1e-6)
    assert reply.answer == reply.NO_RECENT_GRAPH


def test_the_manuals_client_prints_the_answer(robot):
    manual = (Path(__file__).parents[2] / "docs" / "node.md").read_text()
    (client,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(list(filter(None, client.splitlines()))) <= 10
    robot.settings = Settings(query_max_age=600)
    robot.service.remember(GRAPH)
    printed = subprocess.check_output([sys.executable, "-c", client], text=True, timeout=120)
    assert printed == "cup #1 on dining table #2 (1.00) ['cup', 'dining table']\n"
