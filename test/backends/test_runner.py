"""The CPU backends, with the default bundle."""

import dataclasses
import sys
from contextlib import closing

import numpy as np
import pytest
import torch

from support.backends import default_graphs, deviation, running
from vrd_depth_ros.backends import BackendError, choice, open_runner, survey, text
from vrd_depth_ros.backends.export.modules import Modules
from vrd_depth_ros.backends.openvino.runtime import ByCount, OpenVinoRuntime
from vrd_depth_ros.backends.reference import TOLERANCES, made_up_objects, verify
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.backends.text import ExportedEmbedder
from vrd_depth_ros.detections.detection import MAX_OBJECTS
from vrd_depth_ros.model.bundle import open_bundle

LABELS = ["cup", "", "forklift truck", "café crème", "x" * 256, "字 " * 128]


@pytest.fixture(scope="module")
def exact():
    with running("openvino", "fp32") as runner:
        yield runner


@pytest.fixture(scope="module")
def modules():
    return Modules(open_bundle())


@pytest.fixture(scope="module")
def reference():
    return default_graphs().reference


def related(runner, slot, reference, depth=None):
    return runner.relate(slot, depth, reference.boxes, reference.labels, 1.5).predicates


@pytest.mark.parametrize("objects", [2, 21, 33, MAX_OBJECTS])
def test_openvino_in_fp32_equals_pytorch(exact, modules, objects):
    found = deviation(exact, modules.scene(objects, mirrored=True))
    assert found.depth < 1e-4
    assert found.scores < 1e-4


def test_the_runtime_meets_few_different_shapes(exact, monkeypatch):
    shapes, run = set(), exact._relations.run

    def watched(inputs, *rest):
        shapes.add(inputs["boxes"].shape)
        return run(inputs, *rest)

    monkeypatch.setattr(exact._relations, "run", watched)
    for count in range(2, 51):
        scores = exact.relate(None, None, **made_up_objects(count), aspect=1.0)
        assert scores.order.shape == (count, count, 3)
    assert shapes == {(20, 4), (32, 4), (40, 4), (50, 4)}


@pytest.mark.parametrize("count", [20, 32, 40])
def test_every_compiled_form_of_the_relation_network_is_checked(monkeypatch, count):
    run = ByCount.run

    def spoilt(self, inputs, *rest):
        outputs = run(self, inputs, *rest)
        outputs["cues" if "cues" in outputs else "related"] += len(inputs["boxes"]) == count
        return outputs

    monkeypatch.setattr(ByCount, "run", spoilt)
    with pytest.raises(BackendError, match="FP32 is refused"), running("openvino", "fp32"):
        pass


def test_each_precision_is_within_its_tolerance_on_another_picture(exact, modules):
    scene = modules.scene(20, mirrored=True)
    for precision in exact.runtime.precisions[:-1]:
        with running("openvino", precision) as runner:
            assert 0 < deviation(runner, scene).depth < TOLERANCES[precision]


def test_the_torch_backend_agrees_on_pictures_and_labels(exact, reference):
    with running("torch", "fp32") as runner:
        assert deviation(runner, reference).depth < TOLERANCES["fp32"]
        expected = runner.embed(LABELS)
    np.testing.assert_allclose(exact.embed(LABELS), expected, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), [1, 0, 1, 1, 1, 1], atol=1e-4)


def test_a_slot_and_earlier_results_outlast_other_frames(exact, reference):
    first = exact.encode(reference.image[0], 0)
    depth, scores = first.depth.copy(), related(exact, 0, reference)
    kept = scores.copy()
    exact.encode(reference.image[0, ::-1], 1)
    assert not np.allclose(related(exact, 1, reference), kept)
    np.testing.assert_array_equal(first.depth, depth)
    np.testing.assert_array_equal(scores, kept)
    first.depth[:] = 0
    np.testing.assert_array_equal(related(exact, 0, reference), kept)


def test_given_depth_replaces_the_slots_in_any_unit(exact, reference):
    depth = exact.encode(reference.image[0], 0).depth
    own = related(exact, 0, reference)
    np.testing.assert_allclose(related(exact, 0, reference, depth * 1000), own, atol=1e-4)
    assert not np.array_equal(related(exact, 0, reference, depth[::-1]), own)


def test_a_scene_without_a_picture_ignores_the_slots(exact, reference):
    before = related(exact, None, reference)
    exact.encode(255 - reference.image[0], 0)
    np.testing.assert_array_equal(related(exact, None, reference), before)
    assert np.isfinite(before).all()


def test_the_text_encoder_is_loaded_only_while_labels_are_new(monkeypatch):
    runtime, loads = OpenVinoRuntime(default_graphs(), 0), []
    load = runtime.load
    monkeypatch.setattr(runtime, "load", lambda *what: loads.append(what) or load(*what))
    with closing(ExportedEmbedder(default_graphs(), runtime)) as embedder:
        embedder.embed(["cup", "dining table", ""])
        assert not loads
        first = embedder.embed(["pallet", "conveyor"])
        for _ in range(text.IDLE_FRAMES + 1):
            np.testing.assert_array_equal(embedder.embed(["pallet", "conveyor"]), first)
        assert len(loads) == 1
        embedder.embed(["gripper"])
        assert len(loads) == 2


class Overflowing(OpenVinoRuntime):
    """A processor whose reduced precision gives NaN."""

    precisions = ("bf16", "fp32")

    def load(self, network, precision):
        executable = super().load(network, "fp32")
        run = executable.run
        if precision == "bf16":
            executable.run = lambda *given: {k: v * np.nan for k, v in run(*given).items()}
        return executable


def overflowing(precision):
    runtime = Overflowing(default_graphs(), 0)
    return NetworkRunner(runtime, ExportedEmbedder(default_graphs(), runtime), precision, 1)


def test_auto_leaves_a_precision_that_fails_the_check():
    with closing(overflowing("auto")) as runner:
        assert runner.precision == "fp32"
        assert "BF16 is not used" in runner.warnings[0]
        assert "NaN" in runner.warnings[0]


def test_a_named_precision_is_refused_rather_than_changed():
    with pytest.raises(BackendError, match=r"BF16 is refused.*NaN.*precision:=auto"):
        overflowing("bf16")
    with pytest.raises(BackendError, match="auto, bf16, fp32"):
        overflowing("int8")


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("depth", lambda values: values * 1.2),
        ("depth", lambda values: values[:, 1:]),
        ("outdoor", lambda values: values + 0.5),
        ("related", lambda values: values + 0.2),
        ("predicates", np.zeros_like),
        ("order", lambda values: values + np.inf),
    ],
)
def test_the_loosest_check_sees_a_fault_in_any_output(reference, name, spoil):
    names = ("depth", "outdoor", "related", "predicates", "order")
    outputs = {key: getattr(reference, key) for key in names}
    assert dataclasses.astuple(verify(outputs, reference, "int8")) == (0, 0)
    with pytest.raises(BackendError):
        verify(outputs | {name: spoil(outputs[name])}, reference, "int8")


needs_no_gpu = pytest.mark.skipif(choice.gpu_present(), reason="needs a machine without a GPU")


@needs_no_gpu
def test_auto_says_what_it_chose_and_why():
    with running("auto") as runner:
        assert runner.name == "openvino"
        assert runner.precision == runner.runtime.precisions[0]
        assert "no NVIDIA GPU" in runner.description
        assert runner.warnings == ()


@needs_no_gpu
def test_auto_explains_an_idle_gpu(monkeypatch):
    monkeypatch.setattr(choice, "gpu_present", lambda: True)
    with running("auto") as runner:
        (warning,) = runner.warnings
    assert runner.name == "openvino"
    assert "although there is a GPU" in warning
    assert "tensorrt on the GPU" in warning
    assert "cannot use the GPU" in warning


@needs_no_gpu
@pytest.mark.parametrize("passes_probe", [False, True], ids=["no kernels", "full"])
@pytest.mark.parametrize(("backend", "used"), [("auto", "openvino"), ("torch", "torch")])
def test_a_gpu_that_pytorch_lists_but_cannot_use_is_left(monkeypatch, passes_probe, backend, used):
    """Without a driver, whatever touches the GPU raises as it would on such a GPU."""
    monkeypatch.setattr(choice, "gpu_present", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    if passes_probe:
        monkeypatch.setattr("vrd_depth_ros.backends.torch.runtime.probe_gpu", lambda: "A GPU")
    with running(backend) as runner:
        assert runner.name == used
        assert "on the CPU, although there is a GPU" in runner.warnings[-1]
        assert "cannot use the GPU" in runner.warnings[-1]


def test_a_library_that_is_missing_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "vrd_depth_ros.backends.openvino.runtime")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(BackendError, match=r"not installed.*`openvino` extra"):
        running("openvino")


@pytest.mark.parametrize(
    "failure", ["raise cause", "raise ModuleNotFoundError('Could not import AutoModel') from cause"]
)
def test_a_library_that_is_broken_names_the_cause_and_no_extra(monkeypatch, tmp_path, failure):
    cause = "module PIL.Image has no attribute Resampling"
    (tmp_path / "openvino.py").write_text(f"cause = AttributeError({cause!r})\n{failure}")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("openvino", "vrd_depth_ros.backends.openvino.runtime"):
        monkeypatch.delitem(sys.modules, name)
    problem = survey()["openvino"]
    assert cause in problem
    assert "extra" not in problem


@needs_no_gpu
def test_a_named_backend_never_becomes_another():
    with pytest.raises(BackendError) as refusal:
        open_runner(open_bundle(), "tensorrt")
    assert survey() == {"tensorrt": str(refusal.value), "openvino": "", "torch": ""}


def test_an_unknown_backend_lists_the_known():
    with pytest.raises(BackendError, match="auto, tensorrt, openvino, torch"):
        open_runner(open_bundle(), "cuda")


def test_a_form_of_the_relation_network_is_in_memory_only_if_a_scene_needs_it(reference):
    with running("openvino", "fp32") as runner:
        assert list(runner._relations._loaded) == ["20"]
        objects = reference.boxes, reference.labels, 4 / 3
        usual, padded = (runner.relate(0, None, *objects, least=least) for least in (0, 33))
        np.testing.assert_allclose(padded.related, usual.related, atol=1e-4)
        assert list(runner._relations._loaded) == ["20", "model"]
