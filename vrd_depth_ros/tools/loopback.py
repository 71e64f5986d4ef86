"""A private ROS domain on this machine, for runs that must not meet a real robot."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from random import SystemRandom

import domain_coordinator
from rclpy.utilities import get_rmw_implementation_identifier

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.nodes.dds_profile import OWN_CHOICES

_CONFINABLE = ("rmw_fastrtps", "rmw_cyclonedds")
# Each of these can name other machines, whatever the discovery range says.
_REMOTE_DISCOVERY = (
    *("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "ROS2_EASY_MODE"),
    *("CYCLONEDDS_URI", "FASTDDS_ENVIRONMENT_FILE", *OWN_CHOICES),
)


def _any_domain() -> int:
    """Pick among the domains that robots seldom use, whatever seed a caller has set."""
    return SystemRandom().randint(43, 100)


@contextmanager
def loopback_domain() -> Iterator[None]:
    """Put this process's new ROS contexts, and its children, in an unused domain on loopback.

    The user's DDS configuration is set aside meanwhile. A middleware that ignores ROS's settings
    for loopback, such as Zenoh, is refused.
    """
    middleware = os.environ.get("RMW_IMPLEMENTATION") or get_rmw_implementation_identifier()
    if not middleware.startswith(_CONFINABLE):
        raise InputError(
            f"{middleware} cannot be held to this machine, so a real robot could hear this run. "
            "Run it with RMW_IMPLEMENTATION=rmw_fastrtps_cpp."
        )
    before = dict(os.environ)
    # Not a `with` block: the coordinator would take the caller's OSError for a busy domain.
    reservation = ExitStack()
    domain = reservation.enter_context(domain_coordinator.domain_id(_any_domain))
    os.environ["ROS_DOMAIN_ID"] = str(domain)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"  # Fast DDS's profile in the working folder.
    for name in _REMOTE_DISCOVERY:
        os.environ.pop(name, None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        reservation.close()
