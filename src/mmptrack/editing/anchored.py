"""The edits as the log keeps them: what the person meant, said with anchors.

`edits` turns one back into what must be done to the tracks at hand. That is nothing where a new run is already
right, so an old swap never makes the very fault that it mended.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mmptrack.documents import Document
from mmptrack.editing.anchors import Anchor, AnchorResolver, Moment, Who, nearest_frame
from mmptrack.editing.edits import Delete, Edit, Fill, Merge, Name, Place, Position, Split, Swap
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.rows import spread_indices

PATH_STEP_S = 1.0
PATH_ANCHORS = 60
LOOSE_END_S = 2.0  # a deleted track may have grown by this much in a new run

Someone = Annotated[Who, Field(min_length=1)]


class Merged(Document):
    op: Literal["merge"] = "merge"
    kept: Someone
    merged: Someone

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        id, other = rig.find(tracks, self.kept), rig.find(tracks, self.merged)
        return [] if id == other else [Merge(id=id, other=other)]


class Parted(Document):
    op: Literal["split"] = "split"
    at: Moment
    before: Someone
    after: Someone

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        id = rig.find(tracks, self.before)
        return [Split(id=id, frame=_frame(tracks, rig, self.at))] if id == rig.find(tracks, self.after) else []


class Swapped(Document):
    """Whoever is `before[0]` goes on as `after[1]`, and the other way round."""

    op: Literal["swap"] = "swap"
    at: Moment
    before: tuple[Who, Who]
    after: tuple[Who, Who]

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        frame = _frame(tracks, rig, self.at)
        links = [pair for pair in zip(self.before, self.after[::-1], strict=True) if all(pair)]
        if not links and all(self.after):
            links = [self.after]
        swaps: list[Edit] = []
        renamed: dict[int, int] = {}
        for before, after in links:
            id, other = rig.find(tracks, before), rig.find(tracks, after)
            if id != (other := renamed.get(other, other)):
                swaps.append(Swap(id=id, other=other, frame=frame))
                renamed = {id: other, other: id}
        return swaps


class Deleted(Document):
    """Only what follows the path goes: a new run may have joined it to a real person."""

    op: Literal["delete"] = "delete"
    path: Someone
    whole: bool

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        frames = np.array([rig.frame(anchor) for anchor in self.path])
        found = np.array([rig.person_at(tracks, anchor) or 0 for anchor in self.path])
        deletions: list[Edit] = []
        for id in np.unique(found[found > 0]).tolist():
            track, hits = tracks[id], frames[found == id]
            if len(hits) <= np.isin(frames, track.frames).sum() / 2:
                continue  # someone who merely crosses the path
            first, last = int(hits.min()), int(hits.max())
            # The track may begin or end between two anchors, or just outside them all.
            loose = tracks.count(LOOSE_END_S) if self.whole else 0
            if track.first >= frames[frames < first].max(initial=frames.min() - loose):
                first = track.first
            if track.last <= frames[frames > last].min(initial=frames.max() + loose):
                last = track.last
            deletions.append(Delete(id=id, first=first, last=last))
        if not deletions:
            raise Refusal(f"No track now follows the deleted one, from frame {frames[0]} to {frames[-1]}.")
        return deletions


class Placed(Document):
    op: Literal["place"] = "place"
    who: Who  # empty for someone new
    path: Someone

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        if not self.who and sum(rig.person_at(tracks, anchor) is not None for anchor in self.path) > len(self.path) / 2:
            return []
        positions = tuple(self._position(tracks, rig, anchor) for anchor in self.path)
        return [Place(id=rig.find(tracks, self.who) if self.who else None, positions=positions)]

    @staticmethod
    def _position(tracks: Tracks, rig: AnchorResolver, anchor: Anchor) -> Position:
        frame = _frame(tracks, rig, anchor)
        x_m, y_m, height_m = rig.point_m(anchor)
        return Position.model_construct(frame=frame, x_m=x_m, y_m=y_m, height_m=height_m)


class Filled(Document):
    op: Literal["fill"] = "fill"
    at: Moment
    before: Someone
    after: Someone

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        id, other, frame = rig.find(tracks, self.before), rig.find(tracks, self.after), _frame(tracks, rig, self.at)
        if id != other:
            raise Refusal(f"The gap at frame {frame} now lies between two people, {id} and {other}.")
        return [] if len(tracks[id].during(frame, frame)) else [Fill(id=id, frame=frame)]


class Named(Document):
    op: Literal["name"] = "name"
    who: Someone
    name: str

    def edits(self, tracks: Tracks, rig: AnchorResolver) -> list[Edit]:
        return [Name(id=rig.find(tracks, self.who), name=self.name)]


Anchored = Annotated[Merged | Parted | Swapped | Deleted | Placed | Filled | Named, Field(discriminator="op")]


def _frame(tracks: Tracks, rig: AnchorResolver, moment: Moment) -> int:
    tracks.check_frame(frame := rig.frame(moment))
    return frame


def anchor_edit(edit: Edit, tracks: Tracks, result: Tracks, rig: AnchorResolver) -> Anchored:
    """What `edit` means, given the tracks before and after it."""
    match edit:
        case Merge(id=id, other=other):
            seam = nearest_frame(tracks[id], tracks[other].first)
            return Merged(
                kept=rig.around(tracks, id, seam + (seam < tracks[other].first)), merged=rig.around(tracks, other, seam)
            )
        case Split(id=id, frame=frame):
            before, after = rig.sides(tracks, id, frame)
            return Parted(at=rig.moment(frame), before=before, after=after)
        case Swap(id=id, other=other, frame=frame):
            one, two = rig.sides(tracks, id, frame), rig.sides(tracks, other, frame)
            return Swapped(at=rig.moment(frame), before=(one[0], two[0]), after=(one[1], two[1]))
        case Delete(id=id):
            rows = tracks[id].during(*edit.span(tracks))
            count = min(len(rows), PATH_ANCHORS, 3 + len(rows) // tracks.count(PATH_STEP_S))
            path = rows[spread_indices(len(rows), count)]
            return Deleted(path=rig.anchors(tracks, id, path), whole=id not in result.by_id)
        case Place(positions=positions):
            id = tracks.next_id if edit.id is None else edit.id
            path = np.concatenate([result[id].during(position.frame, position.frame) for position in positions])
            who = () if edit.id is None else rig.around(tracks, id, positions[0].frame)
            return Placed(who=who, path=rig.anchors(result, id, path))
        case Fill(id=id, frame=frame):
            before, after = rig.sides(tracks, id, frame)
            return Filled(at=rig.moment(frame), before=before, after=after)
        case Name(id=id, name=name):
            rows = tracks[id].rows
            spread = rows[np.unique(np.linspace(0, len(rows) - 1, 7)[1:-1].astype(int))]
            return Named(who=rig.anchors(tracks, id, spread), name=name)
