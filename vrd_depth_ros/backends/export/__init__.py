"""Bundles to ONNX graphs."""
