"""Write source packages of vision_msgs and tf2_msgs into a folder, unless ROS has them."""

import sys
from importlib.util import find_spec
from pathlib import Path

from vrd_depth_ros.messages.definitions import VISION_MSGS

PACKAGES = {
    "vision_msgs": VISION_MSGS,
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms\n"},
}
PACKAGE_XML = """<?xml version="1.0"?>
<package format="3">
  <name>NAME</name>
  <version>4.0.0</version>
  <description>The types of NAME that vrd_depth_ros uses, for development.</description>
  <maintainer email="maintainers@vrd-depth-ros.invalid">The vrd_depth_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project(NAME)
foreach(package ament_cmake geometry_msgs rosidl_default_generators std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(NAME ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, messages in PACKAGES.items():
        if find_spec(name) is not None:
            continue
        package = folder / name
        (package / "msg").mkdir(parents=True, exist_ok=True)
        (package / "package.xml").write_text(PACKAGE_XML.replace("NAME", name))
        (package / "CMakeLists.txt").write_text(CMAKE_LISTS.replace("NAME", name))
        for kind, text in messages.items():
            (package / "msg" / f"{kind}.msg").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
