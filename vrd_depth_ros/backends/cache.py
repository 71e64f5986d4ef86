"""Derived files, made once however many processes ask, and never seen half written."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.core.files import cache_dir

INDEX = "contents.json"
FORMAT_VERSION = 1
BUDGET_BYTES = 4_000_000_000
"""For each kind of entry. Beyond it, those that have gone unused longest are deleted."""
GRACE_SECONDS = 3600

T = TypeVar("T")
_LOG = logging.getLogger(__name__)


def digest(*parts: object, files: Iterable[Path] = ()) -> str:
    """Return the SHA-256 of some JSON values and of the contents of some files."""
    state = hashlib.sha256(json.dumps(parts, sort_keys=True).encode() if parts else b"")
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                state.update(block)
    return state.hexdigest()


@dataclass(frozen=True)
class Entry:
    """A folder of derived files, in the cache or in an exported bundle."""

    folder: Path
    source: str
    """The digest of what the files were made from."""
    hashes: dict[str, str]
    """By file name."""

    def checked(self, name: str) -> Path:
        """Return a file's path, once its contents have proved to be what was written."""
        path = self.folder / name
        if not path.is_file() or digest(files=[path]) != self.hashes[name]:
            raise BackendError(
                f"{path} is damaged or gone. If it is part of a bundle, copy that again; if it is "
                "in the cache, delete its folder and start again."
            )
        return path


def read_entry(folder: Path) -> Entry:
    """Open a folder of derived files; a missing or truncated one is an error."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise ValueError("a later release of vrd_depth_ros wrote it")
        for name, file in index["files"].items():
            if (size := (folder / name).stat().st_size) != file["size"]:
                raise ValueError(f"{name} has {size} bytes instead of {file['size']}")
        return Entry(folder, index["source"], {n: f["sha256"] for n, f in index["files"].items()})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BackendError(
            f"{folder} cannot be used: {error}. Copy the bundle again, or make it anew with "
            "`vrd-depth export`."
        ) from error


def cached(
    kind: str, key: str, make: Callable[[Path], None], source: str = "", renew: bool = False
) -> Entry:
    """Return the entry for a key; if it is missing or damaged, `make` fills a folder first."""
    folder = cache_dir() / kind / key[:24]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            if not renew:
                with suppress(BackendError):
                    entry = read_entry(folder)
                    folder.touch()
                    return entry
            write_entry(folder, make, source or key)
            _remove_unused(folder.parent)
            return read_entry(folder)
    except OSError as error:
        raise BackendError(
            f"Cannot write to the cache in {folder.parent}: {error}. Make room there, or set "
            "VRD_DEPTH_CACHE to a writable folder."
        ) from error


def load_or_renew(build: Callable[[bool], Entry], load: Callable[[Entry], T]) -> T:
    """Load what `build(renew)` gives; if that fails, have it made anew and try once more."""
    entry = build(False)
    try:
        return load(entry)
    except BackendError as error:
        _LOG.warning("Building again what the cache held. %s", error)
        return load(build(True))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        _LOG.warning("Waiting for another process, which is making %s.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_entry(folder: Path, make: Callable[[Path], None], source: str) -> None:
    """Replace a folder by what `make` writes and its index, completely or not at all."""
    staging = folder.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        make(staging)
        files = {
            path.name: {"size": path.stat().st_size, "sha256": digest(files=[path])}
            for path in sorted(staging.iterdir())
        }
        index = {"format_version": FORMAT_VERSION, "source": source, "files": files}
        (staging / INDEX).write_text(json.dumps(index, indent=2))
        shutil.rmtree(folder, ignore_errors=True)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _remove_unused(parent: Path) -> None:
    """Delete the entries of old weights and old library versions, but none in recent use."""
    entries = []
    for index in parent.glob(f"*/{INDEX}"):
        with suppress(OSError):
            size = sum(path.stat().st_size for path in index.parent.iterdir())
            entries.append((index.parent.stat().st_mtime, size, index.parent))
    total = 0
    for used, size, folder in sorted(entries, reverse=True):
        total += size
        if total > BUDGET_BYTES and used < time.time() - GRACE_SECONDS:
            with suppress(OSError), FileLock(folder.with_suffix(".lock"), timeout=0):
                shutil.rmtree(folder)
