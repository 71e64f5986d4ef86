"""The command `python -m vrd_depth_ros.nodes.soak`, whose code is in `tools`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("vrd_depth_ros.tools.soak", run_name="__main__", alter_sys=True)
