"""Errors, arrays, time and files: what every layer uses."""
