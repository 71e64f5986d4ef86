"""Reading a bag in any of the shapes that people have them in."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, dropwhile, takewhile
from operator import not_
from pathlib import Path
from typing import Any

import yaml

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.replay.bag_storage import (
    McapFile,
    Ros1File,
    SqliteFile,
    Storage,
    TooLargeError,
    unpacked_file,
)
from vrd_depth_ros.replay.bag_types import Decoder, decoder_for, type_of
from vrd_depth_ros.replay.errors import ReplayError

METADATA = "metadata.yaml"
_STORAGES: dict[str, Callable[[Path], Storage]] = {
    ".mcap": McapFile,
    ".db3": SqliteFile,
    ".bag": Ros1File,
}
_MAX_METADATA_BYTES = 4 << 20
_MAX_METADATA_DEPTH = 32
_REPAIRS = (
    "If the recording was cut short, repair it with `mcap recover` (.mcap), "
    "`ros2 bag reindex` (a folder) or `rosbag reindex` (.bag)."
)


@dataclass(frozen=True)
class Topic:
    """A topic that has messages."""

    name: str
    type: str
    count: int


@dataclass(frozen=True)
class Record:
    """One message, still as bytes."""

    topic: str
    time_ns: int
    """When it was recorded."""
    raw: bytes
    decoder: Decoder

    def message(self) -> Any:
        """Decode it, or raise InputError."""
        return self.decoder(self.raw)


class Bag:
    """An open recording, or several that were made side by side, each as its files in order."""

    def __init__(self, path: Path, recordings: Collection[list[Storage]]) -> None:
        self.path = path
        self._recordings = recordings
        self._decoder = cache(decoder_for)
        counts: Counter[tuple[str, str]] = Counter()
        for part in chain.from_iterable(recordings):
            for key, channel in part.channels.items():
                counts[channel.topic, type_of(channel)] += part.counts[key]
        # Where two types were published under one name, the commoner one stays.
        rising = sorted((+counts).items(), key=lambda row: (row[0][0], row[1]))
        self.topics = {name: Topic(name, kind, count) for (name, kind), count in rising}

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of some topics in the order of recording."""
        wanted = {(name, self.topics[name].type) for name in topics}
        streams = [self._records(parts, wanted) for parts in self._recordings]
        return heapq.merge(*streams, key=lambda record: record.time_ns)

    def _records(self, parts: list[Storage], wanted: set[tuple[str, str]]) -> Iterator[Record]:
        for part in parts:
            chosen = {
                key: (channel.topic, self._decoder(channel))
                for key, channel in part.channels.items()
                if (channel.topic, type_of(channel)) in wanted
            }
            with _reading(self.path):
                for key, time_ns, raw in part.rows(chosen) if chosen else ():
                    topic, decoder = chosen[key]
                    yield Record(topic, time_ns, raw, decoder)

    def note(self, key: str) -> str:
        """Return a value that `BagWriter` noted in the metadata, or ""."""
        metadata = self.path / METADATA
        with _reading(metadata):
            return next(_following(metadata, key), "") if metadata.is_file() else ""

    def first(self, topic: str) -> Any:
        """Return a topic's first sound message."""
        for record in self.records([topic]):
            try:
                return record.message()
            except InputError as error:
                cause = error
        raise ReplayError(f"No message on {topic} can be read. {cause}")


def is_bag(path: Path) -> bool:
    """Tell whether a path is meant as a bag."""
    return path.is_dir() or path.name == METADATA or _suffix(path) in _STORAGES


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a ROS 2 bag's folder, a bare .mcap, .db3 or ROS 1 .bag file, or a folder of those."""
    path = path.parent if path.name == METADATA else path
    with ExitStack() as stack:
        recordings: dict[str, list[Storage]] = {}
        for file in _files(path):
            # The names of a split recording's files differ only in their numbers.
            parts = recordings.setdefault(re.sub(r"\d+|\.zstd$", "", file.name), [])
            with _reading(file):
                plain = stack.enter_context(unpacked_file(file)) if file.suffix == ".zstd" else file
                parts.append(stack.enter_context(closing(_STORAGES[_suffix(file)](plain))))
        yield Bag(path, recordings.values())


def _suffix(file: Path) -> str:
    return Path(file.name.removesuffix(".zstd")).suffix


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise ReplayError(f"{path} does not exist. Name a bag's folder or file.")
    if (path / METADATA).is_file():
        with _reading(path / METADATA):
            names = _following(path / METADATA, "relative_file_paths")
            files = [path / Path(name).name for name in names]
            if not files:
                raise ValueError("it lists no relative_file_paths")
        # Somebody may have unpacked a file since.
        files = [f.with_suffix("") if f.suffix == ".zstd" and not f.exists() else f for f in files]
        if missing := [file.name for file in files if not file.is_file()]:
            raise ReplayError(
                f"{path} lacks {missing[0]}, which its {METADATA} lists. Copy the whole bag, or "
                "name one of its files."
            )
    else:
        files = list(filter(Path.is_file, path.glob("[!.]*") if path.is_dir() else [path]))
        files = [f for f in files if not (f.suffix == ".zstd" and f.with_suffix("") in files)]
        files.sort(key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))
    if found := [file for file in files if _suffix(file) in _STORAGES]:
        return found
    raise ReplayError(
        f"{path} is not a bag. Name a file that ends in {', '.join(_STORAGES)}, or their folder."
    )


def _following(metadata: Path, key: str) -> Iterator[str]:
    """Yield the plain values after a key. No document is built, so aliases cost nothing."""
    if metadata.stat().st_size > _MAX_METADATA_BYTES:
        raise ValueError(f"it is over {_MAX_METADATA_BYTES >> 20} MiB")
    events, depth = yaml.parse(metadata.read_bytes(), yaml.CBaseLoader), 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_METADATA_DEPTH:
            raise ValueError("it is nested too deeply")
        if getattr(event, "value", "") == key:
            values = (getattr(each, "value", "") for each in events)
            yield from takewhile(bool, dropwhile(not_, values))
            return


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ReplayError:
        raise
    # A damaged file fails in SQLite, a decompressor or struct, each with errors of its own.
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        fix = "" if isinstance(error, TooLargeError) else _REPAIRS
        if isinstance(error, OSError) and error.errno:
            fix = "Check its permissions and, for a .zstd file, the space in TMPDIR."
        raise ReplayError(f"Cannot read the bag {path}: {cause:.300}. {fix}") from error
