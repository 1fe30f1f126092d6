"""The fixes that may be offered. A cost ranks them: 0 is for a near certain one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mmptrack.editing.edits import Claim, Delete, Edit, Fill, Identify, Place, Position
from mmptrack.editing.label_edits import Hide, Ignore
from mmptrack.editing.linking import BLINK_S, WALK_M_S, is_walkable, step_between
from mmptrack.editing.placing import BRIDGE_S
from mmptrack.editing.tracks import NO_TRACKER_ID, Tracks
from mmptrack.observations.people import People
from mmptrack.review.doubts.appearances import Appearances
from mmptrack.review.doubts.doubt import SPAN_S, Doubt, Fix, Panel
from mmptrack.review.doubts.identity import VIEWS
from mmptrack.review.doubts.presence import CLEAR_M, SAME_PLACE_M, SAME_PLACE_S, STILL_M
from mmptrack.rows import floor_m
from mmptrack.session.fields import MAX_IMAGE_SIDE

EVEN = 0.45  # the cost of a fix that nothing speaks for or against
UNLIKELY = 1.5 * EVEN
COST_PER_LOG_ODDS = 0.02
TRUST = 0.2  # in a link that the tracker chose, with more evidence than looks
MAX_CANDIDATES = 100  # the nearest in time
STRETCH_S = 20.0  # from which pictures are taken
RECOGNISED_S = 0.6  # of a clip, from which a reviewer tells who someone is
PATH_STEP_S, PATH_STEPS = 0.5, 200


def may_have_stayed(apart_m: float, seconds: float) -> bool:
    return seconds <= BRIDGE_S or (apart_m < SAME_PLACE_M and seconds < SAME_PLACE_S)


@dataclass(frozen=True)
class Fixer:
    tracks: Tracks
    appearances: Appearances
    unsure: Mapping[int, Sequence[int]]  # by id, the frames at which it may change person. Pictures keep within them.

    def before(self, id: int, frame: int) -> Panel:
        """The stretch that leads up to a frame."""
        rows = self.tracks[id].solid.before(frame)[-self.tracks.count(STRETCH_S) :]
        last = int(rows["frame"][-1])
        first = max((cut for cut in self.unsure.get(id, ()) if cut <= last), default=0)
        return Panel(id, f"until {self.tracks.time(last)}", rows[rows["frame"] >= first])

    def since(self, id: int, frame: int) -> Panel:
        """The stretch that begins at a frame, within its visit."""
        rows = self.tracks[id].solid.since(frame)[: self.tracks.count(STRETCH_S)]
        first = int(rows["frame"][0])
        end = min((cut for cut in self.unsure.get(id, ()) if cut > first), default=np.inf)
        within = rows["frame"] < min(end, self.tracks[id].visit_at(first)[1] + 1)
        return Panel(id, f"from {self.tracks.time(first)}", rows[within])

    def opening(self, id: int, frame: int) -> int:
        """That frame; or the start of its visit, if an edit has only added rows before it."""
        first = self.tracks[id].visit_at(frame)[0]
        return frame if (self.tracks[id].during(first, frame - 1)["id"] != NO_TRACKER_ID).any() else min(first, frame)

    def claim(self, id: int, frame: int, other: int | None) -> Claim:
        """That from the frame on, it is whom `other` last was; or someone new, if there is no such person."""
        if other is None or self.tracks[other].first >= frame:
            return Claim(id=id, frame=frame)
        frames = self.before(other, frame).rows["frame"]
        # The reviewer knows them by their pictures, or by their last moments in the clip. The middle of those is named,
        # since the very last frames may already show someone else.
        if frame - frames[-1] <= SPAN_S / 2 * self.tracks.fps:
            frames = frames[-self.tracks.count(RECOGNISED_S) :]
        return Claim(id=id, frame=frame, other=other, other_frame=frames[(len(frames) - 1) // 2])

    def cost_as_it_is(self, id: int, frame: int) -> float:
        return self._cost(id, frame, id, frame) - TRUST if self.tracks[id].first < frame else EVEN

    def span(self, first: int, last: int) -> str:
        return f"{self.tracks.time(first)} to {self.tracks.time(last)}"

    def _deletion(self, id: int, first: int, last: int) -> tuple[str, tuple[Edit, ...]]:
        """Also deletes the interpolated rows that lead up to those frames."""
        track, (start, end) = self.tracks[id], self.tracks[id].visit_at(first)
        first = int(track.solid.before(first)["frame"].max(initial=start - 1)) + 1
        last = int(track.solid.since(last + 1)["frame"].min(initial=end + 1)) - 1
        edit = Delete(id=id, first=first, last=last)
        when = f"at {self.tracks.time(first)}" if first == last else f"from {self.span(first, last)}"
        return f"Nobody is there: delete {id} {when}", (edit,)

    def _piece(self, id: int, frame: int) -> tuple[int, int]:
        """The part of a visit that the tracker had as one."""
        rows = self.tracks[id].solid.during(*self.tracks[id].visit_at(frame))
        pieces = np.cumsum(np.diff(rows["id"], prepend=-1) != 0)
        frames = rows["frame"][pieces == pieces[min(int(rows["frame"].searchsorted(frame)), len(rows) - 1)]]
        return int(frames[0]), int(frames[-1])

    def nobody(self, id: int, frame: int, cost: float) -> Fix:
        """Delete the piece. `cost` is for one that was detected with full confidence; a weaker one costs less."""
        span = self._piece(id, frame)
        confidence = float(np.nan_to_num(self.tracks[id].solid.during(*span)["score"], nan=1).mean())
        return Fix(*self._deletion(id, *span), cost * confidence**2 if cost <= EVEN else cost, settles=(id,))

    def trim(self, id: int, cut: int, cost: float) -> Iterator[Fix]:
        """Delete the shorter side of the piece. The identity of the rest is still in doubt."""
        first, last = self._piece(id, cut)
        if first < cut <= last:
            span = (first, cut - 1) if cut - first <= last - cut else (cut, last)
            yield Fix(*self._deletion(id, *span), cost, settles=())

    def unlabel(self, camera: str, frames: range) -> Fix:
        """The camera's pictures of those frames have no boxes, and are wholly ignored."""
        first, last = frames[0], frames[-1]
        ids = (id for id, track in self.tracks.by_id.items() if len(track.during(first, last)))
        edits = [Hide(id=id, camera=camera, first=first, last=last) for id in ids]
        everything = Ignore(camera=camera, box=(0, 0, MAX_IMAGE_SIDE, MAX_IMAGE_SIDE), first=first, last=last)
        return Fix(f"They do not fit: ignore {camera} from {self.span(first, last)}", (*edits, everything), UNLIKELY)

    def someone_new(self, id: int, frame: int) -> Iterator[Fix]:
        if self.tracks[id].first < frame:
            edit = Identify(claims=(self.claim(id, frame, None),))
            yield Fix(f"From {self.tracks.time(frame)}, {id} is someone new", (edit,), EVEN, settles=(id,))

    def _cost(self, id: int, frame: int, other: int, until: int) -> float:
        """The cost of linking `id` from `frame` on to `other` before `until`, by appearance and distance."""
        one, two = self.tracks[id], self.tracks[other]
        features = self.appearances.beside(one, frame, 2 * VIEWS), self.appearances.beside(two, until, -2 * VIEWS)
        apart_m, seconds = step_between(two.solid.before(until), one.since(frame), self.tracks)
        cost = EVEN - COST_PER_LOG_ODDS * self.appearances.log_odds(*features).item() + 0.03 * min(apart_m, 3)
        return cost + (0 if is_walkable(apart_m, seconds) else 1)

    def someone_else(self, doubt: Doubt, id: int, frame: int) -> Iterator[Fix]:
        """Whoever was seen before. If that displaces a part of their track, it comes up as a doubt of its own."""
        earlier = [other for other, track in self.tracks.by_id.items() if other != id and track.first < frame]
        earlier.sort(key=lambda other: (other == doubt.rival, self.tracks[other].before(frame)["frame"][-1]))
        for other in earlier[-MAX_CANDIDATES:]:
            cost = self._cost(id, frame, other, frame) - 0.1 * (other == doubt.rival)
            cost += 0.1 * len(self.tracks[other].during(frame, frame))
            label = f"From {self.tracks.time(frame)}, {id} is {other}"
            edit = Identify(claims=(self.claim(id, frame, other),))
            yield Fix(label, (edit,), cost, self.before(other, frame), settles=(id,))

    def exchange(self, id: int, other: int, frame: int) -> Iterator[Fix]:
        if max(self.tracks[id].first, self.tracks[other].first) < frame:
            edit = Identify(claims=(self.claim(id, frame, other), self.claim(other, frame, id)))
            costs = [self._cost(a, frame, b, frame) for a, b in ((id, other), (other, id), (id, id), (other, other))]
            cost = sum(costs[:2]) - max(costs[2:]) - TRUST / 2
            yield Fix(f"{id} and {other} change places at {self.tracks.time(frame)}", (edit,), cost)

    def stays(self, id: int, end: int, step: int, cost: float) -> Iterator[Fix]:
        """They were there before (-1) or after (1) this end of a visit: up to their next one, or else throughout."""
        tracks, track = self.tracks, self.tracks[id]
        limit, fill = tracks.frames[-1 if step > 0 else 0], Fill(id=id, frame=max(end + step, 0))
        if len(track.during(end + step, end + step)):
            return
        if track.first < end + step < track.last:
            before, after = track.before(end + step), track.since(end + step)
            if may_have_stayed(*step_between(before, after, tracks)) or cost < EVEN:
                last, first = int(before["frame"][-1]), int(after["frame"][0])
                same = Identify(claims=(self.claim(id, first, id),))
                yield Fix(f"{id} never left: fill {self.span(last, first)}", (same, fill), cost)
            return
        near_end = floor_m(tracks.trail(id, end, 1, 1))
        walks_off = np.ptp(near_end, axis=0).max() > STILL_M and abs(limit - end) > BLINK_S * tracks.fps
        if end == limit or walks_off:
            return
        ((x_m, y_m),) = floor_m(track.during(end, end))
        edits: tuple[Edit, ...] = (Place(id=id, positions=(Position(frame=limit, x_m=x_m, y_m=y_m),)),)
        edits += (fill,) if abs(limit - end) > max(BRIDGE_S * tracks.fps, 1) else ()
        span = f"from {tracks.time(end)} to the end" if step > 0 else f"from the start to {tracks.time(end)}"
        yield Fix(f"{id} stands there {span}", edits, cost + EVEN)

    def successors(self, id: int, last: int) -> Iterator[Fix]:
        """Those whose visits begin after this one ends, and before this person is seen again."""
        back = self.tracks[id].since(last + 1)["frame"].min(initial=self.tracks.frames.stop)
        starts = [
            (first, other)
            for other, track in self.tracks.by_id.items()
            for first in track.visits[(track.visits[:, 0] > last) & (track.visits[:, 0] < back), 0].tolist()
        ]
        for first, other in sorted(starts)[:MAX_CANDIDATES]:
            cost = self._cost(other, first, id, last + 1) + 0.1 * (self.tracks[other].first < first)
            label = f"From {self.tracks.time(first)}, {other} is {id}"
            edit = Identify(claims=(self.claim(other, first, id),))
            yield Fix(label, (edit,), cost, self.since(other, first), settles=())  # there may be more of them

    def adoptions(self, path: People) -> Iterator[Fix]:
        """A path of spare detections goes to someone new, or else to someone who is absent meanwhile."""
        tracks = self.tracks
        steps = (path["frame"] - path["frame"][0]) // max(tracks.count(PATH_STEP_S), len(path) // PATH_STEPS)
        keys = path[np.union1d(np.unique(steps, return_index=True)[1], len(path) - 1)]
        positions = tuple(
            Position(frame=frame, x_m=x_m, y_m=y_m, height_m=min(max(height_m, 0.2), 2.6))
            for frame, x_m, y_m, height_m in keys[["frame", "x_m", "y_m", "height_m"]].tolist()
        )
        first, last = positions[0].frame, positions[-1].frame
        span = self.span(first, last)
        yield Fix(f"Someone new is there from {span}", (Place(positions=positions),), EVEN)
        for id, track in tracks.by_id.items():
            if len(track.during(first, last)):
                continue
            before, after = track.before(first), track.since(last)
            away = [step_between(*pair, tracks) for pair in ((before, path), (path, after)) if all(map(len, pair))]
            cost = EVEN * min(apart_m + 0.02 * seconds for apart_m, seconds in away) / SAME_PLACE_M
            place = Place(id=id, positions=positions)
            panel = self.before(id, first) if len(before) else self.since(id, last)
            yield Fix(f"{id} is there from {span}", (place,), cost, panel)
            for other, each in tracks.by_id.items() if len(before) and self._touch(before, path) else ():
                start = each.visit_at(last + 1)[0]
                if other != id and start > last and self._touch(path, each.since(start)):
                    edits = Identify(claims=(self.claim(other, start, id),)), place
                    label = f"{id} is there from {span}, and goes on as {other}"
                    yield Fix(label, edits, cost - 0.01, self.since(other, start))

    def _touch(self, earlier: People, later: People) -> bool:
        apart_m, seconds = step_between(earlier, later, self.tracks)
        return seconds < BLINK_S and apart_m < CLEAR_M + WALK_M_S * seconds
