"""Small copies of the large images that wait for a detector."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from vrd_depth_ros.camera.bit_depth import BitDepth
from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.messages.image import ShrunkImage, decode_image
from vrd_depth_ros.messages.pixels import is_compressed
from vrd_depth_ros.stream.buffer import BufferedImage

KEPT_WHOLE = 2
"""The newest images stay as they are: those are the ones that a node usually takes."""
_LEAST_SAVING = 2


def shrink_images(
    images: Iterable[BufferedImage], input_size: tuple[int, int], bit_depth: BitDepth
) -> None:
    """Keep of each image only what an image network with this input reads.

    That is the first step of `network_input`, so the network's results are exactly the same. An
    image that would not become much smaller stays whole, as does a compressed message.
    """
    size = (2 * input_size[0], 2 * input_size[1])
    least = _LEAST_SAVING * 3 * size[0] * size[1]
    for image in images:
        message, encoded, small = image.message, image.encoded, None
        if encoded and encoded.frame.rgb.nbytes > least:
            small = np.asarray(cv2.resize(encoded.frame.rgb, size), np.uint8)
            frame = replace(encoded.frame, rgb=small, full_size=encoded.frame.size)
            image.encoded = replace(encoded, frame=frame)
        if len(message.data) > least and not (is_compressed(message) or image.broken):
            # A fault is reported if the image is ever served.
            with suppress(InputError):
                small = decode_image(message, bit_depth, size) if small is None else small
                image.message = ShrunkImage.of(message, small)
        if small is not None:
            image.count_bytes()
