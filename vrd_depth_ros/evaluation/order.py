"""A bundle's depth order against the true one, and against each of its two sources alone."""

from collections import defaultdict
from collections.abc import Sequence

from vrd_depth_ros.datasets.scene import Scene, compare_depths
from vrd_depth_ros.evaluation.box_depths import box_depths
from vrd_depth_ros.evaluation.depth_metrics import ORDERS, OrderAccuracy
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.evaluation.scenes import detections_of, frame_of, progress, require
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.perception.encoded_frame import EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline


def measure_order(pipeline: Pipeline, scenes: Sequence[Scene], grey: bool = False) -> Report:
    """Give the accuracy of the model, of the model without the picture, and of depth alone."""
    model = OrderAccuracy()
    alone: dict[str, OrderAccuracy] = defaultdict(OrderAccuracy)
    for scene in progress(require([scene for scene in scenes if len(scene.order)], "depth order")):
        first, second, truth = scene.order.T
        scores = pipeline.score(None, scene.labels, scene.boxes, scene.size)
        if scene.picture:
            alone["without_picture"].add(scores.order[first, second].argmax(1), truth)
            encoded = pipeline.encode(frame_of(scene, grey))
            scores = _observed(pipeline, encoded, scene)
            for name, radial in (("mean_depth", False), ("radial_depth", True)):
                depths = box_depths(scene, encoded.prediction, radial)
                alone[name].add(compare_depths(depths[first], depths[second]), truth)
        model.add(scores.order[first, second].argmax(1), truth)
    confusion = [
        {"truth": name, **dict(zip(ORDERS, counts, strict=True))}
        for name, counts in zip(ORDERS, model.confusion.tolist(), strict=True)
    ]
    report = Report({"pairs": int(model.confusion.sum())}, {"confusion": confusion})
    report.figures |= model.metrics()
    report.figures |= {f"accuracy_{name}": one.metrics()["accuracy"] for name, one in alone.items()}
    return report


def _observed(pipeline: Pipeline, encoded: EncodedFrame, scene: Scene) -> PairScores:
    """Return the scores that the node would use; the network's own if it would drop a box."""
    graph = pipeline.observe(encoded, detections_of(scene, encoded.frame.size)).graph
    if len(graph.objects) == len(scene.labels):
        return graph.evidence[-1].scores
    return pipeline.score(encoded, scene.labels, scene.boxes, scene.size)
