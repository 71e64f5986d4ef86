"""std_msgs/Header."""

from typing import Any

from vrd_depth_ros.core.stamps import SECOND


def stamp_ns(header: Any) -> int:
    """Return a header's stamp in nanoseconds."""
    return int(header.stamp.sec) * SECOND + int(header.stamp.nanosec)
