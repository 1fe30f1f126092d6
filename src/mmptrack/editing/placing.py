"""Positions given by hand, and the frames between them."""

import numpy as np

from mmptrack.editing.tracks import NO_TRACKER_ID, Refusal, Track, Tracks, joined
from mmptrack.observations.people import PERSON, Origin, People
from mmptrack.rows import floor_m

BRIDGE_S = 5.0  # a placed position is joined to the track across a gap this long
EASE_S = 0.5  # a move fades out over this time on either side
USUAL_HEIGHT_M = 1.7
SAME_PLACE_M = 0.2


def between(start: People, end: People) -> People:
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
    return Track(joined(before, between(before[-1:], after[:1]), after))


def _line(key: People, end: People) -> People:
    """The rows between a placed position and another row, nearest first."""
    return between(key, end) if end["frame"] > key["frame"] else between(end, key)[::-1]


def _side(rows: People, key: People, shift_m: np.ndarray | None, fps: float) -> People:
    """The rows on one side of a placed position, nearest first, made to meet it."""
    away = np.abs(rows["frame"] - key["frame"][0])
    if shift_m is None:
        return joined(_line(key, rows[:1]), rows) if len(rows) and away[0] <= max(BRIDGE_S * fps, 1) else rows
    visit = rows[: np.count_nonzero(away == np.arange(1, len(rows) + 1))]
    if len(visit) and visit["origin"][0] == Origin.BRIDGED:  # nothing was measured here, so the line is drawn anew
        end = np.flatnonzero(visit["origin"] != Origin.BRIDGED).min(initial=len(visit) - 1)
        return joined(_line(key, rows[end, None]), rows[end:])
    reach = away[: len(visit)][visit["origin"] == Origin.PLACED].astype(float).min(initial=EASE_S * fps)
    return _shifted(rows, shift_m, (1 - away / reach) * (away <= len(visit)))


def _side_of_version_1(rows: People, key: People, shift_m: np.ndarray | None, fps: float) -> People:
    """A straight line to any other placed position within BRIDGE_S, over whatever was measured in between."""
    away = np.abs(rows["frame"] - key["frame"][0])
    if len(keys := np.flatnonzero((rows["origin"] == Origin.PLACED) & (away <= max(BRIDGE_S * fps, 1)))):
        return joined(_line(key, rows[keys[0], None]), rows[keys[0] :])
    return _side(rows, key, None, fps) if shift_m is None else _shifted(rows, shift_m, 1 - away / (EASE_S * fps))


def _shifted(rows: People, shift_m: np.ndarray, shares: np.ndarray) -> People:
    rows = joined(rows)
    rows["x_m"] += shares.clip(0) * shift_m[0]
    rows["y_m"] += shares.clip(0) * shift_m[1]
    return rows


def placed(
    track: Track | None,
    frame: int,
    x_m: float,
    y_m: float,
    height_m: float | None,
    body: tuple[int, float] | None,
    fps: float,
    straight: bool,
) -> Track:
    """The track with this position in it. `body` is its `shape`, and its base as a share of its height.

    A move is an offset to the measured path, which fades out and leaves other placed positions where they are. An
    added position is joined to the rest of the track within BRIDGE_S. `straight` is the rule of version 1.
    """
    if track is None:
        track, key = Track(np.empty(0, PERSON)), np.zeros(1, PERSON)
        key["height_m"], key["shape"] = USUAL_HEIGHT_M, -1
    else:
        key = track.rows.take([np.abs(track.frames - frame).argmin()])
    shift_m = np.array([x_m, y_m]) - floor_m(key)[0] if len(track.during(frame, frame)) else None
    key[["frame", "score", "origin", "x_m", "y_m"]] = frame, np.nan, Origin.PLACED, x_m, y_m
    if shift_m is None:
        key["id"] = NO_TRACKER_ID
    if height_m is not None:
        key["height_m"] = height_m
    if body is not None:
        key["shape"], key["shape_dx_m"], key["shape_dy_m"], key["base_m"] = body[0], 0, 0, body[1] * key["height_m"]
    side = _side_of_version_1 if straight else _side
    before, after = track.before(frame)[::-1], track.since(frame + 1)
    return Track(joined(side(before, key, shift_m, fps)[::-1], key, side(after, key, shift_m, fps)))


def check_vacant(tracks: Tracks, id: int, track: Track) -> None:
    """Refuse a track whose new frames mostly repeat someone else's."""
    added = track.rows[~np.isin(track.frames, tracks[id].frames)] if id in tracks.by_id else track.rows
    if not len(added):
        return
    others, apart_m = tracks.others_during(id, added)
    taken = others[apart_m < SAME_PLACE_M]
    if len(taken) > len(added) / 2:
        raise Refusal(f"{taken['id'][0]} is already in that place at frame {taken['frame'][0]}.")
