"""Our use of TensorRT and CUDA, on a stand-in for the GPU that is held to the real names."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

pytest.importorskip("tensorrt_rtx")

import tensorrt_rtx
from cuda.bindings import driver

from support import fake_gpu
from support.backends import default_graphs, deviation, running
from vrd_depth_ros.backends import BackendError, cache, choice
from vrd_depth_ros.backends.reference import made_up_objects
from vrd_depth_ros.backends.tensorrt import cuda, engine, runtime
from vrd_depth_ros.backends.tensorrt.build import Library
from vrd_depth_ros.detections.detection import MAX_OBJECTS, box_array
from vrd_depth_ros.detector import open_detector
from vrd_depth_ros.settings import Settings


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    library = fake_gpu.FakeLibrary(fake_gpu.FakeDriver(), Library(tensorrt_rtx))
    monkeypatch.setattr(cuda, "driver", library.driver)
    monkeypatch.setattr(runtime, "open_library", lambda: library)
    # An absolute kind keeps these engines out of the real cache, which still serves the graphs.
    monkeypatch.setattr(
        runtime, "cached", lambda _, *rest, **named: cache.cached(str(tmp_path), *rest, **named)
    )
    yield library
    left = library.driver
    assert not (left.device_memory or left.host_memory or left.graphs)
    assert (left.retained, left.streams) == (0, 0)


@pytest.fixture(scope="module")
def reference():
    return default_graphs().reference


def relate(runner, count, slot=0):
    return runner.relate(slot, None, **made_up_objects(count), aspect=1.5).predicates


def spoil_image(gpu, precisions, spoil):
    paths = [default_graphs().graph("image", precision).path() for precision in precisions]
    gpu.spoil = lambda path, name, values: spoil(values) if path in paths else values


@pytest.mark.parametrize("is_rtx", [False, True])
def test_results_equal_openvinos_for_any_count_on_any_thread(gpu, reference, monkeypatch, is_rtx):
    gpu.is_rtx = is_rtx
    monkeypatch.setattr(engine, "RECORDED_SHAPES", 3)

    def work(runner):
        runner.encode(reference.image[0], 0)
        runner.encode(255 - reference.image[0], 1)
        counts = (5, 2, 5, MAX_OBJECTS, 17, 2, 17)
        results = [relate(runner, count, index % 2) for index, count in enumerate(counts)]
        return [*results, relate(runner, 3, None), runner.embed(["cup", "pallet jack", "gripper"])]

    with running("tensorrt", "fp32") as runner, ThreadPoolExecutor(1) as worker:
        found = worker.submit(work, runner).result()
    with running("openvino", "fp32") as runner:
        for values, expected in zip(found, work(runner), strict=True):
            np.testing.assert_allclose(values, expected, atol=1e-4)


def test_a_frame_goes_up_as_bytes_and_its_features_stay(gpu, reference):
    device = gpu.driver
    with running("tensorrt") as runner:
        assert runner.precision == "fp16"
        allocations, replays = device.allocations, device.replays
        device.uploads.clear()
        device.downloads.clear()
        deviation(runner, reference, slot=2)
        assert device.uploads.count(reference.image.size) == 1
        assert reference.features.nbytes not in device.uploads + device.downloads
        assert device.replays == replays + 2
        relate(runner, 100)
        assert device.allocations == allocations


def test_features_come_down_when_they_are_asked_for(gpu, reference):
    with running("tensorrt", "fp32") as runner:
        runner.encode(reference.image[0], 1)
        np.testing.assert_allclose(runner.features(1), reference.features[0], atol=0.02)
        assert not runner.features(2).any()


def test_the_detector_takes_any_shape_of_picture_and_gives_the_gpu_back(gpu, motorcycle):
    pictures = (motorcycle.rgb[100:350], motorcycle.rgb[:, 250:400])
    found = {}
    for backend in ("tensorrt", "openvino"):
        detector = open_detector("", 0.1, Settings(backend=backend, precision="fp32"))
        found[backend] = [box_array(detector.detect(picture)) for picture in pictures]
    assert gpu.built == ["detector"]
    for boxes, expected in zip(*found.values(), strict=True):
        assert len(expected)
        np.testing.assert_allclose(boxes, expected, atol=0.1)


def test_more_objects_than_the_profile_are_refused(gpu):
    with running("tensorrt") as runner, pytest.raises(BackendError, match="the engine takes"):
        relate(runner, MAX_OBJECTS + 1)


def test_an_engine_that_cannot_be_recorded_still_runs(gpu, reference, caplog):
    gpu.can_record = False
    with running("tensorrt", "fp32") as runner:
        assert deviation(runner, reference).depth < 1e-4
    assert gpu.driver.replays == 0
    assert "without CUDA graphs" in caplog.text


@pytest.mark.parametrize("spoil", [lambda v: v * np.nan, lambda v: v * 1.05], ids=["nan", "wrong"])
def test_a_bad_fp16_engine_gives_way_to_fp32(gpu, reference, spoil):
    spoil_image(gpu, ["fp16"], spoil)
    with running("tensorrt") as runner:
        assert runner.precision == "fp32"
        assert "FP16 is not used on TensorRT 10.3.0 on Stand-in GPU" in runner.warnings[0]
        assert deviation(runner, reference).depth < 1e-4


def test_wrong_engines_are_refused_and_auto_says_why_it_left_the_gpu(gpu, monkeypatch):
    spoil_image(gpu, ["fp16", "fp32"], lambda values: values * 1.5)
    with pytest.raises(BackendError, match=r"FP32 is refused on TensorRT 10.3.0.*by 50.0"):
        running("tensorrt")
    monkeypatch.setattr(choice, "gpu_present", lambda: True)
    with running("auto") as runner:
        assert "FP32 is refused" in runner.warnings[-1]


@pytest.mark.parametrize("kind", ["Runtime", "Builder"])
def test_a_driver_that_is_too_old_leaves_auto_on_the_cpu_and_names_the_wheel(
    gpu, monkeypatch, kind
):
    def null(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    setattr(gpu.trt, kind, null)
    if kind == "Builder":
        gpu.build = partial(Library.build, gpu)
    else:
        assert "tensorrt-cu12" in choice.survey()["tensorrt"]
    with pytest.raises(BackendError, match=r"cannot start CUDA.*tensorrt-cu12"):
        running("tensorrt")
    monkeypatch.setattr(choice, "gpu_present", lambda: True)
    with running("auto") as runner:
        assert runner.name != "tensorrt"
        assert "tensorrt-cu12" in runner.warnings[-1]


def test_engines_are_built_once_for_each_precision_release_and_gpu(gpu, caplog):
    def built(precision="fp16"):
        gpu.built.clear()
        with running("tensorrt", precision):
            return sorted(gpu.built)

    everything = ["image", "relations", "text"]
    assert built() == everything
    assert "Building the FP16 image engine" in caplog.text
    assert built() == []
    assert built("fp32") == ["image"]
    gpu.description = "TensorRT 11.4.0"
    assert built() == everything
    gpu.driver.name = b"Another GPU"
    assert built() == everything


@pytest.mark.parametrize(
    "damage", [lambda plan: plan[:9], lambda plan: plan.replace(b"10.3.0", b"10.1.0")]
)
def test_a_truncated_or_foreign_engine_is_rebuilt(gpu, tmp_path, reference, damage):
    with running("tensorrt"):
        gpu.built.clear()
    for plan in tmp_path.rglob("*.plan"):
        plan.write_bytes(damage(plan.read_bytes()))
    with running("tensorrt") as runner:
        assert deviation(runner, reference).depth < 0.01
    assert {"image", "relations"} <= set(gpu.built)


def own_methods(stand_in):
    return {n: f for n, f in vars(stand_in).items() if inspect.isfunction(f) and n[0] != "_"}


def test_the_stand_in_driver_has_the_real_signatures():
    calls = {n: f for n, f in own_methods(fake_gpu.FakeDriver).items() if n.startswith("cu")}
    assert set(calls) == set(re.findall(r"driver\.(cu\w+)", inspect.getsource(cuda)))
    for name, function in calls.items():
        ours = list(inspect.signature(function).parameters)[1:]
        assert ours == list(inspect.signature(getattr(driver, name)).parameters), name


@pytest.mark.parametrize(
    ("stand_in", "real"),
    [
        (fake_gpu.FakeEngine, tensorrt_rtx.ICudaEngine),
        (fake_gpu.FakeContext, tensorrt_rtx.IExecutionContext),
    ],
)
def test_the_stand_in_engine_has_the_real_methods(stand_in, real):
    for name, function in own_methods(stand_in).items():
        for parameter in list(inspect.signature(function).parameters)[1:]:
            assert f" {parameter}: " in getattr(real, name).__doc__, name
        assert hasattr(real, name)


def test_the_real_library_has_the_properties_that_we_use():
    assert {"num_io_tensors", "device_memory_size_v2"} <= set(dir(tensorrt_rtx.ICudaEngine))
    assert "runtime_config" in tensorrt_rtx.ICudaEngine.create_execution_context.__doc__
    config = {"cuda_graph_strategy", "set_execution_context_allocation_strategy"}
    assert config <= set(dir(tensorrt_rtx.IRuntimeConfig))
    assert hasattr(tensorrt_rtx.Runtime, "deserialize_cuda_engine")
