"""ROS 1 bags and MCAP files. Both are a run of records, some of which are chunks of further records."""

import io
import re
import struct
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

from mmptrack.errors import explained
from mmptrack.session.readers.bags.compression import MAX_BYTES, Read, check_bytes, unpack, unpacking
from mmptrack.session.readers.bags.container import CUT_SHORT, BagDamage, Channel, Container, Message
from mmptrack.session.readers.decoding import DamagedPicture

_MAX_HEADER_BYTES = 2**20
_SEARCH_STEP_BYTES, _SEARCH_BYTES = 2**20, 2**26
_MAX_FAILURES = 8  # in a row
_LARGE_CHUNK_BYTES = 2**24
_END = -1  # in place of the next record's position, where only the index follows


class _Chunk(NamedTuple):
    codec: str
    at: int
    stored_size: int
    size: int
    crc: int = 0

    def unpacked(self, read: Read) -> bytes:
        check_bytes(max(self.size, self.stored_size))
        return unpack(self.codec, read(self.at, self.stored_size), self.size)


_Record = Channel | Message | _Chunk | None


class _Overrun(DamagedPicture):
    """A record goes on past the end of its file or chunk."""


class _Records(Container):
    chunk_mark: re.Pattern[bytes]  # by which the walk goes on after damage

    @abstractmethod
    def _parse(self, read: Read, at: int, block: int) -> tuple[_Record, int]:
        """The record there, and where the next begins. That after a plain chunk is the chunk's first."""

    def _record(self, read: Read, at: int, end: int, block: int = 0) -> tuple[_Record, int]:
        try:
            record, following = self._parse(read, at, block)
        except (ReaderError, struct.error, ValueError) as error:
            raise DamagedPicture("has a damaged record") from error
        if following > end and not isinstance(record, _Chunk):
            raise _Overrun("has a record of a wrong length")
        return record, following

    def walk(self) -> Iterator[Channel | Message | BagDamage]:
        at, end, failures = len(self.start), self.path.stat().st_size, 0
        with _reading(self.path) as read:
            while 0 <= at < end:
                try:
                    record, following = self._record(read, at, end)
                    if isinstance(record, _Chunk):
                        yield from self._inside(record, read, at, following <= end)
                    elif record:
                        yield record
                    at, failures = following, 0 if record else failures
                except DamagedPicture as damage:
                    failures += 1
                    resumed = self._next_chunk(read, at + 1, end) if failures < _MAX_FAILURES else end
                    if resumed == end and isinstance(damage, _Overrun):
                        break
                    yield BagDamage(str(damage), resumed - at)
                    at = resumed if resumed < end else _END
        if at != _END:
            yield CUT_SHORT

    def _inside(self, chunk: _Chunk, read: Read, block: int, is_whole: bool) -> Iterator[Channel | Message]:
        check_bytes(max(chunk.size, chunk.stored_size))
        read_inside = unpacking(chunk.codec, read, chunk.at, chunk.stored_size)
        at, end = 0, chunk.size if is_whole else len(chunk.unpacked(read))
        while 0 <= at < end:
            record, at = self._record(read_inside, at, end, block)
            if isinstance(record, Channel | Message):
                yield record

    def _next_chunk(self, read: Read, at: int, end: int) -> int:
        for start in range(at, min(end, at + _SEARCH_BYTES), _SEARCH_STEP_BYTES):
            if found := self.chunk_mark.search(read(start, _SEARCH_STEP_BYTES + 64)):
                return start + found.start()
        return end

    def read(self, block: int, offset: int, size: int) -> bytes | memoryview:
        check_bytes(size)
        with _reading(self.path) as read:
            if not block:
                return read(offset, size)
            chunk, _ = self._record(read, block, MAX_BYTES + block)
        if not isinstance(chunk, _Chunk):
            raise DamagedPicture("is no longer where it was")
        kept = _last_large_chunk if chunk.size > _LARGE_CHUNK_BYTES else _recent_chunks
        return memoryview(kept(self, chunk))[offset : offset + size]


def _checked_chunk(container: _Records, chunk: _Chunk) -> bytes:
    with _reading(container.path) as read:
        data = chunk.unpacked(read)
    is_cut = chunk.at + chunk.stored_size > container.path.stat().st_size
    if chunk.crc and not is_cut and zlib.crc32(data) != chunk.crc:
        raise DamagedPicture("fails its checksum")
    return data


_recent_chunks, _last_large_chunk = lru_cache(16)(_checked_chunk), lru_cache(1)(_checked_chunk)


@contextmanager
def _reading(path: Path) -> Iterator[Read]:
    with explained(), path.open("rb") as file:

        def read(at: int, count: int) -> bytes:
            file.seek(at)
            return file.read(count)

        yield read


def _exactly(read: Read, at: int, count: int) -> bytes:
    if count > _MAX_HEADER_BYTES:
        raise DamagedPicture("has a damaged record")
    if len(data := read(at, count)) < count:
        raise _Overrun("has a record of a wrong length")
    return data


def _text(read: Read, at: int) -> tuple[str, int]:
    size = int.from_bytes(_exactly(read, at, 4), "little")
    return _exactly(read, at + 4, size).decode(), at + 4 + size


class Ros1Bag(_Records):
    start = b"#ROSBAG V2.0\n"
    chunk_mark = re.compile(rb"[\x28\x29]\0\0\0(?:\x04\0\0\0op=\x05|[\x0f\x10]\0\0\0compression=)")

    def _parse(self, read: Read, at: int, block: int) -> tuple[_Record, int]:
        raw = _exactly(read, at, 8 + int.from_bytes(_exactly(read, at, 4), "little"))
        header, body, size = Header.read(io.BytesIO(raw)), at + len(raw), int.from_bytes(raw[-4:], "little")
        kind, record = header.get_uint8("op"), None
        if kind == RecordType.MSGDATA:
            return Message(header.get_uint32("conn"), header.get_time("time"), block, body, size, read), body + size
        if kind == RecordType.CHUNK:
            codec = header.get_string("compression")
            return (
                (None, body) if codec == "none" else (_Chunk(codec, body, size, header.get_uint32("size")), body + size)
            )
        if kind == RecordType.CONNECTION:
            type = Header.read(io.BytesIO(_exactly(read, body - 4, 4 + size))).get_string("type")
            record = Channel(header.get_uint32("conn"), header.get_string("topic"), normalize_msgtype(type), "ros1")
        elif header.get("encryptor"):
            raise DamagedPicture("is encrypted, which `rosbag decrypt` undoes")
        return record, _END if kind == RecordType.CHUNK_INFO else body + size


class Mcap(_Records):
    start = b"\x89MCAP0\r\n"
    chunk_mark = re.compile(
        rb"\x06.{4}\0{4}.{16}(.{4}\0{4}).{4}(?:\0{4}(?!\0{4})\1|\x04\0\0\0zstd|\x03\0\0\0lz4)", re.DOTALL
    )
    _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._types: dict[int, str] = {}

    def _parse(self, read: Read, at: int, block: int) -> tuple[_Record, int]:
        kind, size = struct.unpack("<BQ", _exactly(read, at, 9))
        body, record = at + 9, None
        if kind == self._MESSAGE and size >= 22:
            key, _, log_ns = struct.unpack("<HIq", _exactly(read, body, 14))
            return Message(key, log_ns, block, body + 22, size - 22, read), body + size
        if kind == self._CHUNK:
            unpacked_size, crc = struct.unpack("<QI", _exactly(read, body + 16, 12))
            codec, after = _text(read, body + 28)
            (stored_size,) = struct.unpack("<Q", _exactly(read, after, 8))
            if after + 8 + stored_size == body + size:
                return (
                    (_Chunk(codec, after + 8, stored_size, unpacked_size, crc), body + size)
                    if codec
                    else (None, after + 8)
                )
        if kind == self._SCHEMA:
            (key,) = struct.unpack("<H", _exactly(read, body, 2))
            self._types[key] = normalize_msgtype(_text(read, body + 2)[0][:200] or "unknown")
        elif kind == self._CHANNEL:
            key, schema = struct.unpack("<HH", _exactly(read, body, 4))
            topic, after = _text(read, body + 4)
            record = Channel(key, topic, self._types.get(schema, ""), _text(read, after)[0])
        elif kind in (0, self._MESSAGE, self._CHUNK) or 0x0F < kind < 0x80:
            raise DamagedPicture("has a damaged record")
        return record, _END if kind == self._FOOTER else body + size
