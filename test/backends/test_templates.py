"""The graphs that ship without weights, and the recipes that fill them."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from safetensors.torch import load_file, save_file
from torch.nn import functional

from support.backends import WITHOUT_PYTORCH, copy_of_default, default_graphs
from support.project import ROOT
from vrd_depth_ros.backends import BackendError
from vrd_depth_ros.backends.export import graphs, origins, recipes, recorder, templates
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.export.origins import WEIGHTS, origin_of
from vrd_depth_ros.backends.export.template_writer import stale_parts
from vrd_depth_ros.model.bundle import open_bundle, write_manifest
from vrd_depth_ros.networks.export import write_onnx
from vrd_depth_ros.networks.pretrained import folder_of


def test_the_templates_are_current():
    assert stale_parts(open_bundle()) == [], "run `make templates`, and commit models/templates"


def test_the_models_folder_stays_small_and_names_no_machine():
    files = [path for path in (ROOT / "models").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 40e6
    for path in (path for path in files if "templates" in path.parts):
        assert not any(word in path.read_bytes() for word in (b"site-packages", bytes(ROOT))), path


def test_the_default_model_starts_from_an_empty_cache_without_pytorch(tmp_path):
    reference = default_graphs().reference
    np.save(tmp_path / "picture.npy", reference.image[0])
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_PYTORCH, "", tmp_path / "picture.npy"],
        env={**os.environ, "VRD_DEPTH_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert result.returncode == 0, result.stderr
    _, depth, relations = json.loads(result.stdout)
    assert depth == pytest.approx(reference.depth.mean(), rel=0.1)
    assert relations == 2


def test_a_template_fits_the_same_encoder_in_a_folder_but_no_other_weights(tmp_path):
    bundle = copy_of_default(tmp_path / "bundle")
    moved = {r: replace(p, name=str(folder_of(p))) for r, p in bundle.manifest.pretrained.items()}
    bundle = write_manifest(bundle.folder, replace(bundle.manifest, pretrained=moved))
    assert templates.find_template("networks", origin_of("networks", bundle))
    bundle.weight_files[0].write_bytes(bundle.weight_files[0].read_bytes() + b" ")
    assert not templates.find_template("networks", origin_of("networks", bundle))
    assert templates.find_template("text", origin_of("text", bundle))


def test_changed_code_is_exported_afresh_where_there_is_pytorch(tmp_path, monkeypatch):
    package = shutil.copytree(origins._PACKAGE, tmp_path / "package")
    monkeypatch.setattr(origins, "_PACKAGE", package)
    monkeypatch.setattr(graphs, "cached", lambda kind, key, make, source: make)

    def fills():
        return getattr(Graphs(open_bundle()).stored("networks"), "__name__", "") == "fill"

    assert fills()
    path = package / "networks/fast/encoder.py"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert stale_parts(open_bundle()) == ["networks"]
    assert not fills()
    monkeypatch.setattr(graphs, "find_spec", lambda name: None)
    assert fills()


@pytest.mark.parametrize("damage", [lambda data: data[:9], lambda data: data[::-1]])
def test_a_damaged_template_is_named_with_the_fix(tmp_path, monkeypatch, damage):
    shutil.copytree(ROOT / "models/templates", tmp_path / "templates")
    monkeypatch.setattr(templates, "resource_dir", lambda _: tmp_path)
    monkeypatch.setenv("VRD_DEPTH_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "templates/text/text.onnx"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BackendError, match=r"templates/text is damaged\. Install"):
        Graphs(open_bundle()).part("text")


def stripped(folder, derive):
    """Export a layer whose [8, 8] weights `derive` computes; return the recipe and the layer."""
    torch.manual_seed(0)
    files = {"file": folder / "file.safetensors"}
    save_file({"a": torch.randn(8, 8), "b": torch.rand(8, 8).half() + 1}, files["file"])
    watcher, layer = recorder.Recorder(files), torch.nn.Linear(8, 8, bias=False)
    with watcher.watching():
        stored = load_file(files["file"])
        layer.load_state_dict({"weight": derive(stored["a"], stored["b"].float())})
        write_onnx(layer, "products", {"input": np.ones((1, 8), np.float32)}, folder / "g.onnx")
    watcher.strip(folder / "g.onnx")
    watcher.write_recipe(folder)
    recipe = json.loads((folder / recipes.RECIPE).read_text())
    recipes.write_weights(recipe, files, folder / WEIGHTS)
    return recipe, layer


def test_every_operation_gives_pytorchs_result(tmp_path):
    def derive(a, b):
        a = torch.addmm(a, a.t(), b, alpha=0.5).add(b.rsqrt(), alpha=2).sub(b.sqrt(), alpha=3)
        a = torch.cat([a[:, 5:], (2 * a / a.abs().amax(1, keepdim=True))[:, :5]], 1)
        small = a.transpose(0, 1)[1::2].reshape(4, 8, 1, 1).permute(2, 3, 1, 0)
        return functional.interpolate(small, (8, 8), mode="bicubic")[0, 0]

    recipe, layer = stripped(tmp_path, derive)
    assert {step[0] for step in recipe["steps"]} == {recipes.READ, *recipes.OPERATIONS}
    (found,) = ReferenceEvaluator(str(tmp_path / "g.onnx")).run(
        None, {"input": np.eye(8, dtype="f")}
    )
    np.testing.assert_allclose(found, layer.weight.detach().T, atol=1e-4)


def test_an_operation_that_recipes_lack_stays_in_the_graph_up_to_a_limit(tmp_path, monkeypatch):
    assert stripped(tmp_path, lambda a, b: a.sin())[0]["weights"] == []
    monkeypatch.setattr(recorder, "LARGEST_GRAPH_BYTES", 256)
    with pytest.raises(BackendError, match="add it to OPERATIONS"):
        stripped(tmp_path, lambda a, b: a.sin())


def test_equal_tables_of_indices_are_kept_once():
    same, other = (", ".join(map(str, range(start, start + 16))) for start in (0, 1))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]> g () => (int64[48] y)
        <int64[16] a = {{{same}}}, int64[16] b = {{{other}}}, int64[16] c = {{{same}}}>
        {{y = Concat<axis = 0>(a, b, c)}}""")
    recorder.merge_equal_indices(model.graph)
    assert [tensor.name for tensor in model.graph.initializer] == ["a", "b"]
    assert model.graph.node[0].input == ["a", "b", "a"]


def test_an_operation_that_numpy_gets_wrong_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(recipes.OPERATIONS, "mul", np.add)
    with pytest.raises(BackendError, match="away from PyTorch"):
        stripped(tmp_path, lambda a, b: a * b)
