"""The inputs and outputs of each exported graph. Importing this needs no PyTorch."""

from collections.abc import Mapping
from typing import NamedTuple


class Signature(NamedTuple):
    """The names of a graph's inputs and outputs, in the order of `forward`."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    free_axes: Mapping[str, tuple[int, ...]] = {}
    """By name, the axes whose length changes from call to call."""
    same_length: bool = True
    """Whether those axes always have one length."""


DETECTOR_SIDES = (32, 480, 800)
"""The detector's input in pixels: the least side, the usual short side, and the longest side."""


SIGNATURES = {
    "image": Signature(("image",), ("depth", "features", "outdoor", "deviation")),
    "relations": Signature(
        ("features", "depth", "boxes", "labels", "aspect", "present"),
        ("related", "predicates", "order"),
        dict.fromkeys(("boxes", "labels", "present"), (0,))
        | dict.fromkeys(("related", "predicates", "order"), (0, 1)),
    ),
    "text": Signature(("tokens",), ("embedding",), {"tokens": (1,)}),
    "detector": Signature(("image",), ("scores", "boxes"), {"image": (1, 2)}, same_length=False),
    "peer": Signature(("input",), ("output",)),
    "products": Signature(("input",), ("output",)),
}
