"""Keeping the CSV files in step with the log, and what other commands may ask about the corrections."""

import hashlib
import logging
from dataclasses import dataclass

from mmptrack.annotations.store import FOLDER, Annotations, open_annotations, writing_lock
from mmptrack.documents import Document, read_json
from mmptrack.editing.editor import Editor
from mmptrack.editing.log import FILE_NAME, Log, read_log
from mmptrack.errors import MmptrackError
from mmptrack.files import write_text
from mmptrack.session.session import Session

logger = logging.getLogger(__name__)

STAMP = "published.json"


class _Stamp(Document):
    """What the CSV files were made from. It is absent while they are being replaced."""

    version: int = 1
    source: str
    lapsed: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReviewState:
    edits: int  # in force
    lapsed_edits: int  # that no longer apply
    doubts_answered: int
    spot_checks: int  # random moments that a person looked at and found right


def publish(session: Session, annotations: Annotations, workers: int | None = None) -> None:
    """Make the CSV files show the corrected result. Writes nothing if they do."""
    if (stamp := _current_stamp(session, annotations)) is None:
        with writing_lock(session.folder):
            if annotations.folder.resolve() == (session.folder / FOLDER).resolve():
                annotations = open_annotations(session.folder)  # `annotate` may have replaced it during the wait
            stamp = _current_stamp(session, annotations) or _write(Editor(session, annotations), workers)
    for sentence in stamp.lapsed:
        logger.warning("%s: %s", session.folder / FILE_NAME, sentence)


def _source(annotations: Annotations, log: Log) -> str:
    edits = (entry.model_dump_json(include={"edits"}) for entry in log.done if entry.edits)
    return hashlib.sha256(repr((annotations.summary.run, log.broken_lines, *edits)).encode()).hexdigest()


def _current_stamp(session: Session, annotations: Annotations) -> _Stamp | None:
    folder, source = annotations.folder, _source(annotations, read_log(session.folder))
    cameras = (name for name in session.cameras if name in annotations.calibration.poses)
    if not all(path.is_file() for path in (folder / "tracks.csv", *(folder / "boxes" / f"{c}.csv" for c in cameras))):
        return None
    try:
        stamp = read_json(folder / STAMP, _Stamp)
    except MmptrackError:
        return None
    return stamp if stamp.source == source else None


def _write(editor: Editor, workers: int | None) -> _Stamp:
    from mmptrack.projection.projector import Projector
    from mmptrack.projection.tables import write_tables

    session, annotations = editor.session, editor.annotations
    (annotations.folder / STAMP).unlink(missing_ok=True)
    projector = Projector.for_annotations(session, annotations)
    write_tables(annotations.folder, session, projector, editor.tracks.people(), annotations.automatic.shapes, workers)
    stamp = _Stamp(source=_source(annotations, editor.log), lapsed=tuple(editor.lapsed()))
    write_text(annotations.folder / STAMP, stamp.model_dump_json(indent=2) + "\n")
    return stamp


def person_names(session: Session, annotations: Annotations) -> dict[int, str]:
    """The names given to people, by their corrected ids."""
    return dict(Editor(session, annotations).tracks.names) if read_log(session.folder).done else {}


def review_state(session: Session, annotations: Annotations) -> ReviewState:
    outcomes = Editor(session, annotations).corrected.outcomes if read_log(session.folder).done else ()
    statuses = [outcome.status for outcome in outcomes if outcome.entry.edits]
    kinds = [outcome.entry.verdict.kind for outcome in outcomes if outcome.entry.verdict and outcome.verdict_stands]
    spot_checks = kinds.count("spot")
    return ReviewState(statuses.count("applied"), statuses.count("lapsed"), len(kinds) - spot_checks, spot_checks)
