"""What the CSV files were made from, and whether anyone has changed them since."""

import time
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from mmptrack.documents import Document, read_json
from mmptrack.errors import MmptrackError
from mmptrack.files import write_text
from mmptrack.parallel import ordered_map

FRAMES, TRACKS, BOXES = "frames.csv", "tracks.csv", "boxes"
_STAMP = "tables.json"
BLOCK_BYTES = 2**18  # small enough to stay in the processor's cache
FILE_TIME_STEP_S = 2.0  # on the coarsest file system


class TablesEdited(MmptrackError):
    """A table holds changes that are not in the log, and that writing it would discard."""

    def __init__(
        self, paths: list[Path], stamp: "Stamp", obstacle: str = "and writing the tables again would discard that"
    ) -> None:
        super().__init__(
            f"{describe_edits(paths, stamp)}, {obstacle}. Rename or delete {'them' if len(paths) > 1 else 'it'}, and "
            "the tables are made afresh. Then make the change with `mmptrack edit` or `mmptrack review`, which keep "
            "it through every new run."
        )


class Stamp(Document):
    source: str = ""  # a digest of the run and the corrections; empty while the tables are being replaced
    # By path: that of the table that mmptrack wrote there and, while it is being replaced, that of the new one too.
    checksums: dict[str, tuple[int, ...]] = Field(default={})
    corrected: bool = False  # whether the tables differ from the raw result
    lapsed: tuple[str, ...] = ()  # a sentence for each correction that has no effect
    unsure: bool = False  # some table was changed under version 1, which cannot tell which


def describe_edits(paths: list[Path], stamp: Stamp) -> str:
    names = ", ".join(map(str, paths))
    if stamp.unsure:
        return f"{names} may have been changed by hand (mmptrack 0.1 noted only that one or more of its tables were)"
    return f"{names} {'were' if len(paths) > 1 else 'was'} changed by hand or damaged"


def table_names(cameras: Iterable[str]) -> list[str]:
    return [FRAMES, TRACKS, *map(boxes_name, cameras)]


def boxes_name(camera: str) -> str:
    return f"{BOXES}/{camera}.csv"


def checksum(path: Path) -> int:
    """Cached by the file's size and times, unless those are so recent that a change might not alter them."""
    status = path.stat()
    if time.time() - status.st_ctime < FILE_TIME_STEP_S or time.time() - status.st_mtime < FILE_TIME_STEP_S:
        return _checksum.__wrapped__(path)
    return _checksum(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _checksum(path: Path, *version: int) -> int:
    total = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(BLOCK_BYTES):
            total = zlib.crc32(block, total)
    return total


def read_stamp(raw_folder: Path) -> Stamp:
    """A missing or damaged stamp reads as an empty one, under which every table counts as edited."""
    try:
        return read_json(raw_folder / _STAMP, Stamp)
    except MmptrackError:
        return Stamp()


def write_stamp(raw_folder: Path, stamp: Stamp) -> None:
    write_text(raw_folder / _STAMP, stamp.model_dump_json(indent=2) + "\n")


def edited_tables(folder: Path, stamp: Stamp, cameras: Iterable[str]) -> list[Path]:
    """Those that are there, and are not as mmptrack wrote them."""
    paths = {name: folder / name for name in (*table_names(cameras), *stamp.checksums)}
    paths = {name: path for name, path in paths.items() if path.exists()}
    sums = ordered_map(checksum, paths.values(), None)
    return [
        path
        for (name, path), each in zip(paths.items(), sums, strict=True)
        if each not in stamp.checksums.get(name, ())
    ]
