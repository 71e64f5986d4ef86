"""What only an NVIDIA GPU can show."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from vrd_depth_ros.backends import gpu_present
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.check import gpu_backends, run_check

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not gpu_present(), reason="needs an NVIDIA GPU")]


def test_a_recorded_graph_carries_new_data_from_another_thread():
    pytest.importorskip("cuda.bindings")
    from vrd_depth_ros.backends.tensorrt.cuda import Device

    with closing(Device()) as device, ExitStack() as owner:
        source, target = device.pinned(1024, owner), device.pinned(1024, owner)
        first, second = (device.zeros((256,), 4, owner) for _ in range(2))
        replay = device.record(lambda: device.copy(second.address, first.address, 1024), owner)

        def round_trip(value):
            device.enter()
            source[:] = value
            device.copy(first.address, source.ctypes.data, 1024)
            replay()
            device.copy(target.ctypes.data, second.address, 1024)
            device.wait()
            return np.unique(target).tolist()

        with ThreadPoolExecutor(1) as worker:
            assert list(worker.map(round_trip, (3, 200))) == [[3], [200]]
        assert device.name.isprintable()
        assert device.used_bytes() > 0


@pytest.mark.parametrize("backend", ["tensorrt", "torch"])
def test_both_precisions_agree_with_the_cpu(backend):
    if problem := gpu_backends()[backend]:
        pytest.skip(problem)
    report, passed = run_check(Settings(), [backend], 20, print)
    assert passed, report.to_text()
    assert {row["precision"] for row in report.tables["results"]} == {"fp16", "fp32"}
