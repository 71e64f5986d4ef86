"""Samples of more than eight bits, as eight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.core.arrays import Pixels

# The range is too small once this share of the samples is this many times beyond it.
_OVERFLOW_SHARE = 0.01
_OVERFLOW_FACTOR = 1.25


class BitDepth:
    """The bits in use of one camera's 16-bit samples: sensors put 10, 12 or 14 in the low end.

    The first image decides. A few brighter pixels later are clipped, so that the picture does not
    flicker. Only an image that plainly overflows, as after a dark start, widens the range.
    """

    def __init__(self) -> None:
        self._bits = 0

    def to_eight_bits(self, pixels: NDArray[Any]) -> Pixels:
        """Return the top eight of the bits in use, of [height, width, channels] samples."""
        native = pixels.astype(np.uint16, copy=False)
        colours = native[..., :3]
        limit = (1 << self._bits) * _OVERFLOW_FACTOR
        if not self._bits or (colours[::3, ::3] > limit).mean() > _OVERFLOW_SHARE:
            used = int(colours.max()).bit_length()
            self._bits = max(used + used % 2, 8)
        shifted = native >> (self._bits - 8)
        return np.asarray(np.minimum(shifted, 255, out=shifted), np.uint8)
