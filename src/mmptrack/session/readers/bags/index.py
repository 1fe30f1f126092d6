"""Where one file's messages lie, and when each picture was taken."""

import logging
import re
import struct
from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError, explained
from mmptrack.session.fields import MAX_CAMERAS, MAX_PICTURES
from mmptrack.session.readers.bags.compression import ZSTD_START, unpacking
from mmptrack.session.readers.bags.container import BagDamage, Channel, Container, Message
from mmptrack.session.readers.bags.database import Database
from mmptrack.session.readers.bags.records import Mcap, Ros1Bag
from mmptrack.session.readers.decoding import DamagedPicture
from mmptrack.session.readers.index_cache import cached_index

PICTURE_TYPES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CHANNEL, LOG_NS, STAMP_NS, BLOCK, OFFSET, SIZE = range(6)
"""The columns of `FileIndex.rows`. A stamp is 0 where there is none."""

MAX_TOPICS = 4096
_MAX_NAME = 256
_FIRST_MESSAGES = 500  # that are kept of a topic without pictures: descriptions come first, or repeat
_CONTAINERS = (Ros1Bag, Mcap, Database)
_REALSENSE_METADATA = re.compile(r"/device_\d+/sensor_\d+/(Depth|Color)_\d+/image/metadata")
_REALSENSE_STAMP = re.compile(rb"(?<![ \w])timestamp=(\d{1,13})\.?(\d{0,6})")
_SLOW_BYTES = 2**32

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FileIndex:
    container: Container
    channels: list[Channel]  # each key is its place here
    rows: NDArray[np.int64]
    damage: list[BagDamage]


def index_file(path: Path) -> FileIndex:
    with explained():
        status = path.stat()
        return _index(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=MAX_CAMERAS)
def _index(path: Path, *version: int) -> FileIndex:
    container = _container(path)
    walk = cache(partial(_walk, container))
    rows = cached_index(path, "bag rows", lambda: walk()[0])
    channels = cached_index(path, "bag channels", lambda: walk()[1])
    damage = cached_index(path, "bag damage", lambda: walk()[2])
    return FileIndex(
        container,
        [Channel(key, *texts) for key, texts in enumerate(channels.tolist())],
        rows,
        [BagDamage(cause, int(lost_bytes)) for cause, lost_bytes in damage.tolist()],
    )


def _container(path: Path) -> Container:
    """By its first bytes: the RealSense SDK writes its own format under any name."""
    with path.open("rb") as file:
        start = file.read(16)
    for kind in _CONTAINERS:
        if start.startswith(kind.start):
            return kind(path)
    if start.startswith(ZSTD_START):
        raise MmptrackError(
            f"{path} is compressed as a whole, so it cannot be read in place. Unpack it with `zstd -d`."
        )
    if start.startswith((b"#ROSBAG V1", b"#ROSRECORD")):
        raise MmptrackError(f"{path} is a bag of version 1. Convert it with `rosbag fix`.")
    fault = "does not begin as a ROS 1 bag, an SQLite database or an MCAP file does" if start else "is empty"
    raise MmptrackError(f"{path} {fault}. Copy it from the recorder again, or move it away.")


def _walk(container: Container) -> tuple[NDArray[np.int64], NDArray[np.str_], NDArray[np.str_]]:
    """The rows, the channels and the damage, as arrays that can be cached."""
    if container.path.stat().st_size > _SLOW_BYTES:
        log.info("Indexing %s. Later commands reuse the index.", container.path)
    channels: dict[int, Channel] = {}
    rows, damage, unknown = _list_messages(container, channels)
    if unknown & channels.keys():  # their first mention was lost, and the file's end repeats it
        rows, damage, _ = _list_messages(container, channels)
    texts = [channel[1:] for channel in channels.values()]
    return np.frombuffer(rows, np.int64).reshape(-1, 6), np.array(texts, str), np.array(damage, str)


def _list_messages(container: Container, channels: dict[int, Channel]) -> tuple[array, list[BagDamage], set[int]]:
    """Adds to `channels`, where each one's own key is its number. Also gives the keys of messages that had none."""
    rows, damage = array("q"), []
    unknown: set[int] = set()
    counts: Counter[int] = Counter()
    stampers = {key: _stamper(channel) for key, channel in channels.items()}
    for record in container.walk():
        if isinstance(record, Message):
            if record.key not in channels:
                if len(unknown) < MAX_TOPICS:
                    unknown.add(record.key)
            elif (stamper := stampers[record.key]) or counts[record.key] < _FIRST_MESSAGES:
                counts[record.key] += 1
                try:
                    stamp_ns = stamper(record) if stamper else 0
                except (DamagedPicture, struct.error):
                    stamp_ns = 0
                rows.extend((channels[record.key].key, record.log_ns, stamp_ns, *record[2:5]))
                if len(rows) > 6 * MAX_PICTURES:
                    raise MmptrackError(f"{container.path} is over the limit of {MAX_PICTURES:,} pictures. Split it.")
        elif isinstance(record, BagDamage):
            damage.append(record)
        elif record.key not in channels:
            if len(channels) == MAX_TOPICS:
                raise MmptrackError(f"{container.path} is over the limit of {MAX_TOPICS:,} topics. Filter it.")
            channels[record.key] = Channel(len(channels), *(text[:_MAX_NAME] for text in record[1:]))
            stampers[record.key] = _stamper(record)
    return rows, damage, unknown


def _stamper(channel: Channel) -> Callable[[Message], int] | None:
    """For the topics of which every message is needed."""
    if channel.type in PICTURE_TYPES:
        return _ros1_stamp_ns if channel.encoding == "ros1" else _cdr_stamp_ns
    return _realsense_stamp_ns if channel.encoding == "cdr" and _REALSENSE_METADATA.fullmatch(channel.topic) else None


def _ros1_stamp_ns(message: Message) -> int:
    seconds, nanoseconds = struct.unpack("<4xII", message.read(message.offset, 12))
    return seconds * 10**9 + nanoseconds


def _cdr_stamp_ns(message: Message) -> int:
    start = _cdr_start(message, 12)
    seconds, nanoseconds = struct.unpack("<4xiI" if start[1:2] == b"\1" else ">4xiI", start)
    return seconds * 10**9 + nanoseconds


def _realsense_stamp_ns(message: Message) -> int:
    """In a database, the SDK keeps a frame's own time only in its metadata, in milliseconds."""
    found = _REALSENSE_STAMP.search(_cdr_start(message, 4096))
    return int(found[1] + found[2].ljust(6, b"0")) % 2**63 if found else 0


def _cdr_start(message: Message, count: int) -> bytes:
    start = message.read(message.offset, min(count, message.size))
    if start.startswith(ZSTD_START):
        return unpacking("zstd", message.read, message.offset, message.size)(0, count)
    return start
