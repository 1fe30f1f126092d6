"""A session's corrected tracks: the raw result with the log replayed over it."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Literal

from mmptrack.annotations.store import Annotations
from mmptrack.editing.anchored import Anchored, Deleted, anchor_edit, anchors_on_tracks, needs_rig
from mmptrack.editing.anchors import anchors_in, map_moments, moments_in
from mmptrack.editing.edits import Edit, Place
from mmptrack.editing.log import Entry, Log, Verdict, append, log_lock, new_key, read_log
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.rig import AnchorRig
from mmptrack.editing.room import check_in_room
from mmptrack.editing.tracks import Refusal, Tracks

KEPT_STATES = 12  # undoing further than this replays the log from its start


class Outdated(Refusal):
    """The log has grown since the caller looked, so its ids may now mean other people."""

    def __str__(self) -> str:
        return "The tracks were changed elsewhere. Look at them as they are now, and try again."


@dataclass(frozen=True)
class Outcome:
    """What became of an entry under the present run."""

    entry: Entry
    status: Literal["applied", "needless", "lapsed"]
    reason: str = ""
    verdict_stands: bool = False


@dataclass(frozen=True)
class Corrected:
    tracks: Tracks
    outcomes: tuple[Outcome, ...] = ()


@dataclass
class _Known:
    """One command may open several editors on a result. Each starts from what the last one has replayed."""

    raw: Tracks | None = None
    latest: Corrected | None = None


@lru_cache(maxsize=1)
def _known_of(summary: str) -> _Known:
    """A summary holds the digest of its run, and so stands for all that a replay depends on."""
    return _Known()


class Editor:
    """The one way in which the shell and the page make edits."""

    def __init__(self, annotations: Annotations) -> None:
        self.annotations, self._folder = annotations, annotations.session_folder
        self._known = known = _known_of(annotations.summary.model_dump_json())
        self.raw = known.raw = known.raw or Tracks.raw(annotations)
        self._recent: deque[Corrected] = deque([known.latest] if known.latest else [], KEPT_STATES)
        self.refresh()

    @cached_property
    def rig(self) -> AnchorRig:
        return AnchorRig(self.annotations)

    def resolver(self, entry: Entry | None = None) -> AnchorResolver:
        return AnchorResolver(self.rig, entry.rig, by_time=False) if entry else AnchorResolver(self.rig)

    @property
    def tracks(self) -> Tracks:
        return self.corrected.tracks

    def refresh(self) -> None:
        """Catch up with the log, whoever wrote to it."""
        log = read_log(self._folder)
        while self._recent and not _leads_to(self._recent[-1], log.done):
            self._recent.pop()
        state = self._recent[-1] if self._recent else Corrected(self.raw)
        for entry in log.done[len(state.outcomes) :]:
            state = self._replay(state, entry)
            self._recent.append(state)
        self.log, self.corrected, self._known.latest = log, state, state

    def _replayed(self, entries: Sequence[Entry]) -> Corrected:
        start = next((state for state in reversed(self._recent) if _leads_to(state, entries)), Corrected(self.raw))
        return reduce(self._replay, entries[len(start.outcomes) :], start)

    def _replay(self, state: Corrected, entry: Entry) -> Corrected:
        tracks = state.tracks
        try:
            for anchored in entry.edits:
                for edit in self._edits(entry, anchored, tracks):
                    tracks = edit.apply(tracks)
        except Refusal as refusal:
            return replace(state, outcomes=(*state.outcomes, Outcome(entry, "lapsed", str(refusal))))
        stands = entry.verdict is not None and self.stands(entry.verdict, tracks)
        if stands and entry.verdict:
            tracks = self._confirmed(entry.verdict, tracks)
        if entry.edits and tracks.by_id is state.tracks.by_id and tracks.marks is state.tracks.marks:
            outcome = Outcome(entry, "needless", "That is already so.", stands)
        else:
            outcome = Outcome(entry, "applied", "", stands)
        return Corrected(tracks, (*state.outcomes, outcome))

    def _confirmed(self, verdict: Verdict, tracks: Tracks) -> Tracks:
        """With the links that an answer found right, for later answers to keep to. It never changes a row."""
        with suppress(Refusal):
            for edit in verdict.confirmed.edits(tracks, self.resolver()) if verdict.confirmed else ():
                if (result := edit.apply(tracks)).by_id is tracks.by_id:
                    return result
        return tracks

    def _edits(self, entry: Entry, anchored: Anchored, tracks: Tracks) -> list[Edit]:
        """Where a picture was replaced, or the rig was not logged, only unchanged tracks show what was meant."""
        resolver, moments = self.resolver(entry), list(moments_in(anchored))
        if any(map(resolver.is_replaced, moments)) and not any(map(resolver.has_shifted, moments)):
            by_time = AnchorResolver(self.rig, entry.rig)  # as after the pictures were encoded again
            resolver = by_time if by_time.is_unchanged(tracks, anchors_on_tracks(anchored)) else resolver
        edits = anchored.edits(tracks, resolver)
        if edits and not self.annotations.summary.migrated and self._lacks_rig(entry, anchored, tracks):
            raise Refusal(
                "It was made with mmptrack 0.1, which logged no camera poses, and the tracks have changed since. "
                "Make it again if it is still needed."
            )
        return edits

    def _lacks_rig(self, entry: Entry, anchored: Anchored, tracks: Tracks) -> bool:
        """Whether the edit needs a rig that was not logged, and may not be the present one."""
        unknown = entry.rig is None and needs_rig(anchored)
        return unknown and not self.resolver().is_unchanged(tracks, anchors_on_tracks(anchored))

    def stands(self, verdict: Verdict, tracks: Tracks) -> bool:
        """Whether the people shown are still linked as they were. If a new run links them otherwise, ask again."""
        pairs = {(anchor.id, self.resolver().person_at(tracks, anchor)) for anchor in verdict.seen}
        then, now = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
        return None not in now and len(then) == len(now) == len(pairs)

    def make(
        self,
        edits: Sequence[Edit],
        seen_length: int | None = None,
        verdict: Verdict | None = None,
        said: str = "",
        key: str | None = None,
    ) -> Entry:
        """Make all the edits or none. `seen_length` is the length of the log when the caller chose the ids."""
        check_in_room(self.annotations, (each for edit in edits if isinstance(edit, Place) for each in edit.positions))
        with log_lock(self._folder):
            self._catch_up(seen_length)
            tracks, anchored = self.tracks, []
            for edit in edits:
                result = edit.apply(tracks)
                anchored.append(anchor_edit(edit, tracks, result, self.rig))
                tracks = result
            moments = list(anchors_in(tuple(anchored))) or moments_in(tuple(anchored))
            rig = self.rig.states(moments) if anchored else None
            said = said or ", ".join(map(str, edits))
            entry = Entry(key=key or new_key(), said=said, edits=tuple(anchored), rig=rig, verdict=verdict)
            # What is logged must be what later replays give.
            outcome = self._replay(self.corrected, entry).outcomes[-1]
            if outcome.status != "applied":
                raise Refusal(outcome.reason)
            return self._commit(entry)

    def undo(self, key: str | None = None) -> Entry:
        """The entry with that key, unless later ones build on it; or else the last that holds an edit."""
        with log_lock(self._folder):
            self.refresh()
            if not (entries := [entry for entry in self.log.done if (entry.key == key if key else entry.edits)]):
                raise Refusal("That is undone already." if key else "There is nothing to undo.")
            entry, number = entries[-1], self.log.done.index(entries[-1])
            if later := self.corrected.outcomes[number + 1 :]:
                after = self._replayed([each for each in self.log.done if each is not entry]).outcomes[number:]
                for old, new in zip(later, after, strict=True):
                    if new.status == "lapsed" and old.status != "lapsed":
                        raise Refusal(f"A later correction builds on it. Undo that first: {old.entry.said}.")
            return self._commit(Entry(said=f"undo: {entry.said}", undo=entry.key))

    def redo(self, key: str | None = None) -> Entry:
        """The undone entry with that key, or else the latest."""
        with log_lock(self._folder):
            self.refresh()
            if not (entries := [each for each in self.log.undone if each.key == key] if key else self.log.redoable):
                raise Refusal("There is nothing to redo.")
            if key and (outcome := self._replay(self.corrected, entries[-1]).outcomes[-1]).status == "lapsed":
                raise Refusal(f"That no longer applies. {outcome.reason}")
            return self._commit(Entry(said=f"redo: {entries[-1].said}", redo=entries[-1].key))

    def amend_version_1(self) -> None:
        """Log what entries of version 1 lack, while the result that they apply to is still there."""
        with log_lock(self._folder):
            self.refresh()
            tracks, resolver = self.raw, self.resolver()
            for outcome in (each for each in self.corrected.outcomes if each.status != "lapsed"):
                entry, unknown = outcome.entry, False
                completed: list[Anchored] = []
                for anchored in entry.edits:
                    unknown |= self._lacks_rig(entry, anchored, tracks)
                    if isinstance(anchored, Deleted) and anchored.bystanders is None:
                        completed.append(anchored.with_bystanders(tracks, resolver))
                    else:
                        completed.append(anchored)
                    for edit in self._edits(entry, anchored, tracks):
                        tracks = edit.apply(tracks)
                if entry.edits and entry.rig is None and not unknown:
                    edits = map_moments(tuple(completed), self.rig.with_picture)
                    rig = self.rig.states(anchors_in(edits))
                    append(self._folder, Entry(said=f"context: {entry.said}", edits=edits, rig=rig, amends=entry.key))
            self.refresh()

    def _catch_up(self, seen_length: int | None) -> None:
        self.refresh()
        if seen_length not in (None, self.log.length):
            raise Outdated

    def _commit(self, entry: Entry) -> Entry:
        append(self._folder, entry)
        self.refresh()
        return entry


def history(corrected: Corrected) -> list[dict[str, str]]:
    return [
        {"made": outcome.entry.made, "said": outcome.entry.said, "status": outcome.status, "reason": outcome.reason}
        for outcome in corrected.outcomes
    ]


def lapsed(outcomes: Sequence[Outcome], log: Log) -> list[str]:
    """A sentence for each part of the log that has no effect although it should."""
    broken = [f"Line {number} is cut short or damaged, and was left out." for number in log.broken_lines]
    outcomes = [outcome for outcome in outcomes if outcome.status == "lapsed"]
    return broken + [f"No longer applies: {outcome.entry.said}. {outcome.reason}" for outcome in outcomes]


def _leads_to(state: Corrected, entries: Sequence[Entry]) -> bool:
    return [outcome.entry for outcome in state.outcomes] == list(entries[: len(state.outcomes)])
