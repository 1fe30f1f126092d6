"""The correction stage: the log replayed over the raw result. Also what other commands ask about the corrections."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from mmptrack.annotations.box_edits import NOTHING_BY_HAND, ByHand
from mmptrack.annotations.stamp import Stamp
from mmptrack.annotations.store import Annotations
from mmptrack.editing.box_edits import by_hand_of
from mmptrack.editing.editor import Editor, Outcome, lapsed
from mmptrack.editing.log import STRANGER, Log, read_log
from mmptrack.observations.people import People


class CorrectedPeople(NamedTuple):
    people: People
    stamp: Stamp  # for tables that show them
    by_hand: ByHand


@dataclass(frozen=True)
class ReviewCounts:
    edits: int  # in force
    lapsed_edits: int  # that no longer apply
    doubts_answered: int
    spot_checks: int  # random moments that a person looked at and found right


def correct(annotations: Annotations) -> CorrectedPeople:
    log, people, by_hand = read_log(annotations.session_folder), annotations.raw.people, NOTHING_BY_HAND
    outcomes: tuple[Outcome, ...] = ()
    if corrected := any(entry.edits for entry in log.done):
        editor = Editor(annotations)
        log, people, outcomes = editor.log, editor.tracks.people(), editor.corrected.outcomes
        people = people[annotations.covers(people["frame"])]
        by_hand = by_hand_of(editor.tracks, list(annotations.summary.cameras))
    stamp = Stamp(source=source_digest(annotations, log), corrected=corrected, lapsed=tuple(lapsed(outcomes, log)))
    return CorrectedPeople(people, stamp, by_hand)


def prepare_for_a_new_run(annotations: Annotations) -> None:
    """Call this before the result is replaced."""
    if any(entry.edits and entry.rig is None for entry in read_log(annotations.session_folder).done):
        Editor(annotations).amend_version_1()


def source_digest(annotations: Annotations, log: Log) -> str:
    """Of all that the corrected people depend on."""
    edits = (entry.model_dump_json(include={"edits", "rig"}, exclude_none=True) for entry in log.done if entry.edits)
    return hashlib.sha256(repr((annotations.summary.run, log.broken_lines, *edits)).encode()).hexdigest()


def person_names(annotations: Annotations) -> dict[int, str]:
    """The names given to people, by their corrected ids."""
    return dict(Editor(annotations).tracks.names) if read_log(annotations.session_folder).done else {}


def review_counts(annotations: Annotations) -> ReviewCounts:
    outcomes = Editor(annotations).corrected.outcomes if read_log(annotations.session_folder).done else ()
    statuses = [outcome.status for outcome in outcomes if outcome.entry.edits]
    kinds = [outcome.entry.verdict.kind for outcome in outcomes if outcome.entry.verdict and outcome.verdict_stands]
    spot_checks = kinds.count("spot")
    answered = len(kinds) - spot_checks - kinds.count(STRANGER)
    return ReviewCounts(statuses.count("applied"), statuses.count("lapsed"), answered, spot_checks)
