"""The documented command names of `tools.benchmark`."""
