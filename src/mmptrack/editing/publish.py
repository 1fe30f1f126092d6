"""Keeping the CSV files in step with the log, and what other commands may ask about the corrections."""

import hashlib
import logging
import zlib
from dataclasses import dataclass

import numpy as np

from mmptrack.annotations.store import FOLDER, Annotations, open_annotations, writing_lock
from mmptrack.documents import Document, read_json
from mmptrack.editing.editor import Editor, check_cameras, lapsed
from mmptrack.editing.log import Log, read_log
from mmptrack.editing.rewrite import table_paths, write_people
from mmptrack.errors import MmptrackError
from mmptrack.files import write_text
from mmptrack.session.locate import CORRECTIONS
from mmptrack.session.session import Session

logger = logging.getLogger(__name__)

STAMP = "published.json"
SHOWN = "published.npy"  # the PERSON rows that the CSV files show, if they are not the automatic ones


class _Stamp(Document):
    """What the CSV files were made from. It is absent while they are being replaced."""

    version: int = 1
    source: str
    checksum: int  # of the files: if anything else has written to them, they are made afresh
    lapsed: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReviewCounts:
    edits: int  # in force
    lapsed_edits: int  # that no longer apply
    doubts_answered: int
    spot_checks: int  # random moments that a person looked at and found right


def publish(session: Session, annotations: Annotations, workers: int | None = None, warn: bool = True) -> None:
    """Make the CSV files show the corrected result. Writes nothing if they do.

    `warn` logs the corrections that no longer apply.
    """
    if (stamp := _current_stamp(session, annotations)) is None:
        with writing_lock(session.folder):
            if annotations.folder.resolve() == (session.folder / FOLDER).resolve():
                annotations = open_annotations(session.folder)  # `annotate` may have replaced it during the wait
            stamp = _current_stamp(session, annotations) or _write(session, annotations, workers)
    for sentence in stamp.lapsed if warn else ():
        logger.warning("%s: %s", session.folder / CORRECTIONS, sentence)


def _source(annotations: Annotations, log: Log) -> str:
    edits = (entry.model_dump_json(include={"edits"}) for entry in log.done if entry.edits)
    return hashlib.sha256(repr((annotations.summary.run, log.broken_lines, *edits)).encode()).hexdigest()


def _read_stamp(session: Session, annotations: Annotations) -> _Stamp | None:
    if not all(path.is_file() for path in table_paths(session, annotations.folder)):
        return None
    try:
        return read_json(annotations.folder / STAMP, _Stamp)
    except MmptrackError:
        return None


def _current_stamp(session: Session, annotations: Annotations) -> _Stamp | None:
    source, stamp = _source(annotations, read_log(session.folder)), _read_stamp(session, annotations)
    return stamp if stamp and stamp.source == source else None


def _checksum(session: Session, annotations: Annotations) -> int:
    checksum = zlib.crc32(annotations.summary.run.encode())
    for path in (*table_paths(session, annotations.folder), *annotations.folder.glob(SHOWN)):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum


def _write(session: Session, annotations: Annotations, workers: int | None) -> _Stamp:
    check_cameras(session, annotations)
    folder, log = annotations.folder, read_log(session.folder)
    people, sentences = annotations.raw.people, lapsed((), log)
    if edited := any(entry.edits for entry in log.done):
        editor = Editor(session, annotations)
        people, log, sentences = editor.tracks.people(), editor.log, lapsed(editor.corrected.outcomes, editor.log)
    shown = None
    if (stamp := _read_stamp(session, annotations)) and stamp.checksum == _checksum(session, annotations):
        shown = np.load(folder / SHOWN) if (folder / SHOWN).exists() else annotations.raw.people
    for name in (STAMP, SHOWN):
        (folder / name).unlink(missing_ok=True)
    write_people(session, annotations, people, shown, workers)
    if edited:
        np.save(folder / SHOWN, people)
    stamp = _Stamp(source=_source(annotations, log), checksum=_checksum(session, annotations), lapsed=tuple(sentences))
    write_text(folder / STAMP, stamp.model_dump_json(indent=2) + "\n")
    return stamp


def person_names(session: Session, annotations: Annotations) -> dict[int, str]:
    """The names given to people, by their corrected ids."""
    return dict(Editor(session, annotations).tracks.names) if read_log(session.folder).done else {}


def review_counts(session: Session, annotations: Annotations) -> ReviewCounts:
    outcomes = Editor(session, annotations).corrected.outcomes if read_log(session.folder).done else ()
    statuses = [outcome.status for outcome in outcomes if outcome.entry.edits]
    kinds = [outcome.entry.verdict.kind for outcome in outcomes if outcome.entry.verdict and outcome.verdict_stands]
    spot_checks = kinds.count("spot")
    return ReviewCounts(statuses.count("applied"), statuses.count("lapsed"), len(kinds) - spot_checks, spot_checks)
