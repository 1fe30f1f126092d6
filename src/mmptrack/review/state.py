"""The state behind the page. It follows whatever else writes to the session: another tab, the shell, `annotate`."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mmptrack.annotations.store import FOLDER, open_annotations
from mmptrack.editing.editor import Corrected, Editor, Outdated
from mmptrack.editing.log import Entry, Log
from mmptrack.errors import MmptrackError
from mmptrack.pipeline.update import update_tables
from mmptrack.review.doubts.queue import Queue, QueueBuilder
from mmptrack.review.frames import FrameSource
from mmptrack.session.locate import CORRECTIONS

logger = logging.getLogger(__name__)

# The CSV files are rewritten after a quiet time, which is longer where rewriting them would slow the page.
QUIET_S, QUIET_S_PER_ROW = 2.0, 1e-4


class Run:
    """What lasts until `annotate` runs again."""

    def __init__(self, folder: Path) -> None:
        self.editor = Editor(open_annotations(folder))
        self.frame_source = FrameSource(self.editor.annotations, require_pictures=False)
        for fault in sorted(self.frame_source.faults):
            logger.warning("The page goes without pictures. %s", fault)
        self.queue_builder = QueueBuilder(self.editor)


@dataclass(frozen=True)
class Revision:
    """The session at one revision. It never changes, so requests read it without a lock."""

    run: Run
    corrected: Corrected
    log: Log

    @property
    def revision(self) -> str:
        return f"{self.run.editor.annotations.summary.run}:{self.log.length}"

    @cached_property
    def queue(self) -> Queue:
        return self.run.queue_builder.queue(self.corrected)


class ReviewState:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        open_annotations(folder).require_unedited()
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._stamps = self._read_stamps()
        self._show(Run(folder))

    def _read_stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in (self._folder / FOLDER / "annotations.json", self._folder / CORRECTIONS):
            try:
                stamps.append((path.stat().st_mtime_ns, path.stat().st_size))
            except FileNotFoundError:
                stamps.append(None)
        return stamps

    def _show(self, run: Run) -> None:
        self._view = Revision(run, run.editor.corrected, run.editor.log)

    def view(self) -> Revision:
        with self._lock:
            if (stamps := self._read_stamps()) != self._stamps:
                run = self._view.run if stamps[0] == self._stamps[0] else Run(self._folder)
                run.editor.refresh()
                self._stamps = stamps
                self._show(run)
            return self._view

    def change(self, revision: str, action: Callable[[Revision], Entry]) -> Entry:
        """Run an action that writes to the log, unless the page that asks for it is out of date."""
        with self._lock:
            if (view := self.view()).revision != revision:
                raise Outdated
            entry = action(view)
            self._show(view.run)
            self.update_soon()
            return entry

    def update_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        quiet_s = QUIET_S + QUIET_S_PER_ROW * len(self._view.run.editor.annotations.raw.people)
        self._timer = threading.Timer(quiet_s, self._update, [1])
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        """Leave the CSV files current."""
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._update(None)

    def _update(self, workers: int | None) -> None:
        try:
            update_tables(self.view().run.editor.annotations, workers)
        except (MmptrackError, OSError) as error:
            logger.warning("The corrections are saved, but the CSV files do not show them yet: %s", error)
