"""Bundles, runners and comparisons for the tests of the backends."""

import shutil
from contextlib import closing
from dataclasses import asdict
from functools import cache

import numpy as np
import onnx

from vrd_depth_ros.backends import open_runner
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.reference import verify
from vrd_depth_ros.model.bundle import open_bundle

WITHOUT_PYTORCH = """
import json, sys
for name in ("torch", "torchvision", "transformers", "timm", "onnx", "skimage"):
    sys.modules[name] = None
import numpy as np
from vrd_depth_ros.api import Detection, Model

with Model(sys.argv[1], min_relation_score=0.0) as model:
    boxes = [Detection("cup", 0.9, (90, 40, 140, 90)), Detection("anvil", 0.9, (9, 80, 250, 190))]
    result = model.process(np.load(sys.argv[2]), boxes)
    print(json.dumps([model.backend, float(result.depth.mean()), len(result.graph.relations)]))
"""


@cache
def default_graphs():
    return Graphs(open_bundle())


def running(backend, precision="auto", bundle=None, slots=3):
    return closing(open_runner(bundle or open_bundle(), backend, precision, slots=slots))


def copy_of_default(folder):
    shutil.copytree(open_bundle().folder, folder)
    return open_bundle(folder)


def deviation(runner, scene, slot=0):
    """Run a reference scene through the runner's public calls, and check the results."""
    encoded = runner.encode(scene.image[0], slot)
    scores = runner.relate(slot, None, scene.boxes, scene.labels, float(scene.aspect[0]))
    outputs = {"depth": encoded.depth[None], "outdoor": np.float32([encoded.outdoor])}
    return verify(outputs | asdict(scores), scene, runner.precision)


def attention_scales(path):
    """Return, for each attention layer of an ONNX file, whether its queries and keys are scaled."""
    nodes = onnx.load(path).graph.node
    makers = {name: node for node in nodes for name in node.output}

    def source(name, passed):
        while (node := makers.get(name)) and node.op_type in passed:
            name = node.input[0]
        return node

    def scaled(name):
        return source(name, {"Cast", "Transpose", "Reshape"}).op_type in ("Mul", "Div")

    scores = [node.input[0] for node in nodes if node.op_type == "Softmax"]
    products = [source(name, {"Cast", "Add", "Mul", "Div"}) for name in scores]
    return [
        tuple(map(scaled, node.input))
        for node in products
        if node and node.op_type == "MatMul" and all(name in makers for name in node.input)
    ]
