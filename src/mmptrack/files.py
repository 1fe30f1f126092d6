"""Reading what people type, and writing so that a file is whole or absent."""

import hashlib
import os
import shutil
import tempfile
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

from mmptrack.errors import MmptrackError, explained

T = TypeVar("T")

_SAMPLE_BYTES = 4096


def as_spelt(path: Path) -> Path:
    """The path itself or, if there is no such file, its neighbour whose name differs only in letter case."""
    if not path.exists():
        with suppress(OSError):
            return min((other for other in path.parent.iterdir() if same_name(other.name, path.name)), default=path)
    return path


def in_natural_order(items: Iterable[T], key: Callable[[T], Any] | None = None) -> list[T]:
    """With `cam2` before `cam10`."""
    if len(listed := list(items)) < 2:
        return listed
    from natsort import natsorted  # slow to import, and most commands sort nothing

    return natsorted(listed, key=key)


def same_name(a: str, b: str) -> bool:
    """As Windows and macOS see it."""
    return unicodedata.normalize("NFC", a).casefold() == unicodedata.normalize("NFC", b).casefold()


@contextmanager
def open_text(path: Path, max_bytes: int) -> Iterator[TextIO]:
    """A UTF-8 file, with or without a byte-order mark, and with any line ends."""
    with explained(), path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > max_bytes:
            raise _too_large(path, max_bytes)
        try:
            yield file
        except UnicodeDecodeError as error:
            raise MmptrackError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_text(path: Path, max_bytes: int) -> str:
    with open_text(path, max_bytes) as file:
        text = file.read(-1 if path.is_file() else max_bytes)  # a pipe or a device states no size
        if file.read(1):
            raise _too_large(path, max_bytes)
    return text


def _too_large(path: Path, max_bytes: int) -> MmptrackError:
    return MmptrackError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB. Is it the right file?")


def nearest_existing(folder: Path) -> Path:
    """The folder itself, or else the one in which it would be made."""
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def require_writable(folder: Path, remedy: str = "Make it writable, or name another.") -> None:
    """Fail before long work, rather than after it. A folder that does not exist yet must be one that can be made."""
    existing = nearest_existing(folder)
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise MmptrackError(f"Cannot write in {existing.absolute()}: {error.strerror}. {remedy}") from error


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
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from error  # the name that the user knows
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 with Unix line ends, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """For a file that does not change afterwards, so that both names can share it."""
    try:
        os.link(source, target)
    except OSError:  # a file system without links, such as exFAT
        with replacing(Path(target)) as scratch:
            shutil.copy2(source, scratch)


def fingerprint(path: Path, samples: int = 1) -> int:
    """64 bits from a file's size and from a few evenly spread parts of it. Copying the file leaves them the same."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.blake2b(size.to_bytes(8), digest_size=8)
        for part in range(samples):
            file.seek(max(0, size - _SAMPLE_BYTES) * (2 * part + 1) // (2 * samples))
            digest.update(file.read(_SAMPLE_BYTES))
    return int.from_bytes(digest.digest())
