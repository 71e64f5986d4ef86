"""The one loader of text, JSON and YAML, which refuses what is too large or too deeply nested.

Each function takes the most bytes that its kind of file may have. Use them inside `located`.
"""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from vrd_depth_ros.core.errors import InputError, VrdDepthError

MEGABYTE = 1 << 20
_MAX_DEPTH = 32
_BYTES_PER_VALUE = 12
"""A small value takes far more memory than text, so a file's limit bounds their number too."""
_TOO_MANY = "it holds far more values than such a file has; check that it is the right file"
FAULTS = (
    *(VrdDepthError, OSError, EOFError, ValueError, TypeError),
    *(OverflowError, RecursionError, SyntaxError, csv.Error, msgspec.MsgspecError),
)

T = TypeVar("T")


@contextmanager
def located(place: str, fix: str = "", kind: type[VrdDepthError] = InputError) -> Iterator[None]:
    """Turn whatever is wrong with a file or record into an error of this kind that says where."""
    try:
        yield
    except FAULTS as error:
        raise kind(f"{place}: {str(error).rstrip('.')}. {fix}".rstrip()) from error


def read_bytes(path: Path, limit: int = MEGABYTE) -> bytes:
    """Return a file's content."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    _check_length(data, limit)
    return data


def read_text(path: Path, limit: int = MEGABYTE) -> str:
    """Return a UTF-8 file's text."""
    return read_bytes(path, limit).decode("utf-8-sig")


def parse_json(data: bytes | str, limit: int = MEGABYTE, lower_keys: bool = False) -> Any:
    """Return a document as lists and dictionaries. NaN, which Python writes, is accepted."""
    _check_length(data, limit)
    raw = data.encode() if isinstance(data, str) else data
    if sum(map(raw.count, b",[{")) > limit // _BYTES_PER_VALUE:
        raise ValueError(_TOO_MANY)
    try:
        return json.loads(data, object_hook=with_lower_keys if lower_keys else None)
    except RecursionError:
        raise ValueError("it is nested too deeply; check that it is the right file") from None
    except json.JSONDecodeError as error:
        raise ValueError(
            f"this is not plain JSON, which has no comments or trailing commas ({error})"
        ) from error


def parse_yaml(data: bytes, limit: int = MEGABYTE, first: bool = False) -> Any:
    """Return the only document, or the `first`. Scalars stay text, so `no` and `on` are names."""
    try:
        _check_events(data, limit // _BYTES_PER_VALUE)
        return next(yaml.load_all(data, _Loader), None) if first else yaml.load(data, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"this is not valid YAML: {' '.join(str(error).split())}") from error


def typed(document: object, kind: type[T]) -> T:
    """Return a parsed document as a type. Unknown keys are ignored, and "1" serves as 1."""
    return msgspec.convert(document, kind, strict=False)


def read_large_json(path: Path, kind: type[T], limit: int) -> T:
    """Return a program's JSON file as a type, in one pass that stops at the first misfit."""
    return msgspec.json.decode(read_text(path, limit), type=kind, strict=False)


def with_lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record whose keys may have been typed in any letter case."""
    return {key.strip().lower(): value for key, value in record.items()}


def _check_length(data: bytes | str, limit: int) -> None:
    if len(data) > limit:
        raise ValueError(f"it is over {limit / MEGABYTE:g} MB long, the limit for its kind")


def _check_events(data: bytes, most: int) -> None:
    """Measure YAML with its aliases written out, before anything is built."""
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _BYTES_PER_VALUE
            total += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > _MAX_DEPTH:
            raise ValueError("it is nested too deeply; check that it is the right file")
        if total > most:
            raise ValueError(f"with its aliases written out, {_TOO_MANY}")


class _Loader(yaml.CBaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if mapping[key.value] != self.construct_object(value):
                raise ValueError(f"{key.value!r:.60} is given twice; keep one")
        return mapping
