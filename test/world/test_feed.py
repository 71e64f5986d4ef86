"""Views placed by tf."""

from dataclasses import replace

import numpy as np
import pytest

from support.worlds import AWAY, CUP, HOME, SECOND, Stage, eye, only, withheld
from vrd_depth_ros.camera.transforms import transform_of
from vrd_depth_ros.evaluation.world.rendered import OPTICAL, planar
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.world.feed import PATIENCE, WorldFeed
from vrd_depth_ros.world.world import World

MAP = planar(3, -2, 0.5)


class Robot(Stage):
    def __init__(self, world=None, **settings):
        super().__init__(world=World("") if world is None else world)
        self.problems = []
        self.feed = WorldFeed(self.world, Settings(**settings), self.note, self.note)

    def note(self, _, message):
        self.problems.append(message)

    def tf(self, parent, child, pose, static=False):
        self.feed.transforms.add(parent, child, self.stamp, transform_of(pose), static)

    def drive(self, pose=HOME, correction=None, parent="odom", edit=lambda view: view):
        for view in self.views(pose):
            if correction is not None:
                self.tf("map", "odom", correction)
            if parent:
                self.tf(parent, edit(view).frame_id, pose)
            self.feed.add(edit(view), self.stamp)
            self.feed.advance(self.stamp)
        self.feed.advance(None)
        return self


def test_the_world_is_in_odom_until_tf_reaches_map_and_is_then_carried_over():
    robot = Robot().drive()
    before = robot.ids()
    assert robot.world.frame_id == "odom"
    assert robot.drive(AWAY, MAP).world.frame_id == "map"
    assert robot.error(CUP, MAP) < 0.05
    assert robot.drive(HOME, MAP).ids() == before
    assert len(robot.labels()) == 3
    assert robot.problems == []


def test_a_named_frame_is_kept_to():
    assert Robot(world_frame="/odom").drive(HOME, MAP).error(CUP) < 0.05
    assert Robot(world_frame="table").drive(parent="table").world.frame_id == "table"
    assert Robot().drive(parent="map").world.frame_id == "map"


def test_a_localiser_that_has_stopped_holds_nothing_up():
    robot = Robot()
    robot.tf("map", "odom", MAP)
    assert robot.drive().error(CUP, MAP) < 0.05


def test_a_view_waits_for_its_transform_rather_than_for_a_guess_but_not_for_ever():
    robot = Robot()
    robot.tf("odom", "camera", AWAY)
    view = replace(next(robot.views(HOME)), stamp_ns=1000 * SECOND + SECOND // 10)
    robot.feed.add(view, 0)
    assert robot.feed.advance(PATIENCE - 1) == []
    robot.tf("odom", "camera", HOME)
    assert robot.feed.advance(PATIENCE - 1) == [(view, [])]
    robot.feed.add(replace(view, stamp_ns=5 * SECOND), 0)
    assert robot.feed.advance(PATIENCE) == []
    assert "stamped by one clock" in robot.problems[0]


def test_images_that_are_stamped_with_the_cameras_link_put_nothing_sideways_in_the_world():
    robot = Robot()
    robot.tf("camera", "camera_optical", OPTICAL, static=True)
    assert robot.drive().labels() == []
    assert "optical_frame:=camera_optical" in robot.problems[0]


@pytest.mark.parametrize("down", [0, 18, 50])
def test_a_link_with_no_optical_child_is_known_by_how_it_stands(down):
    robot = Robot()
    robot.tf("odom", "camera", eye(2.4, 4.3, down=down) @ OPTICAL.T, static=True)
    assert robot.drive(parent="").labels() == []
    assert "optical_frame" in robot.problems[0]


@pytest.mark.parametrize(
    ("down", "roll", "fields"),
    [
        (90, 0, {}),
        (18, 90, {}),
        (0, -90, {}),
        (18, 180, {}),
        (-45, 0, {}),
        (-45, 90, {"rotation": 90}),
        (-90, 0, {"frame_id": "ceiling_optical"}),
    ],
)
def test_a_camera_that_really_is_rolled_or_looks_down_or_up_is_not_refused(down, roll, fields):
    pose = eye(2.4, 4.3, down=down) @ planar(0, 0, np.radians(roll))
    robot = Robot().drive(pose, edit=lambda view: replace(view, **fields))
    assert robot.problems == []
    assert robot.world.viewpoint == pytest.approx(pose[:3, 3])


def test_with_no_tf_or_no_intrinsics_it_says_what_to_do():
    robot = Robot().drive(parent="")
    assert "frame 'camera' in 'odom'" in robot.problems[0]
    assert "Publish the robot's odometry" in robot.problems[0]
    robot.feed.add(replace(next(robot.views(HOME)), camera=None), 0)
    assert "Supply its CameraInfo" in robot.problems[-1]


@pytest.mark.parametrize(("frame", "advice"), [("map", "Localise"), ("site", "world_frame:=site")])
def test_a_loaded_world_is_not_mixed_with_another_frame(frame, advice):
    saved = replace(Stage().look().world.graph(), frame_id=frame)
    robot = Robot(World.of(saved)).drive()
    assert robot.world.graph().objects[0].last_seen_ns == saved.objects[0].last_seen_ns
    assert advice in robot.problems[0]
    robot.feed.clear()
    assert robot.drive().world.frame_id == "odom"


def test_the_viewpoint_is_where_the_robot_is_now():
    robot = Robot()
    robot.tf("base_footprint", "camera", HOME, static=True)
    robot.tf("odom", "base_footprint", np.eye(4), static=True)
    robot.drive(parent="")
    robot.tf("odom", "base_footprint", planar(9, 4))
    assert robot.feed.viewpoint() == pytest.approx((9, 4, 0))


def test_a_still_camera_with_detections_and_no_metres_is_told_the_remedy():
    robot = Robot().drive(edit=withheld)
    assert robot.labels() == []
    for remedy in ("ground_frame", "camera_height", "scan", "sensor_depth"):
        assert remedy in robot.problems[0]
    robot.problems.clear()
    assert len(robot.drive().labels()) == 3
    assert robot.problems == []


def test_no_metres_are_no_problem_while_the_camera_moves_or_detects_nothing():
    assert Robot().drive(edit=lambda view: withheld(only(view, lambda _: False))).problems == []
    robot = Robot()
    robot.rate = 8
    for step in range(6):
        robot.drive(eye(2.4, 4 + 0.1 * step), edit=withheld)
    assert robot.problems == []
