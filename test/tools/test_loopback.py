"""The private domain, under a robot's own network settings. No ROS context is started."""

import os

import pytest

from vrd_depth_ros.core.errors import InputError

pytestmark = pytest.mark.ros
loopback_domain = pytest.importorskip("vrd_depth_ros.tools.loopback").loopback_domain


@pytest.mark.parametrize(
    "name",
    [
        *("CYCLONEDDS_URI", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE"),
        *("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"),
        *("FASTDDS_ENVIRONMENT_FILE", "FASTDDS_BUILTIN_TRANSPORTS"),
    ],
)
def test_what_can_name_a_peer_is_set_aside_and_put_back(monkeypatch, name):
    monkeypatch.setenv(name, "the robot's")
    before = dict(os.environ)
    with loopback_domain():
        assert name not in os.environ
        assert os.environ["SKIP_DEFAULT_XML_FILE"] == "1"
    assert dict(os.environ) == before


@pytest.mark.parametrize("middleware", ["rmw_zenoh_cpp", "rmw_connextdds"])
def test_a_middleware_that_cannot_be_confined_is_refused(monkeypatch, middleware):
    monkeypatch.setenv("RMW_IMPLEMENTATION", middleware)
    with pytest.raises(InputError, match=f"{middleware}.*rmw_fastrtps_cpp"), loopback_domain():
        pass
