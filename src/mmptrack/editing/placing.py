"""Positions given by hand, and the frames between them."""

import numpy as np

from mmptrack.editing.tracks import NO_TRACKER_ID, Refusal, Track, Tracks, joined
from mmptrack.observations.people import PERSON, Origin, People
from mmptrack.rows import floor_m

BRIDGE_S = 5.0  # a placed position is joined to the track across a gap this long
EASE_S = 0.5  # a move fades out over this time on either side
USUAL_HEIGHT_M = 1.7
SAME_PLACE_M = 0.2


def _between(start: People, end: People) -> People:
    """The rows strictly between two single rows, on a straight line, each with the nearer end's shape."""
    ends = joined(start, end)
    frames = np.arange(ends["frame"][0] + 1, ends["frame"][1])
    rows = ends.take((frames > ends["frame"].mean()).astype(int))
    for column in ("x_m", "y_m", "height_m"):
        rows[column] = np.interp(frames, ends["frame"], ends[column])
    rows["frame"], rows["id"], rows["score"], rows["origin"] = frames, NO_TRACKER_ID, np.nan, Origin.BRIDGED
    return rows


def filled(track: Track, frame: int) -> Track:
    before, after = track.before(frame), track.since(frame)
    return Track(joined(before, _between(before[-1:], after[:1]), after))


def _side(rows: People, key: People, shift_m: np.ndarray | None, fps: float) -> People:
    """The rows on one side of a placed position, nearest first, made to meet it."""
    away = np.abs(rows["frame"] - key["frame"][0])
    bridge = max(BRIDGE_S * fps, 1)
    keys = np.flatnonzero((rows["origin"] == Origin.PLACED) & (away <= bridge))
    if len(keys) or (len(rows) and shift_m is None and away[0] <= bridge):
        kept = rows[keys[0] :] if len(keys) else rows
        nearest = kept[:1]
        line = _between(key, nearest) if nearest["frame"] > key["frame"] else _between(nearest, key)[::-1]
        return joined(line, kept)
    if shift_m is None:
        return rows
    rows, share = joined(rows), np.maximum(1 - away / (EASE_S * fps), 0)
    rows["x_m"] += share * shift_m[0]
    rows["y_m"] += share * shift_m[1]
    return rows


def placed(track: Track | None, frame: int, x_m: float, y_m: float, height_m: float | None, fps: float) -> Track:
    """The track with this position in it.

    It runs straight to other placed positions within BRIDGE_S. Otherwise an added position is joined to the rest of
    the track within that time, and a moved one takes its neighbours along, less and less.
    """
    if track is None:
        track, key = Track(np.empty(0, PERSON)), np.zeros(1, PERSON)
        key["height_m"], key["shape"] = USUAL_HEIGHT_M, -1
    else:
        key = track.rows.take([np.abs(track.frames - frame).argmin()])
    shift_m = np.array([x_m, y_m]) - floor_m(key)[0] if len(track.during(frame, frame)) else None
    key[["frame", "id", "score", "origin", "x_m", "y_m"]] = frame, NO_TRACKER_ID, np.nan, Origin.PLACED, x_m, y_m
    if height_m is not None:
        key["height_m"] = height_m
    window = int(BRIDGE_S * fps) + 1
    before = _side(track.during(frame - window, frame - 1)[::-1], key, shift_m, fps)[::-1]
    after = _side(track.during(frame + 1, frame + window), key, shift_m, fps)
    return Track(joined(track.before(frame - window), before, key, after, track.since(frame + window + 1)))


def check_vacant(tracks: Tracks, id: int, track: Track) -> None:
    """Refuse a track whose new frames mostly repeat someone else's."""
    added = track.rows[~np.isin(track.frames, tracks[id].frames)] if id in tracks.by_id else track.rows
    if not len(added):
        return
    others, apart_m = tracks.others_during(id, added)
    taken = others[apart_m < SAME_PLACE_M]
    if len(taken) > len(added) / 2:
        raise Refusal(f"{taken['id'][0]} is already in that place at frame {taken['frame'][0]}.")
