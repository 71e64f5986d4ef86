import numpy as np

from vrd_depth_ros.detections.detection import Detection, box_array, untracked_ids
from vrd_depth_ros.tracking.association import Association


def at(x, label="cup", track_id="", index=-1):
    return Detection(label, 0.9, (x, 100, x + 50, 160), track_id, index)


def step(tracker, *detections, elapsed=0.1):
    return tracker.update(detections, box_array(detections) / 640, elapsed, memory=1.0)


def test_ids_follow_moving_objects_in_any_order():
    tracker, random = Association(), np.random.default_rng(0)
    ids = step(tracker, *(at(80 * place) for place in range(6)))
    assert len(set(ids)) == 6
    for frame in range(1, 20):
        order = random.permutation(6)
        moved = [at(80 * place + 6 * frame + random.normal(0, 2)) for place in order]
        assert step(tracker, *moved) == [ids[place] for place in order]


def test_objects_of_one_class_keep_their_ids_as_they_cross():
    tracker = Association()
    seen = {tuple(step(tracker, at(20 * frame), at(410 - 20 * frame))) for frame in range(20)}
    assert len(seen) == 1


def test_an_id_survives_a_brief_miss_and_not_a_long_one():
    tracker = Association()
    first = step(tracker, at(100))
    for misses, same in ((5, True), (12, False)):
        for _ in range(misses):
            step(tracker)
        assert (step(tracker, at(105)) == first) is same


def test_a_slow_detector_keeps_its_ids():
    tracker = Association()
    assert step(tracker, at(100)) == step(tracker, at(100), elapsed=5.0)


def test_a_changed_label_keeps_the_id_only_if_the_box_stays():
    tracker = Association()
    first = step(tracker, at(100))
    assert step(tracker, at(101, "bowl")) == first
    assert step(tracker, at(130, "vase")) != first


def test_a_distant_object_is_another_one():
    tracker = Association()
    assert step(tracker, at(0)) != step(tracker, at(500))


def test_the_detectors_ids_win_over_place_and_never_clash_with_ours():
    tracker = Association()
    [ours] = step(tracker, at(0))
    ids = step(tracker, at(0), at(200, track_id="1"), at(400, track_id="b"))
    assert ids == [ours, "1", "b"] and len(set(ids)) == 3
    assert step(tracker, at(200, track_id="b"), at(400, track_id="1")) == ["b", "1"]
    ids = step(tracker, at(0), at(200, track_id=ours), at(400, track_id=f"d{ours}"))
    assert ids[0] == ours and len(set(ids)) == 3


def test_an_id_that_boxes_share_is_no_track_id():
    shared = [at(0, track_id="41", index=0), at(200, track_id="41", index=1)]
    assert step(Association(), *shared) == ["v1", "v2"]
    assert untracked_ids(shared) == ["0", "1"]
    assert len(set(untracked_ids([at(0, index=0), at(9, track_id="0", index=1)]))) == 2


def test_ids_are_not_reused_after_a_reset():
    tracker = Association()
    first = step(tracker, at(0))
    tracker.reset()
    assert step(tracker, at(0)) != first


def test_churn_leaves_ids_unique_and_memory_bounded():
    tracker, random = Association(), np.random.default_rng(1)
    for _ in range(30):
        detections = [
            at(random.uniform(0, 9000), str(random.integers(99)), str(random.integers(900) or ""))
            for _ in range(100)
        ]
        step(tracker, *detections, elapsed=0.01)
        assert len(set(tracker.ids)) == len(tracker.ids) <= 512
