"""What the passing of time may end, and what it may not."""

import numpy as np
import pytest

from support import inputs
from support.rig import MS, SIZE, START, Rig, camera, detector


@pytest.mark.parametrize("slowdown", [0, 1, 10, 100])
def test_a_bag_of_a_slow_simulation_keeps_its_late_sensor_depth(slowdown):
    depths = [
        (
            n * 33 + 100,
            "sensor_depth",
            inputs.raw(np.full(SIZE[::-1], 500 + n, np.uint16), "16UC1", START + n * 33 * MS),
        )
        for n in range(60)
    ]
    events = sorted([*camera(range(60)), *depths], key=lambda event: event[0])
    rig = Rig(lossless=True)
    rig.stream.expect("sensor_depth")
    rig.play([(at_ms * slowdown, *rest) for at_ms, *rest in events]).finish()
    assert [round(each.encoded.depth[0, 0] * 1000) for each in rig.depths] == list(range(500, 560))


def test_the_time_that_a_stream_was_inactive_is_no_silence():
    rig = Rig().play([*camera(range(30)), *detector(range(30), 50)])
    rig.stream.reset()
    rig.play([(9800, "check", None), *camera(range(300, 330)), (10_500, "check", None)])
    assert rig.problems == {}
    assert "no_images" in rig.play([(15_000, "check", None)]).problems
