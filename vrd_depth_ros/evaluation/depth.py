"""A bundle's depth against measured depth, and how often it withholds metres."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isfinite, nan
from statistics import fmean

import cv2
import numpy as np

from vrd_depth_ros.camera.frame import Frame
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.datasets.scene import Scene
from vrd_depth_ros.evaluation.anchors import Anchor, anchored
from vrd_depth_ros.evaluation.depth_metrics import DepthMetrics, edge_f1, scored_depth
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.evaluation.scenes import frame_of, progress, require
from vrd_depth_ros.perception.encoded_frame import NETWORK, EncodedFrame
from vrd_depth_ros.perception.pipeline import Pipeline
from vrd_depth_ros.scale.estimator import ScaleEstimator

OUTDOOR_CLASSES = frozenset({"sky", "road", "street", "grass", "mountain"})


def measure_depth(
    pipeline: Pipeline,
    scenes: Sequence[Scene],
    grey: bool = False,
    zoom: float = 1.0,
    anchors: Collection[Anchor] = (),
    rate: float = 3.0,
) -> Report:
    """Score predicted metres; `zoom` crops each picture's middle, as a longer lens would see it.

    With the anchor `motion`, the scenes are a video of `rate` frames a second.
    """
    wanted = "a depth map" if zoom == 1 else "a depth map and camera intrinsics"
    usable = [scene for scene in scenes if scene.has_depth and (zoom == 1 or scene.camera)]
    metrics, ratios, scaled, others = DepthMetrics(), [], [], []
    video = ScaleEstimator()
    for number, scene in enumerate(progress(require(usable, wanted))):
        frame, truth = frame_of(scene, grey), scored_depth(scene)
        frame = replace(frame, stamp_ns=round(number * SECOND / rate))
        for anchor in anchors:
            frame = anchored(frame, scene, anchor)
        scale = video if Anchor.MOTION in anchors else ScaleEstimator()
        encoded = scale.update(pipeline.encode(frame))
        predicted = encoded.depth
        scaled.append(encoded.published_scale.source not in ("", NETWORK))
        if zoom == 1:
            others.append(_judged(encoded, truth))
        if zoom != 1:
            window = _middle(frame.size, zoom)
            whole = predicted[window]
            predicted = pipeline.encode(_cropped(frame, window)).depth
            truth = _resized(truth, frame.size)[window]
            ratios.append(float(np.median(predicted / whole)))
        metrics.add(predicted, truth)
    report = Report({"frames": metrics.count, "withheld": metrics.withheld}, decimals=4)
    report.figures |= metrics.metrics()
    report.figures |= {"anchored": fmean(scaled)} if anchors else {}
    for name in ("far_wrong", "within_two_deviations", "shape_abs_rel", "edge_f1"):
        if known := [each[name] for each in others if isfinite(each.get(name, nan))]:
            report.figures[name] = fmean(known)
    if known := [ratio for ratio in ratios if np.isfinite(ratio)]:
        report.figures |= {
            "zoom_ratio": float(np.median(known)),
            "zoom_mean_change": fmean(abs(ratio - 1) for ratio in known),
            "zoom_within_tenth": fmean(abs(ratio - 1) <= 0.1 for ratio in known),
        }
    return report


def _judged(encoded: EncodedFrame, truth: Floats) -> dict[str, float]:
    """Return the figures that say whether a frame's shape is right, and its metres honest."""
    if not (measured := np.isfinite(truth)).any():
        return {}
    shape = (cv2.resize(encoded.prediction, truth.shape[::-1]) / truth)[measured]
    figures = {
        "shape_abs_rel": float(np.abs(shape / np.median(shape) - 1).mean()),
        "edge_f1": edge_f1(encoded.prediction, truth),
        "far_wrong": 0.0,
    }
    ratios = truth / encoded.write_depth(np.empty_like(truth))
    if (ratios := ratios[np.isfinite(ratios)]).size:
        figures["far_wrong"] = float(not 1 / 1.5 <= np.median(ratios) <= 1.5)
        figures["within_two_deviations"] = float(np.mean(np.abs(ratios - 1) <= 2 * encoded.error))
    return figures


def measure_outdoor(pipeline: Pipeline, scenes: Sequence[Scene], grey: bool = False) -> Report:
    """Give the percentage of frames taken for outside the depth model's domain.

    A scene counts as outdoor when one of OUTDOOR_CLASSES is annotated in it.
    """
    pictured = require([scene for scene in scenes if scene.picture], "a picture")
    flagged = [pipeline.encode(frame_of(scene, grey)).outdoor for scene in progress(pictured)]
    rows = zip(pictured, flagged, strict=True)
    outdoor = [flag for scene, flag in rows if OUTDOOR_CLASSES.intersection(scene.labels)]
    return Report(
        {
            "frames": len(flagged),
            "flagged": 100 * fmean(flagged),
            "outdoor_frames": len(outdoor),
            "outdoor_flagged": 100 * fmean(outdoor) if outdoor else nan,
        }
    )


def _middle(size: tuple[int, int], zoom: float) -> tuple[slice, slice]:
    left, top = (int(side * (1 - 1 / zoom) / 2) for side in size)
    return slice(top, size[1] - top), slice(left, size[0] - left)


def _cropped(frame: Frame, window: tuple[slice, slice]) -> Frame:
    rgb, camera = np.ascontiguousarray(frame.rgb[window]), frame.camera
    if camera:
        height, width = rgb.shape[:2]
        cx, cy = camera.cx - window[1].start, camera.cy - window[0].start
        camera = replace(camera, width=width, height=height, cx=cx, cy=cy)
    return replace(frame, rgb=rgb, camera=camera)


def _resized(depth: Floats, size: tuple[int, int]) -> Floats:
    return np.asarray(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST))
