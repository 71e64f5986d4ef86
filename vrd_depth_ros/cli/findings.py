"""The checks of `vrd-depth doctor`."""

import os
import platform
import sys
import time
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

import vrd_depth_ros
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.core.files import cache_dir
from vrd_depth_ros.nodes.dds_profile import PROFILE_VARIABLES, large_message_setting
from vrd_depth_ros.settings import Settings

_LIBRARIES = (
    *("numpy", "cv2", "scipy.optimize", "PIL", "yaml", "rosbags.highlevel", "safetensors"),
    "threadpoolctl",
    *("tokenizers", "filelock", "jinja2", "huggingface_hub", "psutil", "tqdm"),
)
_EXTRAS = {
    "export": ("torch", "torchvision", "transformers", "timm", "onnx", "skimage"),
    "train": ("torch", "h5py", "matplotlib", "sklearn"),
}
_OPTIONAL = "which the default model does not need."
_ROS_MODULES = {
    "rclpy": "Source ROS 2's setup.bash, or scripts/env.sh in a checkout.",
    "vision_msgs.msg": "Install it: apt install ros-$ROS_DISTRO-vision-msgs.",
    "vrd_depth_ros.msg": "Build the package with colcon, and source install/setup.bash.",
}


class Finding(NamedTuple):
    """One line of the report."""

    level: Literal["ok", "note", "FIX"]
    subject: str
    text: str


def examine(settings: Settings) -> Iterator[Finding]:
    """Check the installation, from the libraries up to a frame through the model."""
    folder = Path(vrd_depth_ros.__file__).parent
    yield Finding("ok", "package", f"{vrd_depth_ros.__version__} in {folder}")
    yield Finding(
        "ok", "python", f"{platform.python_version()} on {platform.machine()}, {sys.executable}"
    )
    if broken := list(_broken_libraries()):
        yield from broken
        return
    yield from _array_libraries()
    yield from _ros()
    for extra, modules in _EXTRAS.items():
        if missing := [module for module in modules if find_spec(module) is None]:
            yield Finding(
                "note", extra, f"Lacks {', '.join(missing)}: the `{extra}` extra, {_OPTIONAL}"
            )
        else:
            yield Finding("ok", extra, "installed")
    yield _cache()
    yield from _backends()
    try:
        yield from _model(settings)
    except VrdDepthError as error:
        yield Finding("FIX", "model", str(error))


def _import_error(module: str) -> str:
    try:
        import_module(module)
    except (ImportError, ValueError, AttributeError) as error:  # The last two: another NumPy's ABI.
        return f"Cannot import {module} ({str(error).strip().splitlines()[0]})."
    return ""


def _broken_libraries() -> Iterator[Finding]:
    for module in _LIBRARIES:
        if error := _import_error(module):
            fix = "Install the requirements into this Python, as docs/install.md shows."
            yield Finding("FIX", "libraries", f"{error} {fix}")


def _array_libraries() -> Iterator[Finding]:
    import cv2
    import numpy as np

    yield Finding("ok", "libraries", f"NumPy {np.__version__}, OpenCV {cv2.__version__}")
    copies = sorted(set(metadata.packages_distributions().get("cv2", ())))
    if len(copies) > 1:
        yield Finding("note", "libraries", f"{' and '.join(copies)} both provide cv2. Keep one.")
    if os.environ.get("ROS_DISTRO") in ("humble", "jazzy") and not np.__version__.startswith("1."):
        text = "This ROS release is built for NumPy 1, and its cv_bridge fails: install 'numpy<2'."
        yield Finding("note", "libraries", text)


def _ros() -> Iterator[Finding]:
    for module, fix in _ROS_MODULES.items():
        if error := _import_error(module):
            # With ROS sourced, the user means to run the node.
            level: Literal["FIX", "note"] = "FIX" if os.environ.get("ROS_DISTRO") else "note"
            yield Finding(level, "ros", f"{error} Only the nodes need it. {fix}")
            return
    if not hasattr(import_module("vision_msgs.msg"), "Point2D"):
        yield Finding("FIX", "ros", "vision_msgs is older than version 4. Use Humble or later.")
        return
    middleware = import_module("rclpy.utilities").get_rmw_implementation_identifier()
    release = os.environ.get("ROS_DISTRO") or "the development wheels"
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    yield Finding("ok", "ros", f"{release}, {middleware}, domain {domain}, messages built")
    if "fastrtps" in middleware and not any(map(os.environ.get, PROFILE_VARIABLES)):
        text = "Fast DDS's defaults lose best-effort images. For the camera driver, set"
        yield Finding("note", "ros", f"{text}\n{'='.join(large_message_setting())}")


def _cache() -> Finding:
    folder = cache_dir().absolute()
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    if existing.is_dir() and os.access(existing, os.W_OK):
        return Finding("ok", "cache", str(folder))
    return Finding("FIX", "cache", f"Cannot write to {folder}. Set VRD_DEPTH_CACHE to a folder.")


def _backends() -> Iterator[Finding]:
    from vrd_depth_ros.backends import gpu_present, survey

    gpu = gpu_present()
    yield Finding("ok", "gpu", "an NVIDIA GPU is present" if gpu else "no NVIDIA GPU")
    for name, problem in survey().items():
        if name == "tensorrt" and not gpu:
            continue
        yield Finding("note" if problem else "ok", name, problem or "usable")


def _model(settings: Settings) -> Iterator[Finding]:
    import numpy as np

    from vrd_depth_ros.api import Detection, Model
    from vrd_depth_ros.model.bundle import open_bundle

    bundle = open_bundle(settings.model)
    manifest = bundle.manifest
    yield Finding(
        "ok",
        "model",
        f"{bundle.folder}: preset {manifest.preset}, {len(manifest.predicates)} predicates, "
        f"{manifest.depth.kind} depth",
    )
    started = time.monotonic()
    with Model(settings=settings) as model:
        seconds = time.monotonic() - started
        boxes = [
            Detection("cup", 1, (280, 200, 360, 290)),
            Detection("desk", 1, (0, 250, 640, 480)),
        ]
        model.process(np.full((480, 640, 3), 128, np.uint8), boxes)
        yield Finding("ok", "will use", f"{model.backend}; loaded in {seconds:.1f} s, ran a frame")
