"""The default detector, on TensorRT or OpenVINO."""

from vrd_depth_ros.backends.detection import DetectionNetwork
from vrd_depth_ros.camera.rotation import rotate
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detections.labels import VOCABULARIES
from vrd_depth_ros.detector.boxes import UNUSED_CLASS, to_detections


class ExportedDetector:
    """DETR, whose queries each give their best class."""

    def __init__(self, network: DetectionNetwork, min_score: float) -> None:
        self.min_score = min_score
        self.description = network.description
        self._network = network

    def detect(self, rgb: Pixels, rotation: int = 0) -> list[Detection]:
        """Return the objects, best first, in the pixels of `rgb`."""
        chances, boxes = self._network.run(rotate(rgb, rotation))
        scores = chances.max(1)
        kept = scores > self.min_score
        labels = [VOCABULARIES["coco91"].get(i, UNUSED_CLASS) for i in chances[kept].argmax(1)]
        return to_detections(labels, scores[kept], boxes[kept], rgb, rotation)
