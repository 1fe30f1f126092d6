"""Putting a doubt to the reviewer: the question, the pictures, and the fixes, likeliest first."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from mmptrack.editing.edits import Delete, Edit, Fill, Place, Position, Split, Swap
from mmptrack.editing.placing import BRIDGE_S
from mmptrack.editing.tracks import Refusal, Rows, Track, Tracks, floor_m
from mmptrack.review.doubts.doubt import NO_ROWS, Case, Doubt, Fix, Strip
from mmptrack.review.doubts.identity import LOOK_SAMPLES, NEAR_M, OTHER_LOOK
from mmptrack.review.doubts.looks import Looks
from mmptrack.review.doubts.presence import SAME_PLACE_M
from mmptrack.tracking.appearance import look_distance

MAX_FIXES = 6
MAX_CANDIDATES = 100  # the most recently seen
WALK_M_S = 2.0
PATH_STEP_S = 0.5


def make_case(doubt: Doubt, tracks: Tracks, looks: Looks) -> Case:
    if doubt.kind == "untracked":
        half = len(doubt.path) // 2
        strips = [Strip(None, _spread(doubt.path[:half]), _spread(doubt.path[half:]))]
        question, dismissal, fixes = "Is this a person?", "It is nobody", _adoptions(doubt, tracks)
    else:
        strips = [_strip(tracks, id, doubt) for id in doubt.ids]
        question, dismissal, fixes = _ask(doubt, tracks, looks)
    return Case(doubt, question, dismissal, strips, list(islice(_possible(fixes, tracks), MAX_FIXES)))


def _ask(doubt: Doubt, tracks: Tracks, looks: Looks) -> tuple[str, str, Iterable[Fix]]:
    id, frame = doubt.ids[0], doubt.frame
    first, last = tracks[id].visit_at(frame)
    nobody = Fix("It is nobody: delete it", (Delete(id=id, first=first, last=last),))
    if doubt.kind in ("short", "still"):
        others = _who_else(tracks, looks, id, first, doubt)
        return (
            f"Is {id} a person here?",
            f"It is {id}, rightly tracked",
            chain([nobody], _stays(tracks, id, first, last), others),
        )
    if doubt.kind == "ends":
        fixes = chain(_stays(tracks, id, None, last), _successors(tracks, id, last), [nobody])
        return f"Does {id} leave here?", "They leave", fixes
    if doubt.kind == "spot":
        fixes = chain([nobody], _who_else(tracks, looks, id, first, doubt))
        return f"Is {id} one person throughout, with boxes that fit?", "All is well", fixes
    begins = first == frame
    stays = list(_stays(tracks, id, first, None)) if begins else []
    others = _who_else(tracks, looks, id, frame, doubt)
    fixes = chain(
        stays if doubt.kind == "begins" else [],
        islice(_possible(others, tracks), MAX_FIXES - len(stays) - 1),
        stays if doubt.kind != "begins" else [],
        [nobody] if begins else [Fix("It is nobody from here on", (Delete(id=id, first=frame, last=last),))],
    )
    if len(doubt.ids) > 1:
        return f"Are {id} and {doubt.ids[1]} the same people after as before?", "Both are right", fixes
    if tracks[id].first == frame:
        return f"Has {id} been here before, under another id?", "They are new", fixes
    return f"Is {id} the same person after as before?", "The same person", fixes


def _possible(fixes: Iterable[Fix], tracks: Tracks) -> Iterator[Fix]:
    for fix in fixes:
        try:
            result = tracks
            for edit in fix.edits:
                result = edit.apply(result)
        except Refusal:
            continue
        yield fix


def _spread(rows: Rows) -> Rows:
    return rows[[len(rows) // 4, 3 * len(rows) // 4]] if len(rows) else rows


def _telling(rows: Rows, tracks: Tracks) -> Rows:
    """Two rows that show who someone is, from those that lead away from a cut: one clear of it, and one further."""
    rows = rows[: tracks.count(5)]
    rows = rows[np.abs(rows["frame"] - rows["frame"][:1]) <= 30 * tracks.fps]
    return rows[[min(tracks.count(1.5), len(rows) // 2), len(rows) * 4 // 5]] if len(rows) else rows


def _strip(tracks: Tracks, id: int, doubt: Doubt) -> Strip:
    track, cut = tracks[id], doubt.frame + (doubt.kind == "ends")
    if doubt.kind in ("short", "still", "spot"):
        rows = track.rows if doubt.kind == "spot" else track.during(*track.visit_at(cut))
        return Strip(id, _spread(rows[rows["frame"] < cut]), _spread(rows[rows["frame"] >= cut]))
    return Strip(id, _telling(track.before(cut)[::-1], tracks)[::-1], _telling(track.since(cut), tracks))


def _step(earlier: Rows, later: Rows, tracks: Tracks) -> tuple[float, float]:
    """The metres and seconds from the last of some rows to the first of others."""
    apart_m = float(np.linalg.norm(floor_m(earlier[-1:]) - floor_m(later[:1])))
    return apart_m, int(later["frame"][0] - earlier["frame"][-1]) / tracks.fps


def _who_else(tracks: Tracks, looks: Looks, id: int, frame: int, doubt: Doubt) -> Iterator[Fix]:
    """Each fix changes the one link into this frame. Links that it changes later on come up as doubts of their own."""
    track, after = tracks[id], tracks[id].since(frame)
    look = looks.beside(track, frame, 2 * LOOK_SAMPLES)
    earlier = [(other, rows) for other, each in tracks.by_id.items() if other != id and len(rows := each.before(frame))]
    earlier.sort(key=lambda pair: (pair[0] == doubt.rival, pair[1]["frame"][-1]), reverse=True)
    ranked = [(OTHER_LOOK, Fix("Someone new from here", (Split(id=id, frame=frame),)))]
    for other, before in earlier[:MAX_CANDIDATES]:
        apart_m, seconds = _step(before, after, tracks)
        if apart_m > NEAR_M + WALK_M_S * seconds:
            continue
        cost = np.nan_to_num(look_distance(look, looks.beside(tracks[other], frame, -2 * LOOK_SAMPLES)), nan=OTHER_LOOK)
        cost += 0.03 * min(apart_m, 3) - 0.1 * (other == doubt.rival) - 1.0 * (other in doubt.ids)
        likeness = _telling(before[::-1], tracks)[:1]
        swap = Swap(id=other, other=id, frame=frame)
        if len(tracks[other].during(frame, frame)):
            ranked += _beside(tracks, track, other, swap, float(cost), likeness)
            continue
        stayed = seconds <= BRIDGE_S or apart_m < SAME_PLACE_M
        if stayed and seconds * tracks.fps > 1.5:
            edits = swap, Fill(id=other, frame=frame - 1)
            lead = 0.01 if doubt.kind == "begins" or seconds <= BRIDGE_S else -0.15
            ranked.append((float(cost) - lead, Fix("Join, and fill the gap, with", edits, other, likeness)))
        ranked.append((float(cost), Fix("From here it is", (swap,), other, likeness)))
    return (fix for _, fix in sorted(ranked, key=lambda pair: pair[0]))


def _beside(
    tracks: Tracks, track: Track, other: int, swap: Swap, cost: float, likeness: Rows
) -> list[tuple[float, Fix]]:
    """For someone present at the cut: an exchange, or a second track on them that takes over as theirs gives out."""
    fixes = [(cost, Fix("Swap from here with", (swap,), other, likeness))]
    last = tracks[other].visit_at(swap.frame)[1]
    if last - swap.frame < BRIDGE_S * tracks.fps and track.visit_at(swap.frame)[0] == swap.frame:
        edits = Delete(id=other, first=swap.frame, last=last), swap
        fixes.append((cost - 0.01, Fix("It takes over from", edits, other, likeness)))
    return fixes


def _stays(tracks: Tracks, id: int, first: int | None, last: int | None) -> Iterator[Fix]:
    """The person was there before `first` or after `last`: back to their next visit, or to the recording's end."""
    track = tracks[id]
    for end, step, limit in ((first, -1, tracks.frames.start), (last, 1, tracks.frames.stop - 1)):
        if end is None or end == limit:
            continue
        if track.first < end + step < track.last:
            apart_m, seconds = _step(track.before(end + step), track.since(end + step), tracks)
            if apart_m < SAME_PLACE_M or seconds <= BRIDGE_S:
                yield Fix(f"They never left: fill the {seconds:.0f} s gap", (Fill(id=id, frame=end + step),))
            continue
        ((x_m, y_m),) = floor_m(track.during(end, end))
        edits: tuple[Edit, ...] = (Place(id=id, positions=(Position(frame=limit, x_m=x_m, y_m=y_m),)),)
        if abs(limit - end) > max(BRIDGE_S * tracks.fps, 1):
            edits += (Fill(id=id, frame=end + step),)
        yield Fix("They stay there to the end" if step > 0 else "They were there from the start", edits)


def _successors(tracks: Tracks, id: int, last: int) -> Iterator[Fix]:
    """Those whose visits begin soonest and nearest after this one ends."""
    before, ranked = tracks[id].before(last + 1), []
    for other, track in tracks.by_id.items():
        starts = track.visits[track.visits[:, 0] > last, 0]
        if other != id and len(starts) and len(tracks[id].before(starts[0])) == len(before):
            after = track.since(starts[0])
            apart_m, seconds = _step(before, after, tracks)
            edits: tuple[Edit, ...] = (Swap(id=id, other=other, frame=int(starts[0])),)
            edits += (Fill(id=id, frame=last + 1),) if starts[0] > last + 1 else ()
            fix = Fix(f"They go on {seconds:.0f} s later, as", edits, other, _telling(after, tracks)[:1])
            ranked.append((apart_m + 0.1 * seconds, fix))
    return (fix for _, fix in sorted(ranked, key=lambda pair: pair[0])[:3])


def _adoptions(doubt: Doubt, tracks: Tracks) -> Iterator[Fix]:
    """The path goes to someone who is absent meanwhile and was last or next seen nearby, or to someone new."""
    path = doubt.path
    steps = (path["frame"] - path["frame"][0]) // max(tracks.count(PATH_STEP_S), len(path) // 200)
    keys = path[np.union1d(np.unique(steps, return_index=True)[1], len(path) - 1)]
    positions = tuple(
        Position(frame=frame, x_m=x_m, y_m=y_m, height_m=min(max(height_m, 0.2), 2.6))
        for frame, x_m, y_m, height_m in keys[["frame", "x_m", "y_m", "height_m"]].tolist()
    )
    first, last = positions[0].frame, positions[-1].frame
    ranked = [(SAME_PLACE_M, Fix("Add as someone new", (Place(positions=positions),)))]
    for id, track in tracks.by_id.items():
        if len(track.during(first, last)):
            continue
        before, after = track.before(first), track.since(last)
        steps_away = [_step(*pair, tracks) for pair in ((before, path), (path, after)) if all(map(len, pair))]
        likeness = _telling(before[::-1] if len(before) else after, tracks)[:1] if steps_away else NO_ROWS
        cost = min(apart_m + 0.02 * seconds for apart_m, seconds in steps_away)
        ranked.append((cost, Fix("Add to", (Place(id=id, positions=positions),), id, likeness)))
    return (fix for _, fix in sorted(ranked, key=lambda pair: pair[0]))
