"""What one frame tells the world. It has no history, and is small enough to send."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from vrd_depth_ros.camera.intrinsics import Camera
from vrd_depth_ros.camera.sensor_depth import is_distance
from vrd_depth_ros.camera.transforms import Pose
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.graph.scene_graph import SENSES
from vrd_depth_ros.perception.encoded_frame import SENSOR_ERROR
from vrd_depth_ros.perception.pipeline import Observation

LASTING = {"on": "on", "in": "in", "under": "under", "next to": "near"}
"""The predicates that do not depend on the viewpoint, each with its sense."""
SURFACES = ("floor", "surface")
_DEPTH_PIXELS = 96 * 72


@dataclass(frozen=True, eq=False)
class View:
    """One frame's N objects, and enough of its depth to tell a hidden place from an empty one.

    An unknown number is NaN. An object with no depth still gives the world its direction.
    """

    stamp_ns: int
    frame_id: str
    camera: Camera | None
    labels: tuple[str, ...]
    scores: Floats
    boxes: Floats
    """[N, 4] in the camera's pixels."""
    depths: Floats
    """[N]: metres along the optical axis to each object's visible surface."""
    depth_stddevs: Floats
    """[N]: relative to the depth, with the frame's `scale_stddev` included."""
    sizes: Floats
    """[N, 3]: the length, width and height of each upright box."""
    headings: Floats
    """[N, 3]: the direction of that length, in the optical frame."""
    relations: Floats
    """[N, N, len(LASTING)]: the confidence of (subject, object, predicate)."""
    surfaces: Floats
    """[N, len(SURFACES)]: the confidence that each object rests on a surface that has no name."""
    depth_map: Floats | None = None
    """The whole image's metres, small; None if it has none."""
    depth_map_stddev: float = SENSOR_ERROR
    """Relative, at one place, with `scale_stddev` included."""
    scale_stddev: float = 0.0
    """The relative error that all of the frame's depths share."""
    poor_picture: bool = False
    """It is blank or blurred, so the detector's silence says nothing about what is there."""
    rotation: int = 0
    """The camera's `image_rotation`."""
    pose: Pose | None = None
    """The optical frame in a frame that stands still, if the camera's side knows it."""

    @property
    def judges_relations(self) -> bool:
        """False if it has none and its picture is poor, which says nothing against them."""
        return not self.poor_picture or bool(self.relations.any() or self.surfaces.any())


def view_of(observation: Observation) -> View:
    """Return what the world needs of an observation."""
    encoded, graph = observation.encoded, observation.graph
    frame, objects, count = encoded.frame, graph.objects, len(graph.objects)
    depths = np.array([each.depth for each in objects], np.float32)
    sizes, headings = np.full((2, count, 3), math.nan, np.float32)
    if boxes := {index: each.box_3d for index, each in enumerate(objects) if each.box_3d}:
        sizes[list(boxes)] = [box.size for box in boxes.values()]
        turns = Rotation.from_quat([box.orientation for box in boxes.values()])
        headings[list(boxes)] = turns.as_matrix()[:, :, 0]
    table = np.nan_to_num(graph.evidence[-1].confidence)
    surfaces = np.zeros((count, len(SURFACES)), np.float32)
    for index, surface in enumerate(graph.surfaces, count):
        column = surfaces[:, int(surface.label != SURFACES[0])]
        np.maximum(column, table[:count, index, SENSES.index("on")], out=column)
    shrink = math.sqrt(_DEPTH_PIXELS / math.prod(frame.size))
    width, height = (max(round(side * shrink), 1) for side in frame.size)
    depth_map = encoded.write_depth(np.empty((height, width), np.float32))
    # What is predicted from a poor picture does not show what is there.
    usable = (encoded.is_measured or not encoded.fault) and is_distance(depth_map).any()
    return View(
        frame.stamp_ns,
        frame.frame_id,
        frame.camera,
        tuple(each.label for each in objects),
        np.array([each.score for each in objects], np.float32),
        np.array([each.box for each in objects], np.float32).reshape(-1, 4),
        depths,
        np.array([each.position_stddev[2] for each in objects], np.float32) / depths,
        sizes,
        headings,
        table[:count, :count][..., [SENSES.index(sense) for sense in LASTING.values()]],
        surfaces,
        depth_map if usable else None,
        SENSOR_ERROR if encoded.is_measured else encoded.error,
        0.0 if math.isnan(graph.scale_stddev) else graph.scale_stddev,
        bool(encoded.fault),
        encoded.rotation,
        frame.pose,
    )
