"""The edits as a person asks for them: in ids, frames and world metres. Each is a function of the tracks."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mmptrack.documents import Document, validate
from mmptrack.editing import placing
from mmptrack.editing.label_edits import Height, Hide, Ignore, OnStretch, SetBox, SetHeight, Whole
from mmptrack.editing.linking import relinked
from mmptrack.editing.tracks import Link, Refusal, RowKey, Tracks, joined
from mmptrack.editing.volumes import Volume

MAX_NAME_LENGTH = 80

Metres = Annotated[float, Field(ge=-1000, le=1000)]


def _check_two(id: int, other: int) -> None:
    if id == other:
        raise Refusal(f"Both ids are {id}. Name two different people.")


def _one_name(tracks: Tracks, id: int, other: int) -> str:
    """The name of two people who turn out to be one."""
    name, other_name = tracks.names.get(id, ""), tracks.names.get(other, "")
    if name and other_name:
        raise Refusal(f'{id} is named "{name}" and {other} is named "{other_name}". Clear one of the names first.')
    return name or other_name


class Merge(Document):
    """`other` becomes `id`."""

    op: Literal["merge"] = "merge"
    id: Whole
    other: Whole

    def __str__(self) -> str:
        return f"merge {self.other} into {self.id}"

    def apply(self, tracks: Tracks) -> Tracks:
        _check_two(self.id, self.other)
        rows = joined(tracks[self.id].rows, tracks[self.other].rows)
        rows = rows.take(np.argsort(rows["frame"], kind="stable"))
        shared = rows["frame"][1:][np.diff(rows["frame"]) == 0]
        if len(shared):
            raise Refusal(
                f"{self.id} and {self.other} are both present in {len(shared)} of the frames from {shared[0]} to "
                f"{shared[-1]}, so they cannot be one person. Split, swap or delete that part first."
            )
        earlier, later = sorted((tracks[self.id], tracks[self.other]), key=lambda track: track.first)
        names = {self.id: _one_name(tracks, self.id, self.other)}
        merged = tracks.changed({self.id: rows, self.other: rows[:0]}, names)
        return merged.linked(*Link.of(earlier.before(later.first), later.rows))


class Split(Document):
    """From `frame` on, the track is someone new."""

    op: Literal["split"] = "split"
    id: Whole
    frame: Whole

    def __str__(self) -> str:
        return f"split {self.id} at frame {self.frame}"

    def apply(self, tracks: Tracks) -> Tracks:
        track = tracks[self.id]
        if not track.first < self.frame <= track.last:
            raise Refusal(
                f"{self.id} lasts from frame {track.first} to {track.last}, so a split at {self.frame} "
                "would leave one part empty."
            )
        before, after = track.before(self.frame), track.since(self.frame)
        return tracks.changed({self.id: before, tracks.next_id: after}).linked(*Link.of(before, after, same=False))


class Swap(Document):
    """From `frame` on, each has the other's track. Names stay with the ids."""

    op: Literal["swap"] = "swap"
    id: Whole
    other: Whole
    frame: Whole

    def __str__(self) -> str:
        return f"swap {self.id} and {self.other} from frame {self.frame}"

    def apply(self, tracks: Tracks) -> Tracks:
        _check_two(self.id, self.other)
        one, two = tracks[self.id], tracks[self.other]
        tracks.check_frame(self.frame)
        if max(one.last, two.last) < self.frame:
            raise Refusal(f"Neither {self.id} nor {self.other} appears from frame {self.frame} on.")
        rows = {
            self.id: joined(one.before(self.frame), two.since(self.frame)),
            self.other: joined(two.before(self.frame), one.since(self.frame)),
        }
        left = [id for id in rows if len(rows[id])]
        swapped = tracks.changed(rows, {left[0]: _one_name(tracks, self.id, self.other)} if len(left) == 1 else {})
        pairs = ((a.before(self.frame), b.since(self.frame)) for a, b in ((one, two), (two, one)))
        return swapped.linked(*(link for pair in pairs for link in Link.of(*pair)))


class Claim(Document):
    """Whoever `id` is from `frame` on is the person whom `other` is at the earlier `other_frame`; or someone new."""

    id: Whole
    frame: Whole
    other: Whole | None = None
    other_frame: Whole = 0

    def __str__(self) -> str:
        who = "someone new" if self.other is None else f"the {self.other} of frame {self.other_frame}"
        return f"{self.id} from frame {self.frame} is {who}"

    def links(self, tracks: Tracks) -> tuple[Link, ...]:
        track = tracks[self.id].solid
        before, after = track.before(self.frame), track.since(self.frame)
        if not len(after):
            raise Refusal(f"{self.id} does not appear from frame {self.frame} on.")
        if self.other is None:
            return Link.of(before, after, same=False)
        if not len(earlier := tracks[self.other].solid.before(min(self.other_frame + 1, after["frame"][0]))):
            raise Refusal(f"{self.other} does not appear before frame {self.frame}.")
        return tuple(link._replace(confirms=self.other == self.id) for link in Link.of(earlier, after))


class Identify(Document):
    """Says who is who. Unlike a swap, it keeps to all that was said before, so the order does not matter."""

    op: Literal["identify"] = "identify"
    claims: tuple[Claim, ...] = Field(min_length=1, max_length=10)

    def __str__(self) -> str:
        return ", ".join(map(str, self.claims))

    def apply(self, tracks: Tracks) -> Tracks:
        links = [link for claim in self.claims for link in claim.links(tracks)]
        if all(map(tracks.holds, links)):
            return tracks.linked(*links)
        result = tracks.changed(rows := relinked(tracks, links))
        names: dict[int, str] = {}
        for id in (id for id in rows if id in tracks.names):  # a name goes with the start of its track
            if (heir := result.owner(RowKey.of(tracks[id].rows[0]))) and heir != id:
                names |= {id: "", heir: _one_name(tracks, heir, id)}
        return result.changed({}, names).linked(*links)


class Delete(OnStretch):
    """A whole track, or its frames from `first` to `last` inclusive."""

    op: Literal["delete"] = "delete"

    def __str__(self) -> str:
        return f"delete {self.id}{self.when}"

    def apply(self, tracks: Tracks) -> Tracks:
        track, (first, last) = tracks[self.id], self.rows(tracks)["frame"][[0, -1]]
        return tracks.changed({self.id: joined(track.before(first), track.since(last + 1))})


class Position(Document):
    frame: Whole
    x_m: Metres
    y_m: Metres
    height_m: Height | None = None  # None keeps the person's height
    volume: Volume | None = None  # None keeps their shape


class Place(Document):
    """Add or move positions; of someone new if `id` is None."""

    op: Literal["place"] = "place"
    id: Whole | None = None
    positions: tuple[Position, ...] = Field(min_length=1, max_length=10_000)
    straight: bool = False  # as version 1 placed them

    def __str__(self) -> str:
        first, last = self.positions[0].frame, self.positions[-1].frame
        frames = f"at frame {first}" if first == last else f"from frame {first} to {last}"
        return f"place {'someone new' if self.id is None else self.id} {frames}"

    def apply(self, tracks: Tracks) -> Tracks:
        id = tracks.next_id if self.id is None else self.id
        track = None if self.id is None else tracks[id]
        shapes: list[NDArray[np.int8]] = []
        for position in self.positions:
            tracks.check_annotated(position.frame)
            place = position.x_m, position.y_m, position.height_m
            body = None
            if position.volume:
                body = -2 - len(tracks.placed_shapes) - len(shapes), position.volume.base
                shapes.append(position.volume.packed[None])
            track = placing.placed(track, position.frame, *place, body, tracks.fps, self.straight)
        assert track is not None
        placing.check_vacant(tracks, id, track)
        return replace(tracks.changed({id: track.rows}), placed_shapes=np.concatenate([tracks.placed_shapes, *shapes]))


class Fill(Document):
    """Interpolate across the gap that holds `frame`."""

    op: Literal["fill"] = "fill"
    id: Whole
    frame: Whole

    def __str__(self) -> str:
        return f"fill the gap in {self.id} at frame {self.frame}"

    def apply(self, tracks: Tracks) -> Tracks:
        track = tracks[self.id]
        if len(track.during(self.frame, self.frame)) or not track.first < self.frame < track.last:
            raise Refusal(f"Frame {self.frame} is not in a gap between two parts of {self.id}.")
        tracks.check_annotated(self.frame)
        filled = placing.filled(track, self.frame)
        placing.check_vacant(tracks, self.id, filled)
        return tracks.changed({self.id: filled.rows})


class Name(Document):
    """People of one name are one person in every session. An empty name clears it."""

    op: Literal["name"] = "name"
    id: Whole
    name: str

    def __str__(self) -> str:
        return f'name {self.id} "{self.name}"' if self.name else f"clear the name of {self.id}"

    def apply(self, tracks: Tracks) -> Tracks:
        name = " ".join(unicodedata.normalize("NFC", self.name).split())
        if len(name) > MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise Refusal(f"A name has at most {MAX_NAME_LENGTH} characters, and no control characters.")
        for other, taken in tracks.names.items():
            if other != self.id and taken.casefold() == name.casefold():
                raise Refusal(f'{other} is already named "{taken}". If {self.id} is the same person, merge them.')
        return tracks.changed({self.id: tracks[self.id].rows}, {self.id: name})


Edit = Annotated[
    Merge | Split | Swap | Identify | Delete | Place | Fill | Name | SetBox | Hide | Ignore | SetHeight,
    Field(discriminator="op"),
]


def ids_in(edit: Edit) -> set[int]:
    parts = edit.claims if isinstance(edit, Identify) else (edit,)
    return {id for part in parts for id in (getattr(part, "id", None), getattr(part, "other", None)) if id is not None}


def applied(edits: Iterable[Edit], tracks: Tracks) -> Tracks:
    return reduce(lambda result, edit: edit.apply(result), edits, tracks)


class _Asked(Document):
    edit: Edit


def parse_edit(fields: object) -> Edit:
    return validate(_Asked, {"edit": fields}, "The edit").edit
