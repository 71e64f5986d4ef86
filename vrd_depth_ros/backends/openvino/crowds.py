"""The relation network without its pair layers, which `backends/deferred_scores.py` then runs."""

import openvino as ov
import openvino.opset13 as ops

from vrd_depth_ros.networks.signatures import SIGNATURES

CROWDS = "crowds"
"""The compiler's argument that asks for this."""
SIGNATURE = SIGNATURES["relations"]._replace(
    outputs=(*SIGNATURES["relations"].outputs, "roles", "cues")
)
"""The network gives `related` and `predicates`, or else `roles` and `cues`."""

# PyTorch names a graph's nodes after the layers of `PredicateHead`.
_ROLES, _FIRST_PAIR_LAYER = "/head/roles/Add", "/head/pairs/MatMul"


def without_pair_layers(model: ov.Model) -> ov.Model:
    """Return the model up to the pair layers' inputs; all of it if it has no such layers."""
    nodes = {node.get_friendly_name(): node for node in model.get_ops()}
    if not {_ROLES, _FIRST_PAIR_LAYER} <= nodes.keys():
        return model
    values = {"roles": nodes[_ROLES].output(0), "cues": nodes[_FIRST_PAIR_LAYER].input_value(0)}
    for name, value in values.items():
        value.add_names({name})
    results = [model.output("order").node, *map(ops.result, values.values())]
    return ov.Model(results, model.get_parameters())
