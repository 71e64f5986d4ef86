"""The files that hold a bag's messages: MCAP, SQLite and ROS 1, read in bounded memory.

rosbags reads the ROS 1 format. Its ROS 2 readers refuse or skip what the mcap tools and some of
rosbag2's options write, and unpack without a limit, so those two formats are read here.
"""

import bz2
import gzip
import heapq
import io
import sqlite3
import struct
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import lz4.frame  # type: ignore[import-untyped]
from rosbags import rosbag1

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 256 << 20
"""Of one message or chunk, unpacked. An RGBA image of 50 megapixels fits."""
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CODECS: dict[bytes, Any] = {
    ZSTD_MAGIC: zstd,
    b"\x04\x22\x4d\x18": lz4.frame,
    b"BZh": bz2,
    b"\x1f\x8b\x08": gzip,
}
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(3, 8)
_RUN_BYTES = 1 << 20
_MAX_RECORDS = 500_000
_MAX_RATIO = 1000
_MAX_TEXT = 1 << 16

Rows = Iterator[tuple[int, int, bytes]]
"""Messages in the order of recording, each as its channel's id, its time and its bytes."""


class Channel(NamedTuple):
    """One topic of one file."""

    topic: str
    type: str
    encoding: str
    """How messages are serialised, such as `cdr` or `ros1`."""
    definition: str = ""
    idl: bool = False


class Storage(Protocol):
    """One open file. Damage raises whatever its parser does."""

    channels: dict[int, Channel]
    counts: Counter[int]

    def rows(self, ids: Collection[int]) -> Rows:
        """Yield the messages of some channels."""

    def close(self) -> None:
        """Release the file."""


class TooLargeError(ValueError):
    """Sound or not, more than is read; the message has the fix."""

    def __init__(self, cause: str = "") -> None:
        usual = f"it has a message or chunk of over {MAX_BYTES >> 20} MiB. Record smaller ones"
        super().__init__(cause or usual)


@contextmanager
def unpacked_file(file: Path) -> Iterator[Path]:
    """Yield a temporary copy of a .zstd file, unpacked."""
    limit = max(MAX_BYTES, _MAX_RATIO * file.stat().st_size)
    with zstd.open(file) as packed, tempfile.NamedTemporaryFile() as plain:
        while plain.write(packed.read(1 << 20)):
            if plain.tell() > limit:
                raise TooLargeError(
                    f"it unpacks to over {_MAX_RATIO} times its size. If it should, run `zstd -d`"
                )
        plain.flush()
        yield Path(plain.name)


def unpack(data: bytes) -> bytes:
    """Return data unpacked if it is zstd, LZ4, bzip2 or gzip, and else as it is."""
    for magic, codec in _CODECS.items():
        if data.startswith(magic):
            with codec.open(io.BytesIO(data)) as stream:
                data = stream.read(MAX_BYTES + 1)
            break
    if len(data) > MAX_BYTES:
        raise TooLargeError
    return data


class Ros1File:
    """A ROS 1 bag."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:  # rosbags would read a first line of any length.
            if file.read(len(_ROS1_MAGIC)) != _ROS1_MAGIC:
                raise ValueError("its magic is invalid, so it is no ROS 1 bag of version 2.0")
        self._reader = reader = rosbag1.Reader(path)
        reader.open()
        self.close = reader.close
        for place, chunk in reader.chunks.items():
            reader.chunks[place] = chunk._replace(decompressor=unpack)
        found = reader.connections
        self.channels = {c.id: Channel(c.topic, c.msgtype, "ros1", c.msgdef.data) for c in found}
        self.counts = Counter({each.id: each.msgcount for each in found})

    def rows(self, ids: Collection[int]) -> Rows:
        """Yield the messages of some channels."""
        if any(chunk.datasize > MAX_BYTES for chunk in self._reader.chunks.values()):
            raise TooLargeError
        chosen = [each for each in self._reader.connections if each.id in ids]
        return ((each.id, time_ns, raw) for each, time_ns, raw in self._reader.messages(chosen))


class SqliteFile:
    """A .db3 of any of rosbag2's schemas, with what a recorder left in its write-ahead log."""

    def __init__(self, path: Path) -> None:
        mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
        self.close, ask = self._database.close, self._database.execute
        tables = {name for (name,) in ask("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not {"topics", "messages"} <= tables:
            raise ValueError("it lacks rosbag2's tables")
        texts = {}
        if "message_definitions" in tables:
            rows = ask(
                "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
            )
            texts = {name: (text, "idl" in encoding) for name, encoding, text in rows}
        topics = ask("SELECT id, name, type, serialization_format FROM topics")
        self.channels = {row[0]: Channel(*row[1:], *texts.get(row[2], ())) for row in topics}
        self.counts = Counter(dict(ask("SELECT topic_id, count(*) FROM messages GROUP BY 1")))

    def rows(self, ids: Collection[int]) -> Rows:
        """Yield the messages of some channels."""
        for channel, time_ns, raw in self._database.execute(
            f"SELECT topic_id, timestamp, CASE WHEN length(data) <= {MAX_BYTES} THEN data END "
            f"FROM messages WHERE topic_id IN ({','.join('?' * len(ids))}) ORDER BY timestamp, id",
            list(ids),
        ):
            if raw is None:
                raise TooLargeError
            yield channel, time_ns, raw


@dataclass(slots=True)
class _Block:
    """A chunk's records, or a run of messages outside any chunk."""

    time_ns: int
    """That of its earliest message."""
    start: int
    end: int
    packed: bool = False
    crc: int = 0
    channels: int = 0
    """A bit for each channel that it holds."""


class McapFile:
    """An .mcap of any profile, with or without chunks, message indexes and a summary."""

    def __init__(self, path: Path) -> None:
        self._file = file = path.open("rb")
        self.close = file.close
        self.channels: dict[int, Channel] = {}
        self.counts: Counter[int] = Counter()
        self._declared: dict[int, tuple[int, str, str]] = {}
        self._schemas: dict[int, tuple[str, str, bool]] = {}
        self._blocks: list[_Block] = []
        try:
            self._index(max(path.stat().st_size - len(_MCAP_MAGIC), 0))
        except BaseException:
            file.close()
            raise

    def rows(self, ids: Collection[int]) -> Rows:
        """Yield the messages of some channels, merging the blocks whose times overlap."""
        wanted = sum(1 << each for each in ids)
        chosen = [(b.time_ns, n) for n, b in enumerate(self._blocks) if b.channels & wanted]
        # An entry with no channel stands for a block that has not been opened.
        heap = sorted((time_ns, number, 0, 0, -1) for time_ns, number in chosen)
        load = lru_cache(maxsize=2)(self._read_block)
        while heap:
            time_ns, number, start, end, channel = heapq.heappop(heap)
            data = load(number)
            if channel >= 0:
                yield channel, time_ns, data[start + 22 : end]
                continue
            for kind, start, end in _chunk_records(io.BytesIO(data), len(data)):
                if kind == _MESSAGE:
                    channel, _, time_ns = struct.unpack_from("<HIQ", data, start)
                    if channel in ids:
                        heapq.heappush(heap, (time_ns, number, start, end, channel))

    def _index(self, size: int) -> None:
        """Walk the records; open only the chunks that the records around them do not describe."""
        file, blocks, run = self._file, self._blocks, None
        for place, cause in ((0, "it is no MCAP file"), (size, "its end is missing")):
            file.seek(place)
            if file.read(len(_MCAP_MAGIC)) != _MCAP_MAGIC:
                raise ValueError(cause)
        for kind, start, end in _records(file, len(_MCAP_MAGIC), size):
            if kind == _CHUNK:
                time_ns, _, unpacked, crc = struct.unpack("<QQQI", file.read(28))
                packed, (length,) = bool(_text(file)), struct.unpack("<Q", file.read(8))
                if max(unpacked, length) > MAX_BYTES:
                    raise TooLargeError
                blocks.append(_Block(time_ns, file.tell(), file.tell() + length, packed, crc))
                run = None
            elif kind == _MESSAGE_INDEX:
                channel, length = struct.unpack("<HI", file.read(6))
                self.counts[channel] += length // 16
                blocks[-1].channels |= bool(length) << channel
            elif kind == _MESSAGE:
                if run is None or end - run.start > _RUN_BYTES:
                    blocks.append(run := _Block(2**64, start - 9, end))
                run.end = end
                self._count(file, run)
            else:
                self._declare(file, kind)
        for number, block in enumerate(blocks):
            uncounted = not block.channels
            if uncounted or not self._all_declared():
                chunk = io.BytesIO(data := self._read_block(number))
                for kind, _, _ in _chunk_records(chunk, len(data)):
                    if kind == _MESSAGE and uncounted:
                        self._count(chunk, block)
                    self._declare(chunk, kind)
        for key, (schema, topic, encoding) in self._declared.items():
            name, definition, idl = self._schemas.get(schema, ("no type", "", False))
            self.channels[key] = Channel(topic, name, encoding, definition, idl)

    def _all_declared(self) -> bool:
        schemas = {schema for schema, _, _ in self._declared.values()} - {0}
        return (+self.counts).keys() <= self._declared.keys() and schemas <= self._schemas.keys()

    def _count(self, record: BinaryIO, block: _Block) -> None:
        channel, _, time_ns = struct.unpack("<HIQ", record.read(14))
        self.counts[channel] += 1
        block.channels |= 1 << channel
        block.time_ns = min(block.time_ns, time_ns)

    def _declare(self, record: BinaryIO, kind: int) -> None:
        if kind == _SCHEMA:
            (key,) = struct.unpack("<H", record.read(2))
            name, encoding, definition = _text(record), _text(record), _text(record)
            self._schemas[key] = (name, definition, "idl" in encoding)
        elif kind == _CHANNEL:
            key, schema = struct.unpack("<HH", record.read(4))
            self._declared[key] = (schema, _text(record), _text(record))

    def _read_block(self, number: int) -> bytes:
        block = self._blocks[number]
        if block.end - block.start > MAX_BYTES:
            raise TooLargeError
        self._file.seek(block.start)
        data = self._file.read(block.end - block.start)
        if block.packed and not data.startswith(tuple(_CODECS)):
            raise ValueError("a chunk is neither zstd nor LZ4")
        data = unpack(data) if block.packed else data
        if block.crc and zlib.crc32(data) != block.crc:
            raise ValueError("a chunk fails its checksum")
        return data


def _records(stream: BinaryIO, place: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield each MCAP record's kind and the bounds of its content, with the stream at its start."""
    while place < end:
        stream.seek(place)
        kind, length = struct.unpack("<BQ", stream.read(9))
        place += 9 + length
        if not (kind and length) or place > end:
            raise ValueError("a record is broken")
        yield kind, place - length, place
        if stream.tell() > place:
            raise ValueError("a record overruns its length")


def _chunk_records(chunk: BinaryIO, size: int) -> Iterator[tuple[int, int, int]]:
    for number, record in enumerate(_records(chunk, 0, size)):
        if number == _MAX_RECORDS:
            raise TooLargeError(
                f"a chunk has over {_MAX_RECORDS} records. Make smaller ones with `mcap compress`"
            )
        yield record


def _text(record: BinaryIO) -> str:
    """Read a string, cut off beyond the size of any definition that is used."""
    (length,) = struct.unpack("<I", record.read(4))
    text = record.read(min(length, _MAX_TEXT))
    record.seek(length - len(text), io.SEEK_CUR)
    return text.decode(errors="replace")
