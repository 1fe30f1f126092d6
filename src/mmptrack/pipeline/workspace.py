"""Where a run keeps its work, so that it can go on after any interruption and never harms the previous result.

.annotating/KEY/        the survey and the finished stretches
.annotating/new/        the result while it is written
.annotating/previous/   the previous result, for the moment of the exchange
annotations/detections/KEY/   the survey and stretches of the finished run, for a run with other tracking settings
"""

import logging
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from mmptrack.annotations.store import FOLDER, is_annotated, open_annotations, writing_lock
from mmptrack.errors import MmptrackError, NewerFormat
from mmptrack.files import require_writable, sync

log = logging.getLogger(__name__)

_WORK, _KEPT = ".annotating", "detections"
_UNFINISHED_RUNS = 3


@dataclass(frozen=True)
class Workspace:
    session_folder: Path
    key: str

    @property
    def cache(self) -> Path:
        return self.session_folder / _WORK / self.key

    @property
    def survey(self) -> Path:
        return self.cache / "survey.npz"

    def stretch(self, frames: range) -> Path:
        return self.cache / f"{frames.start:09d}.npz"

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder that becomes `annotations/` if the block ends well."""
        work, result = self.cache.parent, self.session_folder / FOLDER
        (work / "new").mkdir()
        with writing_lock(self.session_folder):
            yield work / "new"
            for path in filter(Path.is_file, (work / "new").rglob("*")):
                sync(path)
            _mirror(self.cache, work / "new" / _KEPT / self.key)
            if result.exists():
                result.rename(work / "previous")
            (work / "new").rename(result)


@contextmanager
def open_workspace(session_folder: Path, key: str) -> Iterator[Workspace]:
    """Only one run at a time has a session's workspace; another waits, and then finds the work done."""
    require_writable(session_folder, "Make it writable, or name its recordings in a session.yaml elsewhere.")
    lock = FileLock(session_folder / f"{_WORK}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Another run is annotating %s. Waiting for it to end.", session_folder)
        lock.acquire()
    try:
        workspace = Workspace(session_folder, key)
        _prepare(workspace)
        yield workspace
        for finished in (workspace.cache.with_name("previous"), workspace.cache):
            shutil.rmtree(finished, ignore_errors=True)
        with suppress(OSError):  # another run's unfinished work stays
            workspace.cache.parent.rmdir()
    finally:
        lock.release()


def _prepare(workspace: Workspace) -> None:
    folder, work = workspace.session_folder, workspace.cache.parent
    result = folder / FOLDER
    if (work / "previous").is_dir() and not result.exists():
        (work / "previous").rename(result)
    if (result / "automatic").is_dir() or is_annotated(folder):
        _refuse_newer(folder)
    elif result.exists() and any(path.name[0] != "." for path in result.iterdir()):
        raise MmptrackError(f"{result} was not made by mmptrack, and would be replaced. Move or rename it.")
    for leftover in ("new", "previous"):
        shutil.rmtree(work / leftover, ignore_errors=True)
    _mirror(result / _KEPT / workspace.key, workspace.cache)
    for path in workspace.cache.glob("*.npz"):
        if not zipfile.is_zipfile(path):  # cut short, as by an interrupted copy
            path.unlink()
    os.utime(workspace.cache)
    # A quick trial with other options must not cost an interrupted run its work.
    for stale in sorted(work.iterdir(), key=lambda path: -path.stat().st_mtime)[_UNFINISHED_RUNS:]:
        shutil.rmtree(stale, ignore_errors=True)


def _refuse_newer(session_folder: Path) -> None:
    try:
        open_annotations(session_folder)
    except NewerFormat:
        raise
    except MmptrackError:
        pass  # a damaged result may be replaced


def _mirror(source: Path, target: Path) -> None:
    """Give the target the source's finished files. They never change, so both can share them."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("[!.]*.npz"):
        if not (target / path.name).exists():
            try:
                (target / path.name).hardlink_to(path)
            except OSError:  # a file system without links, such as exFAT
                shutil.copyfile(path, target / ".copy").replace(target / path.name)
