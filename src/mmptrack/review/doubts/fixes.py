"""The fixes that may be offered. A cost only ranks them: 0 is for a near certain one."""

from collections.abc import Iterator

import numpy as np

from mmptrack.editing.edits import Delete, Edit, Fill, Place, Position, Split, Swap
from mmptrack.editing.placing import BRIDGE_S
from mmptrack.editing.tracks import NO_TRACKER_ID, Tracks
from mmptrack.observations.people import People
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.doubt import Doubt, Fix, telling
from mmptrack.review.doubts.identity import LOST_S, NEAR_M, VIEWS
from mmptrack.review.doubts.presence import CLEAR_M, SAME_PLACE_M, STILL_M
from mmptrack.rows import floor_m

EVEN = 0.45  # the cost of a fix that nothing speaks for or against
UNLIKELY = 1.5 * EVEN
COST_PER_LOG_ODDS = 0.02
MAX_CANDIDATES = 100  # the most recently seen
WALK_M_S = 2.0
BLINK_S = 2.0  # too short a time to leave and come back
PATH_STEP_S, PATH_STEPS = 0.5, 200


def _step(earlier: People, later: People, tracks: Tracks) -> tuple[float, float]:
    """The metres and seconds from the last of some rows to the first of others."""
    apart_m = float(np.linalg.norm(floor_m(earlier[-1:]) - floor_m(later[:1])))
    return apart_m, int(later["frame"][0] - earlier["frame"][-1]) / tracks.fps


def _touch(earlier: People, later: People, tracks: Tracks) -> bool:
    apart_m, seconds = _step(earlier, later, tracks)
    return seconds < BLINK_S and apart_m < CLEAR_M + WALK_M_S * seconds


def _may_have_stayed(apart_m: float, seconds: float) -> bool:
    return seconds <= BRIDGE_S or apart_m < SAME_PLACE_M


def nobody(tracks: Tracks, id: int, frame: int, cost: float) -> Fix:
    first, last = tracks[id].visit_at(frame)
    return Fix(
        f"Delete these {(last - first + 1) / tracks.fps:.1f} s of", (Delete(id=id, first=first, last=last),), cost, id
    )


def trim(tracks: Tracks, id: int, cut: int) -> Fix:
    """The shorter side of the visit is nobody."""
    first, last = tracks[id].visit_at(cut)
    side, first, last = ("first", first, cut - 1) if cut - first <= last - cut else ("last", cut, last)
    label = f"Delete the {side} {(last - first + 1) / tracks.fps:.1f} s of"
    return Fix(label, (Delete(id=id, first=first, last=last),), UNLIKELY, id)


def _unbridged(tracks: Tracks, id: int, frame: int) -> tuple[Edit, ...]:
    """Frames that the tracker filled in up to this one are nobody's, if it joined two people."""
    rows = tracks[id].during(tracks[id].visit_at(frame)[0], frame - 1)
    kept = np.flatnonzero(~np.isnan(rows["score"]) | (rows["id"] == NO_TRACKER_ID))
    if not len(kept) or len(rows) - 1 - kept[-1] < tracks.count(LOST_S):
        return ()
    return (Delete(id=id, first=rows["frame"][kept[-1] + 1], last=frame - 1),)


def someone_new(tracks: Tracks, id: int, frame: int) -> Fix:
    return Fix("From here it is someone new", (*_unbridged(tracks, id, frame), Split(id=id, frame=frame)), EVEN)


def someone_else(tracks: Tracks, appearances: Appearances, doubt: Doubt, frame: int) -> Iterator[Fix]:
    """Each fix changes the one link into this frame. Links that it changes later on come up as doubts of their own."""
    id = doubt.ids[0]
    track, after = tracks[id], tracks[id].since(frame)
    features = appearances.beside(track, frame, 2 * VIEWS)
    earlier = [(other, rows) for other, each in tracks.by_id.items() if other != id and len(rows := each.before(frame))]
    earlier.sort(key=lambda pair: (pair[0] == doubt.rival, pair[1]["frame"][-1]), reverse=True)
    for other, before in earlier[:MAX_CANDIDATES]:
        apart_m, seconds = _step(before, after, tracks)
        if apart_m > NEAR_M + WALK_M_S * seconds:
            continue
        likeness_log_odds = appearances.log_odds(features, appearances.beside(tracks[other], frame, -2 * VIEWS)).item()
        cost = EVEN - COST_PER_LOG_ODDS * likeness_log_odds + 0.03 * min(apart_m, 3)
        cost -= 0.1 * (other == doubt.rival) + EVEN * (other in doubt.ids)
        likeness, swap = telling(before[::-1], tracks)[:1], Swap(id=other, other=id, frame=frame)
        if len(tracks[other].during(frame, frame)):
            yield Fix("Swap from here with", (swap,), cost, other, likeness)
            last = tracks[other].visit_at(frame)[1]
            if last - frame < BRIDGE_S * tracks.fps and track.visit_at(frame)[0] == frame:
                edits = Delete(id=other, first=frame, last=last), swap
                yield Fix("It is a second track on", edits, cost - 0.01, other, likeness)
            continue
        yield Fix("From here it is", (*_unbridged(tracks, id, frame), swap), cost, other, likeness)
        if _may_have_stayed(apart_m, seconds) and before["frame"][-1] < frame - 1:
            cost += -0.01 if doubt.kind == "begins" or seconds < BLINK_S else 0.15
            yield Fix(
                f"Fill {seconds:.1f} s and join to", (swap, Fill(id=other, frame=frame - 1)), cost, other, likeness
            )


def stays(tracks: Tracks, id: int, end: int, step: int, cost: float) -> list[Fix]:
    """The person was there before (-1) or after (1) this end of a visit: up to their next one, or else throughout."""
    track, limit = tracks[id], tracks.frames[-1 if step > 0 else 0]
    fill = Fill(id=id, frame=max(end + step, 0))
    if track.first < end + step < track.last:
        apart_m, seconds = _step(track.before(end + step), track.since(end + step), tracks)
        label = f"They never left: fill the {seconds:.1f} s {'after' if step > 0 else 'before'}"
        return [Fix(label, (fill,), cost)] if _may_have_stayed(apart_m, seconds) else []
    near_end = floor_m(tracks.trail(id, end, 1, 1))
    walks_off = np.ptp(near_end, axis=0).max() > STILL_M and abs(limit - end) > BLINK_S * tracks.fps
    if end == limit or walks_off:
        return []
    ((x_m, y_m),) = floor_m(track.during(end, end))
    place = Place(id=id, positions=(Position(frame=limit, x_m=x_m, y_m=y_m),))
    edits: tuple[Edit, ...] = (place, fill) if abs(limit - end) > max(BRIDGE_S * tracks.fps, 1) else (place,)
    return [Fix("They stay there to the end" if step > 0 else "They were there from the start", edits, cost + EVEN)]


def successors(tracks: Tracks, id: int, last: int) -> Iterator[Fix]:
    """Those whose visits begin after this one ends, and before this person is seen again."""
    before = tracks[id].before(last + 1)
    for other, track in tracks.by_id.items():
        starts = track.visits[track.visits[:, 0] > last, 0].tolist()
        if other != id and starts and len(tracks[id].before(starts[0])) == len(before):
            after = track.since(starts[0])
            apart_m, seconds = _step(before, after, tracks)
            swap = Swap(id=id, other=other, frame=starts[0])
            edits: tuple[Edit, ...] = (swap, Fill(id=id, frame=last + 1)) if starts[0] > last + 1 else (swap,)
            cost = EVEN * (apart_m + 0.1 * seconds) / SAME_PLACE_M
            yield Fix(f"Fill {seconds:.1f} s and go on as", edits, cost, other, telling(after, tracks)[:1])


def adoptions(tracks: Tracks, path: People) -> Iterator[Fix]:
    """A path of spare detections goes to someone new, or else to someone who is absent meanwhile."""
    steps = (path["frame"] - path["frame"][0]) // max(tracks.count(PATH_STEP_S), len(path) // PATH_STEPS)
    keys = path[np.union1d(np.unique(steps, return_index=True)[1], len(path) - 1)]
    positions = tuple(
        Position(frame=frame, x_m=x_m, y_m=y_m, height_m=min(max(height_m, 0.2), 2.6))
        for frame, x_m, y_m, height_m in keys[["frame", "x_m", "y_m", "height_m"]].tolist()
    )
    first, last = positions[0].frame, positions[-1].frame
    yield Fix("Add it as someone new", (Place(positions=positions),), EVEN)
    for id, track in tracks.by_id.items():
        if len(track.during(first, last)):
            continue
        before, after = track.before(first), track.since(last)
        away = [_step(*pair, tracks) for pair in ((before, path), (path, after)) if all(map(len, pair))]
        cost = EVEN * min(apart_m + 0.02 * seconds for apart_m, seconds in away) / SAME_PLACE_M
        likeness = telling(before[::-1] if len(before) else after, tracks)[:1]
        place = Place(id=id, positions=positions)
        yield Fix("Add it to", (place,), cost, id, likeness)
        if len(before) and _touch(before, path, tracks):
            for other, each in tracks.by_id.items():
                start = each.visit_at(last + 1)[0]
                if other != id and start > last and _touch(path, each.since(start), tracks):
                    edits = Swap(id=id, other=other, frame=start), place
                    yield Fix(
                        f"It is {id}, who goes on as", edits, cost - 0.01, other, telling(each.since(start), tracks)[:1]
                    )
