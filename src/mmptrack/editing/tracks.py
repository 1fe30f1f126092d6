"""People's tracks as immutable values, so that an edit shares every track that it leaves alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.box_edits import NO_SHAPES
from mmptrack.annotations.store import Annotations
from mmptrack.errors import MmptrackError
from mmptrack.observations.people import PERSON, Origin, People, PersonRow
from mmptrack.rows import floor_m

NO_TRACKER_ID = 0  # in the `id` field of a row that an edit made

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, in recorded pixels."""


class Refusal(MmptrackError):
    """An edit that cannot be made to these tracks. The message is the reason."""


def joined(*parts: People) -> People:
    """Rows end to end. As plain bytes they are copied many times faster than field by field."""
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(PERSON)


class RowKey(NamedTuple):
    """Names a row under whatever id edits give it."""

    frame: int
    tracker_id: int
    at_m: tuple[float, ...]  # of a row that an edit made; otherwise empty, so that the key outlasts a move

    @staticmethod
    def of(row: PersonRow) -> "RowKey":
        at_m = (float(row["x_m"]), float(row["y_m"])) if row["id"] == NO_TRACKER_ID else ()
        return RowKey(int(row["frame"]), int(row["id"]), at_m)


class Link(NamedTuple):
    """What a person has said about who a row is: the same as an earlier row, or not. None is for someone new."""

    row: RowKey
    earlier: RowKey | None
    same: bool
    confirms: bool = False  # the row had that id already

    @staticmethod
    def of(earlier: People, later: People, same: bool = True) -> "tuple[Link, ...]":
        """From the last of some rows to the first of others, if there are any."""
        key = RowKey.of(earlier[-1]) if len(earlier) else None
        return (Link(RowKey.of(later[0]), key, same and key is not None),) if len(later) else ()

    @property
    def keys(self) -> tuple[RowKey, ...]:
        return (self.row, self.earlier) if self.earlier else (self.row,)


class Subject(NamedTuple):
    """Whom a mark is on, as things stood when it was made."""

    id: int
    track: "Track"
    others: frozenset[int]  # who were there too

    @staticmethod
    def of(tracks: "Tracks", id: int, frames: range) -> "Subject":
        present = (other for other, track in tracks.by_id.items() if len(track.during(frames[0], frames[-1])))
        return Subject(id, tracks[id], frozenset(present) - {id})


class Mark(NamedTuple):
    """What a person has said about one camera's pictures: that someone has this box, or none."""

    camera: str
    frames: range
    subject: Subject | None  # None for someone without a label
    box: Edges | None


@dataclass(frozen=True, eq=False)
class Track:
    """One person's rows by frame. Their `id` field keeps the tracker's id, whoever they now belong to."""

    rows: People

    @cached_property
    def frames(self) -> NDArray[np.int32]:
        return np.ascontiguousarray(self.rows["frame"])

    @cached_property
    def first(self) -> int:
        return int(self.rows["frame"][0])

    @cached_property
    def last(self) -> int:
        return int(self.rows["frame"][-1])

    @cached_property
    def visits(self) -> NDArray[np.int32]:
        """The first and last frame of each visit, which is a run of frames without a gap, (n, 2)."""
        breaks = np.flatnonzero(np.diff(self.frames) > 1)
        return np.column_stack([self.frames[np.r_[0, breaks + 1]], self.frames[np.r_[breaks, -1]]])

    @cached_property
    def measured(self) -> NDArray[np.bool_]:
        """For each row, whether it is more than an interpolation between two others."""
        measured = ~np.isin(self.rows["origin"], (Origin.FILLED, Origin.BRIDGED))
        measured[self.frames.searchsorted(self.visits.ravel())] = True
        return measured

    @cached_property
    def solid(self) -> "Track":
        """The measured rows alone."""
        return Track(self.rows.take(np.flatnonzero(self.measured)))

    def has(self, key: RowKey) -> bool:
        return self.first <= key.frame <= self.last and RowKey.of(self.rows[self._index(key.frame)]) == key

    def _index(self, frame: int) -> int:
        # A key of the array's own type saves NumPy from converting the whole array.
        return int(self.frames.searchsorted(np.int32(frame)))

    def before(self, frame: int) -> People:
        return self.rows[: self._index(frame)]

    def since(self, frame: int) -> People:
        return self.rows[self._index(frame) :]

    def during(self, first: int, last: int) -> People:
        return self.rows[self._index(first) : self._index(last + 1)]

    def visit_at(self, frame: int) -> tuple[int, int]:
        """The visit that holds this frame, or else the next one, or else the last."""
        first, last = self.visits[min(int(np.searchsorted(self.visits[:, 1], frame)), len(self.visits) - 1)]
        return int(first), int(last)


@dataclass(frozen=True, eq=False)
class Tracks:
    """Everyone in a session, by id."""

    fps: float
    frames: range
    by_id: Mapping[int, Track]
    next_id: int  # ids are never used twice
    names: Mapping[int, str] = field(default_factory=dict)
    spans: Sequence[range] = ()  # the annotated parts of `frames`; all of them if empty
    links: tuple[Link, ...] = ()  # oldest first. A later edit by hand may have broken some.
    marks: tuple[Mark, ...] = ()  # oldest first
    placed_shapes: NDArray[np.int8] = field(default_factory=lambda: NO_SHAPES)

    @staticmethod
    def of_rows(people: People, fps: float, frames: range) -> "Tracks":
        rows = people.take(np.argsort(people["id"], kind="stable"))
        parts = np.split(rows, np.flatnonzero(np.diff(rows["id"])) + 1) if len(rows) else []
        by_id = {int(part["id"][0]): Track(part) for part in parts}
        return Tracks(fps, frames, by_id, max(by_id, default=0) + 1)

    @staticmethod
    def raw(annotations: Annotations) -> "Tracks":
        summary = annotations.summary
        tracks = Tracks.of_rows(annotations.raw.people, summary.fps, summary.frames)
        return replace(tracks, spans=[range(*span.frames) for span in summary.spans])

    def __getitem__(self, id: int) -> Track:
        if id not in self.by_id:
            raise Refusal(f"Nobody has the id {id}.")
        return self.by_id[id]

    def count(self, seconds: float) -> int:
        """That time in frames; at least one."""
        return max(1, round(seconds * self.fps))

    def time(self, frame: int) -> str:
        """As the page's clock shows it, to a tenth of a second."""
        minutes, tenths = divmod(int(10 * frame / self.fps + 1e-6), 600)
        hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
        return f"{hours}:{tenths / 10:04.1f}"

    def owner(self, key: RowKey) -> int | None:
        """Whose that row is now; None if it is gone."""
        if (track := self.by_id.get(key.tracker_id)) and track.has(key):
            return key.tracker_id
        return next((id for id, track in self.by_id.items() if track.has(key)), None)

    def holds(self, link: Link) -> bool:
        owners = [self.owner(key) for key in link.keys]
        return None in owners or link.earlier is None or (owners[0] == owners[1]) == link.same

    def linked(self, *links: Link) -> "Tracks":
        return replace(self, links=(*self.links, *links))

    def marked(self, mark: Mark) -> "Tracks":
        return replace(self, marks=(*self.marks, mark))

    def check_frame(self, frame: int) -> None:
        if frame not in self.frames:
            raise Refusal(
                f"Frame {frame} is outside the annotated frames, {self.frames.start} to {self.frames.stop - 1}."
            )

    def check_annotated(self, frame: int) -> None:
        """For an edit that adds a position, which no table would show between two spans."""
        self.check_frame(frame)
        if self.spans and not any(frame in span for span in self.spans):
            spans = ", ".join(f"{span.start} to {span.stop - 1}" for span in self.spans)
            raise Refusal(f"Frame {frame} lies in a gap between the annotated frames: {spans}. Annotate it first.")

    def people(self, first: int | None = None, last: int | None = None) -> People:
        """The rows under their present ids, by frame and then id: of all frames, or of first to last."""
        first = self.frames.start if first is None else first
        last = self.frames.stop - 1 if last is None else last
        ids = sorted(id for id, track in self.by_id.items() if track.first <= last and track.last >= first)
        parts = [self.by_id[id].during(first, last) for id in ids]
        rows = joined(np.empty(0, PERSON), *parts)
        rows["id"] = np.repeat(ids, [len(part) for part in parts])
        return rows if first == last else rows.take(np.argsort(rows["frame"], kind="stable"))

    def at(self, frame: int) -> People:
        return self.people(frame, frame)

    def others_during(self, id: int, rows: People) -> tuple[People, NDArray[np.float64]]:
        """Everyone else's rows in the frames of these, and how many metres each is from the row of its frame."""
        others = self.people(rows["frame"][0], rows["frame"][-1])
        others = others[(others["id"] != id) & np.isin(others["frame"], rows["frame"])]
        offsets_m = floor_m(others) - floor_m(rows)[rows["frame"].searchsorted(others["frame"])]
        return others, np.linalg.norm(offsets_m, axis=1)

    def trail(self, id: int, frame: int, back_s: float, ahead_s: float) -> People:
        """The person's rows round a frame in which they appear, short of any gap."""
        first, last = self[id].visit_at(frame)
        return self[id].during(
            max(first, frame - round(back_s * self.fps)), min(last, frame + round(ahead_s * self.fps))
        )

    def changed(self, rows_by_id: Mapping[int, People], names: Mapping[int, str] | None = None) -> "Tracks":
        """With these people's rows replaced. Someone left without rows is gone, and so is their name."""
        by_id = dict(self.by_id)
        for id, rows in rows_by_id.items():
            by_id[id] = Track(rows)
            if not len(rows):
                del by_id[id]
        names = {id: name for id, name in {**self.names, **(names or {})}.items() if name and id in by_id}
        return replace(self, by_id=by_id, names=names, next_id=max(self.next_id, max(rows_by_id, default=0) + 1))
