"""The mark that a command leaves beside what it wrote, by which it knows that output again."""

import hashlib
from pathlib import Path

from vrd_depth_ros.core.files import write_atomically

_SUFFIX = ".vrd_depth"


def leave_mark(output: Path) -> None:
    """Record the checksum of a finished file, or of each file in a finished folder."""
    lines = map(_entry, _files(output))
    write_atomically(_mark_of(output), "".join(lines).encode())


def foreign_files(output: Path) -> list[Path]:
    """Return what is at or in `output` that we did not write, or that has been edited since."""
    mark = _mark_of(output)
    known = set(mark.read_text(errors="replace").splitlines(True)) if mark.is_file() else set()
    return [
        file for file in _files(output) if not (known and file.is_file() and _entry(file) in known)
    ]


def _mark_of(output: Path) -> Path:
    return output / _SUFFIX if output.is_dir() else output.with_name(f".{output.name}{_SUFFIX}")


def _files(output: Path) -> list[Path]:
    return sorted(set(output.iterdir()) - {_mark_of(output)}) if output.is_dir() else [output]


def _entry(file: Path) -> str:
    checksum = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum.update(block)
    return f"{checksum.hexdigest()}  {file.name!a}\n"
