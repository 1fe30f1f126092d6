"""Reassigning ids so that every identity stated in review holds: must-link and cannot-link constraints.

The tracks are cut into pieces, which are joined again by a greedy union-find: first as stated, then as they were, as
far as nobody ends up in two places at once. So no statement undoes another, in whatever order they are made.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.editing.placing import between
from mmptrack.editing.tracks import Link, Refusal, RowKey, Track, Tracks, joined
from mmptrack.observations.people import PERSON, People
from mmptrack.rows import floor_m

BLINK_S = 2.0  # too short a time to leave and come back, so such a gap is bridged
REACH_M, WALK_M_S = 1.5, 2.0


class _Piece(NamedTuple):
    """Measured rows of one track, in consecutive frames."""

    first: int
    id: int
    start: int  # in its rows
    stop: int
    visit: int  # of its track


class _DisjointSets:
    """Union-find over pieces. The time that a set takes up is a bit mask of the intervals between cuts."""

    def __init__(self, pieces: Sequence[_Piece], cuts: NDArray[np.int64], different: list[tuple[int, int]]) -> None:
        self._parents = list(range(len(pieces)))
        self._bits = cuts.searchsorted([piece.first for piece in pieces]).tolist()
        self._times = [1 << bit for bit in self._bits]
        # Each pair that must stay apart is a bit too, which both of its sets carry.
        self._cannot_link = [0] * len(pieces)
        for bit, pair in enumerate(different):
            for piece in pair:
                self._cannot_link[piece] |= 1 << bit

    def __getitem__(self, piece: int) -> int:
        """The root of its set."""
        while (parent := self._parents[piece]) != piece:
            self._parents[piece], piece = self._parents[parent], parent
        return piece

    def join(self, one: int, two: int, stated: bool = False, with_gap: bool = False) -> bool:
        """Whether they are now one person. `with_gap` also takes up the time between the two pieces."""
        a, b = self[one], self[two]
        if a != b and (self._times[a] & self._times[b] or (not stated and self._cannot_link[a] & self._cannot_link[b])):
            return False
        self._parents[b] = a
        self._cannot_link[a] |= self._cannot_link[b]
        self._times[a] |= self._times[b] | ((1 << self._bits[two]) - (1 << self._bits[one]) if with_gap else 0)
        return True


def relinked(tracks: Tracks, stated: Sequence[Link]) -> dict[int, People]:
    """The new rows of the ids that the statements touch. Whoever is displaced, and fits nowhere, gets a new id."""
    owners = {key: id for link in stated for key in link.keys if (id := tracks.owner(key))}
    involved = {id: tracks[id] for id in owners.values()}
    links = [*_earlier_links(tracks, involved, stated), *stated]
    keys = {key: id for link in links for key in link.keys for id in involved if involved[id].has(key)}
    pieces, cuts = _pieces(involved, keys)
    numbers = {(piece.id, piece.first): number for number, piece in enumerate(pieces)}
    piece_of = {key: numbers[id, key.frame] for key, id in keys.items()}
    pairs = [(piece_of[link.row], piece_of[link.earlier], link) for link in links if link.earlier]

    people = _DisjointSets(pieces, cuts, [(one, two) for one, two, link in pairs if not link.same])
    for one, two, link in pairs:
        if link.same and not people.join(one, two, stated=True):
            raise Refusal(
                f"With the earlier answers, one person would be in two places near {tracks.time(link.row.frame)}. "
                "Reopen the wrong one in the history."
            )
    subjects = [pieces[piece_of[link.row]] for link in stated]
    known = [pieces[piece_of[link.earlier]] for link in stated if link.same and link.earlier]
    # Whoever is said to be someone else leaves their track for good. That is no statement about its earlier part, which
    # another answer may show to be the same person too.
    leaving = {row for row, _, link in pairs if link.same and not link.confirms}
    for one, two in _old_links(pieces, subjects, known):
        if two not in leaving:
            people.join(one, two, with_gap=pieces[one].visit == pieces[two].visit)

    named = [(piece_of[link.earlier], owners[link.earlier]) for link in stated if link.same and link.earlier]
    ids = _ids(people, pieces, named, {piece_of[link.row] for link in stated}, tracks.next_id)
    shares: dict[int, list[_Piece]] = {id: [] for id in involved}
    for number, piece in sorted(enumerate(pieces), key=lambda pair: pair[1].first):
        shares.setdefault(ids[number], []).append(piece)
    following = {piece: after for piece, after in pairwise(pieces) if piece.id == after.id}
    return {id: joined(np.empty(0, PERSON), *_rows(tracks, own, following)) for id, own in shares.items()}


def _earlier_links(tracks: Tracks, involved: Mapping[int, Track], stated: Sequence[Link]) -> Iterator[Link]:
    """Those within these tracks that still hold, unless they are about a row that is now spoken of again."""
    restated = {link.row for link in stated}
    for link in tracks.links:
        within = link.row not in restated and all(any(each.has(key) for each in involved.values()) for key in link.keys)
        if within and tracks.holds(link):
            yield link


def _pieces(involved: Mapping[int, Track], keys: Mapping[RowKey, int]) -> tuple[list[_Piece], NDArray[np.int64]]:
    """By id, then frame; and the frames at which all are cut. A row that is spoken of is a piece by itself."""
    kept = {}
    for id, track in involved.items():
        spoken = [key.frame for key, owner in keys.items() if owner == id]
        kept[id] = track.frames[track.measured | np.isin(track.frames, spoken)].astype(np.int64)
    edges = [np.setxor1d(frames, frames + 1) for frames in kept.values()]
    cuts = np.unique(np.concatenate([*edges, [key.frame + step for key in keys for step in (0, 1)]]))
    pieces = []
    for id, track in involved.items():
        numbers = np.flatnonzero(np.isin(cuts, kept[id]))
        firsts, ends = cuts[numbers], cuts[numbers + 1]
        columns = firsts, ends, track.frames.searchsorted(firsts), track.visits[:, 1].searchsorted(firsts)
        pieces += [
            _Piece(first, id, start, start + end - first, visit)
            for first, end, start, visit in np.column_stack(columns).tolist()
        ]
    return pieces, cuts


def _old_links(pieces: Sequence[_Piece], subjects: Iterable[_Piece], known: Iterable[_Piece]) -> list[tuple[int, int]]:
    """Each piece and the next of its track, firmest first.

    The visits that are spoken of stay whole before any other does, and are the last to take later visits along.
    Visits grow outward from the rows that are spoken of, so that one breaks at a conflict and not beside such a row.
    """
    spoken = {(piece.id, piece.visit): piece.first for piece in subjects}

    named = {(piece.id, piece.visit): piece.first for piece in known}

    def rank(number: int) -> tuple[int, int]:
        piece, visit = pieces[number], (pieces[number].id, pieces[number].visit)
        is_spoken_of = piece.first >= spoken.get(visit, np.inf)
        if pieces[number + 1].visit != piece.visit:
            return (4 if is_spoken_of else 3), 0
        return (0, 0) if is_spoken_of else (1, abs(piece.first - named[visit])) if visit in named else (2, 0)

    numbers = (number for number, (piece, after) in enumerate(pairwise(pieces)) if piece.id == after.id)
    return [(number, number + 1) for number in sorted(numbers, key=rank)]


def _ids(
    people: _DisjointSets, pieces: Sequence[_Piece], named: Iterable[tuple[int, int]], subjects: set[int], next_id: int
) -> list[int]:
    """Of each piece. An id goes to whoever was named by it, or else to the earliest of its pieces that has none."""
    holders: dict[int, int] = {}  # by id, one of its pieces

    def id_of(number: int) -> int | None:
        return next((id for id, holder in holders.items() if people[holder] == people[number]), None)

    for number, id in (*named, *enumerate(piece.id for piece in pieces)):
        if id_of(number) is not None:
            continue
        if id not in holders:
            holders[id] = number
        elif number in subjects or not people.join(holders[id], number):
            holders[max(next_id, max(holders) + 1)] = number
    by_root = {people[holder]: id for id, holder in holders.items()}
    return [by_root[people[number]] for number in range(len(pieces))]


def _rows(tracks: Tracks, pieces: Sequence[_Piece], following: Mapping[_Piece, _Piece]) -> Iterator[People]:
    """Interpolated rows stay between pieces that were neighbours before. Elsewhere they were nobody's."""
    for before, piece in zip((None, *pieces), pieces, strict=False):
        rows = tracks[piece.id].rows
        if before is not None and following.get(before) == piece:
            yield rows[before.stop : piece.start]
        elif before is not None:
            ends = tracks[before.id].rows[before.stop - 1, None], rows[piece.start, None]
            apart_m, seconds = step_between(*ends, tracks)
            if seconds < BLINK_S and is_walkable(apart_m, seconds):
                yield between(*ends)
        yield rows[piece.start : piece.stop]


def step_between(earlier: People, later: People, tracks: Tracks) -> tuple[float, float]:
    """The metres and seconds from the last of some rows to the first of others."""
    apart_m = float(np.linalg.norm(floor_m(earlier[-1:]) - floor_m(later[:1])))
    return apart_m, int(later["frame"][0] - earlier["frame"][-1]) / tracks.fps


def is_walkable(apart_m: float, seconds: float) -> bool:
    return apart_m <= REACH_M + WALK_M_S * seconds
