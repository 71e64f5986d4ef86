"""Room in Fast DDS for the images that a node publishes."""

import os
import shutil
from pathlib import Path

from vrd_depth_ros.core.resources import resource_dir

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
OWN_CHOICES = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
_OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = Path("/dev/shm")
# Four of the profile's segments; a container gets only one by default.
_NEEDED_BYTES = 256 << 20


def large_message_setting() -> tuple[str, str]:
    """Return the variable that this ROS release reads a profile from, and our profile's path."""
    renamed = os.environ.get("ROS_DISTRO", "") >= "kilted"
    return PROFILE_VARIABLES[renamed], str(resource_dir("config") / "fastdds_large_images.xml")


def prefer_large_messages() -> None:
    """Select our profile, before ROS starts, unless the user has set up DDS or memory is short.

    Without it, a best-effort subscriber loses most depth images, and their bursts push graphs out
    of the shared-memory segment too, which then arrive seconds late.
    """
    if (
        any(name in os.environ for name in OWN_CHOICES)
        or any(map(os.path.exists, _OWN_FILES))
        # The profile's UDP transport would get around this setting.
        or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
        or not _SHARED_MEMORY.is_dir()
        or shutil.disk_usage(_SHARED_MEMORY).free < _NEEDED_BYTES
    ):
        return
    os.environ.update([large_message_setting()])
