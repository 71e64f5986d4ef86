"""What is served when there is more than can be, on a simulated clock."""

import gc
import threading
import time
import weakref

import pytest

from support.rig import BOXES, MS, START, Rig, camera, detector, number_of, numbered_image
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.model.runner import SLOTS


def worst_ms(results):
    return max(each.latency_ns for each in results) / MS


@pytest.mark.parametrize("encode_ms", [20, 45, 100, 130])
def test_a_slow_late_detector_gets_every_graph_while_frames_are_skipped(encode_ms):
    events = camera(range(300)) + detector(range(0, 300, 6), 300)
    rig = Rig(encode_ms=encode_ms).play(events).finish()
    assert rig.paired() == list(range(0, 300, 6))
    numbers = [number_of(each) for each in rig.depths]
    assert numbers == sorted(set(numbers))
    assert len(numbers) >= 0.9 * min(300, 9900 / (encode_ms + 2) - 50)


@pytest.mark.parametrize("lag_ms", [0, 15, 100, 900])
@pytest.mark.parametrize("encode_ms", [40, 70, 200])
def test_under_overload_the_newest_wins_and_no_work_is_wasted(encode_ms, lag_ms):
    rig = Rig(encode_ms=encode_ms).play(camera(range(300)) + detector(range(300), lag_ms)).finish()
    capacity = 9900 / (encode_ms + 2)
    assert min(len(rig.paired()), len(rig.depths)) > 0.85 * capacity
    assert rig.paired() == sorted(rig.paired())
    assert worst_ms(rig.results[30:]) < 3 * (encode_ms + 2)
    assert rig.drops["image_skipped"] == 300 - len(rig.depths)
    assert rig.drops["detections_skipped"] == 300 - len(rig.graphs)


def test_graphs_and_depth_both_flow_when_the_ring_is_too_short_for_the_lag():
    events = camera(range(600), 5) + detector(range(600), 600, 5)
    rig = Rig(encode_ms=8).play(events).finish()
    assert len(rig.paired()) > 100 and len(rig.depths) > 100


def test_depth_does_not_stay_behind_the_detector_after_a_hiccup():
    rig = Rig(encode_ms=50).play(camera(range(30)) + detector(range(15), 500))
    rig.now += 1000 * MS
    rig.play(camera(range(30, 200)) + detector(range(15, 185), 500))
    assert worst_ms(rig.depths[-40:]) < 100


def test_the_backlog_of_a_hiccup_is_served():
    rig = Rig().play(camera(range(60)) + detector(range(0, 48, 6), 300))
    rig.now += 1000 * MS
    rig.play(camera(range(60, 150)) + detector(range(48, 150, 6), 300)).finish()
    assert rig.paired() == list(range(0, 150, 6))


@pytest.mark.parametrize(("count", "period_ms"), [(6, 1), (16, 33)])
def test_a_burst_of_detections_is_served_if_it_is_short_or_cheap(count, period_ms):
    burst = [(900, *rest) for _, *rest in detector(range(count), 0, period_ms)]
    rig = Rig().play(camera(range(count), period_ms) + burst).finish()
    assert rig.paired() == list(range(count))


def test_a_flood_of_detections_does_not_starve_depth():
    flood = [(40 + n, *rest) for n in range(900) for _, *rest in detector([0], 0)]
    assert len(Rig().play(camera(range(30)) + flood).depths) > 15


def test_an_encoded_image_is_not_encoded_again_for_its_detections():
    rig = Rig().play(camera(range(90)) + detector(range(90), 900)).finish()
    assert rig.encodes == rig.paired() == list(range(90))
    assert worst_ms(rig.graphs) <= 22


def test_replay_encodes_again_what_has_left_the_ring():
    count = 3 * SLOTS
    rig = Rig(lossless=True).play(camera(range(count), 5) + detector(range(count), 900, 5)).finish()
    assert rig.paired() == [number_of(each) for each in rig.depths] == list(range(count))
    assert rig.drops == {}


@pytest.mark.parametrize(("every", "encodes"), [(6, 15), (1, 90)])
def test_unwanted_depth_costs_nothing(every, encodes):
    rig = Rig()
    rig.stream.schedule.depth_wanted = False
    rig.play(camera(range(90)) + detector(range(0, 90, every), 100)).finish()
    assert (len(rig.encodes), len(rig.paired()), rig.drops) == (encodes, encodes, {})


@pytest.mark.parametrize("stepping", [False, True])
def test_memory_stays_under_the_cap(stepping):
    rig, alive = Rig(pairing_memory=2), []
    for number in range(60):
        message = numbered_image(number, START + number * MS, (320, 240), "bgr8")
        alive.append(weakref.ref(message.data))
        rig.offer("image", message)
        rig.now += 60 * MS
        if stepping:
            alive.append(weakref.ref(rig.stream.step().encoded.frame.rgb))
    gc.collect()
    assert sum(each().nbytes for each in alive if each() is not None) <= 2**21


def test_a_detector_function_gives_every_image_a_graph():
    def detect(rgb):
        return [Detection(f"frame {rgb[0, 0, 0]}", 0.9, box) for box in BOXES]

    rig = Rig(lossless=True, options={"detect": detect}).play(camera(range(5))).finish()
    assert rig.paired() == rig.encodes == list(range(5))


def test_reset_drops_the_queues_and_tracks():
    rig = Rig().play(camera([0]) + detector([0], 90) + camera([9]) + detector([9], 0))
    rig.stream.reset()
    assert rig.stream.step() is None
    rig.play(camera([20]) + detector([20], 0)).finish()
    assert rig.paired() == [0, 20]
    assert len({each.id for result in rig.graphs for each in result.graph.objects}) == 4


def test_a_camera_that_stops_is_reported_until_it_is_back():
    rig = Rig().play(camera(range(3))).finish()
    rig.now += 4000 * MS
    rig.stream.check()
    assert "last image came 4 s ago" in rig.problems["no_images"]
    rig.play(camera([200])).stream.check()
    assert "no_images" not in {each.key for each in rig.stream.health.report().problems}


def test_a_waiting_worker_gets_what_another_thread_offers():
    rig = Rig(options={"clock": time.monotonic_ns})
    assert rig.stream.step(timeout=0.001) is None
    image = numbered_image(7, START)
    offer = threading.Timer(0.01, rig.stream.offer, ["image", image])
    offer.start()
    assert number_of(rig.stream.step(timeout=600)) == 7
    offer.join()
