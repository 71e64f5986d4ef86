from types import SimpleNamespace

import pytest

from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.stream.health import Health


@pytest.fixture
def time():
    return SimpleNamespace(now=0)


@pytest.fixture
def health(time):
    return Health(lambda: time.now)


def test_a_rate_follows_the_messages_and_falls_when_they_stop(time, health):
    for _ in range(300):
        time.now += SECOND // 30
        health.count("image")
    report = health.report()
    assert (report.counts, report.rates) == ({"image": 300}, {"image": pytest.approx(30)})
    time.now += 3 * SECOND
    assert health.rate("image") == pytest.approx(12, abs=0.5)
    time.now += 3 * SECOND
    assert (health.rate("image"), health.silence("image"), health.silence("other")) == (0, 6, None)


def test_percentiles_cover_the_latest_samples(health):
    for milliseconds in (*[5000] * 1000, *range(1, 1001)):
        health.time("graph", milliseconds * 10**6)
    latency = health.report().latencies["graph"]
    assert (latency.p50, latency.p90, latency.p99) == pytest.approx((500, 900, 990), abs=1)


def test_a_lasting_problem_is_logged_once_and_lapses(time, health):
    logged = []
    for second in range(100):
        time.now = second * SECOND
        health.drop("bad_image", f"broken {second}", count=2)
        logged += health.take_log()
    assert [each.message for each in logged] == ["broken 0"]
    report = health.report()
    assert (report.drops, report.problems[0].message) == ({"bad_image": 200}, "broken 99")
    time.now += 11 * SECOND
    assert health.report().problems == ()
    assert health.history()[0].count == 100


def test_a_flickering_problem_is_logged_once_a_minute(time, health):
    logged = []
    for second in range(150):
        time.now = second * SECOND
        health.warn("outdoor", f"at {second}")
        health.resolve("outdoor")
        logged += health.take_log()
    assert [each.message for each in logged] == ["at 0", "at 60", "at 120"]


def test_each_cause_of_one_problem_is_logged_up_to_a_limit(health):
    for message in ("step is 5", "step is 70", "corrupt JPEG"):
        health.warn("bad_image", message)
    assert [each.message for each in health.take_log()] == ["step is 5", "corrupt JPEG"]
    assert [each.count for each in health.history()] == [2, 1]
    for length in range(1, 100):
        health.warn("bad_image", "x" * length)
    assert len(health.take_log()) == 7
