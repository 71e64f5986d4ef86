"""The one runner: a checked image network and relation network, and the ring between them."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict

import numpy as np

from vrd_depth_ros.backends.deferred_scores import DeferredScores
from vrd_depth_ros.backends.precision import choose_precision
from vrd_depth_ros.backends.reference import UNSTATED, Deviation, verify
from vrd_depth_ros.backends.runtime import Executable, Runtime
from vrd_depth_ros.backends.text import LabelEmbedder
from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.detections.detection import MAX_OBJECTS
from vrd_depth_ros.graph.scene_graph import PairScores
from vrd_depth_ros.model.runner import ImageOutputs

PADDED_COUNTS = (4, 8, 14, 20, 26, 32, 40, 50, 64, 80, 100, 128, 160, 200, MAX_OBJECTS)
"""Objects are padded to the next of these. Each count that a runtime meets costs it time and
memory for good: OpenVINO compiles kernels for it, and a GPU records a graph."""

_LOG = logging.getLogger(__name__)


class NetworkRunner:
    """A `Runner` that exists only once its networks have reproduced the reference outputs."""

    def __init__(
        self, runtime: Runtime, embedder: LabelEmbedder, precision: str, slots: int
    ) -> None:
        self.runtime = runtime
        self.name = runtime.name
        self.reason = "asked for by name"
        self.warnings: tuple[str, ...] = ()
        self._embedder = embedder
        fixed = runtime.fixed_counts
        self._counts = (*fixed, *(n for n in PADDED_COUNTS if n > max(fixed, default=0)))
        reference = runtime.reference
        with ExitStack() as resources:
            resources.enter_context(closing(embedder))
            # Box geometry and log ratios need FP32, and this network is small.
            self._relations = resources.enter_context(closing(runtime.load("relations", "fp32")))
            self._features = [runtime.allocate(reference.features.shape) for _ in range(slots)]
            self._no_features = runtime.allocate(reference.features.shape)
            self._no_depth = np.zeros_like(reference.depth)
            self._depths = [self._no_depth] * slots
            self._image, self.precision, self.deviation = choose_precision(
                runtime.description, runtime.precisions, precision, self._checked, self.warn
            )
            resources.enter_context(closing(self._image))
            self._resources = resources.pop_all()

    @property
    def description(self) -> str:
        """The runtime's version, device and precision, and why it was chosen."""
        return f"{self.runtime.description}, {self.precision.upper()} ({self.reason})"

    def warn(self, text: str) -> None:
        """Log something that makes this runner slower than it could be, and keep it."""
        _LOG.warning(text)
        self.warnings += (text,)

    def encode(self, image: Pixels, slot: int) -> ImageOutputs:
        """Run the image network, and leave its features in a slot."""
        inputs = {"image": np.ascontiguousarray(image[None])}
        outputs = self._image.run(inputs, {"features": self._features[slot]})
        self._depths[slot] = outputs["depth"]
        scale, shape = outputs.get("deviation", UNSTATED)[0].tolist()
        outdoor = float(outputs["outdoor"][0])
        return ImageOutputs(outputs["depth"][0].copy(), outdoor, (scale, shape))

    def relate(
        self,
        slot: int | None,
        depth: Floats | None,
        boxes: Floats,
        labels: Floats,
        aspect: float,
        least: int = 0,
    ) -> PairScores:
        """Score all pairs of two or more objects, padded to at least `least`."""
        count = len(boxes)
        padded = next((size for size in self._counts if size >= max(count, least)), count)
        predicted = self._no_depth if slot is None else self._depths[slot]
        inputs = {
            "features": self._no_features if slot is None else self._features[slot],
            "depth": predicted if depth is None else np.ascontiguousarray(depth[None], np.float32),
            "boxes": _padded(boxes, padded),
            "labels": _padded(labels, padded),
            "aspect": np.array([aspect], np.float32),
            "present": _padded(np.ones(count, np.float32), padded),
        }
        outputs = self._relations.run(inputs, {})
        if "roles" in outputs and (layers := self.runtime.pair_layers):
            roles, cues = outputs["roles"][0, :count], outputs["cues"][0, :count, :count]
            return DeferredScores(layers, roles, cues, outputs["order"][:count, :count])
        return PairScores(
            **{k: np.ascontiguousarray(v[:count, :count]) for k, v in outputs.items()}
        )

    def features(self, slot: int) -> Floats:
        """Return a slot's features in the host's memory."""
        return np.asarray(self.runtime.read(self._features[slot])[0])

    def embed(self, labels: Sequence[str]) -> Floats:
        """Return a unit vector for each label, and zeros for the unknown class."""
        return self._embedder.embed(labels)

    def close(self) -> None:
        """Free the runtime's memory; a second call does nothing."""
        self._resources.close()
        self.runtime.close()

    def _checked(self, precision: str) -> tuple[Executable, str, Deviation]:
        """Load the image network and send the reference scene the way that frames will go."""
        reference = self.runtime.reference
        with ExitStack() as on_failure:
            image = on_failure.enter_context(closing(self.runtime.load("image", precision)))
            outputs = image.run({"image": reference.image}, {"features": self._features[0]})
            objects = reference.boxes, reference.labels, float(reference.aspect[0])
            # Each compiled form of the relation network: the fixed ones, and then the general one.
            for least in (0, *(count + 1 for count in self.runtime.fixed_counts)):
                scores = self.relate(0, outputs["depth"][0], *objects, least=least)
                deviation = verify(outputs | asdict(scores), reference, precision)
            on_failure.pop_all()
        return image, precision, deviation


def _padded(rows: Floats, length: int) -> Floats:
    padded = np.zeros((length, *rows.shape[1:]), np.float32)
    padded[: len(rows)] = rows
    return padded
