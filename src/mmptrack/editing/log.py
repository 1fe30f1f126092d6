"""`corrections.jsonl`: one JSON object a line, only ever appended to."""

import json
import os
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock
from pydantic import Field

from mmptrack.documents import Document, validate
from mmptrack.editing.anchored import Anchored, Identified
from mmptrack.editing.anchors import Anchor, RigState
from mmptrack.errors import MmptrackError, NewerFormat
from mmptrack.files import read_text
from mmptrack.locks import file_lock
from mmptrack.session.locate import CORRECTIONS

FORMAT_VERSION = 2  # lines of version 1 lack some fields, and are read as they are
MAX_BYTES = 2**28
STRANGER = "stranger"  # the kind of a verdict that someone is in no earlier session


class Verdict(Document):
    """A person's answer to an item of the review queue."""

    kind: str
    answer: Literal["accepted", "dismissed"]
    at: Anchor
    seen: tuple[Anchor, ...] = ()  # the people shown, as the answer left them: equal ids mean one person
    confirmed: Identified | None = None  # who is who, where the answer was that the tracks are right


def new_key() -> str:
    return uuid.uuid4().hex[:12]


class Entry(Document):
    """One action: edits that stand or fall together, a verdict, both, or the undoing or redoing of an entry."""

    version: int = FORMAT_VERSION
    key: str = Field(default_factory=new_key)
    made: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    said: str  # in the ids and frames of its day, for people to read
    edits: tuple[Anchored, ...] = ()
    rig: tuple[RigState, ...] | None = None  # as it was when the edits were made
    verdict: Verdict | None = None
    undo: str | None = None
    redo: str | None = None
    amends: str | None = None  # an entry of version 1, whose `edits` and `rig` these complete


class Log:
    """The entries in force, in order, and the undone ones, the latest last."""

    def __init__(self, lines: Iterable[str], path: Path) -> None:
        self.done: list[Entry] = []
        self.undone: list[Entry] = []
        self._superseded = 0  # of the undone ones, by a later entry
        self.broken_lines: list[int] = []
        self.length = 0
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            self.length += 1
            if (entry := _parse(line, f"{path}, line {number}")) is None:
                self.broken_lines.append(number)
            elif entry.undo:
                _move(entry.undo, self.done, self.undone)
            elif entry.redo:
                self._superseded -= any(each.key == entry.redo for each in self.undone[: self._superseded])
                _move(entry.redo, self.undone, self.done)
            elif entry.amends:
                update = {"edits": entry.edits, "rig": entry.rig}
                self.done = [old.model_copy(update=update) if old.key == entry.amends else old for old in self.done]
            else:
                self.done.append(entry)
                self._superseded = len(self.undone)

    @property
    def redoable(self) -> list[Entry]:
        """Those that were undone since the last new entry."""
        return self.undone[self._superseded :]


def _move(key: str, source: list[Entry], target: list[Entry]) -> None:
    target.extend(entry for entry in source if entry.key == key)
    source[:] = [entry for entry in source if entry.key != key]


@lru_cache(maxsize=2**14)
def _parse(line: str, source: str) -> Entry | None:
    """None for a line that is not JSON, which is what a kill in the middle of a write leaves."""
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    try:
        return validate(Entry, data, source)
    except NewerFormat:
        raise
    except MmptrackError as error:
        raise MmptrackError(f"{error} Repair or remove that line.") from error


def read_log(session_folder: Path) -> Log:
    path = session_folder / CORRECTIONS
    return Log(read_text(path, MAX_BYTES).split("\n") if path.exists() else [], path)


def log_lock(session_folder: Path) -> BaseFileLock:
    """Held from reading the log to appending to it. Rewriting the CSV files is slow, and has a lock of its own."""
    return file_lock(session_folder / ".corrections.lease")


def append(session_folder: Path, entry: Entry) -> None:
    """Returns once the entry is on the disk."""
    fields = {name: value for name, value in entry.model_dump(mode="json", exclude_none=True).items() if value != []}
    with (session_folder / CORRECTIONS).open("ab+") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        unfinished = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * unfinished + json.dumps(fields).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    if hasattr(os, "O_DIRECTORY"):  # a new file's name is durable only once its folder is
        folder = os.open(session_folder, os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
