"""The command `python -m vrd_depth_ros.benchmark.long_bag`, whose code is in `tools`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("vrd_depth_ros.tools.benchmark.long_bag", run_name="__main__", alter_sys=True)
