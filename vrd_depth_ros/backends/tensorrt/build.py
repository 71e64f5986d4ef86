"""ONNX graphs to serialised engines, for TensorRT 10.3 to 11 and TensorRT for RTX."""

import logging
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.runtime import Network
from vrd_depth_ros.detections.detection import MAX_OBJECTS
from vrd_depth_ros.networks.signatures import DETECTOR_SIDES

OLDEST = (10, 3)
MAX_TOKENS = 512
PROFILES = {
    "relations": (2, 20, MAX_OBJECTS),
    "text": (2, 4, MAX_TOKENS),
    "detector": DETECTOR_SIDES,
}
"""The least, usual and greatest length of a network's free dimensions."""

_LOG = logging.getLogger(__name__)


class Library:
    """A TensorRT module with its logger, which must outlive everything made with it."""

    def __init__(self, trt: Any) -> None:
        self.trt = trt
        self.is_rtx = trt.__name__ == "tensorrt_rtx"
        self.description = f"TensorRT{' for RTX' if self.is_rtx else ''} {trt.__version__}"
        if not self.is_rtx and tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
            raise BackendError(
                f"{self.description} is too old. Install 10.3 or later (JetPack 6.1 or later)."
            )
        errors: list[str] = []

        def log(_: object, severity: Any, message: str) -> None:
            _LOG.debug("TensorRT: %s", message)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                errors[:] = [*errors[-2:], message]

        self._errors = errors
        self.logger = type("Logger", (trt.ILogger,), {"log": log})()

    def failure(self, what: str) -> BackendError:
        """Return an error with the library's last words: its calls only return None or False."""
        reason = " ".join(self._errors) or "it gave no reason"
        self._errors.clear()
        return BackendError(f"{self.description} cannot {what}: {reason}")

    def create(self, kind: Literal["Builder", "Runtime"]) -> Any:
        """Return one of the two objects whose construction starts CUDA."""
        try:
            return getattr(self.trt, kind)(self.logger)
        except TypeError as error:  # How the bindings report a null pointer.
            wheel = "tensorrt-rtx-cu12" if self.is_rtx else "tensorrt-cu12"
            raise BackendError(
                f"{self.failure('start CUDA')}. If `nvidia-smi` shows an older CUDA than this "
                f"TensorRT was built for, update the driver, or install `{wheel}` in its place, "
                "with 'cuda-python<13'. If it shows a full GPU, free some memory."
            ) from error

    def build(self, graph: Path, network: Network, for_this_gpu: bool = True) -> bytes:
        """Build a strongly typed engine: the graph's own types decide every layer's precision."""
        trt = self.trt
        builder = self.create("Builder")
        typed = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(typed, self.logger)
        if not parser.parse_from_file(str(graph)):
            self._errors[:] = [str(parser.get_error(i)) for i in range(parser.num_errors)][:3]
            raise self.failure(f"parse the {network} graph")
        config = builder.create_builder_config()
        if self.is_rtx and for_this_gpu:
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
        if network in PROFILES:
            profile = builder.create_optimization_profile()
            for tensor in map(typed.get_input, range(typed.num_inputs)):
                if -1 in (shape := tuple(tensor.shape)):
                    profile.set_shape(tensor.name, *(sized(shape, n) for n in PROFILES[network]))
            config.add_optimization_profile(profile)
        plan = builder.build_serialized_network(typed, config)
        if plan is None:
            raise self.failure(f"build the {network} engine")
        return bytes(plan)


def sized(shape: tuple[int, ...], length: int) -> tuple[int, ...]:
    """Give a shape's free dimensions a length."""
    return tuple(length if size < 0 else size for size in shape)


@cache
def open_library() -> Library:
    """Return TensorRT, or else TensorRT for RTX."""
    reasons = []
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            return Library(import_module(name))
        except ImportError as error:
            reasons.append(str(error))
    raise BackendError(
        f"TensorRT cannot be imported ({'; '.join(reasons)}). Install `tensorrt` or "
        "`tensorrt-rtx`; on a Jetson, make the environment with --system-site-packages."
    )
