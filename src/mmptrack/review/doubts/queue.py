"""The doubts that are still open, most doubtful first.

They are found once, in the raw result. Each revision then drops those that an edit or an answer has settled, and adds
those that the edits leave behind.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mmptrack.appearance.embeddings import appearance_for
from mmptrack.appearance.reid import WithReid
from mmptrack.editing.anchored import Claimed, Identified
from mmptrack.editing.anchors import Who
from mmptrack.editing.editor import Corrected, Editor
from mmptrack.editing.edits import applied
from mmptrack.editing.log import STRANGER, Entry, Verdict
from mmptrack.editing.tracks import Refusal, RowKey, Tracks
from mmptrack.review.doubts import findings, identity, presence
from mmptrack.review.doubts.aftermath import aftermath, mended_frames
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.cases import make_case
from mmptrack.review.doubts.doubt import (
    LEAST_SCORE,
    OF_ENDS,
    OF_IDENTITY,
    OF_VISITS,
    RESERVE_SCORE,
    TITLES,
    Case,
    Doubt,
    Fix,
)
from mmptrack.review.doubts.fixes import Fixer
from mmptrack.review.doubts.lapsed import lapsed_corrections
from mmptrack.review.doubts.merging import Nearby, distinct
from mmptrack.rows import floor_m

PARTIAL = "partial"  # the kind of a verdict that leaves its doubt open
CLUSTER_S, CLUSTER_FACTOR = 60.0, 2.0  # each error that was found within this time multiplies the weight of a doubt
QUIET_S, QUIET_SCORE = 60.0, 0.02  # with fewer doubts than one in this time, those down to this score are asked


@dataclass(frozen=True)
class Queue:
    open: list[Doubt]
    answered: int
    mended: int  # how many of the answers were fixes
    checked: dict[str, int]  # the answers by title
    tracks: Tracks
    queue_builder: "QueueBuilder"

    def fixer(self, asked: Doubt | None = None) -> Fixer:
        """The doubt that is asked bounds no picture, since the reviewer may move its cut."""
        unsure = defaultdict(list)
        for doubt in (each for each in self.open if each.kind in OF_IDENTITY and each is not asked):
            for id in doubt.subjects:
                unsure[id].append(doubt.frame)
        return Fixer(self.tracks, self.queue_builder.appearances, unsure)

    def case(self, key: str, cut: int | None = None) -> Case:
        for doubt in (each for each in self.open if each.key == key):
            if cut is not None and not (doubt.can_be_cut and doubt.span[0] <= cut <= doubt.span[1]):
                raise Refusal("That doubt cannot be moved to this frame. Use Split or Swap.")
            return make_case(doubt, self.fixer(doubt), cut)
        raise Refusal("That doubt is no longer open.")

    def answer(self, case: Case, fix: int | None, seen_length: int | None = None, key: str | None = None) -> Entry:
        """Make that fix of the case, or say that the tracks are right if `fix` is None."""
        if fix is not None and fix >= len(case.fixes):
            raise Refusal(f"That doubt has {len(case.fixes)} fixes.")
        chosen = Fix(case.dismissal, (), 0) if fix is None else case.fixes[fix]
        verdict = self._verdict(case, chosen)
        return self.queue_builder.editor.make(chosen.edits, seen_length, verdict, chosen.label, key)

    def _verdict(self, case: Case, fix: Fix) -> Verdict:
        doubt, rig, tracks = case.doubt, self.queue_builder.editor.rig, applied(fix.edits, self.tracks)
        settled = doubt.ids if fix.settles is None or doubt.kind in OF_VISITS else fix.settles
        rows = [self.tracks[id].since(doubt.frame)[0] for id in settled] or [doubt.row]
        owners = [tracks.owner(RowKey.of(row)) for row in rows]
        claims = () if fix.edits else tuple(Claimed.of(claim, tracks, rig) for claim in case.confirmed)
        return Verdict(
            kind=PARTIAL if fix.settles == () else doubt.kind,
            answer="accepted" if fix.edits else "dismissed",
            at=rig.anchor(tracks, owners[0] or 0, rows[0]),
            seen=tuple(side[-1] for id in owners if id for side in rig.sides(tracks, id, doubt.frame) if side),
            confirmed=Identified(claims=claims) if claims else None,
        )


class QueueBuilder:
    def __init__(self, editor: Editor) -> None:
        self.editor, self._raw = editor, editor.raw
        raw, digest = editor.annotations.raw, editor.annotations.summary.reid_digest
        appearance = WithReid(digest=digest) if digest else appearance_for(raw.descriptors.shape[1])
        self.appearances = Appearances(raw, appearance, editor.raw.fps)
        self._found: list[Doubt] | None = None
        self._lock = threading.Lock()

    def found(self) -> list[Doubt]:
        """Also those that are held in reserve."""
        with self._lock:
            if self._found is None:
                self._found = self._find()
            return self._found

    def _find(self) -> list[Doubt]:
        annotations, tracks = self.editor.annotations, self._raw
        raw = annotations.raw
        doubts = [
            *identity.weak_joins(tracks, raw.joins),
            *identity.arrivals(tracks, self.appearances, annotations.settings.tracking.max_speed_m_s),
            *identity.encounters(tracks, raw.people, self.appearances),
            *identity.appearance_changes(tracks, self.appearances),
            *identity.takeovers(tracks, raw.joins, self.appearances),
            *presence.loose_ends(tracks, annotations),
            *presence.unlikely_visits(tracks),
            *presence.untracked(tracks, raw.people, raw.rejected),
            *findings.disputes(tracks, annotations),
            *findings.mirrors(tracks, annotations),
            *findings.mended_cameras(tracks, annotations),
        ]
        return [
            *distinct((doubt for doubt in doubts if doubt.score >= LEAST_SCORE), tracks),
            *distinct((doubt for doubt in doubts if RESERVE_SCORE <= doubt.score < LEAST_SCORE), tracks),
            *presence.spot_checks(tracks, raw.people),
        ]

    def queue(self, corrected: Corrected) -> Queue:
        tracks, resolver = corrected.tracks, self.editor.resolver()
        verdicts = [each.entry.verdict for each in corrected.outcomes if each.entry.verdict and each.verdict_stands]
        verdicts = [each for each in verdicts if each.kind != STRANGER]
        answers = Nearby(tracks, ((resolver.frame(each.at), each) for each in verdicts if resolver.has(each.at)))
        stated = Nearby(tracks, ((link.row.frame, link.row) for link in tracks.links if tracks.holds(link)))
        found = (now for doubt in self._worth_a_look(tracks) if (now := self._carried(doubt, tracks)))
        unanswered: dict[tuple[int, tuple[int, ...], str], Doubt] = {}
        for doubt in (*lapsed_corrections(self.editor, corrected), *aftermath(self._raw, tracks), *found):
            if (now := self._unsettled(doubt, tracks, answers.near(doubt.frame), stated.near(doubt.frame))) is not None:
                question = "who" if now.kind in OF_IDENTITY else "end" if now.kind in OF_ENDS else now.key
                unanswered.setdefault((now.frame, now.ids, question), now)
        mended = sum(each.answer == "accepted" for each in verdicts)
        checked = Counter(TITLES[each.kind] for each in verdicts if each.kind in TITLES)
        still_open = sorted(unanswered.values(), key=lambda doubt: -doubt.score)
        return Queue(still_open, len(verdicts), mended, dict(checked.most_common()), tracks, self)

    def _worth_a_look(self, tracks: Tracks) -> Iterator[Doubt]:
        """Errors come in clusters, so each one that is found lowers the threshold for the doubts near it.

        Where there is little to ask, the best of the reserve is asked too.
        """
        best = sorted(self.found(), key=lambda doubt: -doubt.score)[: len(tracks.frames) // tracks.count(QUIET_S)]
        least = max(best[-1].score, QUIET_SCORE) if best else LEAST_SCORE
        mended, window = np.sort(mended_frames(self._raw, tracks)), tracks.count(CLUSTER_S)
        for doubt in self.found():
            errors = np.ptp(mended.searchsorted([doubt.frame - window, doubt.frame + window]))
            if doubt.kind == "spot" or doubt.score >= min(least, LEAST_SCORE / CLUSTER_FACTOR ** min(int(errors), 10)):
                yield doubt

    def _carried(self, doubt: Doubt, tracks: Tracks) -> Doubt | None:
        """The doubt under today's ids, or None if an edit has taken away what it asks about."""
        if doubt.kind == "untracked":
            apart_m = np.linalg.norm(floor_m(tracks.at(doubt.frame)) - doubt.at_m, axis=1)
            return doubt if apart_m.min(initial=np.inf) >= presence.CLEAR_M else None
        if doubt.kind in ("unlabelled", "mirror"):
            return findings.still_unlabelled(doubt, tracks, self.editor.annotations)
        if all(tracks.by_id.get(id) is self._raw[id] for id in doubt.ids):
            return doubt
        owners = [tracks.owner(RowKey.of(self._raw[id].solid.since(doubt.frame)[0])) for id in doubt.ids]
        if not (ids := tuple(dict.fromkeys(filter(None, owners)))) or (doubt.kind in OF_VISITS and not owners[0]):
            return None
        if doubt.kind in ("begins", "ends") and doubt.frame not in tracks[ids[0]].visit_at(doubt.frame):
            return None
        return replace(doubt, ids=ids)

    def _unsettled(self, doubt: Doubt, tracks: Tracks, verdicts: list[Verdict], stated: list[RowKey]) -> Doubt | None:
        """The doubt about those of its people who are still open, given what was said near its moment."""
        if not verdicts and not stated:
            return doubt
        resolver = self.editor.resolver()
        # Answers of version 1 said nothing of who is who, and so cover every such question at their moment.
        alike = [each for each in verdicts if each.kind == doubt.kind or _is_about_anyone(each, doubt)]
        if not doubt.ids:
            places_m = (resolver.versions(each.at).points_m[0, :2] for each in alike)
            return None if any(np.linalg.norm(at_m - doubt.at_m) < presence.CLEAR_M for at_m in places_m) else doubt
        if doubt.kind in ("relinked", "heir", "gap"):  # these are exact, and may follow each other closely
            alike = [each for each in alike if resolver.frame(each.at) == doubt.frame]
        settled = {resolver.person_at(tracks, anchor) for each in alike for anchor in _shown(each, doubt)}
        for id in doubt.ids if doubt.kind in OF_IDENTITY and not doubt.correction else ():
            row = RowKey.of(tracks[id].solid.since(doubt.frame)[0])
            if any(key == row or (doubt.kind != "relinked" and self._is_one_moment(key, row)) for key in stated):
                settled.add(id)
        ids = tuple(id for id in doubt.ids if id not in settled)
        return replace(doubt, ids=ids) if ids and (doubt.kind not in OF_VISITS or ids[0] == doubt.ids[0]) else None

    def _is_one_moment(self, one: RowKey, two: RowKey) -> bool:
        """Of two rows that are close in time. Who someone is as they appear is a question of its own."""
        if one.tracker_id != two.tracker_id or (track := self._raw.by_id.get(one.tracker_id)) is None:
            return False
        return track.visit_at(max(one.frame, two.frame))[0] < min(one.frame, two.frame)


def _is_about_anyone(verdict: Verdict, doubt: Doubt) -> bool:
    return verdict.answer == "dismissed" and verdict.confirmed is None and {verdict.kind, doubt.kind} <= OF_IDENTITY


def _shown(verdict: Verdict, doubt: Doubt) -> Who:
    """Anchors on the people whom an answer covers."""
    return (verdict.at, *verdict.seen) if verdict.answer == "dismissed" and len(doubt.ids) > 1 else (verdict.at,)
