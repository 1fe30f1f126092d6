"""The state behind the page. It follows whatever else writes to the session: another tab, the shell, `annotate`."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mmptrack.annotations.store import FOLDER, open_annotations
from mmptrack.annotations.summary import SUMMARY
from mmptrack.editing.changes import TrackChange, changes
from mmptrack.editing.editor import Corrected, Editor, Outdated, lapsed
from mmptrack.editing.edits import Edit, Name, ids_in
from mmptrack.editing.log import Entry, Log
from mmptrack.editing.tracks import Tracks
from mmptrack.errors import MmptrackError, explained
from mmptrack.files import require_writable
from mmptrack.pipeline.update import update_tables
from mmptrack.review.doubts.queue import Queue, QueueBuilder
from mmptrack.review.frames import FrameSource
from mmptrack.session.locate import CORRECTIONS

logger = logging.getLogger(__name__)

# The CSV files are rewritten after a quiet time, which is longer where rewriting them would slow the page.
QUIET_S, QUIET_S_PER_ROW = 2.0, 1e-4
KEPT_REVISIONS = 32  # on which a slow tab may still have chosen its edit


class Run:
    """What lasts until `annotate` runs again."""

    def __init__(self, folder: Path) -> None:
        self.editor = Editor(open_annotations(folder))
        for sentence in lapsed(self.editor.corrected.outcomes, self.editor.log):
            logger.warning("%s: %s", folder / CORRECTIONS, sentence)
        self.frame_source = FrameSource(self.editor.annotations, require_pictures=False)
        for fault in sorted(self.frame_source.faults):
            logger.warning("The page shows no pictures. %s", fault)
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
    """It opens the session when it is first looked at."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables_fault = ""  # why the CSV files do not follow the log
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._stamps: list[tuple[int, int] | None] = []
        self._view: Revision | None = None
        self._earlier: dict[str, Tracks] = {}

    def _read_stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in (self.folder / FOLDER / SUMMARY, self.folder / CORRECTIONS):
            try:
                stamps.append((path.stat().st_mtime_ns, path.stat().st_size))
            except FileNotFoundError:
                stamps.append(None)
        return stamps

    def _show(self, run: Run) -> Revision:
        self._view = view = Revision(run, run.editor.corrected, run.editor.log)
        self._earlier = dict([*self._earlier.items(), (view.revision, view.corrected.tracks)][-KEPT_REVISIONS:])
        self._update_soon(QUIET_S + QUIET_S_PER_ROW * len(run.editor.annotations.raw.people))
        return view

    def view(self) -> Revision:
        with self._lock:
            if (stamps := self._read_stamps()) == self._stamps and self._view:
                return self._view
            run = self._view.run if self._view and stamps[0] == self._stamps[0] else Run(self.folder)
            run.editor.refresh()
            self._stamps = stamps
            return self._show(run)

    def change(self, action: Callable[[Revision], Entry]) -> tuple[Entry, list[TrackChange]]:
        """Run an action that writes to the log."""
        with self._lock:
            entry = action(before := self.view())
            self._note_fault(lambda: require_writable(self.folder / FOLDER, ""), clears=False)
            return entry, list(changes(before.corrected.tracks, self._show(before.run).corrected.tracks))

    def edit(self, revision: str, edits: Sequence[Edit], key: str | None = None) -> tuple[Entry, list[TrackChange]]:
        """Edits that were chosen on that revision are made, unless their ids have come to mean other people."""

        def make(view: Revision) -> Entry:
            then, now = self._earlier.get(revision), view.corrected.tracks
            same_run = revision.partition(":")[0] == view.revision.partition(":")[0]
            if then is None or not same_run or not all(_means_the_same(edit, then, now) for edit in edits):
                raise Outdated
            return view.run.editor.make(edits, view.log.length, key=key)

        return self.change(make)

    def _update_soon(self, quiet_s: float) -> None:
        if self._timer:
            self._timer.cancel()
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
        self._note_fault(lambda: update_tables(open_annotations(self.folder), workers))
        if self.tables_fault and workers:
            self._update_soon(5 * QUIET_S)

    def _note_fault(self, action: Callable[[], object], clears: bool = True) -> None:
        try:
            with explained():
                action()
        except MmptrackError as error:
            fault = f"The corrections are saved, but the CSV files do not show them yet. {error}"
            if fault != self.tables_fault:
                logger.warning("%s", fault)
            self.tables_fault = fault
        else:
            self.tables_fault = "" if clears else self.tables_fault


def _means_the_same(edit: Edit, then: Tracks, now: Tracks) -> bool:
    """Whether its ids have the same rows as they had. A name needs only the same start."""
    part = slice(1 if isinstance(edit, Name) else None)

    def rows(tracks: Tracks, id: int) -> list[tuple[int, int]]:
        return tracks[id].rows[["frame", "id"]][part].tolist() if id in tracks.by_id else []

    return all(then.by_id.get(id) is now.by_id.get(id) or rows(then, id) == rows(now, id) for id in ids_in(edit))
