"""The parameters of the small nodes, which are read once, at the start."""

from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from vrd_depth_ros.settings.parameter import Parameter


def fixed_parameter(node: Node, parameter: Parameter) -> Any:
    """Declare a read-only parameter, and return its checked value."""
    descriptor = ParameterDescriptor(
        description=parameter.description,
        additional_constraints=parameter.allowed,
        dynamic_typing=True,
        read_only=True,
    )
    # An empty list has no type in ROS.
    default = "" if parameter.default == () else parameter.default
    declared = node.declare_parameter(parameter.name, default, descriptor)
    return parameter.check(declared.value)
