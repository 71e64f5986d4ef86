"""The process that compiles a graph for OpenVINO: `python -m ... GRAPH FOLDER TYPE [COUNT]...`."""

import sys
from pathlib import Path

import openvino as ov

from vrd_depth_ros.backends.openvino.convolutions import needs_convolutions, use_convolutions
from vrd_depth_ros.backends.openvino.crowds import CROWDS, without_pair_layers
from vrd_depth_ros.backends.openvino.runtime import GENERAL, configuration


def main(graph: str, folder: str, element_type: str, *counts: str) -> None:
    """Write the compiled model, and one more for each length given for its free dimension.

    With `CROWDS` among the lengths, the first leaves the relation network's pair layers out.
    """
    core = ov.Core()
    try:
        for form in (GENERAL, *(count for count in counts if count != CROWDS)):
            model = core.read_model(graph)
            if needs_convolutions():
                use_convolutions(model)
            if form != GENERAL:
                model.reshape({port: _fixed(port, int(form)) for port in model.inputs})
            elif CROWDS in counts:
                model = without_pair_layers(model)
            compiled = _compile(core, model, configuration(element_type, threads=0))
            Path(folder, f"{form}.blob").write_bytes(compiled.export_model().getbuffer())
    except RuntimeError as error:
        sys.exit(str(error))


def _compile(core: ov.Core, model: ov.Model, config: dict[str, object]) -> ov.CompiledModel:
    try:
        return core.compile_model(model, "CPU", config)
    except RuntimeError as error:
        if "snippet" not in str(error):
            raise
    # OpenVINO fuses more of some graphs, such as ZoeDepth's, than AVX2 has registers for.
    return core.compile_model(model, "CPU", config | {"SNIPPETS_MODE": "DISABLE"})


def _fixed(port: ov.Output, length: int) -> list[int]:
    return [side.get_length() if side.is_static else length for side in port.partial_shape]


if __name__ == "__main__":
    main(*sys.argv[1:])
