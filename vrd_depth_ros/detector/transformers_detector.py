"""Any transformers object detection model, on PyTorch."""

import logging
import os
from typing import Any

import numpy as np
import torch
import transformers
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from vrd_depth_ros.camera.rotation import rotate
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.detections.labels import normalise_label
from vrd_depth_ros.detector import DetectorError
from vrd_depth_ros.detector.boxes import to_detections

# The smallest size that DETR was trained on; its usual 800 is three times the arithmetic.
_SIZE = {"shortest_edge": 480, "longest_edge": 800}
_LOG = logging.getLogger(__name__)


class TransformersDetector:
    """A detection model on the GPU if it gets through a picture there, or else on the CPU."""

    def __init__(self, name: str, min_score: float) -> None:
        self.min_score = min_score
        self._processor, self._model = _load(name)
        self._labels = {i: normalise_label(n) for i, n in self._model.config.id2label.items()}
        shortest_edge = self._processor.size.get("shortest_edge") or 0
        self._resize = {"size": _SIZE} if shortest_edge > _SIZE["shortest_edge"] else {}
        if torch.cuda.is_available():
            try:
                self._model.to("cuda")
                self.detect(np.zeros((_SIZE["shortest_edge"], _SIZE["longest_edge"], 3), np.uint8))
            except RuntimeError as error:
                _LOG.warning(
                    "The detector runs on the CPU, as PyTorch cannot use the GPU (%s). Free its "
                    "memory, or install a build for that GPU.",
                    str(error).partition("\n")[0],
                )
                _, self._model = _load(name)  # A failed GPU may not give the weights back.
        self.description = f"PyTorch {torch.__version__} on {self._model.device}"

    @torch.inference_mode()
    def detect(self, rgb: Pixels, rotation: int = 0) -> list[Detection]:
        """Return the objects, best first, in the pixels of `rgb`."""
        upright = rotate(rgb, rotation).copy()  # PyTorch wants an array that it could write to.
        inputs = self._processor(
            images=upright, input_data_format="channels_last", return_tensors="pt", **self._resize
        )
        outputs = self._model(**inputs.to(self._model.device))
        found = self._processor.post_process_object_detection(
            outputs, threshold=self.min_score, target_sizes=[(1, 1)]
        )[0]
        labels = [self._labels[index] for index in found["labels"].tolist()]
        scores, boxes = (found[name].float().cpu().numpy() for name in ("scores", "boxes"))
        return to_detections(labels, scores, boxes, rgb, rotation)


def _load(name: str) -> tuple[Any, Any]:
    source = os.path.expanduser(name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        model = AutoModelForObjectDetection.from_pretrained(
            source, use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DetectorError(
            f"Cannot load the detector {name!r}: {cause} Give the hub name or the folder of a "
            "transformers object detection model with safetensors weights."
        ) from error
    return processor, model.eval()
