"""The transform buffer against what tf2 documents."""

import math

import numpy as np
import pytest

from vrd_depth_ros.camera.transforms import TransformBuffer

S = 10**9
OPTICAL = (0, 0, 0, -0.5, 0.5, -0.5, 0.5)


def yawed(x, degrees):
    half = math.radians(degrees) / 2
    return (x, 0, 0, 0, 0, math.sin(half), math.cos(half))


@pytest.fixture
def robot():
    buffer = TransformBuffer()
    buffer.add("base", "link", 0, (0.1, 0, 1, 0, 0, 0, 1), static=True)
    buffer.add("/link", "/eye", 0, OPTICAL, static=True)
    buffer.add("base", "laser", 0, yawed(0.3, 0), static=True)
    buffer.add("odom", "base", 101 * S, yawed(2, 120))
    buffer.add("odom", "base", 100 * S + S // 2, yawed(0, 0))
    return buffer


def test_a_chain_is_interpolated_linearly_and_along_the_arc(robot):
    ahead = robot.lookup("odom", "eye", 100 * S + S * 5 // 8) @ (0, 0, 0.9, 1)
    assert ahead[:3] == pytest.approx((0.5 + math.cos(math.pi / 6), 0.5, 1))


def test_static_branches_hold_at_any_time_in_both_directions(robot):
    assert robot.lookup("laser", "/eye", 7)[:3, 3] == pytest.approx((-0.2, 0, 1))
    assert robot.lookup("eye", "laser", 7)[:3, 3] == pytest.approx((0, 1, 0.2))
    np.testing.assert_array_equal(robot.lookup("eye", "eye", 0), np.eye(4))


@pytest.mark.parametrize(
    ("target", "stamp"), [("odom", 100 * S), ("odom", 101 * S + S // 4), ("map", 101 * S)]
)
def test_nothing_is_invented(robot, target, stamp):
    assert robot.lookup(target, "eye", stamp) is None


def test_a_transform_that_is_a_little_late_is_extrapolated(robot):
    pose = robot.lookup("odom", "base", 101 * S + S // 8)
    assert (pose[0, 3], pose[1, 0]) == pytest.approx((2.5, math.sin(math.radians(150))))


def test_a_quaternions_sign_does_not_matter():
    buffer = TransformBuffer()
    buffer.add("odom", "base", 0, yawed(0, 350))
    buffer.add("odom", "base", S, yawed(0, 10))
    np.testing.assert_allclose(buffer.lookup("odom", "base", S // 2), np.eye(4), atol=1e-9)


@pytest.mark.parametrize("bad", [(math.nan, 0, 0, 0, 0, 0, 1), (9, 0, 0, 0, 0, 0, 0)])
def test_a_broken_transform_is_ignored(robot, bad):
    robot.add("odom", "base", 101 * S, bad)
    assert robot.lookup("odom", "base", 101 * S)[0, 3] == 2


def test_old_time_is_forgotten_and_a_loop_does_not_hang(robot):
    robot.add("odom", "base", 5 * S, yawed(7, 0))
    assert robot.lookup("odom", "base", 101 * S) is None
    robot.add("odom", "base", 16 * S, yawed(8, 0))
    assert robot.lookup("odom", "base", 5 * S) is None
    robot.add("eye", "odom", 0, OPTICAL, static=True)
    assert robot.lookup("map", "eye", 16 * S) is None


def test_a_links_optical_frame_is_found(robot):
    assert [robot.optical_child(name) for name in ("link", "base", "eye")] == ["eye", "", ""]
