"""The doubts that are still open, most doubtful first.

They are found once, in the raw result. Each revision then drops those that an edit or an answer has settled.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmptrack.appearance.color_bands import ColorBands
from mmptrack.editing.anchored import Merged, Parted, Swapped
from mmptrack.editing.editor import Corrected, Editor
from mmptrack.editing.edits import Edit
from mmptrack.editing.log import Entry, Verdict
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.rig import SIDE_S
from mmptrack.editing.tracks import NO_TRACKER_ID, Refusal, Track, Tracks
from mmptrack.review.doubts import identity, presence
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.cases import make_case
from mmptrack.review.doubts.doubt import LEAST_SCORE, OF_IDENTITY, OF_VISITS, Case, Doubt, doubt_at
from mmptrack.review.doubts.lapsed import lapsed_corrections
from mmptrack.review.doubts.merging import SAME_MOMENT_S, Nearby, distinct
from mmptrack.rows import floor_m

RELINKED_SCORE = 0.5


@dataclass(frozen=True)
class Queue:
    open: list[Doubt]
    answered: int
    tracks: Tracks
    queue_builder: "QueueBuilder"

    def case(self, key: str) -> Case:
        for doubt in self.open:
            if doubt.key == key:
                return make_case(doubt, self.tracks, self.queue_builder.appearances)
        raise Refusal("That doubt is no longer open.")

    def answer(self, key: str, fix: int | None, seen_length: int | None = None) -> Entry:
        """Make that fix of the case, or dismiss it if `fix` is None. Either way it leaves the queue."""
        case, editor = self.case(key), self.queue_builder.editor
        if fix is not None and fix >= len(case.fixes):
            raise Refusal(f"That doubt has {len(case.fixes)} fixes.")
        edits: Sequence[Edit] = () if fix is None else case.fixes[fix].edits
        doubt, tracks = case.doubt, self.tracks
        for edit in edits:
            tracks = edit.apply(tracks)
        origins = [int(self.tracks[id].during(doubt.frame, doubt.frame)["id"][0]) for id in doubt.ids]
        ids, subjects = _owners(tracks, doubt.frame, origins), _owners(tracks, doubt.frame, origins[:1])
        verdict = Verdict(
            kind=doubt.kind,
            answer="accepted" if edits else "dismissed",
            at=editor.rig.anchor(tracks, subjects[0] if subjects else 0, doubt.row),
            seen=tuple(side[-1] for id in ids for side in editor.rig.sides(tracks, id, doubt.frame) if side),
        )
        said = ", ".join(map(str, edits)) or f"{doubt.title.lower()} at frame {doubt.frame}: {case.dismissal.lower()}"
        return editor.make(edits, seen_length, verdict, said)


class QueueBuilder:
    def __init__(self, editor: Editor) -> None:
        self.editor, self._raw = editor, editor.raw
        self.appearances = Appearances(editor.annotations.raw, ColorBands(), editor.raw.fps)
        self._found: list[Doubt] | None = None
        self._lock = threading.Lock()

    def found(self) -> list[Doubt]:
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
            *presence.loose_ends(tracks, annotations),
            *presence.unlikely_visits(tracks),
            *presence.untracked(tracks, raw.people, raw.rejected),
        ]
        doubts = [doubt for doubt in doubts if doubt.score >= LEAST_SCORE]
        return [*distinct(doubts, tracks), *presence.spot_checks(tracks, raw.people)]

    def queue(self, corrected: Corrected) -> Queue:
        tracks = corrected.tracks
        verdicts = [each.entry.verdict for each in corrected.outcomes if each.entry.verdict and each.verdict_stands]
        resolver = self.editor.resolver()
        answers = Nearby(tracks, ((resolver.frame(each.at), each) for each in verdicts if resolver.has(each.at)))
        doubts = [now for doubt in self.found() if (now := self._carried(doubt, tracks))]
        unanswered: dict[tuple[int, tuple[float, float], bool], Doubt] = {}
        for doubt in (
            *lapsed_corrections(self.editor, corrected),
            *doubts,
            *self._relinked(corrected),
            *self._successors(tracks),
        ):
            if not any(self._answers(verdict, doubt, tracks) for verdict in answers.near(doubt.frame)):
                unanswered.setdefault((doubt.frame, doubt.at_m, doubt.kind == "spot"), doubt)
        return Queue(sorted(unanswered.values(), key=lambda doubt: -doubt.score), len(verdicts), tracks, self)

    def _carried(self, doubt: Doubt, tracks: Tracks) -> Doubt | None:
        """The doubt under today's ids, or None if an edit has changed what it asks about."""
        if doubt.kind == "untracked":
            apart_m = np.linalg.norm(floor_m(tracks.at(doubt.frame)) - doubt.at_m, axis=1)
            return doubt if apart_m.min(initial=np.inf) >= presence.CLEAR_M else None
        if all(tracks.by_id.get(id) is self._raw[id] for id in doubt.ids):
            return doubt
        ids = _owners(tracks, doubt.frame, doubt.ids)
        if len(ids) < len(doubt.ids):
            return None
        window = tracks.count(SAME_MOMENT_S)
        for then, now in zip(map(self._raw.__getitem__, doubt.ids), map(tracks.__getitem__, ids), strict=True):
            if doubt.kind in OF_IDENTITY - OF_VISITS:
                changed = any(
                    _last_before(then, cut) != _last_before(now, cut)
                    for cut in (doubt.frame - window, doubt.frame, doubt.frame + window)
                )
            else:
                ends = slice(1, 2) if doubt.kind == "ends" else slice(2)
                changed = doubt.kind != "spot" and then.visit_at(doubt.frame)[ends] != now.visit_at(doubt.frame)[ends]
            if changed:
                return None
            if doubt.kind in OF_VISITS:
                break  # it is about the first alone
        return replace(doubt, ids=ids)

    def _relinked(self, corrected: Corrected) -> Iterator[Doubt]:
        """Visits that now follow another one than the tracker chose, as the side effect of an edit elsewhere."""
        tracks = corrected.tracks
        meant: list[tuple[int, None]] = []
        for entry in (each.entry for each in corrected.outcomes if each.status == "applied"):
            resolver, side = AnchorResolver(self.editor.rig, entry.rig), tracks.count(SIDE_S[0])
            for edit in entry.edits:
                if isinstance(edit, Parted | Swapped):
                    meant.append((resolver.frame(edit.at), None))
                elif isinstance(edit, Merged):
                    firsts = filter(resolver.has, (edit.kept[0], edit.merged[0]))
                    meant += [(resolver.frame(anchor) - side, None) for anchor in firsts]
        cuts = Nearby(tracks, meant)
        for id, track in tracks.by_id.items():
            for first in [] if track is self._raw.by_id.get(id) else track.visits[:, 0].tolist():
                row = track.since(first)[0]
                then = self._raw.by_id.get(int(row["id"]))
                if then is None or cuts.near(first) or then.visit_at(first)[0] != first:
                    continue
                if _last_before(track, first) != _last_before(then, first):
                    yield doubt_at(tracks, "relinked", RELINKED_SCORE, row, id)

    def _successors(self, tracks: Tracks) -> Iterator[Doubt]:
        for id, track in tracks.by_id.items():
            then = self._raw.by_id.get(int(track.rows["id"][-1]))
            if then and then.last > track.last and (doubt := identity.successor(tracks, id, self.appearances)):
                yield doubt

    def _answers(self, verdict: Verdict, doubt: Doubt, tracks: Tracks) -> bool:
        resolver = self.editor.resolver()
        if verdict.kind != doubt.kind and not {verdict.kind, doubt.kind} <= OF_IDENTITY:
            return False
        if not doubt.ids:
            return bool(np.linalg.norm(resolver.exact_point_m(verdict.at)[:2] - doubt.at_m) < presence.CLEAR_M)
        if doubt.kind == "relinked" and not self.editor.stands(verdict, tracks):
            return False
        if verdict.kind != doubt.kind:
            return (resolver.person_at(tracks, verdict.at),) == doubt.ids
        shown = {resolver.person_at(tracks, anchor) for anchor in (verdict.at, *verdict.seen)}
        return shown.issuperset(doubt.ids)


def _owners(tracks: Tracks, frame: int, origins: Iterable[int]) -> tuple[int, ...]:
    """The ids that the rows of these tracker's ids have now, leaving out rows that are gone."""
    present = {int(row["id"]): id for id in tracks.at(frame)["id"].tolist() for row in tracks[id].during(frame, frame)}
    return tuple(present[origin] for origin in origins if origin in present)


def _last_before(track: Track, frame: int) -> list[tuple[int, int]]:
    """The tracker's last row before that frame. People made by hand only extend what they are joined to."""
    rows = track.before(frame)
    if len(rows) and rows["id"][-1] == NO_TRACKER_ID:
        rows = rows[rows["id"] != NO_TRACKER_ID]
    return rows[-1:][["frame", "id"]].tolist()
