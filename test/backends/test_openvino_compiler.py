"""The compiler's process, run in this one."""

import onnx
import openvino as ov
import pytest

from vrd_depth_ros.backends.openvino import compiler


def test_only_a_failure_of_fused_kernels_is_tried_again_without_them(monkeypatch, tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "graph.onnx")
    real, cause = ov.Core.compile_model, "Out of memory"

    def failing(core, model, device, config):
        if "SNIPPETS_MODE" not in config:
            raise RuntimeError(cause)
        return real(core, model, device, config)

    monkeypatch.setattr(ov.Core, "compile_model", failing)
    with pytest.raises(SystemExit, match=cause):
        compiler.main(str(tmp_path / "graph.onnx"), str(tmp_path), "f32")
    cause = "Can't allocate registers for a snippet: not enough registers"
    compiler.main(str(tmp_path / "graph.onnx"), str(tmp_path), "f32")
    assert (tmp_path / "model.blob").stat().st_size
