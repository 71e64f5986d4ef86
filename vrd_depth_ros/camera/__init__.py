"""A camera and what it sends: intrinsics, frames, sensor depth and its place in the tf tree."""
