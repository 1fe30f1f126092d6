"""An export appears whole or not at all, and replaces nothing but an untouched export."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from mmptrack import locks
from mmptrack.errors import MmptrackError
from mmptrack.files import require_writable

MANIFEST = ".mmptrack-files"  # JSON: a version, and the name of each file written


@contextmanager
def whole_folder(out: Path) -> Iterator[Path]:
    """Yield an empty folder beside `out`, which takes its place if the block ends well."""
    out = out.resolve()
    if Path.cwd().is_relative_to(out) or os.path.ismount(out):
        raise MmptrackError(f"{out} is the current folder, above it, or a whole drive. Give --out a new folder in it.")
    _refuse_foreign_files(out)
    work = out.with_name(f".{out.name}.mmptrack-partial")
    new, old = work / "new", work / "old"
    require_writable(out.parent, "Name another folder with --out.")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = locks.file_lock(work / "export.lease").acquire(timeout=1.25 * locks.LEASE_S)
    except Timeout as error:
        raise MmptrackError(f"Another export to {out} is running. Wait for it, or give another --out.") from error
    try:
        with lock:
            try:
                _roll_back(out, new, old)  # after a run that was killed
                new.mkdir()
                yield new
                (new / MANIFEST).write_text(json.dumps({"version": 1, "files": list(_files(new))}), encoding="utf-8")
                _refuse_foreign_files(out)
                if out.exists():
                    out.rename(old)
                new.rename(out)
            finally:
                _roll_back(out, new, old)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _roll_back(out: Path, new: Path, old: Path) -> None:
    """Put the last export back if the new one did not take its place, and remove what is left over."""
    if (old / MANIFEST).exists() and new.exists() and not out.exists():
        old.rename(out)
    for folder in (old, new):
        shutil.rmtree(folder, ignore_errors=True)


def _refuse_foreign_files(out: Path) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise MmptrackError(f"{out} is a file. Name a new or empty folder with --out.")
    try:
        own = set(json.loads((out / MANIFEST).read_bytes())["files"]) | {MANIFEST}
        written_ns = _changed_ns(out / MANIFEST)
    except (OSError, ValueError, KeyError, TypeError):
        own, written_ns = set(), 0
    for name in _files(out):
        if name not in own or _changed_ns(f"{out}/{name}") > written_ns:
            fault = "was changed, or copied here, after it was exported" if name in own else "is not from an export"
            raise MmptrackError(f"{out / name} {fault}, so {out} is left as it is. Move it, or give another --out.")


def _changed_ns(path: Path | str) -> int:
    """An older file that was moved into place keeps its mtime, but not its ctime."""
    status = os.lstat(path)
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _files(folder: Path | str, prefix: str = "") -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name
