"""Keeping the CSV files in step with the corrections."""

import logging
from pathlib import Path

from mmptrack.annotations.box_edits import read_box_edits
from mmptrack.annotations.stamp import Stamp, TablesEdited, describe_edits, read_stamp, write_stamp
from mmptrack.annotations.store import Annotations, open_annotations, writing_lock
from mmptrack.annotations.writing import differing_frames, has_tables, read_shown, write_tables
from mmptrack.editing.correct import correct, source_digest
from mmptrack.editing.log import read_log
from mmptrack.errors import MmptrackError
from mmptrack.labelling.label import label, relabel
from mmptrack.session.locate import CORRECTIONS, find_description
from mmptrack.session.session import description_digest

log = logging.getLogger(__name__)


def open_corrected(session_folder: Path, workers: int | None = None, reads_tables: bool = True) -> Annotations:
    """The annotations, with their tables up to date. Warns of whatever the tables do not show."""
    annotations = update_tables(open_annotations(session_folder), workers)
    warn_of_lapsed(annotations, stamp := read_stamp(annotations.raw_folder))
    if edited := annotations.edited_tables():
        effect = "Tables are read as they stand" if reads_tables else "What is drawn does not show such changes"
        log.warning("%s. %s.", describe_edits(edited, stamp), effect)
    if _description_changed(annotations):
        log.warning(
            "The session.yaml of %s has changed since it was annotated. The labels follow it once you annotate again.",
            annotations.session_folder,
        )
    return annotations


def update_tables(annotations: Annotations, workers: int | None = None) -> Annotations:
    """Correct, label and write again, unless the tables are current. Returns the result that they now belong to."""
    if _is_current(annotations):
        return annotations
    with writing_lock(annotations.session_folder):
        annotations = open_annotations(annotations.session_folder)  # `annotate` may have replaced it meanwhile
        if not _is_current(annotations):
            _require_unedited(annotations)
            write_corrected(annotations, workers)
    return annotations


def write_corrected(annotations: Annotations, workers: int | None = None) -> Stamp:
    """Correct, label and write. Of tables that are there, only the frames that differ are made again."""
    (people, stamp, by_hand), shown = correct(annotations), read_shown(annotations)
    edits = by_hand.box_edits
    if shown is None:
        return write_tables(annotations, people, label(annotations, people, workers, by_hand), stamp, None, edits)
    changes = differing_frames(shown, people), differing_frames(read_box_edits(annotations), edits)
    if any(changes):
        frames = range(min(each.start for each in changes if each), max(each.stop for each in changes))
        labels = relabel(annotations, people, shown, frames, by_hand, workers)
        return write_tables(annotations, people, labels, stamp, frames, edits)
    stamp = read_stamp(annotations.raw_folder).model_copy(update={"source": stamp.source, "lapsed": stamp.lapsed})
    write_stamp(annotations.raw_folder, stamp)
    return stamp


def _require_unedited(annotations: Annotations) -> None:
    try:
        annotations.require_unedited()
    except TablesEdited as error:
        path = annotations.session_folder / CORRECTIONS
        if path.exists() or not read_stamp(annotations.raw_folder).corrected:
            raise
        raise MmptrackError(
            f"{path} is missing, and the tables show its corrections. Restore it. To go on without it: {error}"
        ) from error


def warn_of_lapsed(annotations: Annotations, stamp: Stamp) -> None:
    for sentence in stamp.lapsed:
        log.warning("%s: %s", annotations.session_folder / CORRECTIONS, sentence)


def _is_current(annotations: Annotations) -> bool:
    source = source_digest(annotations, read_log(annotations.session_folder))
    return read_stamp(annotations.raw_folder).source == source and has_tables(annotations)


def _description_changed(annotations: Annotations) -> bool:
    """One that was archived with the recordings has not."""
    folder = annotations.session_folder
    try:
        return find_description(folder) is not None and description_digest(folder) != annotations.summary.description
    except MmptrackError:
        return True
