"""What the world remembers, and what it lets go, in rendered rooms."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support.worlds import AWAY, CHAIR, CUP, HOME, SECOND, TABLE, Stage, eye, facing, only, withheld
from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.evaluation.world.rendered import planar
from vrd_depth_ros.evaluation.world.room import Room
from vrd_depth_ros.world import existence

ALL = ["chair", "cup", "dining table"]
either_depth = pytest.mark.parametrize("measured", [True, False], ids=["sensor", "predicted"])


def without(label):
    return lambda view: only(view, lambda each: each != label)


def circle(stage, count, radius=2.4, **options):
    for angle in np.radians(180 + 12 * np.arange(count)):
        place = 5 + radius * math.cos(angle), 4 + radius * math.sin(angle)
        stage.look(facing(*place, (5, 4)), 1, **options)
    return stage


def take(stage, index):
    stage.room.things[index] = stage.room.things[index].at(-9, -9)


@either_depth
def test_an_object_is_there_once_and_keeps_its_id_after_the_camera_turns_away(measured):
    stage = Stage(measured=measured).look()
    first, seen = stage.ids(), stage.stamp
    assert stage.look(AWAY, 400).labels() == ALL
    assert {each.last_seen_ns for each in stage.world.graph().objects} == {seen}
    assert circle(stage, 30).labels() == ALL
    assert stage.ids() == first
    assert {each.first_seen_ns for each in stage.world.graph().objects} == {1000.5 * SECOND}
    assert stage.error(CUP) < 0.05
    assert max(stage.error(TABLE), stage.error(CHAIR)) < 0.3


def test_the_box_stands_upright_along_the_objects_length():
    (table,) = circle(Stage(), 12).world.find("table")
    assert table.object.size == pytest.approx((1.7, 0.9, 0.74), rel=0.2)
    assert abs(math.sin(table.object.yaw)) > 0.99


@either_depth
def test_a_table_that_overflows_the_picture_is_confirmed(measured):
    stage = Stage(measured=measured).look(eye(4.2, 4, down=35), 6)
    assert stage.labels().count("dining table") == 1
    assert stage.error(TABLE) < 0.5


def test_bearings_mend_a_wrong_depth_and_standing_still_claims_no_more_than_one_view():
    def too_far(view):
        return replace(view, depths=view.depths * 1.25, depth_map=view.depth_map * 1.25)

    def spread(stage):
        return math.sqrt(sum(stage.world.find("cup")[0].object.covariance[::4]))

    still = Stage(measured=False).look(HOME, 200, too_far)
    assert 0.5 < still.error(CUP) < 2 * spread(still)
    walking = circle(Stage(measured=False), 8, edit=too_far)
    assert walking.labels() == ALL
    assert walking.error(CUP) < 0.1
    assert spread(walking) < spread(still) / 4


def test_with_no_metres_an_object_is_placed_by_its_bearings_and_not_before():
    assert Stage().look(HOME, 50, withheld).labels() == []
    stage = circle(Stage(), 8, radius=1.8, edit=withheld)
    assert stage.labels().count("cup") == 1
    assert stage.error(CUP) < 0.1


@pytest.mark.parametrize(("rate", "frames"), [(0.5, 2), (2, 2), (10, 4), (30, 10)])
def test_a_passing_false_detection_is_never_confirmed_however_often_it_comes_back(rate, frames):
    stage = Stage(rate=rate)
    for _ in range(4):
        assert "cup" not in stage.look(HOME, 10 * frames, without("cup")).labels()
        assert "cup" not in stage.look(HOME, frames).labels()
    assert "cup" in stage.look(HOME, 10 * frames).labels()


def test_a_frame_that_comes_twice_counts_once():
    stage = Stage()
    (view,) = stage.views(HOME, 1)
    assert [stage.world.update(view) for _ in range(10)] == [[]] * 10


def test_a_real_object_that_is_seldom_detected_is_kept():
    stage = Stage(measured=False)
    for _ in range(12):
        circle(stage, 1).look(HOME, 1, without("cup")).look(eye(2.4, 4.4), 2, without("cup"))
    assert stage.labels() == ALL


def test_one_thing_that_a_detector_calls_by_two_unlike_names_is_one_object():
    def as_clock(view):
        return replace(view, labels=tuple(each.replace("cup", "clock") for each in view.labels))

    stage = Stage()
    for _ in range(10):
        stage.look(HOME, 1, as_clock).look(HOME, 2)
    assert stage.labels() == ALL


def test_the_label_is_voted():
    def as_bowl(view):
        return replace(view, labels=tuple(each.replace("cup", "bowl") for each in view.labels))

    stage = Stage().look(HOME, 4, as_bowl)
    name = stage.ids()["bowl"]
    assert stage.look(HOME, 6).look(HOME, 1, as_bowl).labels() == ALL
    assert stage.ids()["cup"] == name


def test_a_second_box_on_one_object_makes_no_second_object():
    def doubled(view):
        chair = view.labels.index("chair")
        at = [*range(len(view.labels)), chair]
        arrays = ("scores", "boxes", "depths", "depth_stddevs", "sizes", "headings", "surfaces")
        twice = {name: getattr(view, name)[at] for name in arrays}
        twice["boxes"][-1] += 3
        twice["scores"][-1] = 0.8
        labels, relations = (*view.labels, "couch"), view.relations[at][:, at]
        return replace(view, labels=labels, relations=relations, **twice)

    assert Stage().look(HOME, 10, doubled).labels() == ALL


@either_depth
def test_a_row_of_chairs_stays_a_row_while_the_scale_wanders(measured):
    room = Room()
    for number in range(8):
        room.place("chair", 3 + 0.55 * number, 6, -math.pi / 2)
    stage = Stage(room, measured)
    for step, x in enumerate([*np.arange(1, 7, 0.25), *np.arange(9, 3, -0.25)]):
        scale = 1 if measured else math.exp(0.2 * math.sin(step / 3))
        pose = eye(x, 4, 50 if step < 24 else 130)
        stage.look(pose, 1, lambda view, by=scale: replace(view, depths=view.depths * by))
    assert stage.labels() == ["chair"] * 8
    assert max(map(stage.error, range(8))) < 0.3


@either_depth
def test_a_hidden_object_is_remembered_and_one_whose_place_is_empty_goes(measured):
    stage = Stage(measured=measured).look(HOME, 10)
    screen = stage.room.build(3.6, 4.4, (0.1, 3, 2))
    take(stage, CUP), take(stage, CHAIR)
    assert stage.look(HOME, 100).labels() == ALL
    take(stage, screen)
    # Predicted depth from one side is too unsure to tell the chair's place from the floor behind.
    assert "chair" not in stage.look(HOME, 4 if measured else 12).labels()
    assert stage.look(HOME, 12).labels() == ["dining table"]
    assert stage.world.graph().relations == ()


def test_what_depth_still_shows_or_nothing_can_show_outlasts_the_detectors_silence():
    room = Room()
    room.place("refrigerator", 6, 4.3)
    stage = Stage(room).look(HOME, 10)
    assert stage.look(HOME, 200, without("refrigerator")).labels() == ["refrigerator"]
    take(stage, 0)
    blind = stage.look(HOME, 200, lambda view: replace(view, depth_map=None))
    assert blind.labels() == ["refrigerator"]


def test_in_the_dark_only_depth_that_passes_through_a_place_empties_it():
    def dark(view):
        return replace(only(view, lambda _: False), poor_picture=True)

    stage = Stage()
    stage.room.place("sink", 5, 4.4, on=TABLE)
    before = stage.look(eye(3.6, 4.3, down=35), 10).labels()
    assert stage.look(eye(3.6, 4.3, down=35), 100, dark).labels() == before
    stage.room.things[:] = []
    assert "dining table" in before
    assert "dining table" not in stage.look(HOME, 10, dark).labels()


def test_a_place_is_seen_to_be_empty_from_farther_than_its_object_was_ever_detected():
    stage = Stage().look(eye(3.6, 4.3, down=35), 10)
    assert stage.labels() == ALL
    stage.room.things[:] = []
    assert stage.look(HOME, 10).labels() == []


@pytest.mark.parametrize("metres", [0.12, 0.7])
def test_a_moved_object_leaves_no_ghost_and_keeps_its_id(metres):
    stage = circle(Stage(), 5).look(HOME, 10)
    before = stage.ids()
    stage.room.things[CUP] = stage.room.things[CUP].at(4.8, 3.8 + metres, TABLE)
    assert stage.look(AWAY).look(HOME, 16).labels() == ALL
    assert stage.error(CUP) < 0.06
    assert stage.ids() == before


@pytest.mark.parametrize("rate", [2, 15])
def test_a_walking_person_leaves_no_trail_and_a_seated_one_is_remembered(rate):
    stage = Stage(Room(), rate=rate)
    person = stage.room.place("person", 6, 2.5)
    names = set()
    for y in np.arange(2.5, 6, 0.8 / rate):
        stage.room.things[person] = stage.room.things[person].at(6, y)
        assert len(stage.look(HOME, 1).labels()) <= 1
        names.update(stage.ids().values())
    assert len(names) == 1
    assert stage.error(person) < 0.4
    assert stage.look(AWAY, 5 * rate).labels() == []
    assert stage.look(HOME, 4 * rate).look(AWAY, 20 * rate).labels() == ["person"]


def test_a_person_who_stands_still_is_remembered_however_long_the_world_has_run():
    stage = Stage().look(frames=10)
    stage.room.place("person", 4, 4.8)
    assert "person" in stage.look().labels()
    assert "person" in stage.look(AWAY, 12).labels()


def test_a_dropped_object_gets_its_id_back_however_long_ago_it_was_last_seen():
    stage = Stage(rate=0.5).look()
    before, chair = stage.ids(), stage.room.things[CHAIR]
    take(stage.look(AWAY, 310), CHAIR)
    assert "chair" not in stage.look(HOME, 8).labels()
    stage.room.things[CHAIR] = chair
    assert stage.look().ids() == before


def test_relations_build_up_over_views_and_one_wrong_frame_changes_nothing():
    def wrong(view):
        relations = np.zeros_like(view.relations)
        relations[view.labels.index("cup"), view.labels.index("dining table"), 1] = 1
        return replace(view, relations=relations)

    stage = Stage().look(HOME, 8).look(HOME, 1, wrong)
    assert [each.split(" (")[0] for each in stage.world.graph().sentences()] == [
        "cup #{cup} on dining table #{dining table}".format_map(stage.ids())
    ]
    assert [each.predicate for each in stage.look(HOME, 20, wrong).world.graph().relations] == [
        "in"
    ]


def test_blank_pictures_wear_down_no_relation():
    def blank(view):
        nothing = {name: 0 * getattr(view, name) for name in ("relations", "surfaces")}
        return replace(withheld(view), poor_picture=True, **nothing)

    stage = Stage().look(HOME, 8)
    before = stage.world.graph()
    after = stage.look(HOME, 30, blank).world.graph()
    assert after.relations == before.relations != ()
    assert [each.surface for each in after.objects] == [each.surface for each in before.objects]


def test_two_cameras_with_clocks_of_their_own_see_one_world():
    stage = Stage()
    for front, back in zip(stage.views(HOME, 6), stage.views(eye(7.5, 4, 180), 6), strict=True):
        stage.world.update(front)
        stage.world.update(replace(back, frame_id="back", stamp_ns=back.stamp_ns - 500 * SECOND))
    assert stage.labels() == ALL


def test_a_camera_on_its_side_sees_the_same_objects():
    def sideways(view):
        x0, y0, x1, y1 = view.boxes.T
        return replace(
            view,
            camera=Camera.pinhole(480, 640, view.camera.fx),
            boxes=np.stack([y0, 640 - x1, y1, 640 - x0], axis=1),
            depth_map=np.rot90(view.depth_map),
            pose=view.pose @ planar(0, 0, math.pi / 2),
            rotation=90,
        )

    stage = Stage().look()
    before = stage.ids()
    assert stage.look(HOME, 20, sideways).ids() == before
    assert stage.labels() == ALL
    take(stage, CHAIR)
    assert "chair" not in stage.look(HOME, 4, sideways).labels()


def test_the_objects_jump_with_the_map():
    jump = planar(2, -1, 0.7)
    stage = Stage().look(odom=np.eye(4))
    before = stage.ids()
    assert stage.look(AWAY, 1, odom=jump).error(CUP, jump) < 0.05
    assert circle(stage, 10, odom=jump).labels() == ALL
    assert stage.ids() == before
    assert stage.error(CUP, jump) < 0.05


def test_objects_go_back_when_it_turns_out_that_the_jump_only_mended_the_odometry():
    slip, stage = planar(0.5, 1.5, 0.2), Stage().look(odom=np.eye(4))
    before = stage.ids()
    for step, x in enumerate(np.linspace(2.4, 0.5, 30)):
        pose = eye(x, 4.3 - 2 * math.sin(step), 180)
        stage.look(pose, 1, believed=slip @ pose, odom=planar(0, 0, 0, 1e-4 * step))
    mended = np.linalg.inv(slip)
    stage.look(AWAY, 1, believed=slip @ AWAY, odom=mended)
    assert stage.look(HOME, 6, believed=slip @ HOME, odom=mended).labels() == ALL
    assert stage.ids() == before
    assert stage.error(CUP) < 0.05


def test_a_reset_of_the_odometry_and_small_corrections_move_nothing():
    stage, reset = Stage().look(odom=np.eye(4)).look(AWAY, odom=np.eye(4)), planar(4, 3, 1)
    before = stage.world.graph()
    for step in range(20):
        stage.look(
            AWAY, 1, believed=np.linalg.solve(reset, AWAY), odom=planar(0.01 * step, 0) @ reset
        )
    assert stage.world.graph() == before


def test_false_detections_do_not_pile_up_and_the_table_has_a_limit(monkeypatch):
    stage, random, rows = Stage(rate=0.5), np.random.default_rng(0), []

    def with_nonsense(view):
        labels = tuple(f"thing {random.random()}" if n == "cup" else n for n in view.labels)
        return replace(
            view,
            labels=labels,
            depths=view.depths
            * np.where(np.array(view.labels) == "cup", random.uniform(0.3, 0.8), 1),
        )

    for _ in range(3):
        store = stage.look(HOME, 100, with_nonsense).world._store
        rows.append((len(store.table), len(store.names)))
    assert stage.labels() == ["chair", "dining table"]
    assert np.max(rows) <= 128
    monkeypatch.setattr(existence, "MAX_ROWS", 2)
    assert len(stage.look(HOME, 2, with_nonsense).world._store) == 2
    assert stage.labels() == ["chair", "dining table"]


def test_a_full_world_forgets_its_oldest_objects_and_still_learns(monkeypatch):
    monkeypatch.setattr(existence, "MAX_ROWS", 3)
    stage = Stage().look()
    stage.room.place("refrigerator", 0.4, 4.3)
    assert stage.look(AWAY, 8).labels().count("refrigerator") == 1
    assert len(stage.world) == 3


@pytest.mark.filterwarnings("error")
def test_no_numbers_in_a_view_spoil_the_world():
    random, stage = np.random.default_rng(0), Stage().look()
    odd = np.array([0, -1, 1e-30, 1e30, math.nan, math.inf, -math.inf, 3, 300], np.float32)

    def spoilt(view):
        names = ("scores", "boxes", "depths", "depth_stddevs", "sizes", "headings", "depth_map")
        arrays = {name: getattr(view, name) for name in names}
        harmed = {
            name: np.where(random.random(each.shape) < 0.2, random.choice(odd, each.shape), each)
            for name, each in arrays.items()
        }
        return replace(view, **harmed)

    for _ in range(10):
        for each in stage.look(HOME, 20, spoilt).world.graph().objects:
            assert np.isfinite([*each.position, *each.size, *each.covariance]).all()
            assert max(each.size) < 100
    assert stage.look(HOME, 10).error(CUP) < 0.1


def test_a_cut_box_with_no_depth_starts_nothing():
    def vague(view):
        return replace(
            view, boxes=view.boxes * np.float32((0, 1, 1, 1)), depths=view.depths * np.nan
        )

    assert Stage().look(HOME, 10, vague).labels() == []


def test_a_view_needs_its_pose_and_intrinsics():
    stage = Stage()
    (view,) = stage.views(HOME, 1)
    for lacking in ("pose", "camera"):
        with pytest.raises(InputError, match="Pass `pose` and `camera`"):
            stage.world.update(replace(view, **{lacking: None}))
    with pytest.raises(InputError, match="odom must be a finite 4x4"):
        stage.world.update(view, odom=np.zeros((4, 4)))
    stage.world.update(view)
    assert stage.look(HOME, 2).labels() == ALL, "The refused view still counts once it is mended."


def test_clearing_gives_no_id_again():
    stage = Stage().look()
    before = set(stage.ids().values())
    stage.world.clear()
    assert stage.labels() == []
    assert not before & set(stage.look().ids().values())
