"""Keeping outputs off files that somebody wants."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from vrd_depth_ros.core.marks import foreign_files
from vrd_depth_ros.replay.errors import ReplayError

_BAG_FILE = re.compile(r"metadata\.yaml|.+\.(mcap|db3)(\.zstd|-wal|-shm|-journal)?")
_FOLDERS = ("--out", "--pictures")


def check_destinations(
    outputs: Mapping[str, Path], inputs: Sequence[Path], overwrite: bool
) -> None:
    """Refuse, before any work, an output (by option) that would destroy something."""
    taken = {path.resolve(): f"the input {path}" for path in inputs}
    for option, path in outputs.items():
        target = path.resolve()
        for other, name in taken.items():
            if other.is_relative_to(target) or _holds(other, target):
                raise ReplayError(f"{option} {path} would overwrite {name}. Choose another path.")
        taken[target] = f"the output of {option}"
        with writing(path):
            _check(option, path, overwrite)


def clear_folder(path: Path) -> None:
    """Remove a folder that `check_destinations` has passed, if it exists."""
    if path.is_dir():
        for file in path.iterdir():
            file.unlink()
        path.resolve().rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file when the system refuses to write it."""
    try:
        yield
    except OSError as error:
        raise ReplayError(
            f"Cannot write {path}: {error}. Free some space, or choose another path."
        ) from error


def _holds(bag: Path, target: Path) -> bool:
    return target.parent == bag and bool(_BAG_FILE.fullmatch(target.name))


def _check(option: str, path: Path, overwrite: bool) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.unlink()
        return
    if path.is_dir() != (option in _FOLDERS):
        kind = "folder" if option in _FOLDERS else "file"
        raise ReplayError(f"{option} writes a {kind}, and {path} is not one. Choose another path.")
    if not (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        return
    if foreign := foreign_files(path):
        what = f"{path} holds {foreign[0].name}, which" if path.is_dir() else str(path)
        raise ReplayError(
            f"{what} was not written by vrd-depth, or has been changed since, so it is never "
            "replaced. Choose another path."
        )
    if not overwrite:
        raise ReplayError(f"{path} exists. Choose another path, or give --overwrite to replace it.")
