"""Which image a detection message gets, live and in replay alike."""

import re

import numpy as np
import pytest

from support.rig import MS, START, Rig, camera, detector, number_of, numbered_boxes, numbered_image

pytestmark = pytest.mark.parametrize("lossless", [False, True], ids=["live", "replay"])


@pytest.mark.parametrize("lag_ms", [-1000, -1, 0, 300, 1000])
def test_early_and_late_detections_get_their_own_image(lossless, lag_ms):
    rig = Rig(lossless).play(camera(range(120)) + detector(range(31, 120, 3), lag_ms)).finish()
    assert rig.paired() == list(range(31, 120, 3))
    assert rig.problems == {}


def test_random_traffic_never_gets_a_wrong_image(lossless):
    for seed in range(15):
        random = np.random.default_rng(seed)
        stamps = np.cumsum(random.integers(5, 90, 40)).tolist()
        sent, detected = random.random((2, 40)) < [[0.9], [random.uniform(0.2, 1)]]
        events = []
        for n, at in enumerate(stamps):
            if sent[n]:
                events.append((at + 1000, "image", numbered_image(n, START + at * MS)))
            if detected[n]:
                boxes = numbered_boxes(n, START + at * MS + int(random.integers(-300, 300)))
                events.append((at + random.uniform(0, 2000), "detections", boxes))
        rig = Rig(lossless, encode_ms=int(random.integers(1, 80))).play(events).finish()
        served = rig.paired()
        dropped = {cause: n for cause, n in rig.drops.items() if cause.startswith("detections")}
        assert len(served) + sum(dropped.values()) == detected.sum()
        assert len(served) + dropped.get("detections_skipped", 0) == (sent & detected).sum()
        assert len(rig.depths) + rig.drops.get("image_skipped", 0) == sent.sum()
        assert not lossless or sorted(served) == np.flatnonzero(sent & detected).tolist()


@pytest.mark.parametrize("offset_ms", [-START // MS + 5000, -90_000, 17, 4950, 3_600_000])
def test_another_clock_is_reported_with_parameters_that_accept_it(lossless, offset_ms):
    events = camera(range(200)) + detector(range(0, 200, 5), 5, start=START + offset_ms * MS)
    rig = Rig(lossless).play(events).finish()
    assert (len(rig.depths), rig.graphs) == (200, [])
    advice = dict(re.findall(r"(\w+):=(-?[\d.]+)", rig.problems["detections_unmatched"]))
    assert float(advice["detection_offset"]) == pytest.approx(offset_ms / 1000, abs=0.001)
    assert Rig(lossless, **advice).play(events).finish().paired() == list(range(0, 200, 5))


@pytest.mark.parametrize("start", [START, 0])
def test_unstamped_detections_are_paired_only_on_request(lossless, start):
    boxes = [(n * 33 + 5, "detections", numbered_boxes(n, 0)) for n in range(20)]
    events = camera(range(20), start=start) + boxes
    rig = Rig(lossless).play(events).finish()
    assert rig.paired() == ([] if start else [0])
    assert re.search("stamped zero.*offset.*pairing:=latest", rig.problems["detections_unmatched"])
    assert Rig(lossless, pairing="latest").play(events).finish().paired() == list(range(20))


def test_a_camera_that_repeats_its_stamp_is_reported(lossless):
    events = [(n * 99, "image", numbered_image(n, 0)) for n in range(5)]
    events += [(n * 99 + 70, "detections", numbered_boxes(n, 0)) for n in range(5)]
    rig = Rig(lossless).play(events).finish()
    assert rig.paired() == list(range(5))
    assert list(rig.problems) == ["image_stamp_repeats"]


def test_one_unmatched_message_is_explained_without_more_images(lossless):
    rig = Rig(lossless).play(camera([0]) + detector([0], 5, start=START + 700 * MS))
    rig.play([(2500, "detections", numbered_boxes(0, START + 700 * MS))]).stream.check()
    assert "+0.700 s" in rig.problems["detections_unmatched"]


def test_a_short_bag_in_which_nothing_pairs_is_explained(lossless):
    events = camera(range(3)) + detector(range(3), 5, start=START - 500 * MS)
    assert "-0.500 s" in Rig(lossless).play(events).finish().problems["detections_unmatched"]


def test_detections_past_the_window_name_it(lossless):
    events = camera(range(120)) + detector([10, 20], 2000)
    rig = Rig(lossless).play(events).finish()
    assert (rig.paired(), rig.drops["detections_too_late"]) == ([], 2)
    assert re.search("1.980 s behind.*pairing_window", rig.problems["detections_too_late"])
    assert Rig(lossless, pairing_window=2.5).play(events).finish().paired() == [10, 20]


def test_the_byte_cap_binds_only_live(lossless):
    events = camera(range(20), size=(320, 240)) + detector([3], 300)
    rig = Rig(lossless, pairing_memory=1).play(events).finish()
    assert rig.paired() == ([3] if lossless else [])
    assert lossless or "pairing_memory" in rig.problems["detections_past_memory"]


def test_lost_images_are_not_blamed_on_the_clock(lossless):
    images = camera(n for n in range(5, 40) if n != 30)
    rig = Rig(lossless).play(images + detector(range(40), 200)).finish()
    assert rig.paired() == [n for n in range(5, 40) if n != 30]
    assert list(rig.problems) == ["detections_without_image"]
    assert rig.drops["detections_without_image"] == 6


def test_depth_flows_on_when_the_detector_stops(lossless):
    rig = Rig(lossless).play(camera(range(150)) + detector(range(10), 5)).finish()
    rig.stream.check()
    assert [number_of(each) for each in rig.depths] == list(range(150))
    assert "depth but no scene graph" in rig.problems["no_detections"]


@pytest.mark.parametrize("length", [3, 60])
@pytest.mark.parametrize("lag_ms", [-5, 60])
def test_a_looping_bag_resumes_with_new_tracks(lossless, length, lag_ms):
    loop = camera(range(length), 70) + detector(range(length), lag_ms, 70)
    again = [(at + 70 * length + 100, topic, message) for at, topic, message in loop]
    rig = Rig(lossless).play(loop + again).finish()
    assert rig.paired() == list(range(length)) * 2
    first, last = ({each.id for each in rig.graphs[at].graph.objects} for at in (length - 1, -1))
    assert len(first | last) == 4
    assert list(rig.problems) == ["time_jump"]


def test_one_late_frame_is_no_jump_in_time(lossless):
    events = camera([0, 1, 3, 4]) + camera([2], at_ms=40) + detector(range(5), 300)
    rig = Rig(lossless).play(events).finish()
    assert (rig.paired(), rig.problems) == (list(range(5)), {})


@pytest.mark.parametrize(("every", "graphs"), [(1, 20), (7, 18)])
def test_max_rate_limits_depth_and_graphs(lossless, every, graphs):
    events = camera(range(120), 34) + detector(range(0, 120, every), 300, 34)
    rig = Rig(lossless, max_rate=5).play(events).finish()
    assert len(rig.depths) == pytest.approx(20, abs=1)
    assert len(rig.paired()) == pytest.approx(graphs, abs=1)
    assert rig.drops["image_over_max_rate"] == 120 - len(rig.depths)
    assert every > 1 or len(rig.encodes) == len(rig.depths)
