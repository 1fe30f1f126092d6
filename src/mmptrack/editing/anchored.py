"""The edits as the log keeps them: with anchors in place of ids and frames.

`edits` turns one back into edits of the present tracks. It gives none where a new run is already right, so that
replaying an old swap cannot bring back the error. An edit is refused if it is unclear whom it means.
"""

from itertools import chain, repeat
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mmptrack.documents import Document
from mmptrack.editing.anchored_labels import AnchoredLabel, anchor_label_edit
from mmptrack.editing.anchors import GATE_M, Anchor, Moment, Someone, Who, anchors_in
from mmptrack.editing.edits import Claim, Delete, Edit, Fill, Identify, Merge, Name, Place, Position, Split, Swap
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.rig import LOOSE_END_S, AnchorRig, nearest_frame
from mmptrack.editing.tracks import Refusal, Tracks
from mmptrack.editing.volumes import Volume


class Merged(Document):
    op: Literal["merge"] = "merge"
    kept: Someone
    merged: Someone

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        id, other = resolver.find(tracks, self.kept), resolver.find(tracks, self.merged)
        return [] if id == other else [Merge(id=id, other=other)]


class Parted(Document):
    op: Literal["split"] = "split"
    at: Moment
    before: Someone
    after: Someone

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        id = resolver.find(tracks, self.before)
        if id != resolver.find(tracks, self.after):
            return []
        for who in (self.before, self.after):  # either side may have been a double of the other
            resolver.find(tracks, who, strict=True)
        return [Split(id=id, frame=resolver.exact_frame(tracks, self.at))]


class Swapped(Document):
    """Whoever is `before[0]` goes on as `after[1]`, and the other way round."""

    op: Literal["swap"] = "swap"
    at: Moment
    before: tuple[Who, Who]
    after: tuple[Who, Who]

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        tracks.check_frame(resolver.frame(self.at))
        links = [pair for pair in zip(self.before, self.after[::-1], strict=True) if all(pair)]
        if not links and all(self.after):
            links = [self.after]
        swaps: list[Edit] = []
        renamed: dict[int, int] = {}
        for before, after in links:
            id, other = resolver.find(tracks, before), resolver.find(tracks, after)
            if id != (other := renamed.get(other, other)):
                swaps.append(Swap(id=id, other=other, frame=resolver.exact_frame(tracks, self.at)))
                renamed = {id: other, other: id}
        return swaps


class Claimed(Document):
    """Whoever goes on from `at` as `who` is the person that `other` was up to `other_at`; or else someone new."""

    at: Moment
    who: Someone
    appears: bool  # whether a visit began there, which a new run may begin a little earlier
    other_at: Moment | None = None
    other: Who = ()  # without `other_at`: whom the track was before, and is no longer

    @staticmethod
    def of(claim: Claim, tracks: Tracks, rig: AnchorRig) -> "Claimed":
        if claim.other is not None:
            tracks.check_frame(claim.other_frame)
        other, until = (claim.id, claim.frame) if claim.other is None else (claim.other, claim.other_frame + 1)
        return Claimed(
            at=rig.moment(claim.frame),
            who=rig.after(tracks, claim.id, claim.frame),
            appears=tracks[claim.id].visit_at(claim.frame)[0] >= claim.frame,
            other_at=None if claim.other is None else rig.moment(claim.other_frame),
            other=rig.before(tracks, other, until),
        )

    def claims(self, tracks: Tracks, resolver: AnchorResolver) -> list[Claim]:
        """Empty where someone new is already apart from whom they were taken for."""
        id, frame = resolver.find(tracks, self.who), resolver.exact_frame(tracks, self.at)
        if self.appears and frame - tracks.count(LOOSE_END_S) <= (first := tracks[id].visit_at(frame)[0]) < frame:
            frame = first
        other = resolver.find(tracks, self.other) if self.other else None
        if self.other_at is not None:
            return [Claim(id=id, frame=frame, other=other, other_frame=max(resolver.frame(self.other_at), 0))]
        if other != id and tracks[id].first < frame:
            return []
        for who in filter(None, (self.who, self.other)):  # either side may have been a double of the other
            resolver.find(tracks, who, strict=True)
        return [Claim(id=id, frame=frame)]


class Identified(Document):
    op: Literal["identify"] = "identify"
    claims: tuple[Claimed, ...] = Field(min_length=1)

    @property
    def at(self) -> Moment:
        return self.claims[0].at

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        claims = tuple(claim for each in self.claims for claim in each.claims(tracks, resolver))
        return [Identify(claims=claims)] if claims else []


class Deleted(Document):
    """Only what follows the path goes: a new run may have joined it to a real person."""

    op: Literal["delete"] = "delete"
    path: Someone
    whole: bool
    bystanders: Who | None = None  # the people nearby, who were to stay; None in version 1

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        frames = np.array([resolver.frame(anchor) for anchor in self.path])
        found = np.array([resolver.person_at(tracks, anchor, strict=True) or 0 for anchor in self.path])
        deletions: list[Edit] = []
        for id in np.unique(found[found > 0]).tolist():
            track, hits = tracks[id], frames[found == id]
            if len(hits) <= np.isin(frames, track.frames).sum() / 2:
                continue  # someone who merely crosses the path
            if self._may_be_a_bystander(tracks, resolver, id, hits):
                raise Refusal(f"The deleted track may have been a double of {id}, who now has no other track.")
            first, last = int(hits.min()), int(hits.max())
            # The track may begin or end between two anchors, or just outside them all.
            loose = tracks.count(LOOSE_END_S) if self.whole else 0
            if track.first >= frames[frames < first].max(initial=frames.min() - loose):
                first = track.first
            if track.last <= frames[frames > last].min(initial=frames.max() + loose):
                last = track.last
            deletions.append(Delete(id=id, first=first, last=last))
        if not deletions:
            span = f"the deleted one, from frame {frames[0]} to {frames[-1]}"
            touched = resolver.suspect(tracks, self.path)
            raise Refusal(
                f"It is unclear whether {touched[0]} is {span}." if touched else f"No track now follows {span}."
            )
        return deletions

    def _may_be_a_bystander(self, tracks: Tracks, resolver: AnchorResolver, id: int, hits: NDArray[np.int64]) -> bool:
        """Whether, for most of the time, someone who stood near the deleted track has no track now but this one."""
        lost = dict.fromkeys(hits.tolist(), False)
        if self.bystanders is not None:
            lost = {}
            for anchor in self.bystanders:
                if hits.min() <= (frame := resolver.frame(anchor)) <= hits.max():
                    lost[frame] = lost.get(frame, False) or resolver.person_at(tracks, anchor) in (None, id)
        else:  # in version 1, only a narrowed gate tells of a neighbour
            for anchor in (each for each in self.path if each.reach_m < GATE_M):
                if (frame := resolver.frame(anchor)) in lost:
                    _, apart_m = tracks.others_during(id, tracks[id].during(frame, frame))
                    lost[frame] = apart_m.min(initial=np.inf) > 2 * anchor.reach_m + GATE_M
        return 2 * sum(lost.values()) > len(lost)

    def with_bystanders(self, tracks: Tracks, resolver: AnchorResolver) -> "Deleted":
        """Of version 1, with those of the tracks that it applies to."""
        deletions = [edit for edit in self.edits(tracks, resolver) if isinstance(edit, Delete)]
        found = (resolver.rig.bystanders(tracks, each.id, each.rows(tracks)) for each in deletions)
        return self.model_copy(update={"bystanders": sum(found, ())})


class Placed(Document):
    op: Literal["place"] = "place"
    who: Who  # empty for someone new
    path: Someone
    offset: Literal[True] | None = None  # None in version 1, which drew a line between any two placed positions
    volumes: tuple[Volume | None, ...] | None = None  # along the path, in the world of the entry's rig

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        if (
            not self.who
            and sum(resolver.person_at(tracks, anchor) is not None for anchor in self.path) > len(self.path) / 2
        ):
            return []
        places = zip(self.path, chain(self.volumes or (), repeat(None)), strict=False)
        positions = tuple(self._position(tracks, resolver, *place) for place in places)
        id = resolver.find(tracks, self.who) if self.who else None
        return [Place(id=id, positions=positions, straight=not self.offset)]

    @staticmethod
    def _position(tracks: Tracks, resolver: AnchorResolver, anchor: Anchor, volume: Volume | None) -> Position:
        frame = resolver.exact_frame(tracks, anchor)
        x_m, y_m, height_m = resolver.exact_point_m(anchor)
        volume = volume and volume.turned(resolver.turn_rad(anchor))
        return Position.model_construct(frame=frame, x_m=x_m, y_m=y_m, height_m=height_m, volume=volume)


class Filled(Document):
    op: Literal["fill"] = "fill"
    at: Moment
    before: Someone
    after: Someone

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        id, other = resolver.find(tracks, self.before), resolver.find(tracks, self.after)
        frame = resolver.frame(self.at)
        tracks.check_frame(frame)
        if id != other:
            raise Refusal(f"The gap at frame {frame} now lies between two people, {id} and {other}.")
        return [] if len(tracks[id].during(frame, frame)) else [Fill(id=id, frame=frame)]


class Named(Document):
    op: Literal["name"] = "name"
    who: Someone
    name: str

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        return [Name(id=resolver.find(tracks, self.who), name=self.name)]


Anchored = Annotated[
    Merged | Parted | Swapped | Identified | Deleted | Placed | Filled | Named | AnchoredLabel,
    Field(discriminator="op"),
]


def anchors_on_tracks(edit: Anchored) -> Who:
    """Those that were made on the tracks as they stood before the edit."""
    return edit.who if isinstance(edit, Placed) else tuple(anchors_in(edit))


def needs_rig(edit: Anchored) -> bool:
    """Whether it would harm a real person if it had been made on their double, or under a wrong pose."""
    return isinstance(edit, Deleted | Parted) or (isinstance(edit, Placed) and bool(edit.who))


def anchor_edit(edit: Edit, tracks: Tracks, result: Tracks, rig: AnchorRig) -> Anchored:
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
        case Identify(claims=claims):
            return Identified(claims=tuple(Claimed.of(claim, tracks, rig) for claim in claims))
        case Delete(id=id):
            rows = edit.rows(tracks)
            return Deleted(
                path=rig.path(tracks, id, rows),
                whole=id not in result.by_id,
                bystanders=rig.bystanders(tracks, id, rows),
            )
        case Place(positions=positions):
            id = tracks.next_id if edit.id is None else edit.id
            path = np.concatenate([result[id].during(position.frame, position.frame) for position in positions])
            who = () if edit.id is None else rig.around(tracks, id, positions[0].frame)
            volumes = tuple(position.volume for position in positions)
            return Placed(
                who=who,
                path=rig.anchors(result, id, path),
                offset=None if edit.straight else True,
                volumes=volumes if any(volumes) else None,
            )
        case Fill(id=id, frame=frame):
            before, after = rig.sides(tracks, id, frame)
            return Filled(at=rig.moment(frame), before=before, after=after)
        case Name(id=id, name=name):
            rows = tracks[id].rows
            spread = rows[np.unique(np.linspace(0, len(rows) - 1, 7)[1:-1].astype(int))]
            return Named(who=rig.anchors(tracks, id, spread), name=name)
        case _:
            return anchor_label_edit(edit, tracks, rig)
