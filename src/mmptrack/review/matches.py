"""People of different takes who look alike, and of whom nobody has said yet whether they are one person.

Answers are kept as the review page keeps them: a match is one name in both logs, and a denial marks the later person as
new to the earlier takes.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.appearance.portraits import Portraits
from mmptrack.editing.anchors import GATE_M, Who
from mmptrack.editing.editor import Corrected, Editor
from mmptrack.editing.edits import Name
from mmptrack.editing.log import STRANGER, Verdict
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.tracks import Tracks
from mmptrack.errors import MmptrackError
from mmptrack.files import in_natural_order
from mmptrack.review.doubts.queue import QueueBuilder
from mmptrack.rows import floor_m

# Below even odds: a missed match is a leak, and a needless question costs a key. No evidence at all gives 0.
LIKELY_LOG_ODDS = -1.0
_GROWTH_S = 0.5  # a new run may lengthen a track by this much, and it is still the same


class Cast:
    """The people of one take."""

    def __init__(self, annotations: Annotations) -> None:
        self.folder, self.editor = annotations.session_folder, Editor(annotations)
        self.ids, self._appearances = sorted(self.editor.tracks.by_id), QueueBuilder(self.editor).appearances

    def name_of(self, id: int) -> str:
        return self.editor.tracks.names.get(id, "")

    @cached_property
    def _portraits(self) -> Portraits:
        return self._appearances.portraits([self.editor.tracks[id] for id in self.ids])

    def log_odds(self, other: "Cast") -> NDArray[np.float64]:
        """That each of its people is each of the other's, in any light."""
        if not (self.ids and other.ids):
            return np.zeros((len(self.ids), len(other.ids)))
        return self._portraits.log_odds(other._portraits)

    def look_alikes(self) -> Iterator[tuple[int, int]]:
        """Ids that could be one person who came back."""
        tracks = self.editor.tracks
        for first, second in np.argwhere(np.triu(self.log_odds(self) > LIKELY_LOG_ODDS, 1)):
            one, other = self.ids[first], self.ids[second]
            if not np.isin(tracks[one].frames, tracks[other].frames).any():
                yield one, other

    def newcomers(self) -> set[int]:
        return newcomers(self.editor, self.editor.corrected)


def newcomer_verdict(editor: Editor, tracks: Tracks, id: int) -> Verdict:
    """That someone is in no earlier take."""
    path = editor.rig.path(tracks, id, tracks[id].rows)
    return Verdict(kind=STRANGER, answer="dismissed", at=path[len(path) // 2], seen=path)


def newcomers(editor: Editor, corrected: Corrected) -> set[int]:
    """The ids for which such a verdict holds. It lapses once its track is cut in two, or takes in another."""
    tracks, resolver, ids = corrected.tracks, editor.resolver(), set()
    verdicts = (outcome.entry.verdict for outcome in corrected.outcomes)
    for path in (each.seen for each in verdicts if each and each.kind == STRANGER):
        found = [id for anchor in path if (id := resolver.person_at(tracks, anchor)) is not None]
        if 2 * len(found) > len(path) and len(set(found)) == 1 and _keeps_to(path, found[0], tracks, resolver):
            ids.add(found[0])
    return ids


def _keeps_to(path: Who, id: int, tracks: Tracks, resolver: AnchorResolver) -> bool:
    """The anchors were spread evenly over the rows. So a longer step, a loose end or a detour is a new part."""
    track, anchors = tracks[id], [resolver.versions(anchor) for anchor in path if resolver.has(anchor)]
    rows = track.frames.searchsorted([each.frames[0] for each in anchors])
    steps = np.diff(rows) if len(rows) > 1 else np.zeros(1)
    growth = max(rows[0], len(track.frames) - 1 - rows[-1], steps.max() - np.median(steps))
    detours = (floor_m(track.during(frames[0], frames[0])) - points_m[0, :2] for frames, points_m in anchors)
    return growth <= tracks.count(_GROWTH_S) and all(np.linalg.norm(each) <= GATE_M for each in detours)


class Member(NamedTuple):
    cast: Cast
    id: int

    @property
    def name(self) -> str:
        return self.cast.name_of(self.id)


class LikelyMatch(NamedTuple):
    earlier: Member
    later: Member
    log_odds: float


def open_matches(casts: Sequence[Cast]) -> list[LikelyMatch]:
    """Likeliest first, and each pair of people once. Takes are in the order in which review lists them."""
    casts = _in_order(casts)
    firsts: dict[object, Member] = {}
    people = {
        member: firsts.setdefault(member.name.casefold() or member, member)
        for member in (Member(cast, id) for cast in casts for id in cast.ids)
    }
    casts_of: dict[Member, set[Cast]] = {}
    for member, person in people.items():
        casts_of.setdefault(person, set()).add(member.cast)
    newcomers = {cast: cast.newcomers() for cast in casts}

    def is_settled(one: Member, other: Member) -> bool:
        later = max(one, other, key=lambda person: casts.index(person.cast))
        return bool((one.name and other.name) or casts_of[one] & casts_of[other] or later.id in newcomers[later.cast])

    found = [
        LikelyMatch(Member(earlier, earlier.ids[row]), Member(later, later.ids[column]), float(log_odds[row, column]))
        for earlier, later in combinations(casts, 2)
        for log_odds in [earlier.log_odds(later)]
        for row, column in np.argwhere(log_odds > LIKELY_LOG_ODDS)
    ]
    best: dict[frozenset[Member], LikelyMatch] = {}
    for match in sorted(found, key=lambda match: -match.log_odds):
        if not is_settled(*(pair := (people[match.earlier], people[match.later]))):
            best.setdefault(frozenset(pair), match)
    return list(best.values())


def _in_order(casts: Sequence[Cast]) -> list[Cast]:
    return in_natural_order(casts, key=lambda cast: Path(cast.folder).absolute().parts)


def earlier_self(member: Member, casts: Sequence[Cast]) -> Member | None:
    """Someone of an earlier take who has their name."""
    earlier = takewhile(lambda cast: cast is not member.cast, _in_order(casts))
    others = (Member(cast, id) for cast in earlier for id in cast.ids)
    return next((other for other in others if member.name and other.name.casefold() == member.name.casefold()), None)


def unused_name(takes: Iterable[Tracks]) -> str:
    used = {name.casefold() for tracks in takes for name in tracks.names.values()}
    return next(name for number in count(1) if (name := f"person {number}") not in used)


def confirm(one: Member, other: Member, casts: Sequence[Cast]) -> str:
    """Give both one name, and return it."""
    if one.cast is other.cast:
        raise MmptrackError(f"Both are in {one.cast.folder}. Use `mmptrack edit merge` within a session.")
    if one.name and other.name and one.name.casefold() != other.name.casefold():
        raise MmptrackError(f'They are named "{one.name}" and "{other.name}". Rename one with `mmptrack edit name`.')
    name = one.name or other.name or unused_name(cast.editor.tracks for cast in casts)
    for member in (one, other):
        if not member.name:
            if taken := [id for id in member.cast.ids if member.cast.name_of(id).casefold() == name.casefold()]:
                raise MmptrackError(f'"{name}" is {taken[0]} in {member.cast.folder}, and so cannot be {member.id}.')
            member.cast.editor.make([Name(id=member.id, name=name)])
    return name


def deny(member: Member) -> None:
    """Say that someone is in no earlier take."""
    editor = member.cast.editor
    verdict = newcomer_verdict(editor, editor.tracks, member.id)
    editor.make((), verdict=verdict, said=f"{member.id} is in no earlier take")
