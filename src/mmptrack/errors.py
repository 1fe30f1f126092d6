"""The error that users are meant to see."""

import errno
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_REMEDIES = {
    (errno.EACCES, errno.EPERM, errno.EROFS): "Change its permissions or its folder's, or use another folder.",
    (errno.ENOSPC, errno.EDQUOT): "Free some space, and run the command again.",
    (errno.ENOENT, errno.ELOOP): "Check the path and any link in it, or restore the file.",
    (errno.EISDIR,): "Name a file instead.",
    (errno.ENOTDIR, errno.EEXIST): "A file stands where a folder should be: check the path.",
    (errno.ENAMETOOLONG,): "Use a shorter name.",
    (errno.EFBIG,): "Use a disk that takes larger files.",
    (errno.EIO,): "Check the disk, and its cable or network.",
}


class MmptrackError(Exception):
    """Bad input or a failed check. The message names the file, the cause and the remedy."""


class NewerFormat(MmptrackError):
    """A file from a later version, which must be neither repaired nor replaced."""


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the system refuses into an `MmptrackError`. Each interface wraps its calls in this."""
    try:
        yield
    except BrokenPipeError:
        raise  # whoever read the output has seen enough
    except OSError as error:
        remedy = next((text for codes, text in _REMEDIES.items() if error.errno in codes), "")
        where = f"{error.filename}: " if error.filename else ""
        raise MmptrackError(f"{where}{error.strerror or error}. {remedy}".rstrip()) from error
    except MemoryError as error:
        raise MmptrackError("Out of memory. Use fewer --workers, or a part with --start and --end.") from error
    except UnicodeEncodeError as error:
        raise MmptrackError(
            f"{error.object[:200]!r} cannot be written in {error.encoding}. Rename it, or set PYTHONUTF8=1."
        ) from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional extra, or say which line installs it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise MmptrackError(
            f"This needs the `{extra}` extra, which failed to load ({error}). "
            f'In the mmptrack checkout, run: pip install ".[{extra}]"'
        ) from error
