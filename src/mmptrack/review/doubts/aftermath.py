"""The doubts that edits leave behind: what they displaced, cut off, or left a gap in."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mmptrack.editing.linking import BLINK_S, step_between
from mmptrack.editing.tracks import NO_TRACKER_ID, Tracks
from mmptrack.review.doubts.doubt import Doubt, doubt_at
from mmptrack.review.doubts.fixes import may_have_stayed

DISPLACED_SCORE = 0.9  # nobody chose the id that it has now
SUSPECT_SCORE = 0.25


def aftermath(raw: Tracks, tracks: Tracks) -> Iterator[Doubt]:
    parts = defaultdict(list)  # by the tracker's id: the frames that each of today's ids has of it
    for id, track in tracks.by_id.items():
        if track is not raw.by_id.get(id):
            rows = track.solid.rows
            for origin in np.setdiff1d(rows["id"], [NO_TRACKER_ID]).tolist():
                parts[origin].append((rows["frame"][rows["id"] == origin], id))
            yield from _gaps(tracks, id)
    for own in parts.values():
        frames = np.concatenate([frames for frames, _ in own])
        order = np.argsort(frames)
        owners = np.repeat([id for _, id in own], [len(frames) for frames, _ in own])
        yield from _cuts(tracks, frames[order], owners[order])


def mended_frames(raw: Tracks, tracks: Tracks) -> list[int]:
    """Where an edit has found the tracker wrong: a track now begins, or goes on as another of the tracker's."""
    frames = []
    for id, track in tracks.by_id.items():
        if track is not raw.by_id.get(id) and len(rows := track.rows[track.rows["id"] != NO_TRACKER_ID]):
            first_id = rows["id"][0] if raw[int(rows["id"][0])].first == rows["frame"][0] else NO_TRACKER_ID
            frames += rows["frame"][np.diff(rows["id"], prepend=first_id) != 0].tolist()
    return frames


def _cuts(tracks: Tracks, frames: np.ndarray, owners: np.ndarray) -> Iterator[Doubt]:
    """Of one of the tracker's tracks, given whose each of its rows now is."""

    def relinked(number: int, score: float) -> Doubt:
        id = int(owners[number])
        return doubt_at(tracks, "relinked", score, tracks[id].since(frames[number])[0], id)

    if (tracks[int(owners[0])].before(frames[0])["id"] != NO_TRACKER_ID).any():
        yield relinked(0, SUSPECT_SCORE)
    for number in (np.flatnonzero(np.diff(owners)) + 1).tolist():
        yield (cut := relinked(number, DISPLACED_SCORE))
        yield from _heir(tracks, int(owners[number - 1]), int(frames[number - 1]), cut)
        # The track held two people, so the tracker matched its next visit against a blend of them.
        if (back := frames.searchsorted(tracks[int(owners[number])].visit_at(frames[number])[1] + 1)) < len(frames):
            yield relinked(int(back), SUSPECT_SCORE)


def _heir(tracks: Tracks, id: int, last: int, cut: Doubt) -> Iterator[Doubt]:
    """Someone was cut off from their track, and may be one of those who were taken for new while they were away."""
    back = tracks[id].since(last + 1)["frame"].min(initial=tracks.frames.stop)
    if any(
        last < track.first < back
        for other, track in tracks.by_id.items()
        if (other, track.first) != (*cut.ids, cut.frame)
    ):
        yield doubt_at(tracks, "heir", SUSPECT_SCORE, tracks[id].since(last)[0], id)


def _gaps(tracks: Tracks, id: int) -> Iterator[Doubt]:
    """Between two tracks that are now one person."""
    for first in tracks[id].visits[1:, 0].tolist():
        before, after = tracks[id].before(first), tracks[id].since(first)
        apart_m, seconds = step_between(before, after, tracks)
        if before["id"][-1] != after["id"][0] and may_have_stayed(apart_m, seconds):
            yield doubt_at(tracks, "gap", DISPLACED_SCORE if seconds < 2 * BLINK_S else SUSPECT_SCORE, after[0], id)
