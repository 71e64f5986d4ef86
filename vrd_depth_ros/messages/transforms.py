"""tf2_msgs/TFMessage."""

from typing import Any

from vrd_depth_ros.camera.transforms import Pose, TransformBuffer, transform_of
from vrd_depth_ros.messages.header import stamp_ns
from vrd_depth_ros.messages.sensor_outputs import Make, header_message, point_message

TF_MESSAGE = "tf2_msgs/msg/TFMessage"


def add_transforms(buffer: TransformBuffer, message: Any, static: bool) -> None:
    """Put a message of /tf or /tf_static into a buffer."""
    for each in message.transforms:
        shift, turn = each.transform.translation, each.transform.rotation
        numbers = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        buffer.add(
            each.header.frame_id, each.child_frame_id, stamp_ns(each.header), numbers, static
        )


def transform_message(make: Make, stamp: int, parent: str, child: str, pose: Pose) -> Any:
    """Return a message for /tf with the pose of `child` in `parent`."""
    turn = dict(zip("xyzw", transform_of(pose)[3:], strict=True))
    transform = make(
        "geometry_msgs/msg/Transform",
        translation=point_message(make, pose[:3, 3], "Vector3"),
        rotation=make("geometry_msgs/msg/Quaternion", **turn),
    )
    stamped = make(
        "geometry_msgs/msg/TransformStamped",
        header=header_message(make, stamp, parent),
        child_frame_id=child,
        transform=transform,
    )
    return make(TF_MESSAGE, transforms=[stamped])
