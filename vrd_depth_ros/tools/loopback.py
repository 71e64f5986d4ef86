"""A private ROS domain on this machine, for runs that must not meet a real robot."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from random import SystemRandom

import domain_coordinator

_REMOTE_DISCOVERY = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")


def _any_domain() -> int:
    """Pick among the domains that robots seldom use, whatever seed a caller has set."""
    return SystemRandom().randint(43, 100)


@contextmanager
def loopback_domain() -> Iterator[None]:
    """Put this process's new ROS contexts, and its children, in an unused domain on loopback."""
    before = dict(os.environ)
    # Not a `with` block: the coordinator would take the caller's OSError for a busy domain.
    reservation = ExitStack()
    domain = reservation.enter_context(domain_coordinator.domain_id(_any_domain))
    os.environ["ROS_DOMAIN_ID"] = str(domain)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    for name in _REMOTE_DISCOVERY:
        os.environ.pop(name, None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        reservation.close()
