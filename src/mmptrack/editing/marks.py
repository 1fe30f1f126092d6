"""Whom a drawn or hidden box is on, after the edits that came later."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mmptrack.editing.tracks import NO_TRACKER_ID, Subject, Track, Tracks
from mmptrack.observations.people import People
from mmptrack.rows import floor_m

_SAME_PLACE_M = 0.5


def marked_rows(tracks: Tracks, subject: Subject, frames: range) -> Iterator[tuple[int, People]]:
    """By present id. A mark stays on its row, and passes to one that an edit has made in its stead."""
    rows = subject.track.during(frames[0], frames[-1])
    owners = _owners(tracks, rows)
    if len(lost := np.flatnonzero(owners == 0)):
        owners[lost] = _heirs(tracks, subject, rows[lost])
    for id in np.unique(owners[owners > 0]).tolist():
        yield id, _in_frames_of(tracks[id], rows[owners == id])


def _in_frames_of(track: Track, rows: People) -> People:
    """Its row for each of those; one of another frame where it has none."""
    return track.rows.take(track.frames.searchsorted(rows["frame"]), mode="clip")


def _meanwhile(tracks: Tracks, rows: People) -> Iterator[tuple[int, People]]:
    for id, track in tracks.by_id.items():
        if track.first <= rows["frame"][-1] and track.last >= rows["frame"][0]:
            yield id, _in_frames_of(track, rows)


def _owners(tracks: Tracks, rows: People) -> NDArray[np.int64]:
    """`Tracks.owner` of many rows; 0 for one that is gone."""
    owners = np.zeros(len(rows), np.int64)
    for id, own in _meanwhile(tracks, rows):
        in_place = (rows["id"] != NO_TRACKER_ID) | ((own["x_m"] == rows["x_m"]) & (own["y_m"] == rows["y_m"]))
        owners[(own["frame"] == rows["frame"]) & (own["id"] == rows["id"]) & in_place] = id
    return owners


def _heirs(tracks: Tracks, subject: Subject, rows: People) -> NDArray[np.int64]:
    """Of rows that are gone: whoever has the nearest that are left of that track, or else was put in that place."""
    owners = _owners(tracks, subject.track.rows)
    frames, owners = subject.track.frames[owners > 0], owners[owners > 0]
    if len(frames):
        sides = (frames.searchsorted(rows["frame"]) - np.array([[1], [0]])).clip(0, len(frames) - 1)
        kin = owners[np.take_along_axis(sides, np.abs(frames[sides] - rows["frame"]).argsort(axis=0), axis=0)]
    else:
        kin = np.full((2, len(rows)), subject.id)
    heirs, best = np.zeros(len(rows), np.int64), np.full(len(rows), _SAME_PLACE_M)
    for id, own in _meanwhile(tracks, rows):
        apart_m = np.inf if id in subject.others else np.linalg.norm(floor_m(own) - floor_m(rows), axis=1)
        rank = np.select([kin[0] == id, kin[1] == id], [-2, -1], apart_m)
        better = (own["frame"] == rows["frame"]) & (own["id"] == NO_TRACKER_ID) & (rank < best)
        heirs[better], best[better] = id, rank[better]
    return heirs
