"""Putting a doubt to the reviewer: the question, the pictures, and the answers, likeliest first."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mmptrack.editing.edits import Claim, Delete, applied
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.review.doubts.doubt import NO_ROWS, OF_ENDS, OF_PICTURES, OF_VISITS, Case, Doubt, Fix, Panel
from mmptrack.review.doubts.fixes import EVEN, UNLIKELY, Fixer

MAX_FIXES, MAX_PANELS = 6, 6  # on a card
RIVALS_WITHIN = 0.25  # of the best candidate's cost. Fewer pictures are larger ones.
LIKELY, LIKELY_NOBODY = 0.3, 0.5  # the least score at which a fix may be proposed; and one that deletes


class _Asked(NamedTuple):
    question: str
    dismissal: str
    panels: list[Panel]
    fixes: Iterable[Fix]
    confirmed: tuple[Claim, ...] = ()
    cost: float = EVEN  # of leaving the tracks as they are


def make_case(doubt: Doubt, fixer: Fixer, cut: int | None = None) -> Case:
    """`cut` is the frame at which the reviewer sees a track change person, if that is not the doubt's own."""
    if doubt.kind == "untracked":
        asked = _of_a_path(doubt, fixer)
    elif doubt.kind == "mended":
        asked = _of_a_camera(doubt, fixer)
    elif doubt.kind in OF_PICTURES:
        asked = _of_a_figure(doubt, fixer)
    elif doubt.kind in OF_ENDS:
        asked = _of_an_end(doubt, fixer)
    elif doubt.kind == "gap":
        asked = _of_a_gap(doubt, fixer)
    elif doubt.kind == "spot" and cut is None:
        asked = _of_a_spot(doubt, fixer)
    else:
        asked = _of_identity(doubt, fixer, fixer.opening(doubt.ids[0], doubt.frame) if cut is None else cut)
    shown, rest, panels = _offer(fixer.tracks, asked)
    cause = f"An earlier correction no longer applies: {doubt.correction}. " if doubt.correction else ""
    proposed = 0 if shown and shown[0].cost <= asked.cost and doubt.score >= _least_score(doubt, shown[0]) else None
    words = cause + asked.question, asked.dismissal
    return Case(doubt, *words, asked.confirmed, panels, shown + rest, len(shown), proposed)


def _least_score(doubt: Doubt, fix: Fix) -> float:
    """A correction lapses because it may now mean a real person, so no deletion is proposed in its place."""
    if not any(isinstance(edit, Delete) for edit in fix.edits):
        return LIKELY
    return math.inf if doubt.correction else LIKELY_NOBODY


def _offer(tracks: Tracks, asked: _Asked) -> tuple[list[Fix], list[Fix], list[Panel]]:
    """The fixes on the card, the others, and the card's panels. A fix is on it only with a picture of whom it names."""
    shown: list[Fix] = []
    rest, panels = [], {(panel.id, panel.caption): panel for panel in asked.panels}
    fixes = sorted(asked.fixes, key=lambda fix: fix.cost)
    # How many of the fixes that name someone fit on the card.
    room = max(MAX_FIXES - sum(fix.panel is None and fix.cost <= UNLIKELY for fix in fixes), 2)
    worst = min((fix.cost for fix in fixes if fix.panel), default=0) + RIVALS_WITHIN
    for fix in fixes:
        wanted = panels | ({(fix.panel.id, fix.panel.caption): fix.panel} if fix.panel else {})
        if len(shown) == MAX_FIXES or len(wanted) > MAX_PANELS or (fix.panel and (not room or fix.cost > worst)):
            rest.append(fix)
        elif _is_possible(tracks, fix):
            shown.append(fix)
            panels, room = wanted, room - (fix.panel is not None)
    return shown, rest, list(panels.values())


def _is_possible(tracks: Tracks, fix: Fix) -> bool:
    try:
        applied(fix.edits, tracks)
    except Refusal:
        return False
    return True


def _of_a_path(doubt: Doubt, fixer: Fixer) -> _Asked:
    first, last = map(fixer.tracks.time, doubt.path["frame"][[0, -1]].tolist())
    span = f"from {first} to {last}"
    question, dismissal = f"Is a person in the dashed box {span}?", f"Nobody is there {span}"
    return _Asked(question, dismissal, [Panel(None, f"from {first}", doubt.path)], fixer.adoptions(doubt.path))


def _of_a_figure(doubt: Doubt, fixer: Fixer) -> _Asked:
    """The page offers to add them, since that takes a preview."""
    assert doubt.pointer is not None
    camera, panels = doubt.pointer.camera, [Panel(None, "in the dashed box", NO_ROWS, doubt.pointer)]
    if doubt.kind == "mirror":
        question = f"Is there a mirror in the dashed box of {camera}? What shows in it gets no labels."
        return _Asked(question, f"{camera} sees a mirror there", panels, ())
    span = fixer.span(doubt.frames[0], doubt.frames[-1])
    who = f"{len(doubt.others) + 1} people" if doubt.others else "someone"
    question = f"Colour sees {who} without a track in {camera} from {span}. They are ignored in scoring. Label them?"
    panels += [Panel(None, f"other {n}", NO_ROWS, each) for n, each in enumerate(doubt.others[: MAX_PANELS - 1], 1)]
    return _Asked(question, f"No more labels in {camera} from {span}", panels, ())


def _of_a_camera(doubt: Doubt, fixer: Fixer) -> _Asked:
    assert doubt.pointer is not None
    camera, span = doubt.pointer.camera, fixer.span(doubt.frames[0], doubt.frames[-1])
    question = f"{camera} was mended from {span}: {doubt.cause}. Do its boxes fit the people?"
    panels = [Panel(None, f"a box of {camera}", NO_ROWS, doubt.pointer)]
    return _Asked(question, f"The boxes of {camera} fit from {span}", panels, [fixer.unlabel(camera, doubt.frames)])


def _of_an_end(doubt: Doubt, fixer: Fixer) -> _Asked:
    (id,), last, time = doubt.ids, doubt.frame, fixer.tracks.time(doubt.frame)
    fixes, panels = list(fixer.successors(id, last)), [fixer.before(id, last + 1)]
    if doubt.kind == "heir":
        return _Asked(f"Does {id} come back after {time}, under another id?", f"None of them is {id}", panels, fixes)
    fixes += [*fixer.stays(id, last, 1, 0), fixer.nobody(id, last, UNLIKELY)]
    return _Asked(f"Does {id} leave at {time}?", f"{id} leaves at {time}", panels, fixes)


def _of_a_gap(doubt: Doubt, fixer: Fixer) -> _Asked:
    (id,), frame = doubt.ids, doubt.frame
    panels = [fixer.before(id, frame), fixer.since(id, frame)]
    span = f"from {fixer.tracks.time(int(panels[0].rows['frame'][-1]))} to {fixer.tracks.time(frame)}"
    return _Asked(f"Is {id} away {span}?", f"{id} is away {span}", panels, fixer.stays(id, frame, -1, 0))


def _of_a_spot(doubt: Doubt, fixer: Fixer) -> _Asked:
    (id,), frame, track = doubt.ids, doubt.frame, fixer.tracks[doubt.ids[0]]
    first, time = track.visit_at(frame)[0], fixer.tracks.time(frame)
    sides = (f"before {time}", track.solid.before(frame)), (f"after {time}", track.solid.since(frame))
    panels = [Panel(id, caption, rows) for caption, rows in sides if len(rows)]
    fixes = [*fixer.someone_new(id, first), fixer.nobody(id, frame, UNLIKELY), *fixer.someone_else(doubt, id, first)]
    return _Asked(f"Is {id} one person throughout, with boxes that fit?", f"{id} is right throughout", panels, fixes)


def _of_identity(doubt: Doubt, fixer: Fixer, cut: int) -> _Asked:
    tracks, time = fixer.tracks, fixer.tracks.time(cut)
    ids = [id for id in doubt.subjects if tracks[id].last >= cut]
    if not ids:
        raise Refusal(f"{doubt.ids[0]} does not appear from {time} on.")
    known = [id for id in ids if tracks[id].first < cut]
    panels = [side(id, cut) for id in ids for side in (fixer.before, fixer.since)[id not in known :]]
    states = [f"{id} is {'the same person as before' if id in known else 'new'}" for id in ids]
    questions = [f"{id} {'the same person as before' if id in known else 'someone new'}" for id in ids]
    if len(known) > 1:
        states, questions = [f"{ids[0]} and {ids[1]} are both as before"], [f"each of {ids[0]} and {ids[1]} as before"]
    if doubt.kind in OF_VISITS:
        beside = f", not a part of {doubt.ids[1]}" if len(doubt.ids) > 1 else ""
        beside = ", not a reflection" if doubt.kind == "reflection" else beside
        questions = [f"{ids[0]} a person{beside}, and {'the same as before' if known else 'someone new'}"]
        panels += [Panel(ids[0], f"in {each.camera}", NO_ROWS, each) for each in [doubt.pointer] if each]
        states = [f"{ids[0]} is a person, and {'the same as before' if known else 'new'}"]
        panels += [fixer.since(id, cut) for id in doubt.ids[1:] if tracks[id].last >= cut]
    question, dismissal = f"From {time}, is {', and '.join(questions)}?", f"From {time}, {', and '.join(states)}"
    confirmed = tuple(fixer.claim(id, cut, id) for id in ids)
    cost = EVEN if doubt.kind in OF_VISITS else min(fixer.cost_as_it_is(id, cut) for id in ids)
    return _Asked(question, dismissal, panels, _identity_fixes(doubt, fixer, ids, cut), confirmed, cost)


def _identity_fixes(doubt: Doubt, fixer: Fixer, ids: list[int], cut: int) -> Iterator[Fix]:
    if len(ids) > 1:
        yield from fixer.exchange(ids[0], ids[1], cut)
    for id in ids:
        yield from fixer.someone_new(id, cut)
        yield from fixer.someone_else(doubt, id, cut)
    by_length = sorted(ids, key=lambda id: len(fixer.tracks[id].during(*fixer.tracks[id].visit_at(cut))))
    for id, unlikely in zip(by_length, (UNLIKELY, 2 * UNLIKELY), strict=False):
        yield fixer.nobody(id, cut, EVEN if doubt.kind in OF_VISITS else unlikely)
        yield from fixer.trim(id, cut, unlikely)
    id = ids[0]
    first, last = fixer.tracks[id].visit_at(cut)
    if cut == first:
        yield from fixer.stays(id, first, -1, 0 if doubt.kind == "begins" else UNLIKELY)
    if doubt.kind == "short":
        yield from fixer.stays(id, last, 1, UNLIKELY)
