"""Scene graphs to and from messages."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.scene_graph import (
    UNKNOWN,
    UNKNOWN_COVARIANCE,
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
    UprightBox,
    Vector,
)
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.sensor_outputs import (
    Make,
    header_message,
    hypothesis_message,
    point_message,
    pose_message,
)

_NO_BOX = UprightBox(UNKNOWN, UNKNOWN, (*UNKNOWN, math.nan))


def graph_message(make: Make, graph: SceneGraph) -> Any:
    """Return a vrd_depth_ros/SceneGraph."""
    return make(
        "vrd_depth_ros/msg/SceneGraph",
        header=header_message(make, graph.stamp_ns, graph.frame_id),
        objects=[_object_message(make, each) for each in graph.objects],
        relations=[relation_message(make, each) for each in graph.relations],
        depth_order=[
            make(
                "vrd_depth_ros/msg/DepthOrder",
                subject_index=each.subject_index,
                object_index=each.object_index,
                order=int(each.order),
                score=float(each.score),
            )
            for each in graph.depth_order
        ],
        scale_source=graph.scale_source,
        scale_stddev=float(graph.scale_stddev),
        up=point_message(make, graph.up, "Vector3"),
        surfaces=[_object_message(make, each) for each in graph.surfaces],
        surface_relations=[relation_message(make, each) for each in graph.surface_relations],
    )


def graph_from_message(message: Any) -> SceneGraph:
    """Return the graph of a vrd_depth_ros/SceneGraph, which another program may have written."""
    stamp = stamp_ns(message.header)
    # Bags of the first release lack whatever is read with a default here.
    surfaces, resting = getattr(message, "surfaces", ()), getattr(message, "surface_relations", ())
    try:
        for pair in (*message.relations, *message.depth_order):
            if max(pair.subject_index, pair.object_index) >= len(message.objects):
                raise ValueError(f"an index points past its {len(message.objects)} objects")
        for pair in resting:
            if pair.subject_index >= len(message.objects) or pair.object_index >= len(surfaces):
                raise ValueError("a surface relation points past its objects or its surfaces")
        return SceneGraph(
            stamp,
            message.header.frame_id,
            tuple(map(_object_from_message, message.objects)),
            tuple(map(_relation_from_message, message.relations)),
            tuple(
                DepthOrder(each.subject_index, each.object_index, Order(each.order), each.score)
                for each in message.depth_order
            ),
            source := getattr(message, "scale_source", ""),
            message.scale_stddev if source else math.nan,
            _vector(message.up) if hasattr(message, "up") else UNKNOWN,
            tuple(map(_object_from_message, surfaces)),
            tuple(map(_relation_from_message, resting)),
        )
    except ValueError as error:
        raise InputError(
            f"The SceneGraph stamped {stamp} ns is not valid: {error}. Fix what published it."
        ) from error


def placed_objects(graph: SceneGraph) -> dict[int, SceneObject]:
    """Return the objects that have a position and a size, by index."""
    return {
        index: each
        for index, each in enumerate(graph.objects)
        if math.isfinite(sum(each.position) + sum(each.size))
    }


def box_of(item: SceneObject) -> UprightBox:
    """Return a placed object's upright box, or for want of one, that of its visible surface."""
    return item.box_3d or UprightBox(item.position, item.size, (0.0, 0.0, 0.0, 1.0))


def detections_3d_message(make: Make, header: Any, graph: SceneGraph) -> Any:
    """Return a vision_msgs/Detection3DArray of the objects whose position is known."""
    detections = []
    for each in placed_objects(graph).values():
        box = box_of(each)
        pose, covariance = pose_message(make, each.position), _covariance(each).ravel()
        estimate = make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=covariance)
        centre = pose_message(make, box.centre, box.orientation)
        size = point_message(make, box.size, "Vector3")
        detections.append(
            make(
                "vision_msgs/msg/Detection3D",
                header=header,
                results=[hypothesis_message(make, each.label, each.score, pose=estimate)],
                bbox=make("vision_msgs/msg/BoundingBox3D", center=centre, size=size),
                id=each.id,
            )
        )
    return make("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def _covariance(item: SceneObject) -> Any:
    """Return a pose's [6, 6] covariance."""
    covariance = np.zeros((6, 6))
    covariance[:3, :3] = np.reshape(item.position_covariance, (3, 3))
    return covariance


def _object_message(make: Make, item: SceneObject) -> Any:
    return make(
        "vrd_depth_ros/msg/SceneObject",
        id=item.id,
        label=item.label,
        score=float(item.score),
        detection_index=item.detection_index,
        box=np.array(item.box, np.float32),
        depth=float(item.depth),
        depth_source=int(item.depth_source),
        position=point_message(make, item.position),
        size=point_message(make, item.size, "Vector3"),
        position_stddev=point_message(make, item.position_stddev, "Vector3"),
        position_covariance=np.array(item.position_covariance, np.float32),
        box_3d=_box_message(make, item.box_3d or _NO_BOX),
    )


def _box_message(make: Make, box: UprightBox) -> Any:
    pose = pose_message(make, box.centre, box.orientation)
    return make(
        "vrd_depth_ros/msg/UprightBox",
        centre=pose.position,
        size=point_message(make, box.size, "Vector3"),
        orientation=pose.orientation,
    )


def relation_message(make: Make, relation: Relation) -> Any:
    return make(
        "vrd_depth_ros/msg/Relation",
        subject_index=relation.subject_index,
        object_index=relation.object_index,
        predicate=relation.predicate,
        score=float(relation.score),
        confidence=float(relation.confidence),
    )


def _relation_from_message(message: Any) -> Relation:
    numbers = message.score, getattr(message, "confidence", math.nan)
    return Relation(message.subject_index, message.predicate, message.object_index, *numbers)


def _box_from_message(message: Any) -> UprightBox | None:
    # A program that leaves the box out sends zeros.
    if message is None or not sum(_vector(message.size)) > 0:
        return None
    orientation = (*_vector(message.orientation), message.orientation.w)
    return UprightBox(_vector(message.centre), _vector(message.size), orientation)


def _object_from_message(message: Any) -> SceneObject:
    x0, y0, x1, y1 = map(float, message.box)
    return SceneObject(
        message.id,
        message.label,
        message.score,
        message.detection_index,
        (x0, y0, x1, y1),
        message.depth,
        DepthSource(message.depth_source),
        _vector(message.position),
        _vector(message.size),
        _vector(message.position_stddev),
        tuple(map(float, getattr(message, "position_covariance", UNKNOWN_COVARIANCE))),
        _box_from_message(getattr(message, "box_3d", None)),
    )


def _vector(message: Any) -> Vector:
    return message.x, message.y, message.z
