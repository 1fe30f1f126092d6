"""Reading what people type, and writing so that a file is whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmptrack.errors import MmptrackError


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark, and with any line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise MmptrackError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB. Is it the right file?")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MmptrackError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise MmptrackError(f"Cannot read {path}: {error.strerror}.") from error


def sync(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` if the block ends well."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        sync(scratch)
        scratch.replace(path)
    except PermissionError as error:
        raise MmptrackError(f"Cannot write {path}: {error.strerror}. Choose a folder that you may write in.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 with Unix line ends, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
