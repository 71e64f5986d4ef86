"""Where derived files live, and how they are written."""

import glob
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path


def cache_dir() -> Path:
    """Return the folder for exported graphs, engines and cached features."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("VRD_DEPTH_CACHE") or home / "vrd_depth_ros").expanduser()


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that a reader, or a kill, never meets half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove what `write_atomically` left when it was killed. A recent file may be in use."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > 60:
                partial.unlink()
