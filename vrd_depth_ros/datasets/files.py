"""The kinds of file that several dataset formats share."""

import csv
import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from vrd_depth_ros.camera.pictures import read_header
from vrd_depth_ros.core.documents import MEGABYTE, parse_json, read_bytes, read_text, typed
from vrd_depth_ros.datasets.errors import reading

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".gif")
MAX_BYTES = 64 * MEGABYTE
"""The limit for tables, and for Visual Genome's lists of images."""
_MAX_JSON = 16 * MEGABYTE
FINGERPRINT_BYTES = 1 << 16

T = TypeVar("T")


def read_json(path: Path, kind: type[T]) -> T:
    """Read a JSON file as a type."""
    with reading(path):
        return typed(parse_json(read_bytes(path, _MAX_JSON), _MAX_JSON), kind)


def read_table(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield ("line N", cells by lower-case heading) for the rows under the given headings."""
    with reading(path):
        lines = io.StringIO(read_text(path, MAX_BYTES), newline="")
        for delimiter in ",;\t":
            lines.seek(0)
            rows = enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
            for _, row in islice(rows, 100):
                headings = [cell.strip().lower() for cell in row]
                if set(columns) <= set(headings):
                    yield from _records(rows, headings)
                    return
        raise ValueError(f"no line has the headings {', '.join(columns)}")


def _records(
    rows: Iterator[tuple[int, list[str]]], headings: list[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells[len(headings) :]):
            raise ValueError(f"line {number} has more cells than there are headings")
        if any(cells):
            cells += [""] * (len(headings) - len(cells))
            yield f"line {number}", dict(zip(headings, cells, strict=False))


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """List a folder's visible files with these suffixes, in any letter case, sorted by name."""
    paths = sorted(folder.glob("[!.]*"))
    return [path for path in paths if path.suffix.lower() in suffixes]


def pictures_in(*folders: Path) -> dict[str, Path]:
    """Map stems to the pictures in the folders."""
    return {path.stem: path for folder in folders for path in files_in(folder, *PICTURE_SUFFIXES)}


def picture_size(path: Path, follow_exif: bool = True) -> tuple[int, int]:
    """Return a picture's width and height, by default as a viewer shows it, from its header."""
    with reading(path):
        (width, height), turned, _ = read_header(path)
    return (height, width) if turned and follow_exif else (width, height)


def fingerprint(path: Path) -> str:
    """Return a key for a file that survives renaming, from its length and its middle."""
    with reading(path), path.open("rb") as file:
        length = path.stat().st_size
        file.seek(max(0, length - FINGERPRINT_BYTES) // 2)
        digest = hashlib.sha256(str(length).encode() + file.read(FINGERPRINT_BYTES))
    return f"file/{digest.hexdigest()[:16]}"


def read_names(path: Path) -> dict[int, str]:
    """Read a JSON list of names, numbered from zero."""
    return dict(enumerate(read_json(path, list[str])))


def look_up(names: Mapping[Any, Any], number: object, what: str) -> Any:
    """Return what an id stands for, or say that it stands for nothing."""
    if number not in names:
        raise ValueError(f"there is no {what} with the id {number!r}")
    return names[number]
