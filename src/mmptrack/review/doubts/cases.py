"""Putting a doubt to the reviewer: the question, the pictures, and the fixes, likeliest first."""

from collections.abc import Iterable
from functools import reduce
from itertools import islice

import numpy as np

from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.review.doubts import fixes
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.doubt import OF_VISITS, Case, Doubt, Fix, Strip, spread, telling

MAX_FIXES = 6


def make_case(doubt: Doubt, tracks: Tracks, appearances: Appearances) -> Case:
    cause = f"An earlier correction no longer applies: {doubt.correction}. " if doubt.correction else ""
    if doubt.kind == "untracked":
        half = len(doubt.path) // 2
        strips = [Strip(None, spread(doubt.path[:half]), spread(doubt.path[half:]))]
        new, *known = fixes.adoptions(tracks, doubt.path)
        return Case(doubt, f"{cause}Is this a person?", "It is nobody", strips, _offer(tracks, [new], known))
    strips = [_strip(tracks, id, doubt) for id in doubt.ids]
    question, dismissal = _words(doubt, tracks)
    return Case(doubt, cause + question, dismissal, strips, _offer(tracks, *_fixes(doubt, tracks, appearances)))


def _words(doubt: Doubt, tracks: Tracks) -> tuple[str, str]:
    """The question, and the answer that leaves the tracks as they are."""
    id = doubt.ids[0]
    if doubt.kind in OF_VISITS and len(doubt.ids) > 1:
        return f"Is {id} a person here, and not part of {doubt.ids[1]}?", "Yes, and rightly tracked"
    if doubt.kind in OF_VISITS:
        return f"Is {id} a person here?", "Yes, and rightly tracked"
    if doubt.kind == "ends":
        return f"Does {id} leave here?", "Yes, they leave"
    if doubt.kind == "spot":
        return f"Is {id} one person throughout, with boxes that fit?", "Yes, all is well"
    if len(doubt.ids) > 1:
        return f"Are {id} and {doubt.ids[1]} the same people after as before?", "Yes, both are right"
    if tracks[id].first == doubt.frame:
        return f"Is {id} someone who has not been here before?", "Yes, they are new"
    return f"Is {id} the same person after as before?", "Yes, the same person"


def _fixes(doubt: Doubt, tracks: Tracks, appearances: Appearances) -> tuple[list[Fix], Iterable[Fix]]:
    """Those that are always offered, and those that name someone else, as far as there is room."""
    id, kind = doubt.ids[0], doubt.kind
    first, last = tracks[id].visit_at(doubt.frame)
    cut = first if kind in ("ends", "spot") else doubt.frame
    if kind in OF_VISITS:
        own = [fixes.nobody(tracks, id, doubt.frame, -1)]
    elif len(doubt.ids) > 1:
        briefer = min(doubt.ids, key=lambda id: np.ptp(tracks[id].visit_at(doubt.frame)))
        own = [fixes.nobody(tracks, briefer, doubt.frame, fixes.UNLIKELY)]
    else:
        own = [fixes.nobody(tracks, id, cut, fixes.UNLIKELY)]
    if cut != first:
        own.append(fixes.trim(tracks, id, cut))
    if kind == "ends":
        return own + fixes.stays(tracks, id, last, 1, 0), fixes.successors(tracks, id, last)
    if cut == first:
        own += fixes.stays(tracks, id, first, -1, 0 if kind == "begins" else fixes.UNLIKELY)
    if kind == "short":
        own += fixes.stays(tracks, id, last, 1, fixes.UNLIKELY)
    return [*own, fixes.someone_new(tracks, id, cut)], fixes.someone_else(tracks, appearances, doubt, cut)


def _offer(tracks: Tracks, own: Iterable[Fix], others: Iterable[Fix]) -> list[Fix]:
    def is_possible(fix: Fix) -> bool:
        try:
            reduce(lambda result, edit: edit.apply(result), fix.edits, tracks)
        except Refusal:
            return False
        return True

    offered = list(filter(is_possible, own))
    offered += islice(filter(is_possible, sorted(others, key=lambda fix: fix.cost)), MAX_FIXES - len(offered))
    return sorted(offered, key=lambda fix: fix.cost)


def _strip(tracks: Tracks, id: int, doubt: Doubt) -> Strip:
    track, cut = tracks[id], doubt.frame + (doubt.kind == "ends")
    if doubt.kind == "spot":
        return Strip(id, spread(track.before(cut)), spread(track.since(cut)))
    whole_visit = doubt.kind in OF_VISITS
    after = spread(track.during(*track.visit_at(cut))) if whole_visit else telling(track.since(cut), tracks)
    return Strip(id, telling(track.before(cut)[::-1], tracks)[::-1], after)
