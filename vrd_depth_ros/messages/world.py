"""The world graph, and its answers, as messages."""

import math
from typing import Any

import numpy as np

from vrd_depth_ros.graph.scene_graph import Quaternion, SceneGraph, SceneObject, UprightBox, Vector
from vrd_depth_ros.messages.scene_graph import relation_message
from vrd_depth_ros.messages.sensor_outputs import Make, point_message, pose_message, time_message
from vrd_depth_ros.world.graph import Found, WorldGraph, WorldObject

WORLD_GRAPH = "vrd_depth_ros/msg/WorldGraph"


def yaw_quaternion(yaw: float) -> Quaternion:
    """Return a turn about z."""
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def world_message(make: Make, header: Any, graph: WorldGraph) -> Any:
    """Return a vrd_depth_ros/WorldGraph."""
    objects = [
        make(
            "vrd_depth_ros/msg/WorldObject",
            confidence=float(each.confidence),
            pose=pose_message(make, each.position, yaw_quaternion(each.yaw)),
            first_seen=time_message(make, each.first_seen_ns),
            last_seen=time_message(make, each.last_seen_ns),
            surface=each.surface,
            **_common(make, each),
        )
        for each in graph.objects
    ]
    relations = [relation_message(make, each) for each in graph.relations]
    return make(WORLD_GRAPH, header=header, objects=objects, relations=relations)


def found_message(
    make: Make, header: Any, found: Found, age: float, goal: tuple[Vector, float]
) -> Any:
    """Return a vrd_depth_ros/FoundObject; `goal` is a position and a yaw."""

    def stamped(position: Vector, yaw: float) -> Any:
        pose = pose_message(make, position, yaw_quaternion(yaw))
        return make("geometry_msgs/msg/PoseStamped", header=header, pose=pose)

    item, support = found.object, found.support
    return make(
        "vrd_depth_ros/msg/FoundObject",
        pose=stamped(item.position, item.yaw),
        age=float(age),
        distance=float(found.distance),
        support_predicate=found.predicate,
        support_id=support.id if support else "",
        support_label=support.label if support else "",
        goal=stamped(*goal),
        **_common(make, item),
    )


def _common(make: Make, item: WorldObject) -> dict[str, Any]:
    size = point_message(make, item.size, "Vector3")
    return {
        "id": item.id,
        "label": item.label,
        "size": size,
        "covariance": np.array(item.covariance),
    }


def as_scene_graph(graph: WorldGraph) -> SceneGraph:
    """Return an answer in the types of the Query service, with metres in the world's frame."""
    objects = tuple(
        SceneObject(
            *(each.id, each.label, each.confidence, -1, (math.nan, math.nan, math.nan, math.nan)),
            position=each.position,
            size=each.size,
            position_stddev=tuple(np.sqrt(each.covariance[::4]).tolist()),
            position_covariance=each.covariance,
            box_3d=UprightBox(each.position, each.size, yaw_quaternion(each.yaw)),
        )
        for each in graph.objects
    )
    return SceneGraph(0, graph.frame_id, objects, graph.relations)
