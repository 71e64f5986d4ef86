"""The bundled detector's network on a runtime, checked against PyTorch's boxes before it serves."""

import logging
import weakref
from contextlib import ExitStack, closing

import cv2
import numpy as np
from safetensors.numpy import load_file

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import REFERENCE, Graphs
from vrd_depth_ros.backends.precision import choose_precision
from vrd_depth_ros.backends.runtime import CompilingRuntime, Executable
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.detections.detection import box_iou
from vrd_depth_ros.networks.signatures import DETECTOR_SIDES

_CONFIDENT = 0.95
_LEAST_SCORE, _LEAST_IOU = 0.8, 0.9
"""What a runtime must give each box of the test card that PyTorch is confident of."""
_LOG = logging.getLogger(__name__)


def detector_input(rgb: Pixels) -> Pixels:
    """Resize a picture to the network's short side, or to its longest, keeping its shape."""
    least, short, long = DETECTOR_SIDES
    sides = rgb.shape[1::-1]
    scale = min(short / min(sides), long / max(sides))
    size = [max(int(side * scale + 1e-6), least) for side in sides]
    method = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(rgb, size, interpolation=method))


class DetectionNetwork:
    """Owns a runtime, and frees it when it is itself dropped."""

    def __init__(self, graphs: Graphs, runtime: CompilingRuntime, precision: str) -> None:
        with ExitStack() as owned:
            self._runtime = owned.enter_context(closing(runtime))
            self._reference = load_file(graphs.part("detector").checked(REFERENCE))
            offered = runtime.precisions_of("detector")
            self._network, precision = choose_precision(
                f"{runtime.description} (the detector)",
                *(offered, precision, self._checked, _LOG.warning),
            )
            owned.callback(self._network.close)
            weakref.finalize(self, owned.pop_all().close)
        self.description = f"{runtime.description}, {precision.upper()}"

    def run(self, rgb: Pixels) -> tuple[Floats, Floats]:
        """Return [queries, classes] chances, and [queries, 4] boxes as shares of the picture."""
        outputs = self._network.run({"image": detector_input(rgb)[None]}, {})
        return outputs["scores"], outputs["boxes"]

    def _checked(self, precision: str) -> tuple[Executable, str]:
        reference = self._reference
        queries, classes = np.nonzero(reference["scores"] > _CONFIDENT)
        with ExitStack() as on_failure:
            network = on_failure.enter_context(closing(self._runtime.load("detector", precision)))
            found = network.run(reference, {})
            if not all(np.isfinite(values).all() for values in found.values()):
                raise BackendError("its outputs hold NaN or infinity")
            # Any query will do: rounding can hand an object from one to another.
            near = box_iou(found["boxes"], reference["boxes"][queries]) > _LEAST_IOU
            kept = (near & (found["scores"][:, classes] > _LEAST_SCORE)).any(0)
            if not kept.all():
                raise BackendError(f"it finds {kept.sum()} of the test card's {kept.size} objects")
            on_failure.pop_all()
        return network, precision
