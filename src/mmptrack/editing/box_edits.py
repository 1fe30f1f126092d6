"""The edits of single pictures, spread over their frames under the ids that people have in the end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from mmptrack.annotations.box_edits import BOX_EDIT, NO_BOX_EDITS, BoxEdits, Effect
from mmptrack.editing.placing import EASE_S
from mmptrack.editing.tracks import NO_TRACKER_ID, Edges, Tracks
from mmptrack.observations.people import People
from mmptrack.rows import floor_m, from_columns

JOINED_S = 2.0  # between two drawn boxes this close, the offset runs from one to the other
_MOVED_M = 0.5  # a row that an edit made is known only by its place, and may have been moved this far since


def box_edits(tracks: Tracks, cameras: Sequence[str]) -> BoxEdits:
    parts = [NO_BOX_EDITS]
    drawn: dict[tuple[int, int], dict[int, Edges]] = defaultdict(dict)
    for mark in tracks.marks:
        camera = cameras.index(mark.camera)
        if mark.rows is None:
            columns = {"frame": mark.frames, "camera": camera, "effect": Effect.IGNORE, "xyxy": mark.box}
            parts.append(from_columns(BOX_EDIT, len(mark.frames), **columns))
            continue
        for id, rows in _as_they_are_now(tracks, mark.rows):
            boxes = drawn[camera, id]
            if mark.box is not None:
                boxes[int(rows["frame"][0])] = mark.box
                continue
            parts.append(_on(rows, id, camera=camera, effect=Effect.HIDE))
            for frame in np.intersect1d(list(boxes), rows["frame"]).tolist():  # the later edit stands
                del boxes[frame]
    for (camera, id), boxes in drawn.items():
        parts += _blends(tracks, camera, id, boxes)
    edits = np.concatenate(parts)
    return edits[np.argsort(edits["frame"], kind="stable")]


def _on(rows: People, id: int, **columns: object) -> BoxEdits:
    return from_columns(BOX_EDIT, len(rows), frame=rows["frame"], id=id, x_m=rows["x_m"], **columns)


def _as_they_are_now(tracks: Tracks, rows: People) -> Iterator[tuple[int, People]]:
    """A mark stays on its body, whatever id later edits give that."""
    nearest_m, owners = np.full(len(rows), _MOVED_M), np.zeros(len(rows), int)
    for id, track in tracks.by_id.items():
        if track.last < rows["frame"][0] or track.first > rows["frame"][-1]:
            continue
        own = track.rows.take(track.frames.searchsorted(rows["frame"]), mode="clip")
        apart_m = np.linalg.norm(floor_m(own) - floor_m(rows), axis=1) * (rows["id"] == NO_TRACKER_ID)
        same = (own["frame"] == rows["frame"]) & (own["id"] == rows["id"]) & (apart_m < nearest_m)
        nearest_m[same], owners[same] = apart_m[same], id
    for id in np.unique(owners[owners > 0]).tolist():
        yield id, tracks[id].rows.take(tracks[id].frames.searchsorted(rows["frame"][owners == id]))


def _blends(tracks: Tracks, camera: int, id: int, boxes: dict[int, Edges]) -> Iterator[BoxEdits]:
    """Each drawn box's share falls to nothing at the next one, or else within EASE_S."""
    track, frames = tracks[id], sorted(boxes)
    gaps = np.diff(frames, prepend=-np.inf, append=np.inf)
    reaches = np.where(gaps <= JOINED_S * tracks.fps, gaps, max(EASE_S * tracks.fps, 1))
    for frame, back, ahead in zip(frames, reaches, reaches[1:], strict=False):
        rows = tracks.trail(id, frame, back / tracks.fps, ahead / tracks.fps)
        shares = np.interp(rows["frame"] - frame, [-back, 0, ahead], [0, 1, 0])
        columns = {"xyxy": boxes[frame], "drawn_on": track.during(frame, frame), "share": shares[shares > 0]}
        yield _on(rows[shares > 0], id, camera=camera, effect=Effect.BLEND, **columns)
