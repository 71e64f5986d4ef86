"""The settings as ROS parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node

from vrd_depth_ros.core.errors import InputError, VrdDepthError
from vrd_depth_ros.settings import PARAMETERS, Settings, find_parameter
from vrd_depth_ros.settings.parameter import Parameter


def declare_settings(node: Node) -> Settings:
    """Declare every parameter, and return the values that the node was started with."""
    given = {}
    # rclpy has no public view of overrides that nobody declared, such as misspelt ones.
    for name, override in node._parameter_overrides.items():
        if not node.has_parameter(name) and not name.startswith("qos_overrides."):
            try:
                given[find_parameter(name).name] = override.value
            except InputError as error:
                node.get_logger().warning(f"{error} It is ignored.")
    settings = _updated(Settings(), given)
    for name, parameter in PARAMETERS.items():
        value = getattr(settings, name)
        if isinstance(value, tuple):
            value = list(value) or ""  # An empty list has no type in ROS.
        node.declare_parameter(name, value, _descriptor(parameter), ignore_override=True)
    return settings


def watch_settings(
    node: Node, settings: Callable[[], Settings], apply: Callable[[Settings], None]
) -> None:
    """Pass each change to `apply`, which refuses it by raising a `VrdDepthError`."""

    def on_change(changes: list[Any]) -> Any:
        ours = {each.name: each.value for each in changes if each.name in PARAMETERS}
        try:
            changed = _updated(settings(), ours)
            if changed != settings():
                apply(changed)
        except VrdDepthError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_change)


def require_live(before: Settings, after: Settings) -> None:
    """Refuse a change to a parameter that is read when the node is configured."""
    for name, parameter in PARAMETERS.items():
        if not parameter.live and getattr(before, name) != getattr(after, name):
            raise InputError(
                f"Parameter {name} is read when the node is configured. Restart the node, or set "
                "it between the lifecycle transitions cleanup and configure."
            )


def _updated(settings: Settings, values: Mapping[str, Any]) -> Settings:
    # ROS reads the unquoted word `on` as true.
    if values.get("predicates") in (True, [True]):
        values = {**values, "predicates": "on"}
    return settings.updated(values)


def _descriptor(parameter: Parameter) -> Any:
    # Dynamic typing lets `max_rate:=10` mean 10.0; `Settings` checks the type.
    descriptor = ParameterDescriptor(
        description=parameter.description,
        additional_constraints=parameter.allowed
        + ("" if parameter.live else "; changes only while the node is unconfigured"),
        dynamic_typing=True,
    )
    if parameter.limits:
        low, high = parameter.limits
        if isinstance(parameter.default, float):
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
        else:
            span = IntegerRange(from_value=int(low), to_value=int(high), step=1)
            descriptor.integer_range = [span]
    return descriptor
