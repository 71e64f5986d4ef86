"""The bundled 2D detector, for pictures and bags that come without detections."""

from typing import Protocol

from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.core.extras import importing
from vrd_depth_ros.detections.detection import Detection

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_MIN_SCORE = 0.7


class DetectorError(VrdDepthError):
    """A detection model that cannot be loaded."""


class Detector(Protocol):
    """Finds objects in a picture."""

    min_score: float

    def detect(self, rgb: Pixels, rotation: int = 0) -> list[Detection]:
        """Return the objects, best first, in the pixels of `rgb`.

        `rotation` is the clockwise turn, in degrees, that makes the picture upright.
        """


def open_detector(name: str = "", min_score: float = DEFAULT_MIN_SCORE) -> Detector:
    """Load a transformers detection model by hub name or folder; "" is the default one."""
    with importing("The bundled detector", "export", DetectorError):
        from vrd_depth_ros.detector.transformers_detector import TransformersDetector
    return TransformersDetector(name or DEFAULT_DETECTOR, min_score)
