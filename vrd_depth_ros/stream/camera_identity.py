"""Which camera a stream follows, and whether its frame is an optical one."""

import re
from typing import Any

from vrd_depth_ros.camera.transforms import TransformBuffer, frame_name, stands_like_a_link
from vrd_depth_ros.core.stamps import SECOND
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health

NOT_OPTICAL = "frame_not_optical"
_LINK = re.compile(r"link$|::|link/")
_SILENT_IMAGES = 3


class CameraIdentity:
    """Follows the first camera that it hears, known by its `frame_id`, for as long as that sends.

    Messages of any other camera are named in `health` and left unused. An empty `frame_id` says
    nothing, and passes.
    """

    def __init__(self, health: Health) -> None:
        self.frame_id = ""
        self._health = health
        self._last_ns, self._gap_ns = 0, SECOND // 5

    def admit_image(self, message: Any, now_ns: int) -> bool:
        """Tell whether an image is this camera's, or that of one which has taken its place."""
        name, silence = frame_name(message.header.frame_id), now_ns - self._last_ns
        if name and self.frame_id not in ("", name):
            if silence <= max(_SILENT_IMAGES * self._gap_ns, SECOND // 2):
                self._health.drop(
                    "image_of_other_camera",
                    f"The image topic carries two cameras, {self.frame_id!r} and {name!r}, and "
                    "only the first is used. Give each camera its own topic and its own node.",
                )
                return False
        elif self.frame_id:
            self._gap_ns = min(silence, SECOND)
        self.frame_id, self._last_ns = name or self.frame_id, now_ns
        return True

    def admit(self, topic: str, message: Any, settings: Settings) -> bool:
        """Tell whether a message of another topic is about this camera's images."""
        name = frame_name(message.header.frame_id)
        own = ["", self.frame_id, frame_name(settings.optical_frame)]
        fix = f"If {name!r} is this camera's optical frame, set optical_frame:={name}."
        if topic == "detections":
            own.append(frame_name(settings.detection_frame))
            fix = f"If they are this camera's all the same, set detection_frame:={name}."
        if not self.frame_id or name in own:
            return True
        self._health.drop(
            f"{topic}_of_other_camera",
            f"Messages on {topic} are for the frame {name!r}, and the images are in "
            f"{self.frame_id!r}, so they are not used. Remap {topic} to this camera's topic. {fix}",
        )
        return False


def optical_doubt(frame_id: str, stamp_ns: int, tf: TransformBuffer, settings: Settings) -> str:
    """Return why a frame seems to point x forward, where our outputs have z; or else ""."""
    if settings.optical_frame or "optical" in frame_id.lower():
        return ""
    child = tf.optical_child(frame_id)
    poses = (tf.lookup(level, frame_id, stamp_ns) for level in ("base_link", settings.odom_frame))
    pose = next((pose for pose in poses if pose is not None), None)
    if child or (pose is not None and stands_like_a_link(pose)):
        verdict = "tf shows that it is no optical frame"
    elif pose is None and _LINK.search(frame_id.lower()):
        verdict = "by its name it may be no optical frame"
    else:
        return ""
    return (
        f"The images are stamped with {frame_id!r}, but {verdict}. Positions and points have z "
        "forward, x right and y down, so they would lie sideways in it. Set "
        f"optical_frame:={child or 'FRAME'}, a frame with those axes."
    )
