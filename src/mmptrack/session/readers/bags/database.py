"""The SQLite files of ROS 2, and of the RealSense SDK from version 2.58."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from mmptrack.errors import explained
from mmptrack.session.readers.bags.compression import check_bytes
from mmptrack.session.readers.bags.container import CUT_SHORT, BagDamage, Channel, Container, Message
from mmptrack.session.readers.decoding import DamagedPicture

_TABLES = "SELECT count(*) FROM sqlite_master WHERE name IN ('topics', 'messages') AND type = 'table' AND rootpage"
_TOPICS = "SELECT rowid, CAST(name AS TEXT), CAST(type AS TEXT), CAST(serialization_format AS TEXT) FROM topics"
_MESSAGES = """SELECT topic_id, timestamp, rowid, length(data) FROM messages
    WHERE typeof(timestamp) = 'integer' AND typeof(data) = 'blob' ORDER BY rowid"""


class Database(Container):
    start = b"SQLite format 3\0"

    def _connect(self) -> sqlite3.Connection:
        """It takes no lock and writes nothing beside the file."""
        database = sqlite3.connect(f"{self.path.absolute().as_uri()}?immutable=1", uri=True)
        database.execute("PRAGMA writable_schema = ON")  # or else SQLite opens no file that is shorter than it says
        return database

    def walk(self) -> Iterator[Channel | Message | BagDamage]:
        size, read_bytes = self.path.stat().st_size, 0
        with self.path.open("rb") as file:
            page_size, pages = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
        is_cut = size < max(1, pages) * (2**16 if page_size <= 1 else page_size)
        log = self.path.resolve().with_name(f"{self.path.resolve().name}-wal")  # a crash leaves the last messages there
        is_cut |= log.is_file() and log.stat().st_size > 0
        try:
            with closing(self._connect()) as database:
                if database.execute(_TABLES).fetchone()[0] != 2:
                    raise sqlite3.DatabaseError("it lacks the tables `topics` and `messages`")
                for key, *texts in database.execute(_TOPICS):
                    yield Channel(key, *map(str, texts))
                for key, log_ns, row, length in database.execute(_MESSAGES):
                    yield Message(key, log_ns, row, 0, length, partial(_read_blob, database, row))
                    read_bytes += length
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not is_cut:
                yield BagDamage(f"is a damaged database, or no bag ({error})", max(1, size - read_bytes))
        if is_cut:
            yield CUT_SHORT

    def read(self, block: int, offset: int, size: int) -> bytes:
        check_bytes(size)
        with explained():
            self.path.open("rb").close()  # not damage: SQLite would not say why it cannot open the file
        with closing(self._connect()) as database:
            return _read_blob(database, block, offset, size)


def _read_blob(database: sqlite3.Connection, row: int, at: int, count: int) -> bytes:
    try:
        with database.blobopen("messages", "data", row, readonly=True) as blob:
            blob.seek(min(at, len(blob)))
            return blob.read(min(count, len(blob)))
    except sqlite3.Error as error:
        raise DamagedPicture(f"cannot be read ({error})") from error
