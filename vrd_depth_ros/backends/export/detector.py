"""The export of the bundled detector."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import save_file
from skimage import data

from vrd_depth_ros.backends.detection import detector_input
from vrd_depth_ros.backends.export.card import draw_test_card
from vrd_depth_ros.backends.export.graphs import REFERENCE
from vrd_depth_ros.backends.export.origins import DETECTOR
from vrd_depth_ros.networks.detector import Detr
from vrd_depth_ros.networks.export import write_onnx

_CARD_SIZE = (384, 288)
"""Small, because every start runs it."""


@torch.no_grad()
def export_detector(folder: Path) -> None:
    """Write the FP32 and INT8 graphs, and PyTorch's outputs for the test card."""
    network = Detr(DETECTOR).eval()
    card = cv2.resize(draw_test_card(), _CARD_SIZE, interpolation=cv2.INTER_AREA)[None]
    scores, boxes = (np.array(each.numpy(), order="C") for each in network(torch.from_numpy(card)))
    save_file({"image": card, "scores": scores, "boxes": boxes}, folder / REFERENCE)
    # Another size than the card's, so that a size frozen by the trace fails the check.
    example = {"image": np.zeros((1, 96, 64, 3), np.uint8)}
    write_onnx(network, "detector", example, folder / "detector.onnx")
    photographs = (data.astronaut(), data.chelsea(), data.coffee(), data.stereo_motorcycle()[0])
    network.quantise([detector_input(photograph) for photograph in photographs])
    write_onnx(network, "detector", example, folder / "detector_int8.onnx")
