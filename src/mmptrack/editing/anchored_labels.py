"""The edits of `label_edits` as the log keeps them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np

from mmptrack.documents import Document
from mmptrack.editing.anchors import Moment, Someone
from mmptrack.editing.edits import Edit
from mmptrack.editing.label_edits import Height, Hide, Ignore, SetBox, SetHeight
from mmptrack.editing.resolver import AnchorResolver
from mmptrack.editing.rig import LOOSE_END_S, AnchorRig
from mmptrack.editing.tracks import Edges, Refusal, Tracks


class Drawing(Document):
    """A box in one of a camera's pictures."""

    at: Moment
    box: Edges
    size: tuple[int, int]  # of the picture

    @staticmethod
    def of(camera: str, frame: int, box: Edges, rig: AnchorRig) -> "Drawing":
        at, (width, height) = rig.moment_of(camera, frame), rig.size(camera)
        left, top, right, bottom = np.clip(box, 0, [width - 1, height - 1] * 2).round(2).tolist()
        if min(right - left, bottom - top) <= 1:
            raise Refusal(
                f"That box holds no part of the picture of {camera}, which is {width} x {height} pixels. "
                "Give its left, top, right and bottom edges, in that order."
            )
        return Drawing(at=at, box=(left, top, right, bottom), size=(width, height))

    def now(self, resolver: AnchorResolver) -> tuple[str, Edges]:
        """The camera's present name, and the box at its present size."""
        camera = resolver.camera(self.at)
        scale = np.tile(np.divide(resolver.rig.size(camera), self.size), 2)
        return camera, tuple((np.add(self.box, 0.5) * scale - 0.5).tolist())


class Boxed(Document):
    op: Literal["box"] = "box"
    who: Someone
    drawing: Drawing

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        (camera, box), frame = self.drawing.now(resolver), resolver.frame(self.drawing.at)
        tracks.check_frame(frame)
        return [SetBox(id=resolver.find(tracks, self.who), camera=camera, frame=frame, box=box)]


class Ignored(Document):
    op: Literal["ignore"] = "ignore"
    drawing: Drawing
    first: Moment | None = None
    last: Moment | None = None

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        camera, box = self.drawing.now(resolver)
        first, last = (resolver.frame(end) if end else None for end in (self.first, self.last))
        return [Ignore.model_construct(camera=camera, box=box, first=first, last=last)]


class _AlongPath(Document):
    path: Someone
    open_ends: tuple[bool, bool]

    def stretches(self, tracks: Tracks, resolver: AnchorResolver) -> Iterator[tuple[int, int, int]]:
        """The id, the first frame and the last of each track that now follows a part of the path."""
        frames = [resolver.frame(anchor) for anchor in self.path]
        found = [(n, id) for n, anchor in enumerate(self.path) if (id := resolver.person_at(tracks, anchor))]
        if not found:
            raise Refusal(f"No track now follows that of {self.path[0].id}, from frame {frames[0]} to {frames[-1]}.")
        before, after = (tracks.count(LOOSE_END_S) * is_open for is_open in self.open_ends)
        limits = [frames[0] - before, *frames, frames[-1] + after]
        for id, run in groupby(found, key=lambda pair: pair[1]):
            track, numbers = tracks[id], [n for n, _ in run]
            # The track may begin or end between two anchors, or just outside them all.
            first = track.first if track.first >= limits[numbers[0]] else frames[numbers[0]]
            yield id, first, track.last if track.last <= limits[numbers[-1] + 2] else frames[numbers[-1]]


class Hidden(_AlongPath):
    op: Literal["hide"] = "hide"
    at: Moment  # of the camera

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        camera, stretches = resolver.camera(self.at), self.stretches(tracks, resolver)
        return [Hide(id=id, camera=camera, first=first, last=last) for id, first, last in stretches]


class Sized(_AlongPath):
    op: Literal["height"] = "height"
    height_m: Height

    def edits(self, tracks: Tracks, resolver: AnchorResolver) -> list[Edit]:
        stretches = self.stretches(tracks, resolver)
        return [SetHeight(id=id, height_m=self.height_m, first=first, last=last) for id, first, last in stretches]


AnchoredLabel = Boxed | Ignored | Hidden | Sized


def anchor_label_edit(edit: SetBox | Hide | Ignore | SetHeight, tracks: Tracks, rig: AnchorRig) -> AnchoredLabel:
    if isinstance(edit, SetBox):
        drawing = Drawing.of(edit.camera, edit.frame, edit.box, rig)
        if not rig.has_picture(edit.camera, edit.frame):
            raise Refusal(f"{edit.camera} has no picture at frame {edit.frame}.")
        return Boxed(who=rig.anchors(tracks, edit.id, tracks[edit.id].during(edit.frame, edit.frame)), drawing=drawing)
    if isinstance(edit, Ignore):
        first, last = (None if end is None else rig.moment_of(edit.camera, end) for end in (edit.first, edit.last))
        frame = max(edit.first or 0, tracks.frames.start)
        return Ignored(drawing=Drawing.of(edit.camera, frame, edit.box, rig), first=first, last=last)
    rows, open_ends = edit.rows(tracks), (edit.first is None, edit.last is None)
    path = rig.path(tracks, edit.id, rows)
    if isinstance(edit, Hide):
        return Hidden(path=path, open_ends=open_ends, at=rig.moment_of(edit.camera, int(rows["frame"][0])))
    return Sized(path=path, open_ends=open_ends, height_m=edit.height_m)
