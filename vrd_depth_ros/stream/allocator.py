"""The C library's allocator, set up for a process that handles large images."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_OPTIONS = {_TRIM_THRESHOLD: 128 << 20, _MMAP_THRESHOLD: 32 << 20, _ARENA_MAX: 1}


def reuse_large_blocks() -> None:
    """Let each frame use the memory that the last one freed, whichever thread freed it.

    By default glibc gives each thread a heap of its own, and returns large blocks to the kernel,
    which must then clear and map them again page by page. This changes the whole process, so only
    our own programs call it, before they start threads. A user's own settings are left alone.
    """
    chosen = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not chosen:
        for option, value in _OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
