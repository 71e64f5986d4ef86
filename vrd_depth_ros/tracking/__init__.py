"""Observations to scene graphs that are steady over time."""
