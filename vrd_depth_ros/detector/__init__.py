"""The bundled 2D detector, for pictures and bags that come without detections."""

import logging
from pathlib import Path
from typing import Protocol

from vrd_depth_ros.backends.choice import first_that_works, import_backend, open_runtime
from vrd_depth_ros.backends.detection import DetectionNetwork
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.export.origins import DETECTOR
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.core.extras import importing
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detector.exported_detector import ExportedDetector
from vrd_depth_ros.model.bundle import MANIFEST, open_bundle
from vrd_depth_ros.settings import Settings

DEFAULT_DETECTOR = DETECTOR.name
DEFAULT_MIN_SCORE = 0.7

_LOG = logging.getLogger(__name__)


class DetectorError(VrdDepthError):
    """A detection model that cannot be loaded."""


class Detector(Protocol):
    """Finds objects in a picture."""

    min_score: float
    description: str
    """The runtime, device and precision."""

    def detect(self, rgb: Pixels, rotation: int = 0) -> list[Detection]:
        """Return the objects, best first, in the pixels of `rgb`.

        `rotation` is the clockwise turn, in degrees, that makes the picture upright.
        """


def open_detector(
    name: str = "", min_score: float = DEFAULT_MIN_SCORE, settings: Settings | None = None
) -> Detector:
    """Load a transformers detection model by hub name or folder; "" is the default one.

    The default one follows the settings' `backend`, `precision` and `threads`. Its graphs are those
    of the bundle that `name` or else the settings' `model` names, if it was exported with them.
    Any other model runs on PyTorch.
    """
    chosen = settings or Settings()
    is_bundle = bool(name) and (Path(name).expanduser() / MANIFEST).is_file()
    if name not in ("", DEFAULT_DETECTOR) and not is_bundle:
        return _on_pytorch(name, min_score)
    graphs = Graphs(open_bundle(name if is_bundle else chosen.model))

    def attempt(backend: str, on_gpu: bool) -> Detector:
        if backend != "torch":
            runtime = open_runtime(backend, graphs, chosen.threads)
            return ExportedDetector(DetectionNetwork(graphs, runtime, chosen.precision), min_score)
        module = import_backend(backend)
        if on_gpu:
            module.probe_gpu()
        return _on_pytorch(DEFAULT_DETECTOR, min_score)

    detector, _, warning = first_that_works(chosen.backend, attempt)
    if warning:
        _LOG.warning("The detector: %s", warning)
    return detector


def _on_pytorch(name: str, min_score: float) -> Detector:
    with importing(f"What the detector {name!r} runs on", "export", DetectorError):
        from vrd_depth_ros.detector.transformers_detector import TransformersDetector
    return TransformersDetector(name, min_score)
