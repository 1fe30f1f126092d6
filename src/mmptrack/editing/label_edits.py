"""The edits that change boxes and heights, and leave identities and positions alone."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mmptrack.documents import Document
from mmptrack.editing.tracks import Edges, Mark, Refusal, Subject, Tracks, joined
from mmptrack.observations.people import People

Whole = Annotated[int, Field(ge=0, lt=2**31 - 1)]
Height = Annotated[float, Field(ge=0.2, le=2.6)]

_UPRIGHT = (0.9, 0.95)  # of someone's usual full height: from where they stoop to where they stand


class During(Document):
    """From `first` to `last` inclusive. An end that is left out is open."""

    first: Whole | None = None
    last: Whole | None = None

    @property
    def when(self) -> str:
        start = "" if self.first is None else f" from frame {self.first}"
        return start + ("" if self.last is None else f" to frame {self.last}")

    def within(self, first: int, last: int) -> tuple[int, int]:
        return first if self.first is None else self.first, last if self.last is None else self.last


class OnStretch(During):
    id: Whole

    def span(self, tracks: Tracks) -> tuple[int, int]:
        return self.within(tracks[self.id].first, tracks[self.id].last)

    def rows(self, tracks: Tracks) -> People:
        if not len(rows := (track := tracks[self.id]).during(*self.span(tracks))):
            raise Refusal(f"{self.id} is not in those frames. Their track runs from {track.first} to {track.last}.")
        return rows


class SetBox(Document):
    op: Literal["box"] = "box"
    id: Whole
    camera: str
    frame: Whole
    box: Edges

    def __str__(self) -> str:
        return f"set the box of {self.id} in {self.camera} at frame {self.frame}"

    def apply(self, tracks: Tracks) -> Tracks:
        if not len(tracks[self.id].during(self.frame, self.frame)):
            raise Refusal(f"{self.id} does not appear at frame {self.frame}. Place them there first.")
        frames = range(self.frame, self.frame + 1)
        return tracks.marked(Mark(self.camera, frames, Subject.of(tracks, self.id, frames), self.box))


class Hide(OnStretch):
    """This camera does not show that person."""

    op: Literal["hide"] = "hide"
    camera: str

    def __str__(self) -> str:
        return f"hide {self.id} from {self.camera}{self.when and ','}{self.when}"

    def apply(self, tracks: Tracks) -> Tracks:
        rows = self.rows(tracks)
        frames = range(rows["frame"][0], rows["frame"][-1] + 1)
        return tracks.marked(Mark(self.camera, frames, Subject.of(tracks, self.id, frames), None))


class Ignore(During):
    """Someone without a label is in this box."""

    op: Literal["ignore"] = "ignore"
    camera: str
    box: Edges

    def __str__(self) -> str:
        return f"ignore a region of {self.camera}{self.when}"

    def apply(self, tracks: Tracks) -> Tracks:
        start, end = tracks.frames.start, tracks.frames.stop - 1
        first, last = self.within(start, end)
        if not (frames := range(max(first, start), min(last, end) + 1)):
            raise Refusal(f"No frame from {first} to {last} is among the annotated frames, {start} to {end}.")
        return tracks.marked(Mark(self.camera, frames, None, self.box))


class SetHeight(OnStretch):
    """The height of someone at their tallest. Where they stoop or sit, it changes in proportion."""

    op: Literal["height"] = "height"
    height_m: Height

    def __str__(self) -> str:
        return f"make {self.id} {self.height_m:.2f} m tall{self.when}"

    def apply(self, tracks: Tracks) -> Tracks:
        track, rows, (first, last) = tracks[self.id], joined(self.rows(tracks)), self.span(tracks)
        shares = np.interp(rows["height_m"] / np.quantile(rows["height_m"], 0.9), (0, *_UPRIGHT), (0, _UPRIGHT[0], 1))
        rows["base_m"] *= shares * self.height_m / rows["height_m"]
        rows["height_m"] = shares * self.height_m
        return tracks.changed({self.id: joined(track.before(first), rows, track.since(last + 1))})
