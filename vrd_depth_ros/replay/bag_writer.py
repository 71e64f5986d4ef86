"""Writing bags that `ros2 bag play`, from Humble on, and Foxglove read."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from vrd_depth_ros.messages.definitions import typestore
from vrd_depth_ros.replay.errors import ReplayError

# Version 9 turns the QoS from a string into a list of names, which Humble cannot parse.
METADATA_VERSION: Final = 8
_INFINITE = QosTime(9_223_372_036, 854_775_807)
_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=10,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.VOLATILE,
    deadline=_INFINITE,
    lifespan=_INFINITE,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_INFINITE,
    avoid_ros_namespace_conventions=False,
)


def check_storage(storage: str, path: Path) -> StoragePlugin:
    """Return the storage of this name, if it can write to this path."""
    if storage.upper() not in StoragePlugin.__members__:
        raise ReplayError(f"--storage {storage} is not known. Choose mcap or sqlite3.")
    plugin = StoragePlugin[storage.upper()]
    # rosbags hands SQLite the path as a URI, so these would make it write to another file.
    found = re.search(r"[?#]|%[0-9A-Fa-f]{2}", str(path.resolve()))
    if found and plugin == StoragePlugin.SQLITE3:
        raise ReplayError(f"An SQLite bag cannot have {found[0]!r} in its path, {path}. Rename it.")
    return plugin


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(error) from error


class BagWriter:
    """A bag in an empty folder, which is complete once closed. It fails with OSError."""

    def __init__(
        self, path: Path, storage: str = "mcap", notes: Mapping[str, str] | None = None
    ) -> None:
        plugin = check_storage(storage, path)
        if path.is_dir():
            path.rmdir()
        self._writer = Writer(path.resolve(), version=METADATA_VERSION, storage_plugin=plugin)
        for key, value in (notes or {}).items():
            self._writer.set_custom_data(key, value)
        with _as_os_error():
            self._writer.open()
        self._connections: dict[str, Connection] = {}

    @_as_os_error()
    def write(self, topic: str, time_ns: int, message: Any) -> None:
        """Add a message of `make_message`; a topic's first one brings its definition and QoS."""
        type_name = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=typestore(), offered_qos_profiles=[_QOS]
            )
        raw = typestore().serialize_cdr(message, type_name)
        self._writer.write(self._connections[topic], time_ns, raw)

    @_as_os_error()
    def close(self) -> None:
        """Write the index and the metadata."""
        self._writer.close()
