"""A large depth model's depth of pictures, for a small one to learn shapes and edges from."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from vrd_depth_ros.core.arrays import Floats, Pixels
from vrd_depth_ros.training import processes
from vrd_depth_ros.training.cache import cached

TEACHER = "Intel/zoedepth-nyu-kitti"
_SIZE = (384, 288)
_BORDER = 8
"""Mirrored pixels around the picture, which take the model's artefacts at its input's edges."""


class Teacher:
    """Labels pictures with depth, each once: labels are cached by the picture's own pixels.

    The model is loaded only for a picture that the cache does not hold.
    """

    def depth(self, rgb: Pixels) -> Floats:
        """Return the teacher's metres of the whole picture, at a size of its own."""
        identity = (TEACHER, _SIZE, rgb.shape, hashlib.sha256(rgb.tobytes()).hexdigest())
        return np.asarray(cached(identity, lambda: self._predict(rgb))["depth"], np.float32)

    @torch.no_grad()
    def _predict(self, rgb: Pixels) -> dict[str, torch.Tensor]:
        size = _SIZE if rgb.shape[1] >= rgb.shape[0] else _SIZE[::-1]
        inner = cv2.resize(rgb, [side - 2 * _BORDER for side in size], interpolation=cv2.INTER_AREA)
        padded = np.pad(inner, [(_BORDER, _BORDER)] * 2 + [(0, 0)], "reflect")
        pixels = torch.from_numpy(padded).permute(2, 0, 1)[None] / 127.5 - 1
        with processes.mixed_precision():
            depth = self._model(pixels.to(processes.device())).predicted_depth[0]
        return {"depth": depth[_BORDER:-_BORDER, _BORDER:-_BORDER].half()}

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModelForDepthEstimation

        model = AutoModelForDepthEstimation.from_pretrained(TEACHER).eval()
        processes.speed_up(model.backbone)  # Moves the labels by 2.5%.
        for name, module in model.backbone.named_modules():
            if name.endswith("relative_position_bias"):
                # It depends only on the input's size, and is slow to work out.
                module.forward = cache(module.forward)
        return model.to(processes.device())


def label_all(pictures: Sequence[Callable[[], Pixels]]) -> None:
    """Put the labels of pictures into the cache, given a reader for each."""
    teacher = Teacher()
    for read in tqdm(pictures, "teaching", unit="picture", disable=None):
        teacher.depth(read())
