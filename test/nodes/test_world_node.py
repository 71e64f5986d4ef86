"""`vrd_world_node` in its own process, over DDS."""

import json
import math
import re
import signal
from contextlib import contextmanager
from dataclasses import replace

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile

from support.project import ROOT
from support.worlds import AWAY, HOME, Stage, eye, withheld
from vrd_depth_ros.evaluation.world.rendered import planar
from vrd_depth_ros.messages.transforms import TF_MESSAGE, transform_message
from vrd_depth_ros.messages.view import VIEW, view_message
from vrd_depth_ros.nodes import world_node
from vrd_depth_ros.nodes.ros_types import make_message, message_class
from vrd_depth_ros.nodes.world_services import WorldServices
from vrd_depth_ros.tools.probe import NodeProcess, Probe, wait_for

pytestmark = [pytest.mark.ros, pytest.mark.usefixtures("ros_env")]
MANUAL = (ROOT / "docs" / "world.md").read_text()
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Robot(Probe):
    """Camera nodes' views and tf, and the world's client."""

    def __init__(self):
        super().__init__()
        self.stage, self.statuses, self._views, self._sent = Stage(), [], {}, 0
        self._tf = self.publisher("/tf_static", TF_MESSAGE, LATCHED, wait=False)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_status, 10)

    def _on_status(self, message):
        self.statuses += message.status

    def status(self, test):
        def passing():
            last = self.statuses[-1:]
            return (
                last and test(last[0], {each.key: each.value for each in last[0].values}) and last
            )

        return wait_for(passing, "the status")[0]

    def tf(self, parent, child, pose):
        self._tf.publish(transform_message(make_message, 0, parent, child, pose))

    def show(self, camera, pose, placed=True, edit=lambda view: view):
        """Send a fixed camera's views, and wait until they are fused or dropped."""
        if camera not in self._views:
            self._views[camera] = self.publisher(f"/{camera}/vrd_depth/view", VIEW)
        if placed:
            self.tf("odom", camera, pose)
        for view in map(edit, self.stage.views(pose)):
            self._views[camera].publish(view_message(make_message, replace(view, frame_id=camera)))
            self._sent += 1
        ends = ("fused total", "dropped: world_without_tf")
        self.status(lambda _, values: sum(int(values.get(key, 0)) for key in ends) == self._sent)

    def ask(self, service, **fields):
        own = service in ("query", "find")
        kind = f"vrd_depth_ros/srv/{service.title()}" if own else "std_srvs/srv/Trigger"
        return self.call(f"vrd_world/{service}", kind, **fields)

    def latest(self, output):
        got, kind = [], message_class(world_node.OUTPUTS[output])
        self.node.create_subscription(kind, f"vrd_world/{output}", got.append, 1)
        return wait_for(lambda: got, output)[-1]


@contextmanager
def running(*parameters, status=0):
    with NodeProcess(parameters, node="world_node") as node, Robot() as robot:
        node.wait_until_active()
        yield node, robot
        assert node.stop() == status
        assert "Traceback" not in node.log


def from_manual(name):
    """Run the Python block that defines a name, from the world's page or the tutorial."""
    pages = MANUAL + (ROOT / "docs" / "tutorial.md").read_text()
    (code,) = (each for each in re.findall(r"```python\n(.*?)```", pages, re.S) if name in each)
    exec(code, names := {})
    return names[name.split()[1]]


class TestOneNode:
    @pytest.fixture(scope="class")
    @classmethod
    def robot(cls):
        with running() as (_, robot):
            robot.first = robot.ask("find", object="cup")
            robot.show("front", HOME, placed=False)
            robot.unplaced = robot.status(lambda status, _: "odometry" in status.message)
            robot.tf("map", "odom", planar(10, 0))
            robot.show("front", HOME)
            robot.show("rear", eye(7.5, 4, 180))
            robot.show("away", AWAY)
            robot.tf("odom", "base_footprint", planar(8, 4.5))
            wait_for(lambda: robot.ask("find", object="cup").objects[0].distance > 3, "the robot")
            yield robot

    def test_with_no_tf_it_says_so(self, robot):
        assert robot.first.answer == robot.first.NO_RECENT_GRAPH
        assert "No tf comes on /tf" in robot.first.message
        assert robot.unplaced.level == robot.unplaced.ERROR

    def test_two_cameras_give_one_graph_in_map(self, robot):
        graph = robot.latest("graph")
        assert graph.header.frame_id == "map"
        labels = [each.label for each in graph.objects]
        assert sorted(labels) == ["chair", "cup", "dining table"]
        (on,) = graph.relations
        assert (labels[on.subject_index], labels[on.object_index]) == ("cup", "dining table")
        assert len(robot.latest("markers").markers) == 9

    def test_find_gives_a_stamped_pose_with_its_support_and_age(self, robot):
        (cup,) = robot.ask("find", object="cup").objects
        at = cup.pose.pose.position
        assert (at.x, at.y, at.z) == pytest.approx((14.8, 3.8, 0.8), abs=0.05)
        assert (cup.pose.header.frame_id, cup.support_label) == ("map", "dining table")
        assert 2 <= cup.age < 600
        assert robot.ask("find", object=f"id {cup.id}").objects[0].label == "cup"
        for fields in ({"object": "dog"}, {"object": "cup", "max_age": 1.0}):
            reply = robot.ask("find", **fields)
            assert reply.answer == reply.NOT_SEEN
        assert robot.ask("find", max_age=math.nan).answer == reply.BAD_QUERY

    @pytest.mark.parametrize(
        ("pattern", "answer"),
        [
            (("cup", "on", "*"), "YES"),
            (("chair", "right of", "table"), "YES"),
            (("chair", "left of", "table"), "NO"),
            (("dog", "on", "*"), "NOT_SEEN"),
            (("cup", "wears", "*"), "BAD_QUERY"),
        ],
    )
    def test_query_answers_from_where_the_robot_now_stands(self, robot, pattern, answer):
        reply = robot.ask(
            "query", **dict(zip(("subject", "predicate", "object"), pattern, strict=True))
        )
        assert reply.answer == getattr(reply, answer), reply.message
        assert bool(reply.relations) == (answer == "YES")

    def test_the_manuals_condition(self, robot):
        status = pytest.importorskip("py_trees").common.Status
        holds = from_manual("class Holds")
        for target, expected in (("table", status.SUCCESS), ("chair", status.FAILURE)):
            condition = holds(robot.node, "cup", "on", target, timeout=600)
            wait_for(lambda c=condition: c.tick_once() or c.status != status.RUNNING, "an answer")
            assert condition.status == expected

    def test_the_manuals_goal_is_on_the_floor_and_faces_the_cup(self, robot):
        import rclpy
        from geometry_msgs.msg import PoseStamped

        rclpy.init(args=[])
        try:
            goal = from_manual("def goal_near")(rclpy.create_node("fetcher"), "cup")
        finally:
            rclpy.shutdown()
        assert isinstance(goal, PoseStamped)
        at, turn = goal.pose.position, goal.pose.orientation
        assert (goal.header.frame_id, at.z, turn.x, turn.y) == ("map", 0, 0, 0)
        assert 15.45 + 0.3 < at.x < 16.5
        facing = 2 * math.atan2(turn.z, turn.w) - math.atan2(3.8 - at.y, 14.8 - at.x)
        assert math.cos(facing) > 0.99

    def test_saving_needs_a_file_and_a_bad_view_is_counted(self, robot):
        reply = robot.ask("save")
        assert not reply.success
        assert "world_file:=" in reply.message
        robot.publisher("vrd_depth/view", VIEW).publish(make_message(VIEW, labels=["cup"]))
        robot.status(lambda _, values: values.get("dropped: bad_view") == "1")


def test_the_world_is_saved_periodically_on_request_and_at_the_end_and_comes_back(tmp_path):
    path = tmp_path / "new" / "world.json"

    def saved():
        return path.exists() and [each["id"] for each in json.loads(path.read_text())["objects"]]

    with running(f"world_file:={path}", "save_period:=0.2", status=-9) as (node, robot):
        robot.show("front", HOME)
        ids = wait_for(lambda: len(saved() or ()) == 3 and saved(), "a save")
        node.stop(signal.SIGKILL)
    with running(f"world_file:={path}", "save_period:=0") as (node, robot):
        assert sorted(each.id for each in robot.ask("find").objects) == sorted(ids)
        assert robot.ask("clear").success
        assert saved() == ids
        assert robot.ask("save").success
        assert saved() == []
        robot.show("front", HOME)
    assert len({*saved(), *ids}) == 6


def test_what_was_seen_before_time_jumped_back_is_not_fresh(tmp_path):
    earlier_run = Stage()
    earlier_run.stamp *= 5
    earlier_run.look().world.save(path := tmp_path / "world.json")
    with running(f"world_file:={path}") as (_, robot):
        robot.tf("map", "odom", planar(0, 0))
        robot.show("away", AWAY)
        assert robot.ask("find", object="cup").objects[0].age == math.inf
        for reply in (
            robot.ask("find", object="cup", max_age=60.0),
            robot.ask("query", subject="cup", predicate="on", max_age=60.0),
        ):
            assert reply.answer == reply.NOT_SEEN


def test_a_fixed_camera_with_no_metres_is_not_reported_as_ok():
    with running() as (_, robot):
        robot.show("front", HOME, edit=withheld)
        status = robot.status(lambda status, _: "camera_height" in status.message)
        assert status.level == status.WARN
        assert "no metres" in robot.ask("find", object="cup").message


def test_a_damaged_file_is_named_and_kept_while_the_node_serves(tmp_path):
    (path := tmp_path / "world.json").write_text('{"format_version": 1, "objec')
    with running(f"world_file:={path}", "save_period:=0.2", "cameras:=[/a/vrd_depth]") as (
        _,
        robot,
    ):
        robot.show("a", HOME)
        assert robot.ask("find", object="cup").objects
        assert not robot.ask("save").success
        status = robot.status(lambda status, _: str(path) in status.message)
        assert status.level == status.ERROR
    assert path.read_text() == '{"format_version": 1, "objec'


def test_what_a_camera_without_stamps_saw_is_not_taken_for_just_seen():
    with Robot() as robot:
        answers = WorldServices(robot.node, None, str)
        answers.saw(0)
        assert answers.now_ns() > 10**18


def test_the_manuals_condition_fails_in_time_with_no_world_node():
    status = pytest.importorskip("py_trees").common.Status
    with Robot() as robot:
        condition = from_manual("class Holds")(robot.node, "cup", "on", "table", timeout=0.05)
        wait_for(lambda: condition.tick_once() or condition.status != status.RUNNING, "the timeout")
    assert condition.status == status.FAILURE
    assert "did not answer" in condition.feedback_message


def test_the_manual_lists_every_parameter():
    own = (world_node.FILE, world_node.SAVE_PERIOD, world_node.PUBLISH_RATE, world_node.CAMERAS)
    assert [
        each.name for each in (*world_node.FRAMES, *own) if f"`{each.name}`" not in MANUAL
    ] == []
