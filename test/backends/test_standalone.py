"""Exported bundles, and bundles with another depth model."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

from support.backends import (
    WITHOUT_PYTORCH,
    attention_scales,
    copy_of_default,
    default_graphs,
    deviation,
    running,
)
from vrd_depth_ros.api import Model
from vrd_depth_ros.backends import BackendError
from vrd_depth_ros.backends.export import graphs, origins
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.export.modules import Modules
from vrd_depth_ros.backends.export.origins import DEPTH_MODEL
from vrd_depth_ros.backends.tensorrt.build import Library
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.detector import open_detector
from vrd_depth_ros.model.bundle import open_bundle, write_manifest
from vrd_depth_ros.model.runner import network_input
from vrd_depth_ros.networks.external_depth import adopt_depth_model
from vrd_depth_ros.settings import Settings


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    out = tmp_path_factory.mktemp("export") / "bundle"
    result = command("export", "--out", out, "--detector")
    assert result.exit_code == 0, result.output
    yield out
    shutil.rmtree(out)


def test_it_runs_offline_without_pytorch_or_transformers(exported, tmp_path):
    reference = default_graphs().reference
    np.save(tmp_path / "picture.npy", reference.image[0])
    bare = {"VRD_DEPTH_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_PYTORCH, exported, tmp_path / "picture.npy"],
        env={**os.environ, **bare, "HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    backend, depth, relations = json.loads(result.stdout)
    assert "OpenVINO" in backend
    assert depth == pytest.approx(reference.depth.mean(), rel=0.1)
    assert relations == 2
    assert not (tmp_path / "cache" / "graphs").exists()
    shutil.rmtree(tmp_path / "cache")


def test_it_holds_the_fp16_graph_and_every_user_can_read_it(exported):
    assert Graphs(open_bundle(exported)).graph("image", "fp16").path().is_relative_to(exported)
    (exported.parent / "plain").touch()
    usual = (exported.parent / "plain").stat().st_mode
    assert {path.stat().st_mode for path in exported.rglob("*") if path.is_file()} == {usual}


def test_its_detector_needs_no_other_graphs(exported, monkeypatch, motorcycle):
    monkeypatch.setattr(graphs, "cached", None)
    assert Graphs(open_bundle(exported)).graph("detector", "fp16").path().is_relative_to(exported)
    named = open_detector(str(exported))
    for detector in (named, open_detector(settings=Settings(model=str(exported)))):
        assert detector.detect(motorcycle.rgb)[0].label == "motorcycle"


def test_a_folder_in_use_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = command("export", "--out", tmp_path)
    assert result.exit_code == 1
    assert "not an empty folder" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.fixture
def linked(exported, tmp_path, monkeypatch):
    """A copy of the exported bundle on a robot without PyTorch; replace files, never edit them."""
    monkeypatch.setattr(graphs, "find_spec", lambda name: None)
    yield shutil.copytree(exported, tmp_path / "bundle", copy_function=os.link)
    shutil.rmtree(tmp_path / "bundle")


def test_graphs_older_than_the_weights_are_not_used(linked, caplog):
    path = open_bundle(linked).weight_files[0]
    weights = {name: values + 1 for name, values in load_file(path).items()}
    path.unlink()
    save_file(weights, path)
    with pytest.raises(BackendError, match=r"needs torch.*`export` extra"):
        running("openvino", bundle=open_bundle(linked))
    assert "exported from other weights" in caplog.text


def test_a_truncated_graph_is_named(linked):
    path = linked / "graphs" / "networks" / "relations.onnx"
    path.unlink()
    path.write_bytes(b"cut short")
    with pytest.raises(BackendError, match=r"relations.onnx has 9 bytes.*Copy the bundle again"):
        running("openvino", bundle=open_bundle(linked))


def test_the_cache_key_follows_weights_manifest_and_code_but_not_scores(tmp_path, monkeypatch):
    package = shutil.copytree(origins._PACKAGE, tmp_path / "package")
    monkeypatch.setattr(origins, "_PACKAGE", package)
    monkeypatch.setattr(graphs, "cached", lambda kind, key, *_: key)
    bundle = copy_of_default(tmp_path / "bundle")
    keys = [Graphs(bundle).stored("networks")]

    def edit_manifest(**fields):
        path = bundle.folder / "manifest.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    edit_manifest(scores={"delta1": 0.5})
    assert Graphs(bundle).stored("networks") == keys[0]
    edit_manifest(input_size=[28, 28])
    keys.append(Graphs(bundle).stored("networks"))
    for path in (bundle.weight_files[-1], package / "networks" / "fast" / "decoder.py"):
        path.write_bytes(path.read_bytes() + b"\n")
        keys.append(Graphs(bundle).stored("networks"))
    assert len(set(keys)) == 4


def test_damaged_weights_are_named_through_the_export(tmp_path):
    bundle = copy_of_default(tmp_path / "bundle")
    bundle.weight_files[0].write_bytes(b"cut short")
    with pytest.raises(BackendError, match=f"{bundle.weight_files[0].name} is damaged") as refusal:
        running("openvino", bundle=bundle)
    assert "Traceback" not in str(refusal.value)


def test_build_verifies_and_reports():
    result = command("build", "--backend", "openvino")
    assert result.exit_code == 0, result.output
    assert "Ready: OpenVINO" in result.output
    assert "depth differs from PyTorch's by" in result.output
    assert "The bundled detector: OpenVINO" in result.output


def test_build_goes_on_without_the_detector_unless_it_is_asked_for(monkeypatch):
    def offline(**_):
        raise BackendError("No network.")

    monkeypatch.setattr("vrd_depth_ros.detector.open_detector", offline)
    for options, status in {(): 0, ("--detector",): 1, ("--no-detector",): 0}.items():
        result = command("build", *options)
        assert result.exit_code == status
        assert ("No network." in result.output) == ("--no-detector" not in options)


def save_depth_anything(folder, kind):
    """Save a small Depth Anything whose random output varies over the picture."""
    torch.manual_seed(0)
    backbone = transformers.Dinov2Config(
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=70,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=32,
        neck_hidden_sizes=[8, 8, 16, 16],
        fusion_hidden_size=8,
        head_hidden_size=8,
        depth_estimation_type=kind,
        max_depth=20 if kind == "metric" else 1,
    )
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.reset_parameters()
    model.head.conv3.weight.data.abs_().mul_(3)
    model.head.conv3.bias.data.zero_()
    model.save_pretrained(folder)
    processor = transformers.DPTImageProcessor(
        size={"height": 126, "width": 126},
        keep_aspect_ratio=True,
        ensure_multiple_of=14,
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
    )
    processor.save_pretrained(folder)

    @torch.no_grad()
    def predict(rgb):
        return model(**processor(rgb, return_tensors="pt")).predicted_depth[0].numpy()

    return predict


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    predict = save_depth_anything(folder / "model", "metric")
    result = command("export", "--out", folder / "bundle", "--depth-model", folder / "model")
    assert result.exit_code == 0, result.output
    shutil.rmtree(folder / "model")
    yield open_bundle(folder / "bundle"), predict
    shutil.rmtree(folder)


@pytest.mark.parametrize("backend", ["openvino", "torch"])
def test_another_depth_model_gives_its_own_metres(outside, backend, motorcycle):
    bundle, predict = outside
    spec = bundle.manifest.depth
    assert (spec.kind, spec.size, spec.range[1], spec.focal) == ("metric", (168, 126), 20, None)
    small = network_input(motorcycle.rgb, spec.size)
    expected = predict(network_input(small, spec.size))
    assert np.ptp(expected) > 0.1
    with Model(bundle.folder, backend=backend, precision="fp32", min_relation_score=0.0) as model:
        np.testing.assert_allclose(model.process(small).depth, expected, rtol=1e-3)
        assert model.process(motorcycle.rgb, motorcycle.detections).graph.relations


def test_another_depth_model_is_stored_once(outside):
    folder = outside[0].folder
    weights = load_file(folder / DEPTH_MODEL / "model.safetensors")
    stored = b"".join(path.read_bytes() for path in folder.glob("graphs/networks/*"))
    varied = [each for each in weights.values() if each.ndim > 1 and each.size > 256]
    assert len(varied) > 20
    assert not any(each.tobytes() in stored or each.T.tobytes() in stored for each in varied[::4])
    assert {path.name for path in (folder / "graphs").iterdir()} == {"networks", "text"}
    modes = {path.stat().st_mode for path in folder.rglob("*") if path.is_file()}
    assert modes == {(folder / "manifest.json").stat().st_mode}


def test_another_depth_model_runs_in_the_fastest_precision(outside):
    with running("openvino", bundle=outside[0]) as runner:
        assert runner.warnings == ()
        assert deviation(runner, runner.runtime.reference).depth < 0.01


@pytest.mark.parametrize(("network", "precision"), [("image", "fp16"), ("relations", "fp32")])
def test_another_depth_model_builds_for_tensorrt(outside, network, precision):
    library = Library(pytest.importorskip("tensorrt_rtx"))
    path = Graphs(outside[0]).graph(network, precision).path()
    assert len(library.build(path, network, for_this_gpu=False)) > onnx.load(path).ByteSize() / 4


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_another_depth_model_never_scales_its_keys(outside, precision):
    path = Graphs(outside[0]).graph("image", precision).path()
    assert attention_scales(path) == [(True, False)] * (12 + 4)


@pytest.mark.parametrize("told", [14, 1], ids=["by the processor", "by the encoder alone"])
def test_a_size_is_rounded_to_whole_patches(tmp_path, told):
    save_depth_anything(tmp_path / "model", "metric")
    path = tmp_path / "model/preprocessor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ensure_multiple_of": told}))
    for asked, used in {(640, 480): (644, 476), (490, 364): (490, 364), None: (168, 126)}.items():
        manifest = adopt_depth_model(
            open_bundle().manifest, str(path.parent), tmp_path / "saved", None, asked
        )
        assert manifest.input_size == manifest.depth.size == used


def test_a_relative_model_grows_with_distance_and_is_never_metres(tmp_path, motorcycle):
    predict = save_depth_anything(tmp_path / "model", "relative")
    bundle = copy_of_default(tmp_path / "bundle")
    name, folder = str(tmp_path / "model"), bundle.folder / DEPTH_MODEL
    bundle = write_manifest(
        bundle.folder, adopt_depth_model(bundle.manifest, name, folder, None, None)
    )
    scene = Modules(bundle).reference
    nearness = predict(scene.image[0])
    assert scene.depth.min() > 0
    assert np.corrcoef(1 / scene.depth.ravel(), nearness.ravel())[0, 1] > 0.999
    with Model(bundle.folder, backend="torch", min_relation_score=0.0) as model:
        result = model.process(motorcycle.rgb, motorcycle.detections)
    assert np.isnan(result.depth).all()
    assert "relative_depth" in result.notices
    assert result.graph.relations


def test_a_folder_without_a_depth_model_is_refused_and_nothing_is_written(tmp_path):
    (tmp_path / "model").mkdir()
    result = command("export", "--out", tmp_path / "bundle", "--depth-model", tmp_path / "model")
    assert result.exit_code == 1
    assert "Cannot load the depth model" in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
