"""Parity, latency and memory of a backend, for users to run on their own hardware."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from statistics import median

import numpy as np

from vrd_depth_ros.backends import BackendError, gpu_present, open_runner, survey
from vrd_depth_ros.backends.reference import Deviation, Reference, made_up_objects, verify
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.detections.detection import MAX_OBJECTS
from vrd_depth_ros.evaluation.report import Report, Row
from vrd_depth_ros.model.bundle import Bundle, open_bundle
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark.cases import HEADLINE
from vrd_depth_ros.tools.benchmark.interfaces import time_python
from vrd_depth_ros.tools.benchmark.measuring import isolated, memory_mb, percentiles, repeat

COUNTS = (2, 21, MAX_OBJECTS)
LEAK_MB = 64
"""More growth than this over the timed frames fails the check."""


def gpu_backends() -> dict[str, str]:
    """Return, for each backend that can use a GPU, why it cannot here, or "" if it can."""
    problems = survey()
    if not problems["torch"]:
        from vrd_depth_ros.backends.torch.runtime import probe_gpu

        try:
            probe_gpu()
        except BackendError as error:
            problems["torch"] = str(error)
    return {name: problems[name] for name in ("tensorrt", "torch")}


def run_check(
    settings: Settings, backends: Sequence[str], frames: int, progress: Callable[[str], None]
) -> tuple[Report, bool]:
    """Check each backend in each of its precisions; true if all of them passed."""
    report = Report(decimals=3)
    bundle = open_bundle(settings.model)
    scenes = isolated(_pytorch_scenes, bundle) if find_spec("torch") else []
    report.figures["compared_with"] = (
        f"PyTorch on the CPU, with {', '.join(map(str, COUNTS))} objects"
        if scenes
        else "the bundle's reference scene alone, as PyTorch is not installed"
    )
    rows: list[Row] = []
    passed = True
    for backend in backends:
        pending = [settings.precision if settings.precision != "auto" else "fp32"]
        for precision in pending:
            progress(f"Checking {backend} in {precision.upper()}")
            chosen = replace(settings, backend=backend, precision=precision)
            try:
                row, description, offered = isolated(_measure, chosen, scenes, frames)
            except VrdDepthError as error:
                report.figures[f"{backend}_{precision}"] = f"FAILED: {error}"
                passed = False
                continue
            rows.append({"backend": backend, "precision": precision, **row})
            report.figures[f"{backend}_{precision}"] = f"passed on {description}"
            if settings.precision == "auto":
                pending += [other for other in offered if other not in pending]
    report.tables["results"] = rows
    return report, passed


def _pytorch_scenes(bundle: Bundle) -> list[Reference]:
    from vrd_depth_ros.backends.export.modules import Modules

    modules = Modules(bundle)
    return [modules.scene(count, mirrored=index % 2 == 0) for index, count in enumerate(COUNTS)]


def _measure(
    settings: Settings, scenes: list[Reference], frames: int
) -> tuple[dict[str, float], str, tuple[str, ...]]:
    with ExitStack() as stack:
        gpu_mb = _gpu_meter(stack) if settings.backend != "openvino" else lambda: np.nan
        idle = gpu_mb()
        bundle = open_bundle(settings.model)
        runner = open_runner(bundle, settings.backend, settings.precision, settings.threads)
        stack.enter_context(closing(runner))
        reference = runner.runtime.reference
        worst = _parity(runner, [reference, *scenes])
        encode = partial(runner.encode, reference.image[0], 0)
        relate = partial(runner.relate, 0, None, **made_up_objects(HEADLINE.objects), aspect=4 / 3)
        repeat(relate, 1)
        before = np.array([memory_mb(), gpu_mb()])
        row = {
            "depth_error_percent": 100 * worst.depth,
            "score_error": worst.scores,
            "image_ms": median(repeat(encode, frames)),
            "relations_ms": median(repeat(relate, frames)),
        }
        after = np.array([memory_mb(), gpu_mb()])
        description, offered = runner.runtime.description, runner.runtime.precisions
    # Other programs also move the GPU's total, so only this process's own memory can fail.
    if after[0] - before[0] > LEAK_MB:
        raise BackendError(f"memory grew by {after[0] - before[0]:.0f} MB in {frames} frames")
    (timing,) = time_python(settings, reference.image[0], [HEADLINE], frames)
    row |= {f"frame_{name}": value for name, value in percentiles(timing.frames_ms).items()}
    memory = {
        "resident_mb": after[0],
        "gpu_mb": after[1] - idle,
        "gpu_growth_mb": (after - before)[1],
    }
    return row | {name: float(value) for name, value in memory.items()}, description, offered


def _parity(runner: NetworkRunner, scenes: Sequence[Reference]) -> Deviation:
    """Encode every scene before relating any, so that a slot that is overwritten shows."""
    encoded = [runner.encode(scene.image[0], slot) for slot, scene in enumerate(scenes)]
    runner.encode(255 - scenes[0].image[0], len(scenes))
    deviations = []
    # Twice, because a CUDA graph is recorded in the first round and replayed in the second.
    for slot, scene in 2 * list(enumerate(scenes)):
        scores = runner.relate(slot, None, scene.boxes, scene.labels, float(scene.aspect[0]))
        outdoor = np.array([encoded[slot].outdoor], np.float32)
        outputs = {"depth": encoded[slot].depth[None], "outdoor": outdoor, **asdict(scores)}
        try:
            deviations.append(verify(outputs, scene, runner.precision))
        except BackendError as error:
            raise BackendError(f"with {len(scene.boxes)} objects, {error}") from error
    runner.embed(["a label that only the text encoder knows"])
    return Deviation(max(d.depth for d in deviations), max(d.scores for d in deviations))


def _gpu_meter(stack: ExitStack) -> Callable[[], float]:
    """Return a function that reads the GPU's used megabytes, or NaN where it cannot be read."""
    if not gpu_present() or not find_spec("cuda"):
        return lambda: np.nan
    from vrd_depth_ros.backends.tensorrt.cuda import Device

    device = stack.enter_context(closing(Device()))
    return lambda: device.used_bytes() / 1e6
