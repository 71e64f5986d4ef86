"""Scene graphs to and from messages."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.graph.scene_graph import (
    DepthOrder,
    DepthSource,
    Order,
    Relation,
    SceneGraph,
    SceneObject,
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


def graph_message(make: Make, graph: SceneGraph) -> Any:
    """Return a vrd_depth_ros/SceneGraph."""
    return make(
        "vrd_depth_ros/msg/SceneGraph",
        header=header_message(make, graph.stamp_ns, graph.frame_id),
        objects=[_object_message(make, each) for each in graph.objects],
        relations=[
            make(
                "vrd_depth_ros/msg/Relation",
                subject_index=each.subject_index,
                object_index=each.object_index,
                predicate=each.predicate,
                score=float(each.score),
            )
            for each in graph.relations
        ],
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
    )


def graph_from_message(message: Any) -> SceneGraph:
    """Return the graph of a vrd_depth_ros/SceneGraph, which another program may have written."""
    stamp = stamp_ns(message.header)
    try:
        for pair in (*message.relations, *message.depth_order):
            if max(pair.subject_index, pair.object_index) >= len(message.objects):
                raise ValueError(f"an index points past its {len(message.objects)} objects")
        return SceneGraph(
            stamp,
            message.header.frame_id,
            tuple(map(_object_from_message, message.objects)),
            tuple(
                Relation(each.subject_index, each.predicate, each.object_index, each.score)
                for each in message.relations
            ),
            tuple(
                DepthOrder(each.subject_index, each.object_index, Order(each.order), each.score)
                for each in message.depth_order
            ),
            # Bags of the first release have neither.
            source := getattr(message, "scale_source", ""),
            message.scale_stddev if source else math.nan,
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


def detections_3d_message(make: Make, header: Any, graph: SceneGraph) -> Any:
    """Return a vision_msgs/Detection3DArray of the objects whose position is known."""
    detections = []
    for each in placed_objects(graph).values():
        pose = pose_message(make, each.position)
        covariance = _covariance(each).ravel()
        estimate = make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=covariance)
        size = point_message(make, each.size, "Vector3")
        detections.append(
            make(
                "vision_msgs/msg/Detection3D",
                header=header,
                results=[hypothesis_message(make, each.label, each.score, pose=estimate)],
                bbox=make("vision_msgs/msg/BoundingBox3D", center=pose, size=size),
                id=each.id,
            )
        )
    return make("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def _covariance(item: SceneObject) -> Any:
    """Return a pose's [6, 6] covariance. An error in depth moves an object along its ray."""
    variances, covariance = np.square(item.position_stddev), np.zeros((6, 6))
    along = np.divide(item.position, item.position[2] or 1) * item.position_stddev[2]
    along = np.copysign(np.minimum(np.abs(along), item.position_stddev), along)
    covariance[:3, :3] = np.outer(along, along) + np.diag(variances - np.square(along))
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
    )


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
    )


def _vector(message: Any) -> Vector:
    return message.x, message.y, message.z
