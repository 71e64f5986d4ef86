"""Labels to vectors, each computed once."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import KNOWN_LABELS, Graphs
from vrd_depth_ros.backends.export.templates import TOKENIZER
from vrd_depth_ros.backends.reference import TOLERANCES
from vrd_depth_ros.backends.runtime import Executable, Runtime
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.runner import LABEL_WIDTH

REMEMBERED_LABELS = 4096
IDLE_FRAMES = 100
"""After this many frames without a new label, the text encoder's memory is given back."""


class LabelEmbedder:
    """Remembers the vectors of recent labels; a free-text detector cannot grow it without end."""

    def __init__(self, encode: Callable[[str], Floats]) -> None:
        self._vector = lru_cache(REMEMBERED_LABELS)(encode)

    def embed(self, labels: Sequence[str]) -> Floats:
        """Return a unit vector for each label, and zeros for the unknown class."""
        vectors = np.zeros((len(labels), LABEL_WIDTH), np.float32)
        for row, label in enumerate(labels):
            if label:
                vectors[row] = self._vector(label)
        return vectors

    def close(self) -> None:
        """Forget the vectors."""
        self._vector.cache_clear()


class ExportedEmbedder(LabelEmbedder):
    """Looks common labels up in the export, and loads its text encoder only for another one."""

    def __init__(self, graphs: Graphs, runtime: Runtime) -> None:
        super().__init__(self._encode)
        self._entry = graphs.part("text")
        self._known: dict[str, Floats] = load_file(self._entry.checked(KNOWN_LABELS))
        self._runtime = runtime
        self._encoder: Executable | None = None
        self._idle = 0

    def embed(self, labels: Sequence[str]) -> Floats:
        """Return a unit vector for each label, and zeros for the unknown class."""
        self._idle += 1
        if self._idle > IDLE_FRAMES:
            self._unload()
        return super().embed(labels)

    def close(self) -> None:
        """Free the text encoder, if it was loaded."""
        super().close()
        self._unload()

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._entry.checked(TOKENIZER)))
        tokenizer.no_padding()
        return tokenizer

    def _encode(self, label: str) -> Floats:
        if label in self._known:
            return self._known[label]
        self._idle = 0
        self._encoder = self._encoder or self._load()
        return self._run(self._encoder, label)

    def _load(self) -> Executable:
        """Return the text encoder, once it has reproduced a stored vector."""
        encoder = self._runtime.load("text", "fp32")
        label = max(self._known, key=len)
        distance = np.linalg.norm(self._run(encoder, label) - self._known[label])
        if not distance <= TOLERANCES["fp16"]:
            encoder.close()
            raise BackendError(
                f"The text encoder on {self._runtime.description} is {distance:.3f} from "
                f"PyTorch's vector for {label!r}. Use another backend or release."
            )
        return encoder

    def _unload(self) -> None:
        if self._encoder is not None:
            self._encoder.close()
            self._encoder = None

    def _run(self, encoder: Executable, label: str) -> Floats:
        tokens = np.array([self._tokenizer.encode(label).ids], np.int32)
        return encoder.run({"tokens": tokens}, {})["embedding"].reshape(LABEL_WIDTH)
