"""Several finders often notice the same moment. The reviewer is asked once."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mmptrack.editing.tracks import Tracks
from mmptrack.review.doubts.doubt import OF_VISITS, SPAN_S, Doubt

SAME_MOMENT_S = 1.5
_OF_STARTS = OF_VISITS | {"new", "return", "begins"}  # these ask about their first person alone


class Nearby:
    """Values by frame, to be asked for those of one moment."""

    def __init__(self, tracks: Tracks, pairs: Iterable[tuple[int, Any]] = ()) -> None:
        self._tracks = tracks
        self._pairs = sorted(pairs, key=_frame)

    def add(self, frame: int, value: Any) -> None:
        insort(self._pairs, (frame, value), key=_frame)

    def near(self, frame: int, seconds: float = SAME_MOMENT_S) -> list[Any]:
        window = self._tracks.count(seconds)
        start = bisect_left(self._pairs, frame - window, key=_frame)
        return [value for _, value in self._pairs[start : bisect_right(self._pairs, frame + window, key=_frame)]]


def _frame(pair: tuple[int, Any]) -> int:
    return pair[0]


def distinct(doubts: Iterable[Doubt], tracks: Tracks) -> list[Doubt]:
    kept: list[Doubt] = []
    places = Nearby(tracks)
    for doubt in sorted(doubts, key=_precedence, reverse=True):
        frame = tracks[doubt.ids[0]].visit_at(doubt.frame)[0] if doubt.kind == "ends" else doubt.frame
        for n in places.near(frame, SPAN_S / 2 if doubt.kind == "look" else SAME_MOMENT_S):  # colours tell time badly
            if _covers(kept[n], doubt):
                kept[n] = _together(kept[n], doubt, tracks)
                break
        else:
            places.add(doubt.frame, len(kept))
            kept.append(doubt)
    return kept


def _precedence(doubt: Doubt) -> tuple[float, ...]:
    return doubt.kind in OF_VISITS, doubt.kind in _OF_STARTS, doubt.kind != "ends", len(doubt.ids), doubt.score


def _covers(kept: Doubt, doubt: Doubt) -> bool:
    """Whether the fixes of a doubt that takes precedence also settle this one."""
    if not kept.ids or not doubt.ids:
        return False
    if doubt.kind == "ends":
        return kept.kind in ("short", "double") and kept.ids[0] == doubt.ids[0]
    if kept.kind in _OF_STARTS:
        return kept.ids[0] == doubt.ids[0] and doubt.kind != "encounter"
    return set(doubt.ids) <= set(kept.ids)


def _together(kept: Doubt, doubt: Doubt, tracks: Tracks) -> Doubt:
    """The more doubtful says where to cut, but not by colours, which are sampled too seldom."""
    keeps_lead = kept.kind in _OF_STARTS and (kept.kind in OF_VISITS or doubt.kind not in _OF_STARTS)
    lead = kept if keeps_lead else max(kept, doubt, key=lambda each: (each.kind != "look", each.score))
    partners = (id for id in kept.ids if id not in lead.ids and len(tracks[id].during(lead.frame, lead.frame)))
    score = max(kept.score, doubt.score)
    return replace(
        lead,
        score=score,
        ids=(*lead.ids, *partners),
        rival=kept.rival or doubt.rival,
        pointer=kept.pointer or doubt.pointer,
    )
