"""Fixtures that tests of every subpackage share."""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

# Makes test/support importable. With test/ on sys.path, its other folders would pose as
# libraries such as `datasets`.
_support = ModuleSpec("support", None, is_package=True)
_support.submodule_search_locations = [str(Path(__file__).parent / "support")]
sys.modules["support"] = module_from_spec(_support)

# Without this, rclpy serialises a value of the wrong type as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

# Model-labelled boxes on scikit-image's stereo photograph.
MOTORCYCLE_BOXES = (
    ("motorcycle", (92, 75, 685, 455)),
    ("bench", (40, 105, 285, 310)),
    ("wheel", (512, 280, 685, 453)),
    ("shelf", (338, 0, 722, 292)),
    ("box", (527, 29, 596, 100)),
    ("bottle", (399, 50, 419, 93)),
)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of datasets that VRD_DEPTH_DATA names."""
    folder = os.environ.get("VRD_DEPTH_DATA")
    if not folder:
        pytest.skip("needs the datasets: set VRD_DEPTH_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def motorcycle():
    """A real photograph, with its calibration and measured metres (NaN in the holes)."""
    from skimage.data import stereo_motorcycle

    from vrd_depth_ros.detections.detection import Detection

    rgb, _, disparity = stereo_motorcycle()
    focal, baseline, disparity_offset = 994.978, 0.193001, 31.086
    disparity = np.where(np.isfinite(disparity), disparity, np.nan)
    return SimpleNamespace(
        rgb=np.ascontiguousarray(rgb),
        depth=(focal * baseline / (disparity + disparity_offset)).astype(np.float32),
        fx=focal,
        fy=focal,
        cx=311.193,
        cy=254.877,
        detections=[
            Detection(label, 0.9, tuple(map(float, box)), index=index)
            for index, (label, box) in enumerate(MOTORCYCLE_BOXES)
        ],
    )


@pytest.fixture(scope="module")
def ros_env():
    """Put this process in its own ROS domain on loopback, and give that environment as a dict."""
    from vrd_depth_ros.nodes.dds_profile import prefer_large_messages
    from vrd_depth_ros.tools.loopback import loopback_domain

    with loopback_domain():
        prefer_large_messages()
        yield dict(os.environ)
