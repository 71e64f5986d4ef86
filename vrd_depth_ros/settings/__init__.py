"""Each parameter, declared once, and the files and arguments that set it."""

from vrd_depth_ros.settings.declarations import (
    PARAMETERS,
    Settings,
    find_parameter,
    parameter_table,
)

__all__ = ["PARAMETERS", "Settings", "find_parameter", "parameter_table"]
