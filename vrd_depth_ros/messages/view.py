"""vrd_depth_ros/View: what a camera node tells the world node."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.rotation import UP
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.core.documents import located
from vrd_depth_ros.detections.detection import MAX_LABEL_LENGTH, MAX_OBJECTS
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.sensor_outputs import Make, header_message
from vrd_depth_ros.world.view import LASTING, SURFACES, View

VIEW = "vrd_depth_ros/msg/View"
_COLUMNS: dict[str, tuple[int, ...]] = {
    "scores": (),
    "boxes": (4,),
    "depths": (),
    "depth_stddevs": (),
    "sizes": (3,),
    "headings": (3,),
    "surfaces": (len(SURFACES),),
}
"""The arrays with a row for each object, and that row's shape."""
_LENS = ("width", "height", "fx", "fy", "cx", "cy")
_UNRELATED = 0.02


def view_message(make: Make, view: View) -> Any:
    """Return the message. The pose is left to tf."""
    pairs = np.argwhere(view.relations.max(axis=2) >= _UNRELATED)
    depth_map = np.zeros((0, 0), np.float32) if view.depth_map is None else view.depth_map
    lens: dict[str, Any] = {}
    if camera := view.camera:
        lens = {name: float(getattr(camera, name)) for name in _LENS[2:]}
        lens |= {"width": int(camera.width), "height": int(camera.height)}
        lens["distortion"] = list(map(float, camera.distortion))
        lens["distortion_model"] = camera.distortion_model
    return make(
        VIEW,
        header=header_message(make, view.stamp_ns, view.frame_id),
        rotation=view.rotation,
        poor_picture=view.poor_picture,
        labels=list(view.labels),
        pairs=pairs.ravel().tolist(),
        relations=view.relations[pairs[:, 0], pairs[:, 1]].ravel().tolist(),
        depth_map_width=depth_map.shape[1],
        depth_map=depth_map.ravel().tolist(),
        depth_map_stddev=float(view.depth_map_stddev),
        scale_stddev=float(view.scale_stddev),
        **{name: getattr(view, name).ravel().tolist() for name in _COLUMNS},
        **lens,
    )


def view_from_message(message: Any) -> View:
    """Return the view of a message, which another program may have written."""
    with located("A View message is not valid", "Fix what published it."):
        count, labels = len(message.labels), tuple(message.labels)
        if count > MAX_OBJECTS or max(map(len, labels), default=0) > MAX_LABEL_LENGTH:
            raise ValueError(f"it has over {MAX_OBJECTS} objects, or too long a label")
        errors = message.depth_map_stddev, message.scale_stddev
        if message.rotation not in UP or not all(0 <= each < math.inf for each in errors):
            raise ValueError("its rotation is no quarter turn, or a stddev is not 0 or more")
        rows = {name: _shaped(message, name, (count, *row)) for name, row in _COLUMNS.items()}
        pairs = np.asarray(message.pairs, np.intp).reshape(-1, 2)
        if pairs.max(initial=-1) >= count:
            raise ValueError(f"a pair points past its {count} objects")
        relations = np.zeros((count, count, len(LASTING)), np.float32)
        related = _shaped(message, "relations", (len(pairs), len(LASTING)))
        relations[pairs[:, 0], pairs[:, 1]] = np.nan_to_num(related).clip(0, 1)
        rows["surfaces"] = np.nan_to_num(rows["surfaces"]).clip(0, 1)
        lens = (*(getattr(message, name) for name in _LENS), tuple(map(float, message.distortion)))
        width = message.depth_map_width
        return View(
            stamp_ns(message.header),
            message.header.frame_id,
            _camera(*lens, message.distortion_model) if message.fx else None,
            labels,
            relations=relations,
            depth_map=_shaped(message, "depth_map", (-1, width))
            if len(message.depth_map)
            else None,
            depth_map_stddev=message.depth_map_stddev,
            scale_stddev=message.scale_stddev,
            poor_picture=message.poor_picture,
            rotation=message.rotation,
            pose=None,
            **rows,
        )


def _shaped(message: Any, name: str, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(getattr(message, name), np.float32)
    try:
        return values.reshape(shape)
    except ValueError:
        raise ValueError(f"{name} has {len(values)} numbers, which is not {shape}") from None


@lru_cache(maxsize=64)
def _camera(*numbers: Any) -> Camera:
    """One object for each lens, as a camera keeps what it has worked out."""
    return Camera(*numbers, cropped=True)  # type: ignore[misc]
