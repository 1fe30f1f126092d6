"""The state behind the page. It follows whatever else writes to the session: another tab, the shell, `annotate`."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from mmptrack.annotations.store import FOLDER, open_annotations
from mmptrack.editing.editor import Corrected, Editor, Outdated
from mmptrack.editing.log import Entry, Log
from mmptrack.editing.publish import publish
from mmptrack.errors import MmptrackError
from mmptrack.review.doubts.queue import Queue, QueueBuilder
from mmptrack.review.frames import FrameSource
from mmptrack.session.locate import CORRECTIONS
from mmptrack.session.session import Session, open_session

logger = logging.getLogger(__name__)

# The CSV files are rewritten after a quiet time, which is longer where rewriting them would slow the page.
QUIET_S, QUIET_S_PER_ROW = 2.0, 1e-4


class Run:
    """What lasts until `annotate` runs again."""

    def __init__(self, session: Session) -> None:
        self.editor = Editor(session, open_annotations(session.folder))
        self.frame_source = FrameSource(session, self.editor.annotations)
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
    def __init__(self, session: Session) -> None:
        self._folder = session.folder
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._stamps = self._read_stamps()
        self._show(Run(session))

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
                run = self._view.run if stamps[0] == self._stamps[0] else Run(open_session(self._folder))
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
            self.publish_soon()
            return entry

    def publish_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        quiet_s = QUIET_S + QUIET_S_PER_ROW * len(self._view.run.editor.annotations.raw.people)
        self._timer = threading.Timer(quiet_s, self._publish, [1])
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        """Leave the CSV files current."""
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._publish(None)

    def _publish(self, workers: int | None) -> None:
        try:
            editor = self.view().run.editor
            publish(editor.session, editor.annotations, workers, warn=False)
        except (MmptrackError, OSError) as error:
            logger.warning("The corrections are saved, but the CSV files do not show them yet: %s", error)
