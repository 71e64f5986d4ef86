"""tf2_msgs/TFMessage."""

from typing import Any

from vrd_depth_ros.camera.transforms import TransformBuffer
from vrd_depth_ros.messages.header import stamp_ns

TF_MESSAGE = "tf2_msgs/msg/TFMessage"


def add_transforms(buffer: TransformBuffer, message: Any, static: bool) -> None:
    """Put a message of /tf or /tf_static into a buffer."""
    for each in message.transforms:
        shift, turn = each.transform.translation, each.transform.rotation
        numbers = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
        buffer.add(
            each.header.frame_id, each.child_frame_id, stamp_ns(each.header), numbers, static
        )
