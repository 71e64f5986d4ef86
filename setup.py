"""The pip build, which needs no ROS. colcon builds from CMakeLists.txt instead."""

from setuptools import find_packages, setup

# Top-level data folders travel inside the wheel; see core/resources.py.
SHARED = {f"vrd_depth_ros.share.{name}": name for name in ("models", "msg", "config")}

setup(
    packages=[*find_packages(include=["vrd_depth_ros*"]), *SHARED],
    package_dir=SHARED,
    package_data={
        "": ["py.typed", "*.html", "*.j2", "*.txt"],
        **{name: ["**/*"] for name in SHARED},
    },
)
