"""Where a run keeps its work, so that it can go on after any interruption and never harms the previous result.

.annotating/KEY/              the finished chunks of one source
.annotating/answers/          what the colour detector said of each picture, whatever run asked
.annotating/new/              the result while it is written
.annotating/previous/         the previous result, for the moment of the exchange
annotations/detections/KEY/   the chunks of the finished run, and answers/ beside them
"""

import logging
import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from mmptrack.annotations.exchange import DETECTIONS, exchange
from mmptrack.annotations.store import FOLDER
from mmptrack.files import link_or_copy, require_writable
from mmptrack.locks import file_lock
from mmptrack.session.session import Session

log = logging.getLogger(__name__)

ANSWERS = "answers"
_WORK = ".annotating"
_UNFINISHED_RUNS = 2  # whose chunks are kept beside this run's


class Workspace:
    def __init__(self, session_folder: Path) -> None:
        self.session_folder, self.folder = session_folder, session_folder / _WORK
        self.new, self.previous = self.folder / "new", self.folder / "previous"
        self.answers = self.folder / ANSWERS
        self.caches: list[Path] = []

    def open_caches(self, keys: Sequence[str]) -> list[Path]:
        """A folder for each key, with the chunks that earlier runs finished under it."""
        self.caches += (caches := [self.folder / key for key in keys])
        for cache in caches:
            _mirror(self.session_folder / FOLDER / DETECTIONS / cache.name, cache)
            for path in cache.glob("*.npz"):
                if not _is_whole(path):
                    path.unlink()
            os.utime(cache)
        # A quick trial with other options must not cost an interrupted run its work.
        others = set(self.folder.iterdir()) - {self.new, self.answers, *self.caches}
        for stale in sorted(others, key=lambda path: -path.stat().st_mtime)[_UNFINISHED_RUNS:]:
            shutil.rmtree(stale, ignore_errors=True)
        return caches


def _is_whole(path: Path) -> bool:
    """An interrupted copy leaves a file cut short, or with zeros in it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, EOFError, ValueError):
        return False


@contextmanager
def open_workspace(session: Session) -> Iterator[Workspace]:
    """Its folder `new` becomes `annotations/` if the block ends well. A second run waits, and finds the work done."""
    require_writable(session.folder, "Make it writable, or name its recordings in a session.yaml elsewhere.")
    lock = file_lock(session.folder / f"{_WORK}.lease")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Another run is annotating %s. Waiting for it to end.", session.folder)
        lock.acquire()
    workspace = Workspace(session.folder)
    try:
        if workspace.previous.is_dir() and not (session.folder / FOLDER).exists():
            workspace.previous.rename(session.folder / FOLDER)
        _remove(workspace.new, workspace.previous)
        workspace.new.mkdir(parents=True)
        if (answered := session.folder / FOLDER / DETECTIONS / ANSWERS).is_dir():
            _mirror(answered, workspace.answers)
        yield workspace
        for cache in filter(Path.is_dir, [*workspace.caches, workspace.answers]):
            _mirror(cache, workspace.new / DETECTIONS / cache.name)
        exchange(session.folder, workspace.new, workspace.previous, session.cameras)
        _remove(workspace.previous, workspace.answers, *workspace.caches)
    finally:
        _remove(workspace.new)
        with suppress(OSError):  # unfinished work stays
            workspace.folder.rmdir()
        lock.release()


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _mirror(source: Path, target: Path) -> None:
    """Give the target the source's finished chunks."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("[!.]*.npz"):
        if not (target / path.name).exists():
            link_or_copy(path, target / path.name)
